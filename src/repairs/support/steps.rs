//! The steps that repairs share.

use crate::{
    history::Replica,
    model::{Setting, Statement, Step, SyncMode, TableName},
    operations,
    operations::Recovery,
};

/// A step that follows its table through any change of name.
pub fn step(replica: Replica<'_>, statement: Statement, purpose: impl Into<String>) -> Step {
    Step { table_id: replica.table.id(), ..Step::new(replica.id(), statement, purpose) }
}

/// A step that is taken back if the run fails, where its operation knows how.
pub fn undoable(replica: Replica<'_>, statement: Statement, purpose: &str) -> Step {
    let recovery = operations::of(&statement).recovery(Some(replica));
    let step = step(replica, statement, purpose);
    match recovery {
        Recovery::Undo(undo) => step.lasting(undo),
        Recovery::NothingToUndo | Recovery::ForwardOnly => step,
    }
}

pub fn configure(
    replica: Replica<'_>,
    changes: Vec<(Setting, Option<u64>)>,
    purpose: &str,
) -> Step {
    undoable(replica, Statement::Configure(replica.name().clone(), changes), purpose)
}

pub fn on_each(
    replicas: &[Replica<'_>],
    statement: impl Fn(TableName) -> Statement,
    purpose: &str,
) -> Vec<Step> {
    replicas
        .iter()
        .map(|&replica| step(replica, statement(replica.name().clone()), purpose))
        .collect()
}

/// Where one ALTER reaches every replica, only the first is kept.
pub fn once_where_shared<'a>(replicas: impl IntoIterator<Item = Replica<'a>>) -> Vec<Replica<'a>> {
    let mut kept = Vec::<Replica<'a>>::new();
    for replica in replicas {
        let is_reached = |earlier: &Replica<'_>| {
            earlier.table.shares_settings() && earlier.name() == replica.name()
        };
        if !kept.iter().any(is_reached) {
            kept.push(replica);
        }
    }
    kept
}

/// Where merges are assigned, steady inserts would keep a strict sync waiting for ever.
pub fn sync(replica: Replica<'_>, mode: SyncMode) -> Step {
    let purpose = match mode {
        SyncMode::Lightweight => "wait for its fetches and drops, and not for merges",
        SyncMode::Strict => "wait until its queue is empty",
        SyncMode::Default => "wait for what is queued now",
        SyncMode::Pull => "pull the log",
    };
    step(replica, Statement::Sync(replica.name().clone(), mode), purpose)
}
