//! Cheap digests of every table: a hash of its columns, and its row count.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{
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
const MOST_COMPARED: usize = 100;

/// The lists are sorted by table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schemas {
    /// Of all of `replicated`, so that two nodes that agree are known to at once.
    pub fingerprint: String,
    pub replicated: Vec<(TableName, u64)>,
    pub plain: Vec<(TableName, u64)>,
    #[serde(default)]
    pub replicated_rows: Vec<(TableName, u64)>,
    #[serde(default)]
    pub mismatches: Vec<Mismatch>,
}

/// A column in which a Distributed table or a materialized view differs from its target on the same node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub table: TableName,
    pub column: String,
    /// Its type in each of the two. Empty where there is no such column.
    pub own_type: String,
    pub target_type: String,
    #[serde(default)]
    pub target_has_default: bool,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    table: TableName,
    value: u64,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let known = tables::known(server).await?;
    let has_engine = |engine| move |table: &Table| table.engine == engine;
    let targets: BTreeSet<_> = known.iter().filter_map(compared_with).collect();
    let is_hashed = |table: &Table| {
        matches!(table.engine, Engine::Replicated | Engine::Distributed)
            || table.trigger().is_some()
            || (table.engine == Engine::Plain && targets.contains(&table.name))
    };
    let plain_targets =
        known.iter().filter(|table| table.engine == Engine::Plain && is_hashed(table));
    let plain_targets = quote::literals(
        plain_targets.map(|table| &*table.name.table).take(4 * MOST_NAMED).chain([""]),
    );
    // The server locks each table whose columns it lists, and any other table's lock may be awaited.
    let hashes = |databases: &str| {
        format!(
            "SELECT database, table, toUInt32(sum(cityHash64(name, type))) AS value FROM system.columns
            WHERE {databases} AND (database, table) IN (
                SELECT database, name FROM system.tables WHERE {databases}
                    AND (engine LIKE 'Replicated%' OR engine IN ('Distributed', 'MaterializedView') OR name IN ({plain_targets}))
            ) GROUP BY database, table"
        )
    };
    let counts = |databases: &str| {
        format!(
            "SELECT database, name AS table, toFloat64(ifNull(total_rows, 0)) AS value FROM system.tables
            WHERE {databases} AND endsWith(engine, 'MergeTree')"
        )
    };
    let (hashes, counts) = tokio::try_join!(
        of_tables(server, &known, is_hashed, hashes),
        of_tables(
            server,
            &known,
            |table| matches!(table.engine, Engine::Plain | Engine::Replicated),
            counts
        ),
    )?;
    let of_engine = |pairs: &[(TableName, u64)], engine| {
        let table =
            |name| known.binary_search_by(|table| table.name.cmp(name)).map(|at| &known[at]);
        let own = pairs.iter().filter(|(name, _)| table(name).is_ok_and(has_engine(engine)));
        own.cloned().collect::<Vec<_>>()
    };
    let replicated = of_engine(&hashes, Engine::Replicated);
    Ok(Schemas {
        fingerprint: short_hash(&format!("{replicated:?}")),
        replicated,
        plain: of_engine(&counts, Engine::Plain),
        replicated_rows: of_engine(&counts, Engine::Replicated),
        mismatches: mismatches(server, &known, hashes.into_iter().collect()).await?,
    })
}

/// The table whose columns this one's have to fit.
fn compared_with(table: &Table) -> Option<&TableName> {
    if table.engine == Engine::Distributed || table.trigger().is_some() {
        table.target()
    } else {
        None
    }
}

async fn mismatches(
    server: &Server<'_>,
    known: &[Table],
    hashes: HashMap<TableName, u64>,
) -> Read<Vec<Mismatch>> {
    #[derive(Deserialize)]
    struct Columns {
        #[serde(flatten)]
        table: TableName,
        types: BTreeMap<String, String>,
        with_default: Vec<String>,
    }
    let differs = |table: &'_ Table| -> Option<bool> {
        Some(hashes.get(&table.name)? != hashes.get(compared_with(table)?)?)
    };
    // Views often differ from their targets on purpose, so they must not use up the cap.
    let (fronts, views): (Vec<_>, Vec<_>) = known
        .iter()
        .filter(|table| differs(table) == Some(true))
        .partition(|table| table.engine == Engine::Distributed);
    let differing = [fronts, views].into_iter().flat_map(|all| all.into_iter().take(MOST_COMPARED));
    let pairs: Vec<_> =
        differing.filter_map(|table| Some([&table.name, table.target()?])).collect();
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT database, table, mapFromArrays(groupArray(name), groupArray(type)) AS types,
            groupArrayIf(name, default_kind != '') AS with_default
        FROM system.columns WHERE database IN ({}) AND table IN ({}) GROUP BY database, table",
        quote::literals(pairs.iter().flatten().map(|name| &*name.database)),
        quote::literals(pairs.iter().flatten().map(|name| &*name.table)),
    );
    let all = server.select::<Columns>(&sql).await?;
    let mut mismatches = Vec::new();
    for pair in pairs {
        let [Some(own), Some(target)] = pair.map(|name| all.iter().find(|own| own.table == *name))
        else {
            continue;
        };
        for column in own.types.keys().chain(target.types.keys()).collect::<BTreeSet<_>>() {
            let [own_type, target_type] =
                [own, target].map(|table| table.types.get(column).cloned().unwrap_or_default());
            if own_type != target_type {
                mismatches.push(Mismatch {
                    table: own.table.clone(),
                    column: column.clone(),
                    own_type,
                    target_type,
                    target_has_default: target.with_default.contains(column),
                });
            }
        }
    }
    Ok(mismatches)
}

/// A value for each of the user's tables that is chosen. `sql` gets the condition on their databases.
async fn of_tables(
    server: &Server<'_>,
    known: &[Table],
    is_chosen: impl Fn(&Table) -> bool,
    sql: impl FnOnce(&str) -> String,
) -> Read<Vec<(TableName, u64)>> {
    let is_wanted = |table: &&Table| is_chosen(table) && !table.name.is_system();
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
