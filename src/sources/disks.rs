//! Free space.

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge},
        server::{Read, Server},
    },
};
use crate::model::Disk;

pub type Output = Vec<Disk>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.disks")
    .every(10)
    .gauges(|disks, note| disks.iter().for_each(|disk| note(free(&disk.name), disk.unreserved)));

pub fn free(disk: &str) -> Gauge {
    Gauge::new(&Source::Disks, disk)
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // Rounded on a roomy disk, so that its reading stays the same from one read to the next.
    // Object stores report no real size. keep_free_space can leave a local disk a size of 0.
    let sql = "SELECT name, toFloat64(total_space) AS total,
            toFloat64(if(unreserved_space < 1e9, unreserved_space,
                intDiv(unreserved_space, 100000000) * 100000000)) AS unreserved
        FROM system.disks
        WHERE total_space < 1e18 AND unreserved_space < 1e18 AND (total_space > 0 OR keep_free_space > 0)";
    Ok(server.select(sql).await?)
}
