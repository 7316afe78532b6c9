//! The DELETEs of a table, each with the partitions that have had no insert since.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{PartitionId, ServerTime, TableName},
    sql::{mask_secrets, quote},
};

pub type Output = Vec<Removal>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.mutations").detail(20);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    /// Empty for all partitions of a table that is not replicated.
    pub in_partition: PartitionId,
    pub at: ServerTime,
    pub text: String,
}

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    // Inserts and mutations draw their numbers from one sequence: a partition's, or a plain table's.
    let sql = format!(
        "SELECT id AS in_partition, toUInt32(max(create_time)) AS at, argMax(substring(command, 1, 300), create_time) AS text
        FROM (
            SELECT id, number, create_time, command FROM system.mutations
            ARRAY JOIN `block_numbers.partition_id` AS id, `block_numbers.number` AS number
            WHERE {is_table} AND match(command, '^[(]?(DELETE |UPDATE _row_exists )')
        ) AS mutations LEFT JOIN (
            SELECT arrayJoin([partition_id, '']) AS id, max(max_block_number) AS newest
            FROM system.parts WHERE {is_table} AND active GROUP BY id
        ) AS parts USING id
        WHERE number > newest GROUP BY id ORDER BY id",
        is_table = quote::is_table(table),
    );
    let mut removals = server.select_at_most::<Removal>(10_000, &sql).await?;
    for removal in &mut removals {
        removal.text = mask_secrets(&removal.text);
    }
    Ok(removals)
}
