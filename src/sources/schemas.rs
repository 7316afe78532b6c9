//! A hash of the columns of each replicated table, and the row count of each that is not replicated.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Reading, Source,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
    tables,
};
use crate::{
    model::{Engine, Table, TableName, short_hash},
    sql::quote,
};

pub type Output = Schemas;
pub const SOURCE: Declaration<Output> = Declaration {
    rows: |all: &Schemas| all.replicated.len() + all.plain.len(),
    nothing: || Some(Schemas::default()),
    ..Declaration::value("system.columns").every(120).lane(Lane::Slow)
};

/// More databases than this would make the query too long.
const MOST_NAMED: usize = 500;

/// Both lists are sorted by table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schemas {
    /// Of all of `replicated`, so that two nodes that agree are known to at once.
    pub fingerprint: String,
    pub replicated: Vec<(TableName, u64)>,
    pub plain: Vec<(TableName, u64)>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    table: TableName,
    value: u64,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let known = match server.kept(&Source::Tables).as_deref() {
        Some(Reading::Tables(tables)) => tables.clone(),
        _ => tables::list(server).await?.0,
    };
    // The server locks each table whose columns it lists, and any other table's lock may be awaited.
    let hashes = |databases: &str| {
        format!(
            "SELECT database, table, toUInt32(sum(cityHash64(name, type))) AS value FROM system.columns
            WHERE {databases} AND (database, table) IN (
                SELECT database, name FROM system.tables WHERE {databases} AND engine LIKE 'Replicated%'
            ) GROUP BY database, table"
        )
    };
    let counts = |databases: &str| {
        format!(
            "SELECT database, name AS table, toFloat64(ifNull(total_rows, 0)) AS value FROM system.tables
            WHERE {databases} AND endsWith(engine, 'MergeTree')"
        )
    };
    let (replicated, plain) = tokio::try_join!(
        of_tables(server, &known, Engine::Replicated, hashes),
        of_tables(server, &known, Engine::Plain, counts),
    )?;
    Ok(Schemas { fingerprint: short_hash(&format!("{replicated:?}")), replicated, plain })
}

/// A value for each of the user's tables that has this engine. `sql` gets the condition on their databases.
async fn of_tables(
    server: &Server<'_>,
    known: &[Table],
    engine: Engine,
    sql: impl FnOnce(&str) -> String,
) -> Read<Vec<(TableName, u64)>> {
    let is_wanted = |table: &&Table| table.engine == engine && &*table.name.database != "system";
    let wanted: BTreeSet<_> = known.iter().filter(is_wanted).map(|table| &table.name).collect();
    let databases: BTreeSet<&str> = wanted.iter().map(|name| &*name.database).collect();
    let condition = match databases.len() {
        0 => return Ok(Vec::new()),
        1..=MOST_NAMED => format!("database IN ({})", quote::literals(databases)),
        _ => tables::LOCAL_DATABASES.into(),
    };
    let rows = server.select::<Row>(&sql(&condition)).await?;
    let mut pairs: Vec<_> = rows
        .into_iter()
        .filter(|row| wanted.contains(&row.table))
        .map(|row| (row.table, row.value))
        .collect();
    pairs.sort();
    Ok(pairs)
}
