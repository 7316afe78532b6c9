//! Causes that more than one kind of wait can lead to.

use std::time::Duration;

use crate::{
    diagnosis::{
        docket::Cause,
        error_codes,
        facts::Detail,
        inquiry::{Absentee, Inquiry},
        kind::Kind,
        locks::{Stop, last_order, stop_on},
    },
    history::Replica,
    model::{Lock, QueryKind, QueueGroup, ReplicaName, ServerError, code, text::brief},
    sources::{Source, errors::CountedError},
};

pub fn lock_cause(stop: Stop<'_>) -> Cause<'_> {
    let Stop { replica, lock, .. } = stop;
    let holds_others = || {
        let is_held = |group: &&QueueGroup| group.oldest().is_some_and(|entry| lock.holds(entry));
        replica
            .node
            .queue()
            .fresh_rows()
            .iter()
            .filter(is_held)
            .any(|group| group.table != *replica.name())
    };
    // A deadlock is one table's. One STOP that holds up many is the node's.
    let is_deadlock = || {
        replica.fresh_entries().any(|entry| lock.holds(entry))
            && (!stop.is_server_wide() || replica.has_freeze_settings() || !holds_others())
    };
    let kind = match lock {
        Lock::Merges if is_deadlock() => Kind::MergeFreezeDeadlock,
        Lock::Merges => Kind::MergesStopped,
        Lock::TtlMerges => Kind::TtlMergesStopped,
        Lock::Fetches => Kind::FetchesStopped,
        Lock::Sends => Kind::SendsStopped,
        Lock::Queues => Kind::QueueStopped,
        Lock::LogPulling => Kind::LogPullingStopped,
        Lock::Moves => Kind::MovesStopped,
        Lock::DistributedSends => Kind::DistributedSendsStopped,
    };
    if stop.is_server_wide() && kind != Kind::MergeFreezeDeadlock {
        Cause::of_node(kind, replica, Detail::Stop(lock))
    } else {
        Cause::of_table(kind, replica, Detail::Stop(lock))
    }
}

/// A STOP that its effect proves, whatever `query_log` says.
pub fn proven_lock(replica: Replica<'_>, lock: Lock) -> Cause<'_> {
    lock_cause(stop_on(replica, lock).unwrap_or(Stop {
        lock,
        replica,
        witness: None,
        logged: None,
    }))
}

pub fn read_only_cause(replica: Replica<'_>) -> Option<Cause<'_>> {
    let state = replica.fresh_state().filter(|state| state.read_only || state.session_expired)?;
    Some(if state.session_expired {
        let detail = format!("{} has lost its Keeper session", replica.id());
        Cause::of_table(Kind::KeeperLost, replica, detail).about("")
    } else if let Some(error) =
        start_errors(replica).find(|error| error.code == code::TOO_MANY_UNEXPECTED_DATA_PARTS)
    {
        Cause::of_table(
            Kind::ReplicaPartsDiffer,
            replica,
            Detail::error("starting the table", error),
        )
    } else {
        Cause::of_table(
            Kind::ReplicaReadOnly,
            replica,
            format!("the table is read-only on {}", replica.id()),
        )
    })
}

/// A replica that does not pull the log has an empty queue and no delay.
pub fn pulling_cause<'a>(inquiry: &Inquiry<'a>, replica: Replica<'a>) -> Option<Cause<'a>> {
    let exception =
        &replica.fresh_state().filter(|state| !state.pull_exception.is_empty())?.pull_exception;
    let cancelled = exception.contains("Log pulling is cancelled");
    let order = last_order(replica, Lock::LogPulling);
    let behind = replica.unpulled();
    // The exception outlives its cause, so query_log or Keeper has to confirm it.
    let is_confirmed = match order {
        _ if stop_on(replica, Lock::LogPulling).is_some() => true,
        Some(order)
            if order.query.kind == QueryKind::Start(Lock::LogPulling)
                && replica.node.age(order.at) < KEEPER_LAG =>
        {
            false
        }
        _ => behind > 0,
    };
    if cancelled && (behind > 0 || order.is_none()) {
        inquiry.need(replica.node, Source::Peers(replica.name().clone()));
    }
    if cancelled && is_confirmed {
        return Some(proven_lock(replica, Lock::LogPulling));
    }
    let detail = || format!("{} cannot pull the log: {}", replica.id(), brief(exception, 200));
    (!cancelled && behind >= FAR_BEHIND)
        .then(|| Cause::of_table(Kind::LogPullingFailing, replica, detail()))
}

/// A healthy replica of a busy table is often a few entries behind.
const FAR_BEHIND: u64 = 20;

/// What Keeper said of a replica may be this old.
const KEEPER_LAG: Duration = Duration::from_secs(12);

/// Why a replica that has what `observer` needs cannot hand it over.
pub fn absence_cause<'a>(kind: Kind, observer: Replica<'a>, absentee: &Absentee<'a>) -> Cause<'a> {
    let reachable = absentee.known.filter(|peer| peer.node.is_up());
    reachable.and_then(read_only_cause).unwrap_or_else(|| Cause {
        sits_on: absentee.nodes.clone(),
        ..Cause::of_table(kind, observer, Detail::AbsentReplica(absentee.name.clone()))
            .about(replica_subject(observer, absentee.name))
    })
}

pub fn disk_cause(replica: Replica<'_>) -> Cause<'_> {
    Cause::of_node(Kind::DiskFull, replica, format!("too little free space on {}", replica.id()))
}

/// The fetch pool serves the whole server.
pub fn backlog(replica: Replica<'_>) -> Cause<'_> {
    Cause::of_node(Kind::FetchBacklog, replica, Detail::CatchingUp)
}

/// Every shard may have a replica of the same name.
pub fn replica_subject(peer: Replica<'_>, name: &ReplicaName) -> String {
    format!("{name}\0{}", peer.node.shard)
}

/// The errors of background work that name this table. `system.replicas` does not keep them.
pub fn start_errors(replica: Replica<'_>) -> impl Iterator<Item = &ServerError> {
    let names_it = move |error: &&ServerError| {
        // The first quotes two lists of columns, and no table.
        (error.code == code::INCOMPATIBLE_COLUMNS && replica.is_seen_read_only())
            || error_codes::names(error, replica.name())
    };
    let own =
        replica.node.errors().fresh_rows().iter().filter(|row| !row.is_remote && !row.is_ours);
    let is_start = |row: &&CountedError| {
        row.is_background || row.error.code == code::TOO_MANY_UNEXPECTED_DATA_PARTS
    };
    own.filter(is_start)
        .map(|row| &row.error)
        .filter(|error| error.code != code::TABLE_IS_READ_ONLY)
        .filter(names_it)
}
