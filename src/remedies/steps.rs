//! The pieces that remedies share.

use crate::{
    history::Replica,
    model::{Setting, Statement, Step, SyncMode},
};

/// A step that follows its table through any change of name.
pub fn step(replica: Replica<'_>, statement: Statement, purpose: impl Into<String>) -> Step {
    Step { table_id: replica.table.id(), ..Step::new(replica.id(), statement, purpose) }
}

/// What is typed to confirm a change to these replicas.
pub fn target(replicas: &[Replica<'_>]) -> String {
    let first = replicas.first().map(|replica| replica.name());
    match first.filter(|&first| replicas.iter().all(|replica| replica.name() == first)) {
        Some(table) => table.to_string(),
        None => "all tables".into(),
    }
}

/// A change of settings, and the statement that brings back what the table had.
pub fn configure(
    replica: Replica<'_>,
    changes: Vec<(Setting, Option<u64>)>,
) -> (Statement, Statement) {
    let before = changes
        .iter()
        .map(|&(setting, _)| (setting, replica.table.overrides.get(&setting).copied()));
    let undo = Statement::Configure(replica.name().clone(), before.collect());
    (Statement::Configure(replica.name().clone(), changes), undo)
}

/// Drops the steps that an earlier one covers, where one ALTER reaches every replica.
pub fn once_where_shared<'a>(steps: impl Iterator<Item = (Replica<'a>, Step)>) -> Vec<Step> {
    let mut sent = false;
    let needed = steps.filter(|(replica, _)| {
        !(replica.table.shares_settings() && std::mem::replace(&mut sent, true))
    });
    needed.map(|(_, step)| step).collect()
}

pub fn strict_sync(replica: Replica<'_>) -> Step {
    step(
        replica,
        Statement::Sync(replica.name().clone(), SyncMode::Strict),
        "wait until its queue is empty",
    )
}

/// Where merges are assigned again, steady inserts would keep a strict sync waiting for ever.
pub fn sync(replica: Replica<'_>) -> Step {
    step(
        replica,
        Statement::Sync(replica.name().clone(), SyncMode::Default),
        "wait for what is queued now",
    )
}
