//! What Keeper has to remark on replicas, and one table for each set of replica names. Sorted by table.
//!
//! One table costs six Keeper requests, so only the first read covers them all. Later ones take
//! a share in turn, and the tables that had something to remark.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::support::{
    declaration::{Declaration, Lane},
    server::{Limit, Read, Request, Server, exception_of, tidy},
};
use crate::{
    model::{KeeperState, ReplicaName, TableName},
    sql::quote,
};

pub type Output = Vec<KeeperState>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.replicas (its Keeper columns)").every(30).lane(Lane::Remote);

/// Each table's turn comes every seven minutes.
const SHARES: u32 = 14;
const MOST_REVISITED: usize = 200;

#[derive(Clone, Default)]
struct Rotation {
    reads: u32,
    /// Each with the share that it belongs to.
    known: Vec<(u32, KeeperState)>,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let Rotation { reads, mut known } =
        server.remembered(|rotation: &mut Rotation| rotation.clone());
    let share = reads % SHARES;
    let revisited: Vec<_> = known
        .iter()
        .filter(|(_, state)| is_remarkable(state))
        .map(|(_, state)| &state.table)
        .collect();
    let is_full = reads == 0 || revisited.len() > MOST_REVISITED;
    let mut conditions = vec![format!("cityHash64(database, table) % {SHARES} = {share}")];
    conditions.extend(revisited.iter().map(|table| format!("({})", quote::is_table(table))));
    let fresh = states(server, &if is_full { "1".into() } else { conditions.join(" OR ") }).await?;

    known.retain(|(own_share, state)| !is_full && *own_share != share && !is_remarkable(state));
    known.retain(|(_, state)| fresh.iter().all(|(_, new)| new.table != state.table));
    known.extend(fresh);
    known.sort_by(|(_, a), (_, b)| a.table.cmp(&b.table));
    let output = known.iter().map(|(_, state)| state.clone()).collect();
    server.remembered(|rotation: &mut Rotation| *rotation = Rotation { reads: reads + 1, known });
    Ok(output)
}

fn is_remarkable(state: &KeeperState) -> bool {
    !state.inactive.is_empty() || state.unpulled > 0 || !state.exception.is_empty()
}

/// Of the tables with nothing to remark, one for each set of replica names.
pub async fn states(server: &Server<'_>, condition: &str) -> Read<Vec<(u32, KeeperState)>> {
    #[derive(Deserialize)]
    struct Row {
        #[serde(flatten)]
        table: TableName,
        share: u32,
        replica_is_active: BTreeMap<ReplicaName, u8>,
        unpulled: u64,
        exception: String,
        lost_parts: u64,
    }
    let sql = format!(
        "SELECT database, table, cityHash64(database, table) % {SHARES} AS share, replica_is_active,
            toUInt32(if(log_max_index >= log_pointer AND (log_max_index OR notEmpty(last_queue_update_exception))
                AND last_queue_update < now() - 1, log_max_index + 1 - log_pointer, 0)) AS unpulled,
            {} AS exception, toUInt32(lost_part_count) AS lost_parts
        FROM system.replicas WHERE {condition} ORDER BY database, table
        LIMIT 1 BY mapSort(replica_is_active),
            if(has(mapValues(replica_is_active), 0) OR unpulled OR lost_parts OR notEmpty(exception), (database, table), ('', ''))",
        exception_of("zookeeper_exception"),
    );
    let state = |Row { table, share, replica_is_active, unpulled, mut exception, lost_parts }| {
        tidy(&mut exception);
        let (active, inactive): (BTreeMap<_, _>, _) =
            replica_is_active.into_iter().partition(|&(_, is_up)| is_up == 1);
        let [active, inactive] = [active, inactive].map(|replicas| replicas.into_keys().collect());
        (share, KeeperState { table, inactive, active, unpulled, exception, lost_parts })
    };
    Ok(server.request(Request::Select(sql, Limit::None)).await?.into_iter().map(state).collect())
}
