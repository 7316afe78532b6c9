//! Rows that a Distributed table has accepted, and has not delivered.

use std::time::Duration;

use super::{Wording, rule::Rule, stopped::Stopped};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        facts::Detail,
        finding::Finding,
        inquiry::{Inquiry, RATE_WINDOW},
    },
    history::{History, NodeHistory},
    model::{
        Lock, ServerError,
        text::{bytes, count, error_code},
    },
    sources::{distribution, distribution::SendQueue},
};

const STOPPED: Stopped = Stopped(Lock::DistributedSends);
/// The server waits at most half a minute between two tries.
const STILL_FAILING: Duration = Duration::from_secs(90);
const REPEATS: u64 = 3;
const MANY_FILES: u64 = 1000;

pub struct SendsStopped;

impl Rule for SendsStopped {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for (node, queue) in queues(inquiry.history).filter(|(_, queue)| queue.is_blocked) {
            let cause = Cause::of_name(
                Kind::DistributedSendsStopped,
                node,
                &queue.table,
                Detail::Stop(Lock::DistributedSends),
            );
            if queue.files > 0 {
                docket.file_backlog(
                    &cause,
                    "rows are not delivered",
                    node,
                    &queue.table,
                    backlog(node, queue),
                );
            } else {
                docket.file(&cause);
            }
        }
    }
}

impl Wording for SendsStopped {
    fn summary(&self, finding: &Finding) -> String {
        STOPPED.summary(finding)
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        STOPPED.evidence(finding)
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        STOPPED.advice(finding)
    }
}

pub struct SendsFailing;

impl Rule for SendsFailing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for (node, queue) in queues(inquiry.history).filter(|(_, queue)| !queue.is_blocked) {
            let error = ServerError {
                code: error_code(&queue.exception).unwrap_or(0),
                message: queue.exception.clone(),
                count: queue.errors,
                last: queue.exception_time,
                ..ServerError::default()
            };
            // A send that succeeds clears the exception, and leaves its count and time.
            let is_recent = !queue.exception.is_empty()
                && queue.exception_time.is_set()
                && node.age(queue.exception_time) <= STILL_FAILING;
            let trend = node.trend(distribution::files(queue));
            let is_draining =
                trend.and_then(|trend| trend.rate(RATE_WINDOW)).is_some_and(|rate| rate < 0.0);
            let has_lasted = trend.is_some_and(|trend| trend.watched() >= inquiry.stuck_after);
            let cause = |detail: Detail| {
                Cause::of_name(Kind::DistributedSendsFailing, node, &queue.table, detail)
            };
            let cause = if queue.files > 0 && queue.errors >= REPEATS && is_recent && !is_draining {
                cause(Detail::error(&format!("sending to {}", queue.target), &error))
            } else if queue.files >= MANY_FILES && has_lasted && !is_draining {
                cause(format!("sending to {} does not keep up with inserts", queue.target).into())
            } else {
                if queue.broken_files > 0 {
                    docket.file(&cause(
                        format!(
                            "{} for {} set aside as broken on {}",
                            count(queue.broken_files, "file"),
                            queue.target,
                            node.id
                        )
                        .into(),
                    ));
                }
                continue;
            };
            docket.file_backlog(
                &cause,
                "rows are not delivered",
                node,
                &queue.table,
                backlog(node, queue),
            );
        }
    }
}

impl Wording for SendsFailing {
    fn summary(&self, finding: &Finding) -> String {
        let cause =
            if finding.failure().is_some() { finding.failure_summary() } else { finding.detail() };
        format!("{cause}, so rows are not delivered")
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![match finding.failure() {
        Some(_) => format!(
            "{} Files are sent in order, so one that the target rejects holds up the rest. The server tries it again by itself.",
            finding.next_step()
        ),
        None if finding.victims().is_empty() => "The server never sends the files in the table's `broken` folder. Insert their rows again, then delete them.".into(),
        None => "Insert larger batches, or set distributed_background_insert_batch = 1.".into(),
    }]
    }
}

fn queues(history: &History) -> impl Iterator<Item = (&NodeHistory, &SendQueue)> {
    history
        .nodes()
        .flat_map(|node| node.distribution().fresh_rows().iter().map(move |queue| (node, queue)))
}

fn backlog(node: &NodeHistory, queue: &SendQueue) -> String {
    format!(
        "{} ({}) for {} waiting on {}",
        count(queue.files, "file"),
        bytes(queue.bytes),
        queue.target,
        node.id
    )
}
