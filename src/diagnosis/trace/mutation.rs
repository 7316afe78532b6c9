//! Why a mutation has not finished.

use super::{Blocker, Blockers, Pace, Trace, Verdict, blame::suspects, causes, work};
use crate::{
    diagnosis::{
        docket::{Cause, Docket, Harm, Victim},
        inquiry::Inquiry,
        locks::stop_on,
    },
    model::{
        Engine, EntryType, FindingId, Gauge, Kind, Lock, Mutation, NodeId, Replica, Setting,
        Source, Trend, WorkKind, code, text,
        text::{brief, error_code},
    },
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
    for node in inquiry.history.nodes() {
        for mutation in node.mutations() {
            let Some(replica) = node.replica(&mutation.table) else { continue };
            let (trace, age) =
                (trace(inquiry, blockers, replica, mutation), node.age(mutation.created));
            let verdict = match trace.cause {
                Some(_) => Verdict::Stuck,
                None if age >= inquiry.stuck_after => {
                    Verdict::Slow(Pace::of(progress(replica, mutation)))
                }
                None => Verdict::Harmless,
            };
            reports.push(MutationReport {
                node: node.id.clone(),
                mutation: mutation.clone(),
                verdict,
                why: trace.why.to_string(),
                finding: trace.cause.as_ref().map(Cause::finding_id),
            });
            let Some(cause) = trace.cause.clone() else { continue };
            let label = format!(
                "mutation {} ({}) on {}",
                mutation.id,
                brief(&mutation.command, 60),
                node.id
            );
            let path = trace.path_from(label.clone());
            docket.file(
                cause,
                Some(Victim { what: Harm::Mutation(mutation), node, age: Some(age), path }),
            );
            stuck.push((replica, Blocker { entry: None, label, trace }));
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
    if let Some(cause) = failure_cause(inquiry, replica) {
        let is_culprit = suspects(replica).iter().any(|suspect| suspect.id == mutation.id);
        return Trace::stuck(
            if is_culprit { "fails on every try" } else { "waits for a failing mutation" },
            cause,
        );
    }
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
            || replica.work().next().is_none())
    {
        return blocker.seen_from("waits for a stuck entry");
    }
    if let Some(running) = replica.work().find(|work| work.kind != WorkKind::Fetch) {
        let why =
            if running.kind == WorkKind::Merge { "waits for a running merge" } else { "running" };
        return Trace { cause: work::hung(inquiry, replica.node, running), ..Trace::passing(why) };
    }
    if replica.listed().any(|entry| entry.kind.is_merge_or_mutation()) {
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
                    format!("its parts are passed over: {}", text::list(&mutation.postpone_reasons))
                }
            }
        }
    };
    Trace::stuck(WHY, Cause::of_table(Kind::MutationUnassigned, replica, detail))
}

fn progress<'a>(replica: Replica<'a>, mutation: &Mutation) -> Option<&'a Trend> {
    replica.node.trend(
        &Source::Mutations,
        &Gauge::PartsToMutate(mutation.table.clone(), mutation.id.clone()),
    )
}
