//! What running statements and `ON CLUSTER` tasks wait for.

use std::borrow::Cow;

use super::{
    Blockers, Verdict,
    task::trace_task,
    waiter::{Waiter, statement_hop},
};
use crate::{
    diagnosis::{docket::Docket, facts::Harm, inquiry::Inquiry, kind::Kind},
    history::{History, NodeHistory},
    model::{FindingId, Hop, NodeId, Process},
};

#[derive(Clone, Debug)]
pub struct WaitReport {
    pub node: NodeId,
    pub process: Process,
    pub verdict: Verdict,
    /// The first of the entries that it waits for, and how many there are in all.
    pub awaited: Vec<String>,
    pub awaited_count: u64,
    pub findings: Vec<FindingId>,
}

pub(super) fn trace_all<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    docket: &mut Docket<'a>,
) -> Vec<WaitReport> {
    let mut reports = Vec::new();
    for node in inquiry.history.nodes() {
        for process in node.processes().last_rows() {
            reports.push(trace_statement(inquiry, blockers, docket, node, process));
        }
        for head in node.ddl_queue().fresh_rows() {
            trace_task(inquiry, blockers, docket, node, head);
        }
    }
    reports.sort_by_key(|report| report.verdict.rank());
    reports
}

fn trace_statement<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    docket: &mut Docket<'a>,
    node: &'a NodeHistory,
    process: &'a Process,
) -> WaitReport {
    let waiter = Waiter { query: &process.query, node, age: process.age() };
    let is_fresh = node.processes().fresh().is_some();
    let traces = if is_fresh { waiter.traces(inquiry, blockers) } else { Vec::new() };
    let verdict = if !traces.is_empty() {
        Verdict::Stuck
    } else if !is_fresh || !waiter.is_in_full_view(inquiry.history) {
        Verdict::Unknown
    } else if waiter.age >= inquiry.stuck_after {
        Verdict::Slow(Default::default())
    } else {
        Verdict::Harmless
    };
    let mut findings = Vec::new();
    for trace in &traces {
        let Some(cause) = &trace.cause else { continue };
        // Our own sync is bounded, and part of the cure. A second holder adds no second victim.
        let case = if process.ours
            || findings.last().is_some_and(|_| cause.kind == Kind::StatementBlocked)
        {
            docket.file(cause)
        } else {
            let path = || [steps_of(inquiry.history, node, process), trace.via.clone()].concat();
            docket.file_victim(
                cause,
                Harm::Statement(with_real_user(inquiry.history, process)),
                node,
                Some(waiter.age),
                path,
            )
        };
        findings.push(case.id.clone());
    }
    let (mut awaited, mut awaited_count) = waiter.awaited(inquiry);
    for cause in traces
        .iter()
        .filter_map(|trace| trace.cause.as_ref())
        .filter(|cause| cause.kind == Kind::StatementBlocked)
    {
        awaited.push(cause.text());
        awaited_count += 1;
    }
    WaitReport {
        node: node.id.clone(),
        process: with_real_user(inquiry.history, process).into_owned(),
        verdict,
        awaited,
        awaited_count,
        findings,
    }
}

/// The statement that began an `ON CLUSTER` task, if it is still waiting.
fn initiator_of<'a>(
    history: &'a History,
    worker: &Process,
) -> Option<(&'a NodeHistory, &'a Process)> {
    worker.query.task.as_ref()?;
    let all = history
        .nodes()
        .flat_map(|node| node.processes().fresh_rows().iter().map(move |process| (node, process)));
    let initiators: Vec<_> = all.filter(|(_, other)| other.query.task.is_none()).collect();
    let by_id = initiators.iter().find(|(_, other)| other.query_id == worker.initial_query_id);
    let asks_the_same = |Process { query, .. }: &Process| {
        query.on_cluster && query.kind == worker.query.kind && query.table == worker.query.table
    };
    by_id.or_else(|| initiators.iter().find(|(_, other)| asks_the_same(other))).copied()
}

/// The DDL worker's statement has no user of its own.
fn with_real_user<'a>(history: &History, process: &'a Process) -> Cow<'a, Process> {
    match initiator_of(history, process) {
        Some((_, initiator)) => {
            Cow::Owned(Process { user: initiator.user.clone(), ..process.clone() })
        }
        None => Cow::Borrowed(process),
    }
}

/// A host's run of a task hangs below the initiator's statement, if that is still waiting.
fn steps_of(history: &History, node: &NodeHistory, process: &Process) -> Vec<Hop> {
    let initiator = initiator_of(history, process);
    let hop = |(node, process)| statement_hop(node, process);
    initiator.into_iter().chain([(node, process)]).map(hop).collect()
}
