//! Why a mutation has not finished.

use std::borrow::Cow;

use super::{Blocker, Blockers, Pace, Trace, Verdict, blame::suspects, causes, work};
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        facts::Harm,
        inquiry::Inquiry,
        kind::Kind,
        locks::stop_on,
    },
    history::{NodeHistory, Replica},
    model::{
        Engine, EntryType, FindingId, Hop, Lock, Mutation, NodeId, Referent, Setting, Trend,
        WorkKind, code, text,
        text::{brief, error_code},
    },
    sources::mutations,
};

/// Errors of the moment and not of the mutation: memory, space, network, Keeper, locked parts.
const MAY_PASS: [u32; 8] =
    [209, 210, code::OUT_OF_MEMORY, 242, code::NOT_ENOUGH_SPACE, 384, 999, 1000];

#[derive(Clone, Debug)]
pub struct MutationReport {
    pub node: NodeId,
    pub mutation: Mutation,
    pub verdict: Verdict,
    pub why: String,
    pub finding: Option<FindingId>,
}

pub(super) fn trace_all<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &mut Blockers<'a>,
    docket: &mut Docket<'a>,
) -> Vec<MutationReport> {
    let mut reports = Vec::new();
    let mut stuck = Vec::new();
    let has_any = |node: &&NodeHistory| !node.mutations().last_rows().is_empty();
    for replica in inquiry.history.nodes().filter(has_any).flat_map(NodeHistory::all_tables) {
        let (node, is_fresh) = (replica.node, replica.mutations().fresh().is_some());
        let failure = failure_cause(inquiry, replica).map(|cause| (cause, suspects(replica)));
        for mutation in replica.mutations().last_rows() {
            let trace = match &failure {
                _ if !is_fresh => Trace::passing("it cannot be read now"),
                Some((cause, suspects)) if suspects.contains(&mutation) => {
                    Trace::stuck("fails on every try", cause.clone())
                }
                Some((cause, _)) => Trace::stuck("waits for a failing mutation", cause.clone()),
                None => trace(inquiry, blockers, replica, mutation),
            };
            let age = node.age(mutation.created);
            let verdict = match trace.cause {
                _ if !is_fresh => Verdict::Unknown,
                Some(_) => Verdict::Stuck,
                None if age >= inquiry.stuck_after => {
                    Verdict::Slow(Pace::of(progress(replica, mutation)))
                }
                None => Verdict::Harmless,
            };
            let mut report = MutationReport {
                node: node.id.clone(),
                mutation: mutation.clone(),
                verdict,
                why: trace.why.to_string(),
                finding: None,
            };
            if let Some(cause) = &trace.cause {
                let label = Hop::new(
                    format!(
                        "mutation {} ({}) on {}",
                        mutation.id,
                        mutation.command_in_brief(60),
                        node.id
                    ),
                    Referent::Mutation(
                        node.id.clone(),
                        mutation.table.clone(),
                        mutation.id.clone(),
                    ),
                );
                let harm = Harm::Mutation(Cow::Borrowed(mutation));
                let case = docket
                    .file_victim(cause, harm, node, Some(age), || trace.path_from(label.clone()));
                report.finding = Some(case.id.clone());
                stuck.push((replica, Blocker { entry: None, label, trace }));
            }
            reports.push(report);
        }
    }
    stuck.into_iter().for_each(|(replica, blocker)| blockers.add(replica, blocker));
    reports.sort_by_key(|report| report.verdict.rank());
    reports
}

pub(super) fn failure_cause<'a>(inquiry: &Inquiry<'a>, replica: Replica<'a>) -> Option<Cause<'a>> {
    // Behind a STOP nothing is tried, so whatever error is on record is old.
    let suspects = stop_on(replica, Lock::Merges).map_or_else(|| suspects(replica), |_| Vec::new());
    let culprit = suspects.first()?;
    let code = error_code(&culprit.failure).unwrap_or_default();
    if MAY_PASS.contains(&code) && replica.node.age(culprit.created) < inquiry.grace() {
        return None;
    }
    if code == code::NOT_ENOUGH_SPACE {
        return Some(causes::disk_cause(replica));
    }
    let ids =
        suspects.iter().map(|mutation| &*mutation.id).take(4).collect::<Vec<_>>().join(" or ");
    let detail = format!("mutation {ids} fails: {}", brief(&culprit.failure, 200));
    Some(Cause::of_table(Kind::MutationFailing, replica, detail))
}

