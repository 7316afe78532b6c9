//! A merge was queued before its table was frozen, so the queue can never empty.

use crate::{
    diagnosis::{
        docket::{Case, statement_noun},
        freezes::halting_settings,
        inquiry::Inquiry,
        locks::stop_on,
        remedies,
    },
    model::{
        Entry, Finding, Lock, Logged, QueryKind, Replica, seconds,
        text::{brief, list, span},
    },
};

const LASTING_CURE: &str = "For the migration's author: lift the freeze, sync, and only then freeze. \
    A lightweight sync returns at once, but leaves the merge queued and only postpones the failure.";

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let holders = case.replicas();
    let sets = remedies::replica_sets(inquiry.history, &holders);
    let blocked = case.entries().next().map(|(_, entry)| entry);
    let what = blocked.map_or("merge".into(), Entry::to_string);
    finding.summary = match case.statements().next() {
        Some((_, process)) => {
            format!("{} hangs on frozen {what}", statement_noun(&process.query))
        }
        None if case.refuses_inserts() => format!("inserts are refused: {what} is frozen"),
        None => format!("a strict sync would hang here: {what} is frozen"),
    };
    let holding: std::collections::BTreeSet<_> =
        case.entries().map(|(node, _)| &node.id).chain(&finding.nodes).cloned().collect();
    finding.nodes = holding.into_iter().collect();

    for set in sets.iter().take(super::MOST_SHOWN) {
        for &replica in set {
            finding
                .evidence
                .extend(stop_on(replica, Lock::Merges).iter().flat_map(|stop| stop.evidence()));
            let settings = halting_settings(replica);
            if !settings.is_empty() {
                finding.evidence.push(format!("{} has {}", replica.id(), settings.join(", ")));
            }
            finding.evidence.extend(failed_sync(replica));
        }
        for merge in remedies::queued_merges(set).take(3) {
            inquiry.need_parts(set, merge.part.partition());
            let having = set.iter().filter(|&&replica| remedies::has_result(replica, merge));
            finding.evidence.push(match list(having.map(|replica| replica.id())) {
                nobody if nobody.is_empty() => {
                    format!("no replica has the merged part {}", merge.part)
                }
                having => format!("{having} already has the merged part {}", merge.part),
            });
        }
    }
    finding.advice.push(LASTING_CURE.into());
    finding.remedies = remedies::for_deadlock(inquiry.history, &sets);
}

fn failed_sync(replica: Replica<'_>) -> Option<String> {
    let is_sync = |logged: &&Logged| {
        matches!(logged.query.kind, QueryKind::Sync(_))
            && logged.query.table.as_ref() == Some(replica.name())
    };
    let logged = replica.node.log().iter().rfind(is_sync)?;
    Some(format!(
        "a sync on {} failed after {} at {}: {}",
        replica.id(),
        span(seconds(logged.elapsed)),
        logged.at.date_and_time(),
        brief(&logged.exception, 160),
    ))
}
