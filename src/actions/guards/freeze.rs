//! What a freeze may be protecting, and how putting half of it back deadlocks.

use super::danger::Danger;
use crate::{
    diagnosis::stop_on,
    history::{History, Replica},
    model::{ASSIGN_NO_MERGES, Approach, Lock, NodeId, Remedy, Setting, Statement, Unknown},
    sources::Source,
};

pub fn needs(history: &History, remedy: &Remedy) -> Vec<(NodeId, Source)> {
    let reads = |replica: Replica<'_>| {
        [Source::PartReads(replica.name().clone()), Source::Processes]
            .map(|source| (replica.id().clone(), source))
    };
    lifted(history, remedy).into_iter().flat_map(reads).collect()
}

pub fn check(history: &History, remedy: &Remedy, risks: &mut Vec<String>) -> Vec<Danger> {
    let mut dangers = Vec::new();
    for replica in lifted(history, remedy) {
        match migration_at_work(replica) {
            Ok(found) => dangers.extend(found),
            Err(unknown) => dangers.push(Danger::unknown(
                "Whether a migration is at work",
                replica.id(),
                unknown,
            )),
        }
        risks.push(
            "A migration that copies parts by name (WHERE _part = …) is not seen if its first read ended seconds ago.".into(),
        );
    }
    for step in remedy.steps.iter().chain(&remedy.reverts) {
        let (Some(replica), Statement::Configure(_, changes)) =
            (history.target_of(step), &step.statement)
        else {
            continue;
        };
        if step.is_temporary() && replica.table.shares_settings() {
            risks.push(
                "Here one ALTER reaches every replica, so each may make the part itself.".into(),
            );
        }
        if !changes
            .iter()
            .any(|change| change.0 == ASSIGN_NO_MERGES.0 && *change != ASSIGN_NO_MERGES)
        {
            continue;
        }
        let is_frozen = |peer: Replica<'_>| {
            stop_on(peer, Lock::Merges).is_some()
                || peer.is_halted_by(Setting::AlwaysFetchMergedPart)
        };
        if matches!(remedy.approach, Approach::Restore(_))
            && history.replica_set(replica).into_iter().any(is_frozen)
        {
            dangers.push(Danger::new(format!("{} would assign merges again while its shard cannot run them, which deadlocks the table.", step.node)));
        }
        if remedy.approach == Approach::Plain && replica.is_seen_awaited() {
            risks.push(format!("Another client's sync waits on {}. Once no STOP holds it, it resumes while its parts merge away.", step.node));
        }
    }
    dangers
}

/// The replicas whose freeze the remedy ends.
fn lifted<'a>(history: &'a History, remedy: &Remedy) -> Vec<Replica<'a>> {
    let steps = remedy.steps.iter().filter(|_| remedy.approach == Approach::Lift);
    let mut replicas: Vec<_> = steps.filter_map(|step| history.target_of(step)).collect();
    replicas.sort_by_key(|replica| (replica.id(), replica.name()));
    replicas.dedup();
    replicas
}

/// A migration resumes the moment its sync returns, and then copies parts by name.
fn migration_at_work(replica: Replica<'_>) -> Result<Vec<Danger>, Unknown<'_>> {
    let (id, mut dangers) = (replica.id(), Vec::new());
    if replica.is_awaited().complete()? {
        dangers.push(Danger::new(format!(
            "Another client's sync waits on {id}. It would resume at once, while its parts merge away; drain-keep-freeze does not do that."
        )));
    }
    if !replica.node.part_reads(replica.name().clone()).complete()?.is_empty() {
        dangers.push(Danger::new(format!(
            "A query on {id} reads this table by _part, now or in the last 15 minutes. Merges would take its parts away."
        )));
    }
    Ok(dangers)
}
