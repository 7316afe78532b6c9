//! The tables in which some part holds a column in another type than the table declares.

use super::{
    Lane, Server,
    support::{declaration::Declaration, server::Read},
    tables::LOCAL_DATABASES,
};
use crate::{
    model::{CopyName, TableName},
    sql::quote,
};

pub type Output = Vec<TableName>;

pub const SOURCE: Declaration<Output> =
    Declaration::list("system.parts_columns").every(120).lane(Lane::Slow);

/// Only a table that was altered after one of its parts was written can be one. The latest so many are looked at.
const MOST_ALTERED: usize = 20;
/// These often change in their metadata alone.
const SAME_BYTES: &str = "Enum|DateTime|JSON|AggregateFunction";

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let altered = format!(
        "SELECT database, table FROM (
            SELECT database, table, min(modification_time) AS oldest FROM system.parts
            WHERE active AND database NOT IN ('system', '{}') GROUP BY database, table
        ) AS written JOIN (
            SELECT database, name AS table, metadata_modification_time AS changed FROM system.tables WHERE {LOCAL_DATABASES}
        ) AS defined USING (database, table)
        WHERE oldest <= changed ORDER BY changed DESC LIMIT {MOST_ALTERED}",
        CopyName::DATABASE
    );
    let tables = server.select::<TableName>(&altered).await?;
    if tables.is_empty() {
        return Ok(tables);
    }
    let is_altered = format!(
        "database IN ({}) AND table IN ({})",
        quote::literals(tables.iter().map(|name| &*name.database)),
        quote::literals(tables.iter().map(|name| &*name.table))
    );
    // By the table's definition, since system.columns would wait for its lock.
    let sql = format!(
        "SELECT DISTINCT database, table FROM (
            SELECT DISTINCT database, table, concat('`', column, '` ') AS named, concat(named, type) AS held
            FROM system.parts_columns WHERE active AND {is_altered} AND NOT match(type, '{SAME_BYTES}')
        ) AS stored JOIN (
            SELECT database, table, create_table_query AS text FROM system.tables WHERE {is_altered}
        ) AS defined USING (database, table)
        WHERE position(text, named) > 0 AND NOT arrayExists(next -> position(text, concat(held, next)) > 0, [',', ' ', ')'])
        ORDER BY database, table"
    );
    Ok(server.select(&sql).await?)
}
