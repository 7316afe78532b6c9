//! Tables of every engine, with their own settings. Sorted by name.

use serde::Deserialize;

use super::{
    defaults,
    support::{
        declaration::{Declaration, by_tables},
        server::{Read, Server},
    },
};
use crate::{
    model::{Engine, KeeperPath, Registration, ReplicaName, Table, TableName},
    sql::{distributed_target, table_settings},
};

pub type Output = Vec<Table>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.tables").stretched(|node| by_tables(node, 30, 30));

/// Naming the databases keeps the system tables from calling out to external catalogs.
pub const LOCAL_DATABASES: &str = "database IN (SELECT name FROM system.databases
    WHERE lower(name) != 'information_schema'
        AND (engine IN ('Atomic', 'Ordinary', 'Replicated', 'Shared', 'Overlay', 'Memory') OR engine LIKE 'Materialized%'))";

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    name: TableName,
    uuid: uuid::Uuid,
    family: String,
    definition: String,
    replicated_database: bool,
    path: KeeperPath,
    replica: ReplicaName,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = format!(
        "SELECT t.database AS database, t.name AS table, t.uuid AS uuid, t.engine AS family,
            if(t.engine = 'Distributed' OR (t.engine LIKE '%MergeTree' AND multiSearchAny(t.engine_full, [{}])),
                t.engine_full, '') AS definition,
            toBool(t.database IN (SELECT name FROM system.databases WHERE engine = 'Replicated')) AS replicated_database,
            ifNull(r.path, '') AS path, ifNull(r.replica_name, '') AS replica
        FROM (
            SELECT database, name, uuid, engine, engine_full FROM system.tables
            WHERE {LOCAL_DATABASES} AND (database != 'system' OR engine LIKE '%MergeTree')
        ) AS t LEFT JOIN (
            SELECT database, table, replica_name,
                if(zookeeper_name = 'default', zookeeper_path, concat(zookeeper_name, ':', zookeeper_path)) AS path
            FROM system.replicas
        ) AS r ON t.database = r.database AND t.name = r.table",
        defaults::setting_names()
    );
    Ok(sorted(server.select::<Row>(&sql).await?.into_iter().map(Row::into_table).collect()))
}

impl Row {
    fn into_table(self) -> Table {
        let engine = Engine::of_family(&self.family);
        Table {
            forwards_to: distributed_target(&self.definition, &self.name.database).map(Box::new),
            name: self.name,
            engine,
            uuid: self.uuid,
            registration: (!self.path.is_empty())
                .then_some(Registration { path: self.path, replica: self.replica }),
            in_replicated_database: self.replicated_database,
            overrides: table_settings(&self.definition),
        }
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
