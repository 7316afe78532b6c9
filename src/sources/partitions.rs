//! The partitions of a table, summed up. Sorted by id.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{PartitionId, ServerTime, TableName},
    sql::quote,
};

pub type Output = Vec<Partition>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts").detail(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub id: PartitionId,
    /// The value of the partition key.
    pub value: String,
    pub row_count: u64,
    pub size: u64,
    /// When its newest part was written.
    pub written: ServerTime,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let sql = format!(
        "SELECT partition_id AS id, any(partition) AS value, toFloat64(sum(rows)) AS row_count,
            toFloat64(sum(bytes_on_disk)) AS size, toUInt32(max(modification_time)) AS written
        FROM system.parts WHERE {} AND active GROUP BY id ORDER BY id",
        quote::is_table(table),
    );
    Ok(server.select_at_most(100_000, &sql).await?)
}
