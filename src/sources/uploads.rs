//! The parts that this server is exporting now.

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge},
        server::{Read, Server, absent},
    },
};
use crate::model::Upload;

pub type Output = Vec<Upload>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.exports").detail(0).gauges(gauges);

/// Moves while the server uploads anything, and so bridges the pause between two parts.
pub fn any_progress() -> Gauge {
    Gauge::new(&Source::Uploads, "all")
}

pub fn progress(upload: &Upload) -> Gauge {
    Gauge::new(&Source::Uploads, (&upload.source, &upload.part))
}

fn gauges(all: &Output, note: &mut dyn FnMut(Gauge, u64)) {
    note(any_progress(), all.iter().fold(0, |sum, upload| upload.rows_read.wrapping_add(sum)));
    all.iter().for_each(|upload| note(progress(upload), upload.rows_read));
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    if !server.offers("exports").await? {
        return absent("this server does not list uploads");
    }
    let sql = "SELECT source_database AS database, source_table AS table,
                (toString(destination_database), destination_table) AS destination, part_name AS part,
                elapsed, read AS rows_read, toFloat64(total_rows_to_read) AS rows_total
            FROM (SELECT *, toFloat64(rows_read) AS read FROM system.exports)";
    Ok(server.select_at_most(1000, sql).await?)
}
