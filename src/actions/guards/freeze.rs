//! What a freeze may be protecting, and how putting half of it back deadlocks.

use itertools::Itertools;

use super::{Verdict, effects, lets_merge, release::may_assign_merges};
use crate::{
    diagnosis::stop_on,
    history::Replica,
    model::{ASSIGN_NO_MERGES, Danger, Lock, Setting, Statement},
    operations::{At, Effect},
    sources::Source,
};

pub fn check(at: At<'_>, verdict: &mut Verdict) {
    let lifted =
        |effect| if let Effect::LiftsFreeze(replica) = effect { Some(replica) } else { None };
    let lifted = effects(at).into_iter().filter_map(lifted).collect_vec();
    if at.step.is_temporary() {
        if lifted.iter().any(|replica| replica.table.shares_settings()) {
            verdict.risks.push(
                "Here one ALTER reaches every replica, so each may make the part itself.".into(),
            );
        }
        return;
    }
    if at.remedy.reverts.contains(at.step) {
        return half_restored(at, verdict);
    }
    for replica in lets_merge(at) {
        let is_held = lifted.contains(&replica) || stop_on(replica, Lock::Merges).is_some();
        if is_held && may_assign_merges(at, replica) {
            reads_by_part(replica, verdict);
        }
    }
    for replica in lifted {
        waiting_sync(at, replica, verdict);
    }
}

/// A migration copies parts by name, and merges take those names away.
fn reads_by_part(replica: Replica<'_>, verdict: &mut Verdict) {
    let (node, table) = (replica.node, replica.name());
    verdict.needs(
        node,
        Source::PartReads(table.clone()),
        &format!("Whether a migration is at work on {table}"),
        None,
    );
    if !node.part_reads(table.clone()).last_rows().is_empty() {
        verdict.dangers.push(Danger::new(format!(
            "A query on {} reads this table by _part, now or in the last 15 minutes. Merges would take its parts away.", node.id
        )));
    }
    if replica.has_freeze_settings() {
        verdict.risks.push("A migration that copies parts by name (WHERE _part = …) is not seen if its first read ended seconds ago.".into());
    }
}

/// A migration resumes the moment its sync returns.
fn waiting_sync(at: At<'_>, replica: Replica<'_>, verdict: &mut Verdict) {
    let id = replica.id();
    verdict.needs(replica.node, Source::Processes, "Whether another client's sync waits", None);
    if replica.is_awaited().last_known() != Some(true) {
        return;
    }
    let start = Statement::Start(replica.name().clone(), Lock::Merges);
    let stays_stopped = stop_on(replica, Lock::Merges).is_some()
        && !at.plan_has(|step| step.node == *id && step.statement == start);
    if stays_stopped {
        verdict.risks.push(format!("Another client's sync waits on {id}. Once no STOP holds it, it resumes while its parts merge away."));
    } else {
        verdict.dangers.push(Danger::new(format!(
            "Another client's sync waits on {id}. It would resume at once, while its parts merge away; drain-keep-freeze does not do that."
        )));
    }
}

fn half_restored(at: At<'_>, verdict: &mut Verdict) {
    let assigns_again =
        at.step.sets(ASSIGN_NO_MERGES.0).is_some() && !at.step.stops_assigning_merges();
    let is_frozen = |peer: Replica<'_>| {
        stop_on(peer, Lock::Merges).is_some() || peer.is_halted_by(Setting::AlwaysFetchMergedPart)
    };
    if assigns_again && at.peers().into_iter().chain(at.last_known()).any(is_frozen) {
        verdict.dangers.push(Danger::new(format!(
            "{} would assign merges again while its shard cannot run them, which deadlocks the table.", at.step.node
        )));
    }
}
