//! Queue entries that go nowhere for a reason of their own.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{docket::Docket, finding::Finding, inquiry::Inquiry, trace::pulling_cause},
    model::{
        code,
        text::{brief, error_code},
    },
};

pub struct QueueIdle;

impl Wording for QueueIdle {
    fn summary(&self, finding: &Finding) -> String {
        finding.because("the queue is stopped, or is never scheduled")
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["Either someone sent STOP REPLICATION QUEUES, or the background pool no longer schedules the queue. START \
          REPLICATION QUEUES tells them apart: if the queue then moves, it was the STOP. If it does \
          not, run SYSTEM RESTART REPLICA.".into()]
    }
}

pub struct AlterOrphaned;

impl Wording for AlterOrphaned {
    fn summary(&self, finding: &Finding) -> String {
        finding.because("the queue waits for an ALTER that no longer exists")
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["The replica's list of ALTERs in memory is out of date. SYSTEM RESTART REPLICA reloads it from Keeper.".into()]
    }
}

pub struct LogPullingFailing;

impl Rule for LogPullingFailing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        // This also finds a STOP of log pulling, by the error that it leaves.
        for node in inquiry.history.nodes() {
            let unhealthy = node
                .replicas()
                .fresh_rows()
                .iter()
                .filter(|state| !state.pull_exception.is_empty());
            for cause in
                unhealthy.filter_map(|state| pulling_cause(inquiry, node.replica(&state.table)?))
            {
                docket.file(&cause);
            }
        }
    }
}

impl Wording for LogPullingFailing {
    fn summary(&self, _: &Finding) -> String {
        "the replica cannot pull the replication log, and falls behind".into()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["The error names what Keeper refused. If Keeper is healthy, run SYSTEM RESTART REPLICA.".into()]
    }
}

pub struct MergeLimit;

impl Wording for MergeLimit {
    fn summary(&self, finding: &Finding) -> String {
        finding.because(finding.detail())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["Raise that limit, in the table's settings or the server's config. Merges then go on by themselves.".into()]
    }
}

pub struct Failing;

impl Wording for Failing {
    fn summary(&self, finding: &Finding) -> String {
        let failing = finding.entries().find(|entry| !entry.exception.is_empty());
        format!(
            "{} keeps failing: {}",
            failing.map_or("an entry".into(), |entry| entry.kind.to_string()),
            brief(&finding.detail(), 100)
        )
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![match error_code(&finding.detail()) {
        Some(code::FAULT_INJECTED) => "A failpoint marked this entry. It may have disarmed itself since, and the entry \
             goes on failing until SYSTEM RESTART REPLICA.",
        Some(code::OUT_OF_MEMORY) => "It runs out of memory on every try. Give the server more, or make the merge \
             smaller: lower merge_max_block_size, or let vertical merges start earlier.",
        _ => "Fix what the error names. The entry is retried by itself.",
    }.into()]
    }
}

pub struct Stuck;

impl Wording for Stuck {
    fn summary(&self, finding: &Finding) -> String {
        finding.because(brief(&finding.detail(), 100))
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["This wait has no known cause, and no entry of its type finishes. The server's log may say \
          more. SYSTEM RESTART REPLICA reloads its state from Keeper.".into()]
    }
}
