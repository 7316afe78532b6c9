//! Taking back, or accepting, what an earlier run left changed.

use super::strict_sync;
use crate::model::{Approach, History, Remedy, Replica, Run, RunState, Setting, Statement, Step};

/// Its last steps are the run's own undo, one for each restorable change.
pub fn restore(history: &History, run: &Run) -> Remedy {
    Remedy::new("restore", &run.target, format!("Take back what {} left changed.", run.remedy))
        .approach(Approach::Restore(run.id.clone()))
        .steps(if run.state == RunState::Succeeded { quiesce(history, run) } else { Vec::new() })
        .steps(run.restorable().iter().filter_map(|(_, attempt)| attempt.step.reversed()))
        .risk("A value that someone has changed since is left as it is.")
}

pub fn keep(run: &Run) -> Remedy {
    Remedy::new(
        "keep",
        &run.target,
        format!("Accept what {} left changed. Nothing is sent.", run.remedy),
    )
    .approach(Approach::Keep(run.id.clone()))
}

/// A freeze that lands on a queued merge is the deadlock. So no more are assigned, and the queues drain first.
fn quiesce(history: &History, run: &Run) -> Vec<Step> {
    const PIN: (Setting, Option<u64>) = (Setting::MaxReplicatedMergesInQueue, Some(0));
    let pinned = run.restorable().into_iter().filter_map(|(_, attempt)| {
        let Statement::Configure(table, old) = &attempt.step.undo.as_ref()?.statement else {
            return None;
        };
        let replica = history.node(&attempt.step.node)?.replica(table)?;
        (old.contains(&PIN)
            && !replica.table.overrides.contains_key(&PIN.0)
            && replica.node.is_up())
        .then_some(replica)
    });
    let pinned: Vec<_> = pinned.collect();
    let pin = |replica: &Replica<'_>| {
        Step::new(
            replica.id(),
            Statement::Configure(replica.name().clone(), vec![PIN]),
            "stop it assigning merges",
        )
    };
    pinned.iter().map(pin).chain(pinned.iter().map(|&replica| strict_sync(replica))).collect()
}
