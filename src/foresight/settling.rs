//! Whether the work that was there when the wait began has finished. Later work does not count.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{Concern, Outlook, unseen_nodes, without_repeats};
use crate::{
    diagnosis::{Activity, Ends, Finding, Snapshot, Verdict, hosts},
    history::{NodeHistory, Replica},
    model::{
        DdlHead, NodeId, ServerTime, TableName, code,
        text::{count, error_code, spelt},
    },
    sources::{Source, distribution::SendQueue},
};

/// A server that is younger may still be loading its tables and joining Keeper.
const STARTING: Duration = Duration::from_secs(60);
/// What a send fails with while its target stops, is down or starts.
const TARGET_IS_AWAY: [u32; 7] = [
    code::ATTEMPT_TO_READ_AFTER_EOF,
    code::SOCKET_TIMEOUT,
    code::NETWORK_ERROR,
    code::ABORTED,
    code::TABLE_IS_READ_ONLY,
    code::ALL_CONNECTION_TRIES_FAILED,
    code::KEEPER_EXCEPTION,
];

#[derive(Default)]
pub struct Settling {
    /// Empty for all, as is `nodes`.
    pub tables: Vec<TableName>,
    pub nodes: Vec<NodeId>,
    /// The newest time at which awaited work can have been made, by each node's clock.
    cutoffs: HashMap<NodeId, ServerTime>,
    /// Sends have no age, so each backlog, by table and target, counts until it has been seen empty once.
    sending: HashMap<NodeId, HashSet<(TableName, String)>>,
    /// Nor have log entries. These replicas have been seen with none to pull.
    pulled: HashSet<(NodeId, TableName)>,
    /// Since when no node has been down or starting, by each node's clock.
    whole_since: HashMap<NodeId, ServerTime>,
}

#[derive(Default)]
pub struct Progress {
    /// What is awaited, in words, and how many items that is.
    pub pending: Vec<(String, u64)>,
    /// What is stuck, and what cannot be seen.
    pub concerns: Vec<Concern>,
}

impl Settling {
    fn chosen<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a NodeHistory> {
        snapshot
            .history
            .nodes()
            .filter(|node| self.nodes.is_empty() || self.nodes.contains(&node.id))
            .collect()
    }

    fn covers(&self, table: &TableName) -> bool {
        self.tables.is_empty() || self.tables.contains(table)
    }

    /// The sources that are too slow for a watch to keep as fresh as a wait needs them.
    pub fn wanted(&self, snapshot: &Snapshot) -> Vec<(NodeId, Source)> {
        let of_node = |node: &NodeHistory| {
            self.wanted_on(node)
                .into_iter()
                .map(|source| (node.id.clone(), source))
                .collect::<Vec<_>>()
        };
        self.chosen(snapshot).into_iter().flat_map(of_node).collect()
    }

    fn wanted_on(&self, node: &NodeHistory) -> Vec<Source> {
        let replicas = node.all_tables().filter(|replica| {
            replica.table.engine.is_replicated() && self.tables.contains(replica.name())
        });
        let own = replicas.map(|replica| Source::Peers(replica.name().clone()));
        let ddl = node.has_answered(&Source::DdlQueue).then_some(Source::DdlQueue);
        let all = self.tables.is_empty().then_some(Source::Keeper);
        own.chain(ddl).chain(all).collect()
    }

