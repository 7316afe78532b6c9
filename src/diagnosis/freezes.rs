//! Which tables have their merges held back, on which replicas, and by what.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::locks::{LockState, last_order, stop_on};
use crate::model::{
    Effective, Engine, Entry, History, Lock, NodeHistory, Origin, QueryKind, Reason, Replica,
    Setting, TableName, WorkKind,
};

/// The tables that are frozen or stopped on at least one node, or set a freeze setting at all.
pub fn survey(history: &History) -> Vec<TableName> {
    let tables: BTreeSet<_> = history.nodes().flat_map(held_tables).collect();
    tables.into_iter().cloned().collect()
}

pub fn merge_lock(replica: Replica<'_>) -> LockState {
    if let Some(stop) = stop_on(replica, Lock::Merges) {
        return LockState::Stopped(stop.evidence());
    }
    if replica.work().any(|work| work.kind != WorkKind::Fetch) {
        return LockState::Running("a merge is running".into());
    }
    match last_order(replica, Lock::Merges) {
        Some(order) if order.query.kind == QueryKind::Start(Lock::Merges) => LockState::Running(
            format!("{} sent START MERGES at {}", order.user, order.at.date_and_time()),
        ),
        _ => LockState::Unknown,
    }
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
    let stops = node.log().iter().filter(|logged| logged.query.kind == QueryKind::Stop(lock));
    match stops.map(|logged| logged.query.table.as_ref()).collect::<Option<Vec<_>>>() {
        Some(tables) => tables.into_iter().filter_map(|table| node.replica(table)).collect(),
        None => node.replicas().filter(|replica| &*replica.name().database != "system").collect(),
    }
}

fn held_tables(node: &NodeHistory) -> impl Iterator<Item = &TableName> {
    let config_halts = node.defaults().is_some_and(|defaults| {
        let mut all = defaults.plain.iter().chain(&defaults.replicated);
        all.any(|(setting, &value)| {
            setting.halts(value, Engine::Replicated) || setting.halts(value, Engine::Shared)
        })
    });
    let by_setting = node.replicas().filter(move |replica| {
        let overrides = &replica.table.overrides;
        (config_halts || !overrides.is_empty())
            && (Setting::FREEZE.iter().any(|setting| overrides.contains_key(setting))
                || Setting::iter().any(|setting| replica.is_halted_by(setting)))
    });
    let postponing = node.queue().iter().filter(|group| {
        group.oldest().and_then(Entry::current_reason) == Some(Reason::Stopped(Lock::Merges))
    });
    let suspects = postponing.filter_map(|group| node.replica(&group.table));
    let stopped = suspects.chain(logged_targets(node, Lock::Merges));
    by_setting
        .chain(stopped.filter(|&replica| stop_on(replica, Lock::Merges).is_some()))
        .map(Replica::name)
}
