//! Tables of every engine, with their own settings. Sorted by name.

use std::sync::Arc;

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
    Declaration::list("system.tables").stretched(|node| by_tables(node, 50, 30));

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

/// Sorts the tables, and keeps one copy of the names that they repeat.
pub fn sorted(mut tables: Vec<Table>) -> Vec<Table> {
    fn share<T: Clone + PartialEq>(own: &mut T, last: &mut T) {
        if own == last { own.clone_from(last) } else { last.clone_from(own) }
    }
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    let (mut database, mut replica) = (Arc::<str>::default(), ReplicaName::default());
    for table in &mut tables {
        share(&mut table.name.database, &mut database);
        if let Some(registration) = &mut table.registration {
            share(&mut registration.replica, &mut replica);
        }
    }
    tables.shrink_to_fit();
    tables
}
