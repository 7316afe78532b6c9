//! Queue entries that go nowhere for a reason of their own.

use super::Kind;
use crate::{
    diagnosis::{docket::Case, inquiry::Inquiry, remedies},
    model::{
        Entry, Finding, Lock, Severity, code,
        text::{brief, error_code},
    },
};

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let (replicas, worst_effect) = (case.replicas(), case.worst_effect());
    let detail = case.detail();
    let restart = || remedies::restart_replica(&replicas);
    super::at_least(finding, Severity::Warning);
    finding.evidence = super::details(case);
    let (summary, advice, remedies) = match case.kind {
        Kind::QueueIdle => (
            format!("{worst_effect}: the queue is stopped, or its scheduler sleeps"),
            "Either someone sent STOP REPLICATION QUEUES, or the background scheduler is asleep. START \
             REPLICATION QUEUES tells them apart: if the queue then moves, it was the STOP. If it does \
             not, restart the replica.",
            vec![remedies::start(Lock::Queues, &replicas), restart()],
        ),
        Kind::AlterOrphaned => (
            format!("{worst_effect}: it waits for an earlier ALTER that exists nowhere"),
            "The replica's order of ALTERs is stale in memory. Restarting the replica reloads it from Keeper.",
            vec![restart()],
        ),
        Kind::LogPullingFailing => (
            "the replica cannot pull the replication log, and falls behind".into(),
            "The error names what Keeper refused. If Keeper is sound, restart the replica.",
            vec![restart()],
        ),
        Kind::MergeLimit => (
            format!("{worst_effect}: {detail}"),
            "Raise that limit, in the table's settings or the server's config. Merges then go on by themselves.",
            Vec::new(),
        ),
        Kind::EntryFailing => {
            let failing =
                case.entries().map(|(_, entry)| entry).find(|entry| !entry.exception.is_empty());
            let what = failing.map_or("an entry".into(), Entry::to_string);
            let (advice, remedies) = match error_code(detail) {
                Some(code::FAULT_INJECTED) => (
                    "A failpoint marked this entry. It may have disarmed itself since, and the entry \
                     goes on failing until the replica is restarted.",
                    vec![restart()],
                ),
                Some(code::OUT_OF_MEMORY) => (
                    "It runs out of memory on every try. Give the server more, or make the merge \
                     smaller: lower merge_max_block_size, or let vertical merges start earlier.",
                    Vec::new(),
                ),
                _ => ("Mend what the error names. The entry is retried by itself.", Vec::new()),
            };
            (format!("{what} keeps failing: {}", brief(detail, 100)), advice, remedies)
        }
        _ => (
            format!("{worst_effect}: {}", brief(detail, 100)),
            "This wait leads to no known cause, and nothing in its line moves. The server's log may say \
             more. Restarting the replica clears state that is stale in memory.",
            vec![restart()],
        ),
    };
    (finding.summary, finding.remedies) = (summary, remedies);
    finding.advice.push(advice.into());
}
