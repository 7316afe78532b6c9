//! Every `SYSTEM STOP …`, whether or not something waits behind it yet.

use strum::IntoEnumIterator;

use super::Kind;
use crate::{
    diagnosis::{
        ExportReport,
        docket::{Case, Docket},
        freezes::logged_targets,
        inquiry::Inquiry,
        locks::stop_on,
        remedies,
        trace::{lock_cause, pulling_cause},
    },
    model::{Finding, Lock, Replica, Severity, text::count},
};

pub fn lock_of(kind: Kind) -> Option<Lock> {
    Some(match kind {
        Kind::MergesStopped => Lock::Merges,
        Kind::TtlMergesStopped => Lock::TtlMerges,
        Kind::FetchesStopped => Lock::Fetches,
        Kind::SendsStopped => Lock::Sends,
        Kind::QueueStopped => Lock::Queues,
        Kind::LogPullingStopped => Lock::LogPulling,
        Kind::MovesStopped => Lock::Moves,
        _ => return None,
    })
}

pub fn detect<'a>(inquiry: &Inquiry<'a>, exports: &[ExportReport], docket: &mut Docket<'a>) {
    for node in inquiry.history.nodes() {
        let unhealthy =
            node.replica_states().iter().filter(|state| !state.pull_exception.is_empty());
        for cause in
            unhealthy.filter_map(|state| pulling_cause(inquiry, node.replica(&state.table)?))
        {
            docket.file(cause, None);
        }
        for lock in Lock::iter() {
            for stop in
                logged_targets(node, lock).into_iter().filter_map(|replica| stop_on(replica, lock))
            {
                let replica = stop.replica;
                let told_elsewhere = match lock {
                    Lock::Merges => {
                        replica.has_freeze_settings()
                            || replica.listed().any(|entry| lock.holds(entry))
                            || docket.on_table(Kind::MergeFreezeDeadlock, replica).is_some()
                    }
                    Lock::Moves => {
                        exports.iter().any(|export| export.is_stalled_on(replica.name()))
                    }
                    _ => false,
                };
                if !told_elsewhere {
                    docket.file(lock_cause(stop), None);
                }
            }
        }
    }
}

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let Some(lock) = lock_of(case.kind) else { return };
    let replicas = case.replicas();

    let behind = if lock == Lock::LogPulling {
        replicas.iter().map(|replica| replica.unpulled()).max().unwrap_or(0)
    } else {
        0
    };
    let is_cancelled = |replica: &&Replica<'_>| {
        lock == Lock::LogPulling
            && replica.state().is_some_and(|state| !state.pull_exception.is_empty())
    };
    for replica in replicas.iter().filter(is_cancelled).take(super::MOST_SHOWN) {
        super::at_least(finding, Severity::Warning);
        finding.evidence.push(format!(
            "{} reports \"Log pulling is cancelled\"; its queue and delay show nothing",
            replica.id()
        ));
    }
    let worst_effect = match case.victims.is_empty() {
        true if behind > 0 => format!("{} not pulled", count(behind, "log entry")),
        true if finding.is_alarm() => "the replica falls behind".into(),
        _ => case.worst_effect(),
    };
    let is_server_wide = finding.nodes.iter().any(|node| **node == *case.subject());
    let scope = if is_server_wide { "a server-wide " } else { "" };
    finding.summary = format!("{worst_effect}: {scope}STOP {lock} is in force");
    for &replica in replicas.iter().take(super::MOST_SHOWN) {
        let stop = stop_on(replica, lock);
        finding.age = finding.age.or_else(|| Some(replica.node.age(stop?.logged?.at)));
        finding.evidence.extend(stop.map_or_else(
            || vec![format!("STOP {lock} on {} shows in its effect", replica.id())],
            |stop| stop.evidence(),
        ));
    }
    finding.advice.push(
        "Ask why it was stopped before you start it. A restart of the server also ends a STOP."
            .into(),
    );
    finding.remedies.push(remedies::start(lock, &replicas));
}
