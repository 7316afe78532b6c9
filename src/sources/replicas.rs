//! Replicas that are not idle, by the columns that answer even when Keeper hangs. Sorted by table.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::Source;
use super::support::{
    catalog::Catalog,
    declaration::{Declaration, Gauge, by_tables},
    server::{Read, Server, exception_of, tidy},
};
use crate::model::{ReplicaState, ServerTime, TableName, code};

pub type Output = Vec<ReplicaState>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.replicas")
    .stretched(|node| by_tables(node, 150, 6))
    .gauges(|all, note| {
        note(read_only(None), 0);
        all.iter()
            .filter(|state| state.read_only)
            .for_each(|state| note(read_only(Some(&state.table)), 0));
    });

/// It never moves, and tells for how long a table has been seen read-only; with no table, for how
/// long the replicas have been watched.
pub fn read_only(table: Option<&TableName>) -> Gauge {
    Gauge::new(&Source::Replicas, table).without_rate()
}

/// However quiet a node is, its replicas are read this often.
const LONGEST_UNREAD: Duration = Duration::from_secs(60);

/// The errors with which a replica fails to pull its log.
const OF_REPLICAS: [u32; 3] = [code::ABORTED, code::TABLE_IS_READ_ONLY, code::KEEPER_EXCEPTION];

/// When the last read began, if it found every replica idle.
#[derive(Default)]
struct Idle(Option<Instant>);

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    table: TableName,
    is_readonly: u8,
    is_session_expired: u8,
    queue_size: u32,
    delay: f64,
    exception: String,
    pulled: ServerTime,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let idle_for = server.remembered(|idle: &mut Idle| idle.0).map(|since| since.elapsed());
    if let Some(idle_for) = idle_for.filter(|&span| span < LONGEST_UNREAD)
        && server.is_skim()
        && may_read_signs(server).await?
    {
        // The server runs a task for each row of system.replicas, so that is no cheap sign of itself.
        // A replica leaves idleness with an entry, by turning read-only, or with an error.
        let mut errors =
            format!("system.errors WHERE last_error_time >= now() - {}", idle_for.as_secs() + 2);
        if Catalog::of(server).await?.has("errors", "query_id") {
            // A client's mistake changes no replica. It can hide an earlier error of the same code, though.
            errors += &format!(" AND (query_id = '' OR code IN {OF_REPLICAS:?})");
        }
        let read_only = "system.metrics WHERE metric = 'ReadonlyReplica' AND value != 0";
        server.unless_empty(&["system.replication_queue", read_only, &errors]).await?;
    }
    let sql = format!(
        "SELECT database, table, is_readonly, is_session_expired, queue_size, toFloat64(absolute_delay) AS delay,
            {} AS exception, toUInt32(last_queue_update) AS pulled
        FROM system.replicas
        WHERE is_readonly OR is_session_expired OR queue_size OR absolute_delay OR notEmpty(last_queue_update_exception)",
        exception_of("last_queue_update_exception")
    );
    let began = Instant::now();
    server.remembered(|idle: &mut Idle| idle.0 = None);
    let mut states: Vec<_> =
        server.select::<Row>(&sql).await?.into_iter().map(Row::into_state).collect();
    server.remembered(|idle: &mut Idle| idle.0 = states.is_empty().then_some(began));
    states.sort_by(|a, b| a.table.cmp(&b.table));
    Ok(states)
}

async fn may_read_signs(server: &Server<'_>) -> Read<bool> {
    let catalog = Catalog::of(server).await?;
    Ok(["replication_queue", "metrics", "errors"]
        .iter()
        .all(|table| catalog.lets_read(table) == Ok(true)))
}

impl Row {
    fn into_state(mut self) -> ReplicaState {
        tidy(&mut self.exception);
        ReplicaState {
            table: self.table,
            read_only: self.is_readonly != 0,
            session_expired: self.is_session_expired != 0,
            queue_size: self.queue_size,
            // A replica that never started counts from 1970.
            delay: if self.delay < 1e9 { self.delay as u32 } else { 0 },
            pulled: if self.exception.is_empty() { ServerTime::default() } else { self.pulled },
            pull_exception: self.exception,
        }
    }
}
