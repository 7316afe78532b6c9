//! Replicas that are not idle, by the columns that answer even when Keeper hangs. Sorted by table.

use super::support::{
    declaration::{Declaration, by_tables},
    server::{Read, Server, exception_of, tidy},
};
use crate::model::ReplicaState;

pub type Output = Vec<ReplicaState>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.replicas").stretched(|node| by_tables(node, 150, 6));

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = format!(
            "SELECT database, table, toBool(is_readonly) AS read_only,
                toBool(is_session_expired) AS session_expired, queue_size,
                toUInt32(if(absolute_delay < 1e9, absolute_delay, 0)) AS delay, {} AS pull_exception,
                toUInt32(last_queue_update) * (last_queue_update_exception != '') AS pulled
            FROM system.replicas
            WHERE is_readonly OR is_session_expired OR queue_size > 0 OR absolute_delay > 0
                OR last_queue_update_exception != ''",
            exception_of("last_queue_update_exception")
        );

    let mut states = server.select::<ReplicaState>(&sql).await?;
    states.iter_mut().for_each(|state| tidy(&mut state.pull_exception));
    states.sort_by(|a, b| a.table.cmp(&b.table));
    Ok(states)
}
