//! Free space.

use serde::Deserialize;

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

#[derive(Deserialize)]
struct Row {
    name: String,
    total: f64,
    unreserved: f64,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // keep_free_space can leave a local disk a size of 0.
    let sql =
        "SELECT name, toFloat64(total_space) AS total, toFloat64(unreserved_space) AS unreserved
        FROM system.disks WHERE total_space OR keep_free_space";
    // Object stores report no real size.
    let is_real = |row: &Row| row.total < 1e18 && row.unreserved < 1e18;
    let disk = |Row { name, total, unreserved }| {
        // Rounded on a roomy disk, so that its reading stays the same from one read to the next.
        let step = if unreserved < 1e9 { 1 } else { 100_000_000 };
        Disk { name, total: total as u64, unreserved: unreserved as u64 / step * step }
    };
    Ok(server.select::<Row>(sql).await?.into_iter().filter(is_real).map(disk).collect())
}
