//! How far this node has come in the DDL log of each `Replicated` database.

use serde::{Deserialize, Serialize};

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, Lane},
        server::{Limit, Read, Request, Server, exception_of, tidy},
    },
};

pub type Output = Vec<DatabaseReplica>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.database_replicas")
    .every(10)
    .lane(Lane::Remote)
    .known_empty_when(|node| {
        node.tables()
            .complete()
            .is_ok_and(|all| all.iter().all(|table| !table.in_replicated_database))
    })
    .gauges(|all, note| {
        all.iter()
            .filter(|replica| replica.behind > 0 || replica.read_only)
            .for_each(|replica| note(position(replica), replica.position))
    });

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DatabaseReplica {
    pub database: String,
    pub position: u64,
    /// Entries of the log that it has yet to run.
    pub behind: u64,
    pub exception: String,
    #[serde(default)]
    pub read_only: bool,
}

/// Followed only while the replica is behind or read-only.
pub fn position(replica: &DatabaseReplica) -> Gauge {
    Gauge::new(&Source::DatabaseReplicas, &replica.database).without_rate()
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("database_replicas").await?;
    let sql = format!(
        "SELECT database, toUInt32(log_ptr) AS position, toUInt32(greatest(max_log_ptr - log_ptr, 0)) AS behind, {} AS exception,
            toBool(is_readonly) AS read_only
        FROM system.database_replicas",
        exception_of("zookeeper_exception"),
    );
    let mut all = server.request::<DatabaseReplica>(Request::Select(sql, Limit::None)).await?;
    all.iter_mut().for_each(|replica| tidy(&mut replica.exception));
    Ok(all)
}