fn trace<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    replica: Replica<'a>,
    mutation: &'a Mutation,
) -> Trace<'a> {
    if let Some(cause) =
        causes::read_only_cause(replica).or_else(|| causes::pulling_cause(inquiry, replica))
    {
        return Trace::stuck("the replica takes no new work", cause);
    }
    let set = inquiry.history.replica_set(replica);
    let holds_parts =
        |blocker: &&Blocker<'_>| blocker.entry.is_some_and(|entry| !entry.kind.is_drop());
    let own = blockers.on(replica).iter().filter(holds_parts);
    if let Some(blocker) =
        own.min_by_key(|blocker| blocker.entry.map(|entry| entry.kind != EntryType::MutatePart))
        && (blocker.entry.is_some_and(|entry| entry.kind == EntryType::MutatePart)
            || replica.is_known_idle())
    {
        return blocker.seen_from("waits for a stuck entry");
    }
    if let Some(running) = replica.fresh_work().find(|work| work.kind != WorkKind::Fetch) {
        let why =
            if running.kind == WorkKind::Merge { "waits for a running merge" } else { "running" };
        return Trace { cause: work::hung(inquiry, replica.node, running), ..Trace::passing(why) };
    }
    if replica.fresh_entries().any(|entry| entry.kind.is_merge_or_mutation()) {
        return Trace::passing("queued");
    }
    if let Some(stop) =
        stop_on(replica, Lock::Merges).filter(|_| replica.table.engine == Engine::Plain)
    {
        return Trace::stuck("merges are stopped", causes::lock_cause(stop));
    }
    unassigned(inquiry, blockers, &set, replica, mutation)
}

fn unassigned<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    set: &[Replica<'a>],
    replica: Replica<'a>,
    mutation: &'a Mutation,
) -> Trace<'a> {
    const WHY: &str = "never assigned";
    let halting = [
        Setting::MaxReplicatedMergesInQueue,
        Setting::MaxReplicatedMutationsInQueue,
        Setting::SharedMergeTreeDisableMergesAndMutationsAssignment,
    ];
    let halted_by =
        |peer: &Replica<'_>| halting.into_iter().find(|&setting| peer.is_halted_by(setting));
    // Any replica may assign for all, so the setting must be on each.
    let setting = halted_by(&replica)
        .filter(|_| mutation.parts_to_do > 0 && set.iter().all(|peer| halted_by(peer).is_some()));
    if setting.is_none() && lacks_room(inquiry, replica, mutation) {
        return Trace::stuck("there is no room for its new part", causes::disk_cause(replica));
    }
    let stalled = || {
        inquiry.is_stalled(
            replica.node,
            replica.node.age(mutation.created),
            progress(replica, mutation),
        )
    };
    if setting.is_none() && !stalled() {
        return Trace::passing("waits to be assigned");
    }
    if let Some(blocker) = set.iter().flat_map(|&peer| blockers.on(peer)).next() {
        return blocker.seen_from(WHY);
    }
    let detail = match setting {
        Some(setting) => format!("{setting} stops every replica from assigning mutations"),
        None => {
            let busy = work::pool(inquiry, replica.node, "waits for a free slot", |work| {
                work.kind != WorkKind::Fetch
            });
            match busy {
                Some(trace) => return trace,
                None if mutation.postpone_reasons.is_empty() => "no reason is recorded".into(),
                None => {
                    format!("its parts are skipped: {}", text::list(&mutation.postpone_reasons))
                }
            }
        }
    };
    Trace::stuck(WHY, Cause::of_table(Kind::MutationUnassigned, replica, detail))
}

fn progress<'a>(replica: Replica<'a>, mutation: &Mutation) -> Option<&'a Trend> {
    replica.node.trend(mutations::parts_to_do(mutation))
}

/// The server passes over a part that it has no room to rewrite, and gives another reason or none.
fn lacks_room(inquiry: &Inquiry<'_>, replica: Replica<'_>, mutation: &Mutation) -> bool {
    let Some(roomiest) =
        replica.node.disks().fresh_rows().iter().max_by_key(|disk| disk.unreserved)
    else {
        return false;
    };
    if roomiest.is_full() || replica.node.age(mutation.created) < inquiry.grace() {
        return roomiest.is_full();
    }
    inquiry.need(replica.node, replica.parts_source(None));
    replica
        .parts(None)
        .fresh_rows()
        .iter()
        .any(|part| part.bytes.saturating_add(part.bytes / 10) > roomiest.unreserved)
}
