//! The tables in which some part holds a column in another type than the table declares.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    Lane, Server,
    schemas::{of_stores, stores},
    support::{declaration::Declaration, server::Read},
    tables,
};
use crate::{
    model::{ServerTime, TableName},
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
    let tables = altered(server).await?;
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

async fn altered(server: &Server<'_>) -> Read<Vec<TableName>> {
    let known = tables::known(server).await?;
    let oldest_parts = |databases: &str| {
        format!(
            "SELECT database, table, toUInt32(min(modification_time)) AS value FROM system.parts
            WHERE active AND {databases} GROUP BY database, table"
        )
    };
    // Joined here, which costs the server a third as much.
    let (stores, oldest_parts) = tokio::try_join!(
        stores(server, &known),
        of_stores::<ServerTime>(server, &known, oldest_parts),
    )?;
    let oldest_parts = HashMap::<_, _>::from_iter(oldest_parts);
    let mut altered: Vec<_> = stores
        .into_iter()
        .filter(|(name, store)| {
            oldest_parts.get(name).is_some_and(|&oldest| oldest <= store.defined)
        })
        .collect();
    altered.sort_by_key(|(_, store)| Reverse(store.defined));
    Ok(altered.into_iter().take(MOST_ALTERED).map(|(name, _)| name).collect())
}
