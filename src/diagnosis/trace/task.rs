//! What the first unfinished `ON CLUSTER` task of a host waits for.

use std::time::Duration;

use super::{
    Blockers, Trace,
    waiter::{Waiter, task_label},
};
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        facts::Harm,
        inquiry::Inquiry,
        rules::Kind,
    },
    history::NodeHistory,
    model::{DdlHead, text::count},
    sources::Source,
};

/// By now every client has given up on an `ON CLUSTER` statement.
const TASK_TIMEOUT: Duration = Duration::from_secs(180);

/// A host runs its `ON CLUSTER` tasks one at a time, so all wait for the first.
pub(super) fn trace_task<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    docket: &mut Docket<'a>,
    reader: &'a NodeHistory,
    head: &'a DdlHead,
) {
    let on_host = || inquiry.history.nodes().filter(|node| node.id.host() == head.host);
    let running = |node: &'a NodeHistory| {
        node.processes()
            .fresh_rows()
            .iter()
            .find(|process| process.query.task.as_ref() == Some(&head.task))
    };
    let worker = on_host().find(|&node| running(node).is_some()).or_else(|| on_host().next());
    // A host that is no member belongs to another cluster that shares the queue, or has left.
    if worker.is_none() {
        return;
    }
    let (age, query) = (
        reader.age(head.created),
        worker.and_then(running).map_or(&head.query, |process| &process.query),
    );
    let traces = worker
        .map(|node| Waiter { query, node, age }.traces(inquiry, blockers))
        .unwrap_or_default();
    let label = task_label(&head.task, query, worker.map_or(&head.host, |node| &node.id));
    let behind = (head.behind > 0)
        .then(|| format!("{} for {}", count(head.behind, "later ON CLUSTER task"), head.host));
    let steps: Vec<_> = behind.into_iter().chain([label]).collect();
    let mut file = |trace: &Trace<'a>| {
        if let Some(cause) = &trace.cause {
            let path = || [steps.clone(), trace.via.clone()].concat();
            docket.file_victim(
                cause,
                Harm::Tasks(head.behind + 1),
                worker.unwrap_or(reader),
                Some(age),
                path,
            );
        }
    };

    // The queue is read rarely. A task whose table is busy and sound may be long done.
    let is_working = worker
        .zip(query.table.as_ref())
        .and_then(|(node, table)| node.replica(table))
        .is_some_and(|replica| replica.fresh_work().next().is_some());
    let age_when_read = age.saturating_sub(
        reader.read_at(&Source::DdlQueue).map_or(age, |at| inquiry.history.now.since(at)),
    );
    if traces.is_empty()
        && age_when_read >= TASK_TIMEOUT.min(inquiry.stuck_after)
        && (head.behind > 0 || !is_working)
    {
        let detail = match worker {
            Some(node) if !node.is_up() => format!("{} is down", node.id),
            _ if is_working => "its table is merging or fetching".into(),
            _ if head.started => "it has started, and holds the host's only DDL thread".into(),
            _ => format!("{}:{} has not taken it up", head.host, head.port),
        };
        let cause = Cause::on_node(Kind::DdlQueueBlocked, worker.unwrap_or(reader), detail);
        file(&Trace::stuck("", cause.about(&*head.task)));
    }
    traces.iter().for_each(file);
}