    pub fn progress(&mut self, snapshot: &Snapshot) -> Progress {
        let mut progress = Progress::default();
        progress.concerns.extend(unseen_nodes(snapshot));
        let is_whole = !snapshot.history.nodes().any(is_down_or_starting);
        if !is_whole {
            self.whole_since.clear();
        }
        for node in self.chosen(snapshot) {
            if let Some(error) = node.error(&Source::Pulse) {
                progress.add(format!("{} to answer", node.id), 1);
                let reason = format!("{} does not answer: {error}", node.id);
                progress.concerns.push(Concern::new(Outlook::Unknown, reason));
                continue;
            }
            let states = [
                node.tables().map(drop),
                node.replicas().map(drop),
                node.queue().map(drop),
                node.mutations().map(drop),
                node.distribution().map(drop),
            ];
            progress.concerns.extend(Concern::first_unread(&node.id, states));
            let failed = self
                .wanted_on(node)
                .into_iter()
                .filter(|source| node.is_up() && node.error(source).is_some());
            progress.concerns.extend(failed.filter_map(|source| {
                Some(Concern::unread(&node.id, node.state_of(&source).complete().err()?))
            }));
            if !node.is_up() {
                continue;
            }
            let cutoff = *self.cutoffs.entry(node.id.clone()).or_insert(node.clock());
            if is_whole {
                self.whole_since.entry(node.id.clone()).or_insert(node.clock());
            }
            for replica in node.all_tables() {
                if self.covers(replica.name()) {
                    self.add_log(snapshot, replica, &mut progress);
                    progress.add_replica(snapshot, replica, cutoff);
                }
            }
            self.add_sends(snapshot, node, &mut progress);
            self.add_ddl(snapshot, node, cutoff, &mut progress);
        }
        progress.concerns = without_repeats(progress.concerns);
        progress
    }

    fn add_log(&mut self, snapshot: &Snapshot, replica: Replica<'_>, progress: &mut Progress) {
        let (table, node, unpulled) = (replica.name(), replica.id(), replica.unpulled());
        let key = (node.clone(), table.clone());
        if unpulled == 0 && replica.node.keeper().is_complete() && !replica.is_seen_read_only() {
            self.pulled.insert(key);
        } else if unpulled > 0 && !self.pulled.contains(&key) {
            let what = format!("{} of {table} for {node} to pull", count(unpulled, "log entry"));
            progress.add(what, unpulled);
            progress.blame(snapshot, faults_of(snapshot, Activity::Pulling, replica));
        }
    }

    fn add_sends(&mut self, snapshot: &Snapshot, node: &NodeHistory, progress: &mut Progress) {
        let Ok(queues) = node.distribution().complete() else { return };
        let waiting: Vec<_> =
            queues.iter().filter(|queue| queue.files > 0 && self.covers(&queue.table)).collect();
        let key = |queue: &SendQueue| (queue.table.clone(), queue.target.clone());
        let unsent: HashSet<_> = waiting.iter().map(|queue| key(queue)).collect();
        let awaited = self.sending.entry(node.id.clone()).or_insert_with(|| unsent.clone());
        awaited.retain(|backlog| unsent.contains(backlog));
        let whole_since = self.whole_since.get(&node.id);
        for queue in waiting.into_iter().filter(|queue| awaited.contains(&key(queue))) {
            progress.add(
                format!(
                    "{} of {} to send from {}",
                    count(queue.files, "file"),
                    queue.table,
                    node.id
                ),
                queue.files,
            );
            // The server pauses between tries, so its last error can be older than the target's return.
            let may_pass = error_code(&queue.exception)
                .is_some_and(|code| TARGET_IS_AWAY.contains(&code))
                && whole_since.is_none_or(|&since| queue.exception_time <= since);
            if may_pass && !queue.is_blocked {
                continue;
            }
            progress.blame(
                snapshot,
                faults(snapshot, Activity::Sends, &node.id)
                    .filter(|finding| finding.covers(&node.id, &queue.table)),
            );
        }
    }

