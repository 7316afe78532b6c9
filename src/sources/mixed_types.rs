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
/// Two types of one of these families differ only in their metadata.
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
    let sql = format!(
        "SELECT DISTINCT database, table
        FROM (SELECT DISTINCT database, table, column, type AS held FROM system.parts_columns WHERE active AND {is_altered}) AS stored
        JOIN (SELECT database, table, name AS column, type AS declared FROM system.columns WHERE {is_altered}) AS listed USING (database, table, column)
        WHERE held != declared AND (extract(held, '{SAME_BYTES}') = '' OR extract(held, '{SAME_BYTES}') != extract(declared, '{SAME_BYTES}'))
        ORDER BY database, table"
    );
    Ok(server.select(&sql).await?)
}
