//! What one statement has to wait for, and which of that is stuck.

use std::{collections::HashSet, time::Duration};

use super::{Blocker, Blockers, Trace, causes, holder};
use crate::{
    diagnosis::{inquiry::Inquiry, kind::Kind},
    history::{History, NodeHistory, Replica},
    model::{
        Entry, EntryType, Hop, Process, Query, QueryKind, QueueGroup, Referent, SyncMode, TaskName,
        text::brief,
    },
};

/// Other statements than syncs may well be done in this long without waiting for anything.
const BRIEF: Duration = Duration::from_secs(1);
const MOST_AWAITED: usize = 20;

pub(super) struct Waiter<'a> {
    pub query: &'a Query,
    pub node: &'a NodeHistory,
    pub age: Duration,
}

impl<'a> Waiter<'a> {
    /// The replicas on which it has to finish.
    pub fn scope(&self, history: &'a History) -> Vec<Replica<'a>> {
        let Some(table) = &self.query.table else { return Vec::new() };
        match self.node.replica(table) {
            _ if self.query.on_cluster => history.tables_named(table),
            replica => replica.into_iter().collect(),
        }
    }

    /// Whether everything that it could be waiting for has been read.
    pub fn is_in_full_view(&self, history: &'a History) -> bool {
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
            QueryKind::Stop(_)
            | QueryKind::Start(_)
            | QueryKind::Reload
            | QueryKind::Drop
            | QueryKind::Rename(_)
            | QueryKind::Select
            | QueryKind::Insert
            | QueryKind::Other => false,
        }
    }

    pub fn awaited(&self, inquiry: &Inquiry<'a>) -> (Vec<String>, u64) {
        let (mut labels, mut total) = (Vec::new(), 0);
        for replica in self.scope(inquiry.history) {
            let entries = replica.queue().fresh_rows().iter().flat_map(QueueGroup::weighted);
            for (entry, stands_for) in entries.filter(|(entry, _)| self.waits_for(replica, entry)) {
                labels.extend(
                    (labels.len() < MOST_AWAITED).then(|| super::label(replica, entry).text),
                );
                total += stands_for;
            }
        }
        (labels, total)
    }

    /// One trace for each cause that holds it up.
    pub fn traces(&self, inquiry: &Inquiry<'a>, blockers: &Blockers<'a>) -> Vec<Trace<'a>> {
        let is_sync = matches!(self.query.kind, QueryKind::Sync(_));
        let waits_for_replicas =
            matches!(self.query.kind, QueryKind::Alter | QueryKind::Optimize) && self.age >= BRIEF;
        if !is_sync && !waits_for_replicas {
            return holder::traces(self.node, self.query, self.age);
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
            let absent = absentees.iter().filter(|absentee| {
                self.age >= inquiry.grace() && !inquiry.is_being_dropped(replica.name(), absentee)
            });
            traces.extend(absent.map(|absentee| {
                Trace::stuck("", causes::absence_cause(Kind::ReplicaInactive, *replica, absentee))
            }));
        }
        if traces.is_empty() {
            return holder::traces(self.node, self.query, self.age);
        }
        let mut seen = HashSet::new();
        traces.retain(|trace| {
            seen.insert(trace.cause.as_ref().map(|cause| (cause.kind, cause.subject.clone())))
        });
        traces
    }
}

pub(super) fn task_label(task: &TaskName, query: &Query, host: &str) -> String {
    let text = query
        .text
        .split_once("*/")
        .filter(|_| query.task.is_some())
        .map_or(&*query.text, |(_, text)| text);
    format!("DDL task {task} ({}) on {host}", brief(text, 80))
}

pub fn statement_hop(node: &NodeHistory, process: &Process) -> Hop {
    let text = match &process.query.task {
        Some(task) => task_label(task, &process.query, &node.id),
        None => format!("{} on {}", brief(&process.query.text, 100), node.id),
    };
    Hop::new(text, Referent::Statement(node.id.clone(), process.query_id.clone()))
}