    fn add_ddl(
        &self,
        snapshot: &Snapshot,
        node: &NodeHistory,
        cutoff: ServerTime,
        progress: &mut Progress,
    ) {
        let heads = snapshot.history.nodes().flat_map(|reader| reader.ddl_queue().fresh_rows());
        // A task for a chosen table may be behind the head, whose own table says nothing then.
        let is_awaited = |head: &&DdlHead| {
            hosts::workers(&snapshot.history, head).iter().any(|worker| worker.id == node.id)
                && head.created <= cutoff
                && (head.behind > 0
                    || head.query.table.as_ref().is_none_or(|table| self.covers(table)))
        };
        for head in heads.filter(is_awaited) {
            progress.add(format!("DDL task {} on {}", head.task, head.host), 1 + head.behind);
            let workers = snapshot.diagnosis.waits.iter().filter(|wait| {
                wait.verdict == Verdict::Stuck
                    && wait.process.query.task.as_ref() == Some(&head.task)
            });
            let causes = workers
                .flat_map(|wait| &wait.findings)
                .filter_map(|id| snapshot.diagnosis.finding(id));
            progress
                .blame(snapshot, causes.chain(faults(snapshot, Activity::ClusterDdl, &node.id)));
        }
        let is_chosen = |database: &str| {
            self.tables.is_empty() || self.tables.iter().any(|table| &*table.database == database)
        };
        for replica in node
            .database_replicas()
            .fresh_rows()
            .iter()
            .filter(|replica| replica.behind > 0 && is_chosen(&replica.database))
        {
            progress.add(
                format!("the DDL of database {} on {}", spelt(&replica.database), node.id),
                replica.behind,
            );
            progress.blame(snapshot, faults(snapshot, Activity::DatabaseDdl, &node.id));
        }
    }
}

impl Progress {
    pub fn items(&self) -> u64 {
        self.pending.iter().map(|(_, items)| items).sum()
    }

    fn add(&mut self, what: String, items: u64) {
        if items > 0 {
            self.pending.push((what, items));
        }
    }

    fn add_replica(&mut self, snapshot: &Snapshot, replica: Replica<'_>, cutoff: ServerTime) {
        let (table, node) = (replica.name(), replica.id());
        if replica.is_seen_read_only() {
            self.add(format!("{table} to become writable on {node}"), 1);
            self.blame(snapshot, faults_of(snapshot, Activity::Writes, replica));
        }

        let groups = replica.queue().fresh_rows().iter();
        let entries = groups
            .filter(|group| group.entries.iter().any(|entry| entry.created <= cutoff))
            .map(|group| group.count)
            .sum();
        self.add(format!("{} of {table} on {node}", count(entries, "queue entry")), entries);
        self.blame(
            snapshot,
            snapshot
                .stuck_entries(replica)
                .filter(|(entry, _)| entry.created <= cutoff)
                .map(|(_, finding)| finding),
        );

        let mutations =
            replica.mutations().fresh_rows().iter().filter(|mutation| mutation.created <= cutoff);
        for mutation in mutations {
            self.add(
                format!("mutation {} of {table} on {node}", mutation.id),
                mutation.parts_to_do.max(1),
            );
        }
        let stuck =
            snapshot.stuck_mutations(replica).filter(|(mutation, _)| mutation.created <= cutoff);
        self.blame(snapshot, stuck.map(|(_, finding)| finding));
    }

    /// While a node is down or starting, what comes of its absence may pass by itself.
    fn blame<'a>(&mut self, snapshot: &Snapshot, causes: impl Iterator<Item = &'a Finding>) {
        let may_pass = |finding: &Finding| {
            finding.kind.traits().ends == Ends::NodeReturns
                && snapshot.history.nodes().any(is_down_or_starting)
        };
        self.concerns.extend(causes.filter(|finding| !may_pass(finding)).map(Concern::of));
    }
}

fn is_down_or_starting(node: &NodeHistory) -> bool {
    node.pulse().fresh().is_none_or(|pulse| u64::from(pulse.uptime) < STARTING.as_secs())
}

/// Those of the replica's table, and those of its whole node.
fn faults_of<'a>(
    snapshot: &'a Snapshot,
    activity: Activity,
    replica: Replica<'a>,
) -> impl Iterator<Item = &'a Finding> {
    faults(snapshot, activity, replica.id())
        .filter(move |finding| finding.covers(replica.id(), replica.name()))
}

fn faults<'a>(
    snapshot: &'a Snapshot,
    activity: Activity,
    node: &'a NodeId,
) -> impl Iterator<Item = &'a Finding> {
    snapshot
        .diagnosis
        .findings
        .iter()
        .filter(move |finding| finding.kind.blocks(activity) && finding.nodes.contains(node))
}
