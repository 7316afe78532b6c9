//! Cheap digests of every table: a hash of its columns, and its row count.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
    tables,
};
use crate::{
    model::{Engine, ServerTime, Table, TableName, short_hash},
    sql::quote,
};

pub type Output = Schemas;
pub const SOURCE: Declaration<Output> = Declaration {
    rows: |all: &Schemas| all.replicated.len() + all.plain.len(),
    nothing: || Some(Schemas::default()),
    ..Declaration::value("system.columns").every(120).lane(Lane::Slow)
};

/// More than these would make a query too long.
const MOST_DATABASES_NAMED: usize = 500;
const MOST_TABLES_NAMED: usize = 1000;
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

/// A MergeTree table.
#[derive(Deserialize)]
pub struct Store {
    rows: u64,
    /// When its definition last changed.
    pub defined: ServerTime,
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
    let hashed = known.iter().filter(|table| is_hashed(table) && !table.name.is_system());
    let hashed: Vec<_> = hashed.map(|table| &table.name).collect();
    let (hashes, stores) = tokio::try_join!(hashes(server, &hashed), stores(server, &known))?;
    let counts: Vec<_> = stores.into_iter().map(|(name, store)| (name, store.rows)).collect();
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

/// The server locks each table whose columns it lists, and any other table's lock may be awaited.
async fn hashes(server: &Server<'_>, names: &[&TableName]) -> Read<Vec<(TableName, u64)>> {
    let mut all = Vec::new();
    for names in names.chunks(MOST_TABLES_NAMED) {
        let databases = BTreeSet::from_iter(names.iter().map(|name| &*name.database));
        let sql = format!(
            "SELECT database, table, toUInt32(sum(cityHash64(name, type))) AS value FROM system.columns
            WHERE database IN ({}) AND (database, table) IN ({}) GROUP BY database, table",
            quote::literals(databases),
            quote::table_pairs(names.iter().copied())
        );
        all.extend(values(server, &sql).await?);
    }
    Ok(all)
}

/// Sources that are read together share this query.
pub async fn stores(server: &Server<'_>, known: &[Table]) -> Read<Vec<(TableName, Store)>> {
    let sql = |databases: &str| {
        format!(
            "SELECT database, name AS table, (toFloat64(ifNull(total_rows, 0)), toUInt32(metadata_modification_time)) AS value
            FROM system.tables WHERE {databases} AND endsWith(engine, 'MergeTree')"
        )
    };
    of_stores(server, known, sql).await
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

/// A value for each of the user's MergeTree tables. `sql` gets the condition on their databases.
pub async fn of_stores<T: DeserializeOwned>(
    server: &Server<'_>,
    known: &[Table],
    sql: impl FnOnce(&str) -> String,
) -> Read<Vec<(TableName, T)>> {
    let is_wanted = |table: &&Table| table.engine.is_merge_tree() && !table.name.is_system();
    let wanted: BTreeSet<_> = known.iter().filter(is_wanted).map(|table| &table.name).collect();
    let databases: BTreeSet<&str> = wanted.iter().map(|name| &*name.database).collect();
    let condition = match databases.len() {
        0 => return Ok(Vec::new()),
        1..=MOST_DATABASES_NAMED => format!("database IN ({})", quote::literals(databases)),
        _ => tables::LOCAL_DATABASES.into(),
    };
    let mut pairs = values(server, &sql(&condition)).await?;
    pairs.retain(|(name, _)| wanted.contains(name));
    Ok(pairs)
}

/// The column `value` of each row, sorted by table.
async fn values<T: DeserializeOwned>(server: &Server<'_>, sql: &str) -> Read<Vec<(TableName, T)>> {
    #[derive(Deserialize)]
    struct Row<T> {
        #[serde(flatten)]
        table: TableName,
        value: T,
    }
    let mut rows = server.select::<Row<T>>(sql).await?;
    rows.sort_by(|a, b| a.table.cmp(&b.table));
    Ok(rows.into_iter().map(|row| (row.table, row.value)).collect())
}
