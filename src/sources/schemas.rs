//! A hash of the columns of each replicated table, and the row count of each that is not replicated.

use serde::{Deserialize, Serialize};

use super::{
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
    tables,
};
use crate::model::{TableName, short_hash};

pub type Output = Schemas;
pub const SOURCE: Declaration<Output> = Declaration {
    rows: |all: &Schemas| all.replicated.len() + all.plain.len(),
    nothing: || Some(Schemas::default()),
    ..Declaration::value("system.columns").every(120).lane(Lane::Slow)
};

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
    let own = format!("{} AND database != 'system'", tables::LOCAL_DATABASES);
    let hashes = format!(
        "SELECT database, table, toUInt32(sum(cityHash64(name, type))) AS value FROM system.columns
        WHERE {own} AND (database, table) IN (SELECT database, table FROM system.replicas) GROUP BY database, table"
    );
    let counts = format!(
        "SELECT database, name AS table, toFloat64(ifNull(total_rows, 0)) AS value FROM system.tables
        WHERE {own} AND engine LIKE '%MergeTree' AND engine NOT LIKE 'Replicated%' AND engine NOT LIKE 'Shared%'"
    );
    let (replicated, plain) =
        tokio::try_join!(server.select::<Row>(&hashes), server.select::<Row>(&counts))?;
    let sorted = |rows: Vec<Row>| {
        let mut pairs: Vec<_> = rows.into_iter().map(|row| (row.table, row.value)).collect();
        pairs.sort();
        pairs
    };
    let replicated = sorted(replicated);
    Ok(Schemas {
        fingerprint: short_hash(&format!("{replicated:?}")),
        replicated,
        plain: sorted(plain),
    })
}
