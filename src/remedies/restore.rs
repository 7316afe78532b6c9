//! Taking back, or accepting, what an earlier run left changed.

use super::steps::{once_where_shared, step};
use crate::{
    diagnosis::stop_on,
    history::History,
    model::{ASSIGN_NO_MERGES, Approach, Attempt, Lock, Remedy, Run, Statement, Step, SyncMode},
};

pub fn restore(history: &History, run: &Run) -> Remedy {
    let restorable: Vec<_> = run.restorable().into_iter().map(|(_, attempt)| attempt).collect();
    let reverts = restorable.iter().filter_map(|attempt| history.undo_of(attempt)).collect();
    let remedy = Remedy::new(&run.target, format!("Take back what {} left changed.", run.remedy))
        .approach(Approach::Restore(run.id.clone()))
        .steps(drain_before_freezing(history, &restorable))
        .risk("A value that someone has changed since is left as it is.");
    Remedy { reverts, ..remedy }
}

pub fn keep(run: &Run) -> Remedy {
    Remedy::new(&run.target, format!("Accept what {} left changed. Nothing is sent.", run.remedy))
        .approach(Approach::Keep(run.id.clone()))
}

/// What has to come before these attempts are undone. While a freeze was lifted, merges were
/// assigned, and a freeze that lands on a queued merge is the deadlock. So first no more are
/// assigned, and then every queue drains.
pub fn drain_before_freezing(history: &History, attempts: &[&Attempt]) -> Vec<Step> {
    let undos: Vec<_> = attempts.iter().filter_map(|attempt| history.undo_of(attempt)).collect();
    let unfrozen: Vec<_> = undos
        .iter()
        .filter(|undo| undo.stops_assigning_merges())
        .filter_map(|undo| history.target_of(undo))
        .filter(|replica| {
            replica.node.is_up() && !replica.table.overrides.contains_key(&ASSIGN_NO_MERGES.0)
        })
        .collect();
    let mut steps = once_where_shared(unfrozen.iter().map(|&replica| {
        let change = Statement::Configure(replica.name().clone(), vec![ASSIGN_NO_MERGES]);
        (replica, step(replica, change, "stop it assigning merges"))
    }));

    let mut draining = Vec::new();
    for &replica in &unfrozen {
        for peer in history.reached_by_alter(replica) {
            if peer.node.is_up() && !draining.contains(&peer) {
                draining.push(peer);
            }
        }
    }
    for &replica in &draining {
        let (start, stop) = (
            Statement::Start(replica.name().clone(), Lock::Merges),
            Statement::Stop(replica.name().clone(), Lock::Merges),
        );
        let was_started =
            undos.iter().any(|undo| undo.node == *replica.id() && undo.statement == stop);
        if !was_started && stop_on(replica, Lock::Merges).is_some() {
            steps.push(
                step(replica, start, "let the merges that were assigned meanwhile run")
                    .temporary(stop),
            );
        }
    }
    // Not a strict sync, which steady inserts would starve.
    steps.extend(draining.into_iter().map(|replica| {
        step(
            replica,
            Statement::Sync(replica.name().clone(), SyncMode::Default),
            "wait for its queued merges",
        )
    }));
    steps
}
