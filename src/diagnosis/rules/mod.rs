//! One rule for each family of findings: when it holds without a victim, and how it is worded.

mod backlog;
mod crowding;
mod ddl;
mod deadlock;
mod entry;
mod failpoint;
mod frozen;
mod hung;
mod missing_part;
mod mutation;
mod replica;
mod stopped;
mod unfinished;

use std::collections::BTreeSet;

pub use unfinished::unfinished_remedies;

use super::{
    ExportReport,
    docket::{Case, Docket, Harm, Victim},
    inquiry::Inquiry,
};
use crate::model::{
    ChainLink, Entry, Finding, Kind, NodeId, Replica, Severity, TableName,
    text::{brief, count, span},
};

/// A finding shows this many victims, and counts the rest.
const MOST_SHOWN: usize = 8;

/// Files the causes that no waiting thing led to. Later rules defer to what earlier ones filed.
pub fn detect<'a>(
    inquiry: &Inquiry<'a>,
    freezes: &[TableName],
    exports: &[ExportReport],
    docket: &mut Docket<'a>,
) {
    replica::detect(inquiry, docket);
    stopped::detect(inquiry, exports, docket);
    frozen::detect(inquiry, freezes, docket);
    crowding::detect(inquiry, docket);
    failpoint::detect(inquiry, exports, docket);
}

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>) -> Finding {
    let mut finding = outline(case);
    let rule = match case.kind {
        Kind::MergeFreezeDeadlock => deadlock::describe,
        Kind::TableFrozen => frozen::describe,
        Kind::KeeperLost | Kind::ReplicaReadOnly | Kind::ReplicaInactive => replica::describe,
        Kind::PartOnAbsentReplica | Kind::PartLost | Kind::SenderUnreachable => {
            missing_part::describe
        }
        Kind::FetchHung | Kind::MergeHung => hung::describe,
        Kind::FetchBacklog => backlog::describe,
        Kind::MutationFailing | Kind::MutationUnassigned => mutation::describe,
        Kind::TooManyParts | Kind::DiskFull => crowding::describe,
        Kind::DdlQueueBlocked => ddl::describe,
        Kind::FailpointEnabled => failpoint::describe,
        kind if stopped::lock_of(kind).is_some() => stopped::describe,
        _ => entry::describe,
    };
    rule(inquiry, case, &mut finding);
    finding.evidence.extend(victim_evidence(case));
    let mut said = BTreeSet::new();
    finding.evidence.retain(|line| said.insert(line.clone()));
    finding
}

/// What every case has: where it sits, how bad it is for its victims, and who waits for what.
fn outline(case: &Case<'_>) -> Finding {
    let severity = match case.victims.iter().map(|victim| urgency(&victim.what)).min() {
        Some(0) => Severity::Critical,
        Some(_) => Severity::Warning,
        None => Severity::Info,
    };
    let mut finding = Finding::new(case.kind, case.subject(), severity);
    let nodes: BTreeSet<_> =
        case.causes.iter().flat_map(|cause| cause.nodes.iter().copied()).collect();
    finding.nodes = nodes.into_iter().cloned().collect();
    let seen = case.causes.iter().filter_map(|cause| cause.replica).map(Replica::name);
    let mut tables = case.harmed.iter().copied().chain(seen.filter(|_| case.harmed.is_empty()));
    finding.table = tables.next().filter(|&first| tables.all(|table| table == first)).cloned();
    finding.age = case.victims.iter().filter_map(|victim| victim.age).max();

    let mut drawn: Vec<&[String]> = Vec::new();
    for victim in worst_first(case).take(4 * MOST_SHOWN) {
        if drawn.len() < MOST_SHOWN && !drawn.iter().any(|path| path.ends_with(&victim.path)) {
            ChainLink::graft(&mut finding.chain, &victim.path);
            drawn.push(&victim.path);
        }
    }
    finding
}

/// 0 for harm that a client feels now.
fn urgency(harm: &Harm<'_>) -> u8 {
    match harm {
        Harm::Statement(_) | Harm::Tasks(_) | Harm::Inserts { refused: true } => 0,
        Harm::Inserts { refused: false } | Harm::Mutation(_) => 1,
        Harm::Entries(..) => 2,
    }
}

fn worst_first<'c, 'a>(case: &'c Case<'a>) -> impl Iterator<Item = &'c Victim<'a>> {
    (0..=2).flat_map(|rank| case.victims.iter().filter(move |victim| urgency(&victim.what) == rank))
}

fn victim_evidence(case: &Case<'_>) -> Vec<String> {
    let line = |victim: &Victim<'_>| {
        let (node, age) = (&victim.node.id, span(victim.age.unwrap_or_default()));
        match victim.what {
            Harm::Statement(process) => {
                let user =
                    if process.user.is_empty() { "an ON CLUSTER task" } else { &process.user };
                format!("{user} has waited {age} on {node} in: {}", brief(&process.query.text, 300))
            }
            Harm::Tasks(tasks) => format!(
                "{} held up on {node}, the first for {age}",
                count(tasks, "ON CLUSTER task")
            ),
            Harm::Inserts { .. } => victim.path.first().cloned().unwrap_or_default(),
            Harm::Mutation(mutation) => {
                format!(
                    "mutation {} is unfinished on {node} after {age}: {}",
                    mutation.id,
                    brief(&mutation.command, 200)
                )
            }
            Harm::Entries(entry, _) => entry_evidence(node, entry, &age),
        }
    };
    let mut lines: Vec<_> = worst_first(case).take(MOST_SHOWN).map(line).collect();
    if case.victims.len() > MOST_SHOWN || case.entry_count() > case.entries().count() as u64 {
        lines.push(format!("{} held up in all", count(case.entry_count(), "queue entry")));
    }
    lines
}

fn entry_evidence(node: &NodeId, entry: &Entry, age: &str) -> String {
    let Entry { name, kind, part, tries, postponements, exception, .. } = entry;
    let counts = format!(
        "queued {age} ago, {}, {}",
        count(*tries, "try"),
        count(*postponements, "postponement")
    );
    let error = if exception.is_empty() {
        String::new()
    } else {
        format!("; last error: {}", brief(exception, 300))
    };
    format!("{node} holds {name} ({kind} {part}): {counts}{error}")
}

/// The first few distinct details of the cause itself.
fn details(case: &Case<'_>) -> Vec<String> {
    case.causes.iter().take(MOST_SHOWN).map(|cause| cause.detail.clone()).collect()
}

/// A cause that is a fault even while nothing waits on it.
fn at_least(finding: &mut Finding, severity: Severity) {
    finding.severity = finding.severity.max(severity);
}
