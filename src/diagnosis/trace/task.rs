//! What the first unfinished `ON CLUSTER` task of a host waits for.

use std::time::Duration;

use super::{
    Blockers, Trace,
    waiter::{Waiter, statement_hop, task_label},
};
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        facts::Harm,
        hosts,
        inquiry::Inquiry,
        kind::Kind,
    },
    history::{NodeHistory, Replica},
    model::{
        DdlHead, Hop, Mutation, Query, QueryKind, Work,
        text::{count, span},
    },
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
    let workers = hosts::workers(inquiry.history, head);
    let running = |node: &'a NodeHistory| {
        node.processes()
            .fresh_rows()
            .iter()
            .find(|process| process.query.task.as_ref() == Some(&head.task))
    };
    let worker = workers.iter().find(|node| running(node).is_some()).or(workers.first());
    let Some(&worker) = worker else { return };
    let (age, process) = (reader.age(head.created), running(worker));
    let query = process.map_or(&head.query, |process| &process.query);
    let traces = Waiter { query, node: worker, age }.traces(inquiry, blockers);
    let task = match process {
        Some(process) => statement_hop(worker, process),
        None => Hop::on_node(task_label(&head.task, query, &worker.id), &worker.id),
    };
    let behind = (head.behind > 0)
        .then(|| format!("{} for {}", count(head.behind, "later ON CLUSTER task"), head.host));
    let steps: Vec<_> =
        behind.map(|text| Hop::on_node(text, &worker.id)).into_iter().chain([task]).collect();
    let mut file = |trace: &Trace<'a>| {
        if let Some(cause) = &trace.cause {
            let path = || [steps.clone(), trace.via.clone()].concat();
            docket.file_victim(cause, Harm::Tasks(head.behind + 1), worker, Some(age), path);
        }
    };

    // The queue is read rarely. A task whose table is busy and sound may be long done.
    let is_working = query
        .table
        .as_ref()
        .and_then(|table| worker.replica(table))
        .is_some_and(|replica| replica.fresh_work().next().is_some());
    let has_waited = inquiry.age_when_read(reader, &Source::DdlQueue, head.created)
        >= TASK_TIMEOUT.min(inquiry.stuck_after);
    let is_stranger = hosts::is_stranger(worker, head);
    if traces.is_empty() && (is_stranger || (has_waited && (head.behind > 0 || !is_working))) {
        let detail = if !worker.is_up() {
            format!("{} is down", worker.id)
        } else if is_stranger {
            let port =
                worker.clusters().fresh_rows().first().map_or(0, |cluster| cluster.native_port);
            format!(
                "{} does not find itself in cluster {}, which lists {}:{}; its own tcp_port is {port}",
                worker.id, head.cluster, head.host, head.port
            )
        } else if let Some((replica, mutation)) = awaited_mutation(worker, head) {
            let left = replica.fresh_work().filter_map(Work::time_left).max();
            format!(
                "it waits for mutation {} ({}), with {} to do{}",
                mutation.id,
                mutation.command_in_brief(60),
                count(mutation.parts_to_do, "part"),
                left.map(|left| format!(", and about {} left on those that run", span(left)))
                    .unwrap_or_default()
            )
        } else if is_working {
            "its table is merging or fetching".into()
        } else if head.started {
            "it has started, and holds the host's only DDL thread".into()
        } else {
            format!("{}:{} has not started it", head.host, head.port)
        };
        let cause = Cause::on_node(Kind::DdlQueueBlocked, worker, detail);
        file(&Trace::stuck("", cause.about(&*head.task)));
    }
    traces.iter().for_each(file);
}

/// Mutations run in order, so an ALTER that has started waits for the first that is unfinished.
pub fn awaited_mutation<'a>(
    worker: &'a NodeHistory,
    head: &DdlHead,
) -> Option<(Replica<'a>, &'a Mutation)> {
    if head.started { mutation_behind(worker, &head.query) } else { None }
}

/// The mutation that a statement waits for while this node runs it.
pub fn mutation_behind<'a>(
    worker: &'a NodeHistory,
    query: &Query,
) -> Option<(Replica<'a>, &'a Mutation)> {
    if query.kind != QueryKind::Alter {
        return None;
    }
    let replica = worker.replica(query.table.as_ref()?)?;
    Some((replica, replica.mutations().fresh_rows().first()?))
}
