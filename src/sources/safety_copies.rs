//! The tables that runs have kept as safety copies.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server},
};
use crate::model::{CopyName, ServerTime};

pub type Output = Vec<SafetyCopy>;

pub const SOURCE: Declaration<Output> =
    Declaration::list("system.parts").every(120).lane(Lane::Slow);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SafetyCopy {
    pub name: CopyName,
    pub created: ServerTime,
    pub rows: u64,
    /// Of the parts that no other table shares any more.
    pub own_bytes: u64,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let is_copy = format!("database = '{}'", CopyName::DATABASE);
    server.unless_empty(&[&format!("system.tables WHERE {is_copy}")]).await?;
    // A part keeps its size and its level when it is linked, and those cost nothing to read.
    let sql = format!(
        "SELECT name, created, toFloat64(n) AS rows, toFloat64(size) AS own_bytes
         FROM (SELECT name, toUInt32(metadata_modification_time) AS created FROM system.tables WHERE {is_copy}) AS copies
         LEFT JOIN (
             SELECT table, sum(rows) AS n, sumIf(bytes_on_disk, (partition_id, rows, bytes_on_disk) NOT IN
                 (SELECT partition_id, rows, bytes_on_disk FROM system.parts WHERE active AND NOT {is_copy})) AS size
             FROM system.parts WHERE {is_copy} AND active GROUP BY table
         ) AS held ON name = table
         ORDER BY name"
    );
    Ok(server.select_at_most(5000, &sql).await?)
}
