//! What running statements and `ON CLUSTER` tasks wait for.

use std::{borrow::Cow, collections::HashSet, time::Duration};

use super::{Blocker, Blockers, Trace, Verdict, causes};
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        facts::Harm,
        inquiry::Inquiry,
        rules::Kind,
    },
    history::{History, NodeHistory, Replica},
    model::{
        DdlHead, Entry, EntryType, FindingId, NodeId, Process, Query, QueryKind, QueueGroup,
        SyncMode, TaskName,
        text::{brief, count},
    },
    sources::Source,
};

/// Other statements than syncs may well be done in this long without waiting for anything.
const BRIEF: Duration = Duration::from_secs(1);
/// By now every client has given up on an `ON CLUSTER` statement.
const TASK_TIMEOUT: Duration = Duration::from_secs(180);
const MOST_AWAITED: usize = 20;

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
        let may_wait = |process: &&Process| {
            !matches!(process.query.kind, QueryKind::Select | QueryKind::Insert)
        };
        for process in node.processes().last_rows().iter().filter(may_wait) {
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
        // Our own sync is bounded, and part of the cure.
        let case = if process.ours {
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
    let (awaited, awaited_count) = waiter.awaited(inquiry);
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
fn steps_of(history: &History, node: &NodeHistory, process: &Process) -> Vec<String> {
    let statement =
        |node: &NodeHistory, query: &Query| format!("{} on {}", brief(&query.text, 100), node.id);
    let Some(task) = &process.query.task else { return vec![statement(node, &process.query)] };
    let initiator =
        initiator_of(history, process).map(|(node, initiator)| statement(node, &initiator.query));
    initiator.into_iter().chain([task_label(task, &process.query, &node.id)]).collect()
}

fn task_label(task: &TaskName, query: &Query, host: &str) -> String {
    let text = query
        .text
        .split_once("*/")
        .filter(|_| query.task.is_some())
        .map_or(&*query.text, |(_, text)| text);
    format!("DDL task {task} ({}) on {host}", brief(text, 80))
}

/// A host runs its `ON CLUSTER` tasks one at a time, so all wait for the first.
fn trace_task<'a>(
    inquiry: &Inquiry<'a>,
    blockers: &Blockers<'a>,
    docket: &mut Docket<'a>,
    reader: &'a NodeHistory,
    head: &'a DdlHead,
) {
    let on_host = || {
        inquiry
            .history
            .nodes()
            .filter(|node| node.id.rsplit_once(':').is_some_and(|(host, _)| host == head.host))
    };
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

struct Waiter<'a> {
    query: &'a Query,
    node: &'a NodeHistory,
    age: Duration,
}

impl<'a> Waiter<'a> {
    /// The replicas on which it has to finish.
    fn scope(&self, history: &'a History) -> Vec<Replica<'a>> {
        let Some(table) = &self.query.table else { return Vec::new() };
        match self.node.replica(table) {
            _ if self.query.on_cluster => history.tables_named(table),
            replica => replica.into_iter().collect(),
        }
    }

    /// Whether everything that it could be waiting for has been read.
    fn is_in_full_view(&self, history: &'a History) -> bool {
        let is_read = |node: &NodeHistory| node.is_up() && history.has_read(node);
        let sees = |replica: &Replica<'_>| {
            replica.queue().is_complete() && replica.mutations().is_complete()
        };
        let nodes_are_read =
            if self.query.on_cluster { history.nodes().all(is_read) } else { is_read(self.node) };
        nodes_are_read && self.scope(history).iter().all(sees)
    }

    fn waits_for(&self, replica: Replica<'_>, entry: &Entry) -> bool {
        match self.query.kind {
            // Only a strict sync waits for entries that came after it. Ages are whole seconds.
            QueryKind::Sync(mode) => {
                let was_there =
                    replica.node.age(entry.created) + Duration::from_secs(3) >= self.age;
                mode.waits_for(&entry.kind) && (mode == SyncMode::Strict || was_there)
            }
            QueryKind::Optimize => entry.kind == EntryType::MergeParts,
            QueryKind::Alter => {
                entry.kind.is_drop()
                    || matches!(entry.kind, EntryType::AlterMetadata | EntryType::MutatePart)
            }
            _ => false,
        }
    }

    fn awaited(&self, inquiry: &Inquiry<'a>) -> (Vec<String>, u64) {
        let (mut labels, mut total) = (Vec::new(), 0);
        for replica in self.scope(inquiry.history) {
            let entries = replica.queue().fresh_rows().iter().flat_map(QueueGroup::weighted);
            for (entry, stands_for) in entries.filter(|(entry, _)| self.waits_for(replica, entry)) {
                labels.extend((labels.len() < MOST_AWAITED).then(|| super::label(replica, entry)));
                total += stands_for;
            }
        }
        (labels, total)
    }

    /// One trace for each cause that holds it up.
    fn traces(&self, inquiry: &Inquiry<'a>, blockers: &Blockers<'a>) -> Vec<Trace<'a>> {
        let is_sync = matches!(self.query.kind, QueryKind::Sync(_));
        let waits_for_replicas =
            matches!(self.query.kind, QueryKind::Alter | QueryKind::Optimize) && self.age >= BRIEF;
        if !is_sync && !waits_for_replicas {
            return Vec::new();
        }
        let on = |replica: Replica<'a>| {
            let holds_up = move |blocker: &&Blocker<'a>| match blocker.entry {
                Some(entry) => self.waits_for(replica, entry),
                None => self.query.kind == QueryKind::Alter,
            };
            // Mutations come last in the list, and make the fuller chain.
            let blocked = blockers
                .on(replica)
                .iter()
                .filter(holds_up)
                .map(|blocker| (blocker.entry.is_some(), blocker.seen_from("")));
            let unable = causes::read_only_cause(replica)
                .or_else(|| causes::pulling_cause(inquiry, replica));
            let mut found: Vec<_> =
                blocked.chain(unable.map(|cause| (true, Trace::stuck("", cause)))).collect();
            found.sort_by_key(|&(is_entry, _)| is_entry);
            found.into_iter().map(|(_, trace)| trace)
        };
        let scope = self.scope(inquiry.history);
        let mut traces: Vec<_> = scope.iter().flat_map(|&replica| on(replica)).collect();
        // With alter_sync or mutations_sync at 2 it waits for the peers, once it is done here.
        if let ([], [replica], false) = (&traces[..], &scope[..], is_sync)
            && replica.is_known_idle()
        {
            traces.extend(inquiry.history.replica_set(*replica).into_iter().flat_map(on));
            let absentees = inquiry.absentees(*replica);
            let absent = absentees.iter().filter(|_| self.age >= inquiry.grace());
            traces.extend(absent.map(|absentee| {
                Trace::stuck("", causes::absence_cause(Kind::ReplicaInactive, *replica, absentee))
            }));
        }
        let mut seen = HashSet::new();
        traces.retain(|trace| {
            seen.insert(trace.cause.as_ref().map(|cause| (cause.kind, cause.subject.clone())))
        });
        traces
    }
}
