//! Emptying a frozen queue with the smallest change.

use super::steps::{configure, once_where_shared, step, strict_sync, sync, target};
use crate::{
    diagnosis::freezes::{
        has_merges_queued, has_result, has_unlisted_merges, is_blocked_by_stop, queued_merges,
    },
    history::Replica,
    model::{ASSIGN_NO_MERGES, Approach, Lock, Remedy, Setting, Statement, Step, text::list},
};

pub fn keep_freeze(sets: &[Vec<Replica<'_>>]) -> Remedy {
    let summary = "Let the queued merges finish, then disable merges again as before.";
    let mut remedy = Remedy::new(target(&sets.concat()), summary).approach(Approach::Drain);
    let mut turns = Vec::new();
    for set in sets {
        remedy.steps.extend(stop_assigning_merges(set));
        let maker = maker(set);
        let queued = set.iter().filter(|&&replica| has_merges_queued(replica));
        turns.extend(queued.map(|&replica| (replica, maker == Some(replica))));
    }
    // A waiter resumes the moment its own queue is empty, so its turn comes as late as it can.
    turns.sort_by_key(|&(replica, makes)| (!makes, replica.is_seen_awaited()));
    for &(replica, makes) in &turns {
        let table = replica.name();
        if makes && replica.is_halted_by(Setting::AlwaysFetchMergedPart) {
            let (change, undo) =
                configure(replica, vec![(Setting::AlwaysFetchMergedPart, Some(0))]);
            remedy.steps.push(
                step(replica, change, "let this replica make the part that nobody has")
                    .temporary(undo),
            );
        }
        if is_blocked_by_stop(replica) {
            let start = step(
                replica,
                Statement::Start(table.clone(), Lock::Merges),
                "let its queued merge run",
            );
            remedy.steps.push(start.temporary(Statement::Stop(table.clone(), Lock::Merges)));
        }
        remedy.steps.push(strict_sync(replica));
    }
    let awaited: Vec<_> = turns
        .iter()
        .filter(|(replica, _)| replica.is_seen_awaited())
        .map(|(replica, _)| replica.id())
        .collect();
    if !awaited.is_empty() {
        remedy = remedy
            .risk(format!("The migration that waits on {} will resume at once.", list(awaited)));
    }
    if turns.iter().any(|&(replica, makes)| makes && replica.is_seen_awaited()) && turns.len() > 1 {
        remedy = remedy.risk(
            "The part has to be made where a sync waits, which returns before the peers have it.",
        );
    }
    remedy.risk("Merges may be disabled on purpose. The queued merge replaces its source parts.")
}

pub fn let_one_merge(sets: &[Vec<Replica<'_>>]) -> Remedy {
    let summary = "Let one replica of each shard merge from now on; the others go on fetching.";
    let makers: Vec<_> = sets.iter().filter_map(|set| maker(set)).collect();
    let changes = makers.iter().map(|&maker| {
        let (change, undo) = configure(maker, vec![(Setting::AlwaysFetchMergedPart, Some(0))]);
        (maker, step(maker, change, "let this replica make merged parts").lasting(undo))
    });
    let queued = sets.iter().flatten().filter(|&&replica| has_merges_queued(replica));
    Remedy::new(target(&sets.concat()), summary)
        .approach(Approach::Lift)
        .steps(once_where_shared(changes))
        .steps(queued.map(|&replica| sync(replica)))
        .risk("The setting may be deliberate. That replica takes on the work of merging.")
}

/// One replica without the freeze would keep assigning merges, and deadlock the table again.
fn stop_assigning_merges(set: &[Replica<'_>]) -> Vec<Step> {
    let unfrozen =
        set.iter().filter(|replica| !replica.is_halted_by(Setting::MaxReplicatedMergesInQueue));
    once_where_shared(unfrozen.map(|&replica| {
        let (change, undo) = configure(replica, vec![ASSIGN_NO_MERGES]);
        (
            replica,
            step(
                replica,
                change,
                "keep it from assigning merges, or the deadlock returns. This setting is not put back afterwards",
            )
            .lasting(undo),
        )
    }))
}

/// The replica that is to make the parts that nobody has, if there are any.
fn maker<'a>(set: &[Replica<'a>]) -> Option<Replica<'a>> {
    let unmade: Vec<_> = queued_merges(set)
        .filter(|merge| !set.iter().any(|&replica| has_result(replica, merge)))
        .collect();
    // Entries beyond the sample may be unmade too.
    let hides_merges = |replica: &Replica<'_>| {
        has_unlisted_merges(*replica) && set.iter().all(|&peer| has_merges_queued(peer))
    };
    if unmade.is_empty() && !set.iter().any(hides_merges) {
        return None;
    }
    let lacks_sources = |replica: Replica<'_>| {
        unmade
            .iter()
            .flat_map(|merge| &merge.source_parts)
            .any(|source| replica.has_part(source) == Some(false))
    };
    let candidates = set.iter().copied().filter(|&replica| has_merges_queued(replica));
    candidates.min_by_key(|&replica| {
        (
            lacks_sources(replica),
            replica.is_seen_awaited(),
            replica.is_halted_by(Setting::AlwaysFetchMergedPart),
        )
    })
}
