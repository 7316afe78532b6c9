//! Which tables have their merges held back, on which replicas, and by what.

use itertools::Either;
use strum::IntoEnumIterator;

use super::locks::stop_on;
use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        Effective, Engine, Entry, EntryType, Lock, Origin, QueryKind, QueueGroup, Reason, Setting,
        TableName,
    },
};

/// The tables that are frozen or stopped on at least one node, or set a freeze setting at all.
pub fn survey(history: &History) -> Vec<TableName> {
    let mut held = foldhash::HashSet::default();
    for node in history.nodes() {
        held.extend(held_by_settings(node).map(Replica::name));
        let postponing = node.queue().fresh_rows().iter().filter(|group| {
            group.oldest().and_then(Entry::current_reason) == Some(Reason::Stopped(Lock::Merges))
        });
        let logged = logged_targets(node, Lock::Merges);
        for table in
            postponing.map(|group| &group.table).chain(logged.into_iter().map(Replica::name))
        {
            if !held.contains(table)
                && node
                    .replica(table)
                    .is_some_and(|replica| stop_on(replica, Lock::Merges).is_some())
            {
                held.insert(table);
            }
        }
    }
    let mut tables: Vec<_> = held.into_iter().cloned().collect();
    tables.sort();
    tables
}

/// The settings that hold this replica back, as `name = value (who sets it)`.
pub fn halting_settings(replica: Replica<'_>) -> Vec<String> {
    let halting = Setting::iter().filter(|&setting| replica.is_halted_by(setting));
    let describe = |setting| {
        let Effective { value, origin } = replica.setting(setting)?;
        Some(format!(
            "{setting} = {value}{}",
            if origin == Origin::Server { " (server config)" } else { "" }
        ))
    };
    halting.filter_map(describe).collect()
}

/// The tables that a STOP in `query_log` may cover.
pub fn logged_targets(node: &NodeHistory, lock: Lock) -> Vec<Replica<'_>> {
    let stops = node
        .query_log()
        .fresh_rows()
        .iter()
        .filter(|logged| logged.query.kind == QueryKind::Stop(lock));
    match stops.map(|logged| logged.query.table.as_ref()).collect::<Option<Vec<_>>>() {
        Some(tables) => tables.into_iter().filter_map(|table| node.replica(table)).collect(),
        None => node.user_tables().collect(),
    }
}

fn held_by_settings(node: &NodeHistory) -> impl Iterator<Item = Replica<'_>> {
    let config_halts = node.defaults().last_known().is_some_and(|defaults| {
        let mut all = defaults.plain.iter().chain(&defaults.replicated);
        all.any(|(setting, &value)| {
            setting.halts(value, Engine::Replicated) || setting.halts(value, Engine::Shared)
        })
    });
    let suspects = if config_halts {
        Either::Left(node.all_tables())
    } else {
        Either::Right(node.tables_at(&node.outline().with_settings))
    };
    suspects.filter(|replica| {
        Setting::FREEZE.iter().any(|setting| replica.table.overrides.contains_key(setting))
            || Setting::iter().any(|setting| replica.is_halted_by(setting))
    })
}

/// One entry for each part that a merge in this shard is to make.
pub fn queued_merges<'a>(set: &[Replica<'a>]) -> impl Iterator<Item = &'a Entry> {
    let mut merges: Vec<_> = set
        .iter()
        .flat_map(|replica| replica.fresh_entries())
        .filter(|entry| entry.kind == EntryType::MergeParts)
        .collect();
    merges.sort_by_key(|&entry| &entry.part);
    merges.dedup_by_key(|entry| &entry.part);
    merges.into_iter()
}

/// Whether the replica has the merged part. Until its parts are read, a done entry stands for that.
pub fn has_result(replica: Replica<'_>, merge: &Entry) -> bool {
    replica.has_part(&merge.part).unwrap_or_else(|| {
        replica.queue().is_complete()
            && !has_unlisted_merges(replica)
            && replica.fresh_entries().all(|entry| entry.part != merge.part)
    })
}

pub fn has_unlisted_merges(replica: Replica<'_>) -> bool {
    let mut all = replica.queue().fresh_rows().iter().flat_map(QueueGroup::weighted);
    all.any(|(entry, stands_for)| entry.kind == EntryType::MergeParts && stands_for > 1)
}

/// Fetches come and go with every insert, and a plan must not change with them.
pub fn has_merges_queued(replica: Replica<'_>) -> bool {
    replica.fresh_entries().any(|entry| entry.kind.is_merge_or_mutation())
}

pub fn is_blocked_by_stop(replica: Replica<'_>) -> bool {
    has_merges_queued(replica) && stop_on(replica, Lock::Merges).is_some()
}

/// The freeze settings that the table itself sets, whatever their value.
pub fn own_freeze(replica: Replica<'_>) -> Vec<Setting> {
    Setting::FREEZE
        .into_iter()
        .filter(|setting| replica.table.overrides.contains_key(setting))
        .collect()
}
