//! Cures as values. Findings recommend them, and `act` asks for them by name.

mod drain;
mod export;
mod freeze;
mod restore;
mod single;

pub use drain::{has_result, queued_merges};
pub use export::{kill_export, re_export};
pub use freeze::{lift_own_freeze, reset_settings};
pub use restore::{keep, restore};
pub use single::{disable_failpoint, kill_mutations, restart_replica, start, sync};

use super::locks::stop_on;
use crate::model::{History, Lock, Remedy, Replica, Setting, Statement, Step, SyncMode};

/// The recommended one first. `sets` are the replicas of each shard that holds a blocked entry.
pub fn for_deadlock(history: &History, sets: &[Vec<Replica<'_>>]) -> Vec<Remedy> {
    let replicas = || sets.iter().flatten().copied();
    let Some(table) = replicas().next().map(Replica::name) else { return Vec::new() };
    let stopped: Vec<_> = replicas().filter(|&replica| is_blocked_by_stop(replica)).collect();
    let is_pinned =
        replicas().any(|replica| replica.is_halted_by(Setting::MaxReplicatedMergesInQueue));
    // One replica that only fetches is an ordinary layout, and no freeze.
    let can_merge =
        |set: &Vec<Replica<'_>>| set.iter().any(|replica| !replica.has_freeze_settings());
    if !is_pinned && sets.iter().all(can_merge) {
        return vec![start(Lock::Merges, &stopped)];
    }
    let mut remedies =
        vec![drain::keep_freeze(table, sets), freeze::lift_freeze(&history.tables_named(table))];
    // With merges still assigned this is no freeze, but a setting that nobody should have everywhere.
    if stopped.is_empty() && !is_pinned {
        remedies.insert(0, drain::let_one_merge(table, sets));
    }
    remedies
}

/// The distinct replica sets that these replicas belong to.
pub fn replica_sets<'a>(history: &'a History, replicas: &[Replica<'a>]) -> Vec<Vec<Replica<'a>>> {
    let mut sets: Vec<_> = replicas.iter().map(|&replica| history.replica_set(replica)).collect();
    sets.sort_by_key(|set| set.first().map(|first| (first.name(), first.id())));
    sets.dedup();
    sets
}

/// Fetches come and go with every insert, and a plan must not change with them.
fn has_merges_queued(replica: Replica<'_>) -> bool {
    replica.listed().any(|entry| entry.kind.is_merge_or_mutation())
}

fn is_blocked_by_stop(replica: Replica<'_>) -> bool {
    has_merges_queued(replica) && stop_on(replica, Lock::Merges).is_some()
}

/// What is typed to confirm a change to these replicas.
fn target(replicas: &[Replica<'_>]) -> String {
    let first = replicas.first().map(|replica| replica.name());
    match first.filter(|&first| replicas.iter().all(|replica| replica.name() == first)) {
        Some(table) => table.to_string(),
        None => "all tables".into(),
    }
}

/// A change of settings, and the statement that brings back what the table had.
fn configure(replica: Replica<'_>, changes: Vec<(Setting, Option<u64>)>) -> (Statement, Statement) {
    let before = changes
        .iter()
        .map(|&(setting, _)| (setting, replica.table.overrides.get(&setting).copied()));
    let undo = Statement::Configure(replica.name().clone(), before.collect());
    (Statement::Configure(replica.name().clone(), changes), undo)
}

/// Drops the steps that an earlier one covers, where one ALTER reaches every replica.
fn once_where_shared<'a>(steps: impl Iterator<Item = (Replica<'a>, Step)>) -> Vec<Step> {
    let mut sent = false;
    let needed = steps.filter(|(replica, _)| {
        !(replica.table.shares_settings() && std::mem::replace(&mut sent, true))
    });
    needed.map(|(_, step)| step).collect()
}

fn strict_sync(replica: Replica<'_>) -> Step {
    Step::new(
        replica.id(),
        Statement::Sync(replica.name().clone(), SyncMode::Strict),
        "wait until its queue is empty",
    )
}
