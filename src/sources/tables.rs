//! Tables of every engine, with their own settings. Sorted by name.

use std::collections::HashMap;

use serde::Deserialize;

use super::{
    Reading, Source, defaults,
    support::{
        declaration::{Declaration, by_tables},
        server::{Read, Server},
    },
};
use crate::{
    model::{Engine, Registration, ReplicaName, Table, TableName, intern},
    sql::{distributed_target, links, quote, table_settings, ttl_rules},
};

pub type Output = Vec<Table>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.tables").stretched(|node| by_tables(node, 60, 16));

/// Naming the databases keeps the system tables from calling out to external catalogs.
pub const LOCAL_DATABASES: &str = "database IN (SELECT name FROM system.databases
    WHERE name NOT IN ('INFORMATION_SCHEMA', 'information_schema', 'chtriage_safety')
        AND match(engine, '^(Atomic$|Ordinary$|Replicated$|Shared$|Overlay$|Memory$|Materialized)'))";

/// The server parses a table's file for `engine_full`, which costs far more than its date.
const MARK: &str = "toUInt32(cityHash64(database, name, uuid, metadata_modification_time))";

/// What may differ between the definitions of a table on two nodes: its place in Keeper, a
/// MergeTree's settings, the address of a dictionary's source, and comments.
pub const MAY_DIFFER: &str = r"(MergeTree\()'[^']*', '[^']*'|(ORDER BY .*) SETTINGS .*index_granularity.*$|HOST '[^']*'|PORT \d+| COMMENT '(?:[^'\\]|\\.)*'";

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    name: TableName,
    uuid: uuid::Uuid,
    family: String,
    definition: String,
    digest: u32,
    /// The materialized views that its inserts go to.
    views: Vec<TableName>,
    mark: u64,
    /// Its file has a date, and one that a change in the same second could not share.
    is_dated: bool,
}

#[derive(Deserialize)]
struct Replica {
    #[serde(flatten)]
    name: TableName,
    zookeeper_name: String,
    zookeeper_path: String,
    replica_name: ReplicaName,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server
        .unless_unchanged(&format!("SELECT toFloat64(sum({MARK})) AS value {}", listed()))
        .await?;
    let (tables, stamp) = list(server).await?;
    server.mark_kept(stamp);
    Ok(tables)
}

/// The list that is kept, or else a new one.
pub async fn known(server: &Server<'_>) -> Read<Vec<Table>> {
    match server.kept(&Source::Tables).as_deref() {
        Some(Reading::Tables(tables)) => Ok(tables.clone()),
        _ => Ok(list(server).await?.0),
    }
}

fn listed() -> String {
    format!(
        "FROM system.tables WHERE {LOCAL_DATABASES} AND (database != 'system' OR endsWith(engine, 'MergeTree'))"
    )
}

/// With the sum of their marks, if the next change is sure to change it.
pub async fn list(server: &Server<'_>) -> Read<(Vec<Table>, Option<u64>)> {
    let tables = format!(
        "SELECT database, name AS table, uuid, engine AS family, {MARK} AS mark,
            arrayZip(dependencies_database, dependencies_table) AS views,
            toBool(database = 'system' OR metadata_modification_time BETWEEN 1 AND now() - 2) AS is_dated,
            multiIf(engine IN ('View', 'MaterializedView'), create_table_query,
                engine IN ('Distributed', 'Buffer') OR multiSearchAny(engine_full, [' TTL ', {}]), engine_full, '') AS definition,
            toUInt32(cityHash64(replaceRegexpAll(create_table_query, {}, '\\\\1\\\\2'))) AS digest
        {}",
        defaults::setting_names(),
        quote::literal(MAY_DIFFER),
        listed()
    );
    let replicas =
        "SELECT database, table, zookeeper_name, zookeeper_path, replica_name FROM system.replicas";
    // Beside a table that did not load, some servers cannot list any replica. The tables count without them.
    let apart = if server.avoids_a_database() {
        Some(server.select::<Replica>(replicas).await.unwrap_or_default())
    } else {
        None
    };
    let replicas = async {
        match apart {
            Some(known) => Ok(known),
            None => server.select::<Replica>(replicas).await,
        }
    };
    let unlisted = format!(
        "SELECT database AS value FROM (SELECT name AS database FROM system.databases) WHERE NOT ({LOCAL_DATABASES})"
    );
    let (rows, replicas, unlisted, replicated_databases, _) = tokio::try_join!(
        server.select::<Row>(&tables),
        replicas,
        server.values::<String>(&unlisted),
        server.values::<String>(
            "SELECT name AS value FROM system.databases WHERE engine = 'Replicated'"
        ),
        // The slow sources ask this next, and here it takes no request of its own.
        server.offers("query_log"),
    )?;
    let mut registrations: HashMap<_, _> =
        replicas.into_iter().map(Replica::into_registration).collect();
    // A replica that was restarting may be in one listing and not in the other.
    let is_settled = |row: &Row| match Engine::of_family(&row.family) {
        Engine::Replicated => row.is_dated && registrations.contains_key(&row.name),
        Engine::Plain | Engine::Shared | Engine::Distributed => row.is_dated,
        // A view's definition can change in place too. Some other engines have no file.
        Engine::Other => row.is_dated || row.definition.is_empty(),
    };
    let stamp = rows.iter().all(is_settled).then(|| rows.iter().map(|row| row.mark).sum());
    let triggers: HashMap<_, _> = rows
        .iter()
        .flat_map(|row| row.views.iter().map(|view| (view.clone(), row.name.clone())))
        .collect();
    let table = |row: Row| {
        let mut links = links(&row.family, &row.definition, &row.name.database).map(Box::new);
        if let Some(links) = &mut links {
            if row.family == "MaterializedView" {
                links.set_trigger(triggers.get(&row.name));
            }
            links.forget_those_in(&unlisted);
        }
        let engine = Engine::of_family(&row.family);
        let definition = if engine == Engine::Other { "" } else { &row.definition };
        Table {
            forwards_to: distributed_target(definition, &row.name.database).map(Box::new),
            registration: registrations.remove(&row.name),
            in_replicated_database: replicated_databases
                .iter()
                .any(|name| *name == *row.name.database),
            overrides: table_settings(definition),
            expires: engine.is_merge_tree()
                && ttl_rules(&format!("ENGINE {definition}")).removes_rows,
            links,
            digest: row.digest,
            engine,
            family: intern(&row.family),
            uuid: row.uuid,
            name: row.name,
        }
    };
    Ok((sorted(rows.into_iter().map(table).collect()), stamp))
}

impl Replica {
    fn into_registration(self) -> (TableName, Registration) {
        let path = match self.zookeeper_name.as_str() {
            "default" => self.zookeeper_path,
            keeper => format!("{keeper}:{}", self.zookeeper_path),
        };
        (self.name, Registration { path: path.as_str().into(), replica: self.replica_name })
    }
}

/// Sorts the tables, and keeps one copy of the replica name that they repeat.
pub fn sorted(mut tables: Vec<Table>) -> Vec<Table> {
    tables.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let mut last = ReplicaName::default();
    for Registration { replica, .. } in
        tables.iter_mut().filter_map(|table| table.registration.as_mut())
    {
        if *replica == last { replica.clone_from(&last) } else { last.clone_from(replica) }
    }
    tables.shrink_to_fit();
    tables
}
