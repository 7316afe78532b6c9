//! The active and outdated parts of a partition, or the active parts of a table. Sorted by name.

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::{
    model::{Part, PartitionId, TableName},
    sql::quote,
};

pub type Output = Vec<Part>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts").detail(4);

pub async fn read(
    server: &Server<'_>,
    table: &TableName,
    partition: &Option<PartitionId>,
) -> Read<Output> {
    let scope = partition
        .as_ref()
        .map_or("active".into(), |id| format!("partition_id = {}", quote::literal(id)));
    let sql = format!(
        "SELECT name, toBool(is_active) AS active, toFloat64(n) AS rows, toFloat64(bytes_on_disk) AS bytes,
             toBool(has_lightweight_delete) AS has_masked_rows
        FROM (SELECT name, active AS is_active, rows AS n, bytes_on_disk, has_lightweight_delete FROM system.parts WHERE {} AND {scope})",
        quote::is_table(table),
    );
    let mut parts = server.select_at_most::<Part>(200_000, &sql).await?;
    parts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(parts)
}
