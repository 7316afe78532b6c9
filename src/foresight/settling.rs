//! Whether the work that was there when the wait began has finished. Later work does not count.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use super::{Concern, unseen_nodes, without_repeats};
use crate::{
    diagnosis::{Activity, Ends, Finding, Snapshot, Verdict},
    history::{NodeHistory, Replica},
    model::{DdlHead, NodeId, ServerTime, TableName, text::count},
    sources::Source,
};

/// A server that is younger may still be loading its tables and joining Keeper.
const STARTING: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Settling {
    /// Empty for all, as is `nodes`.
    pub tables: Vec<TableName>,
    pub nodes: Vec<NodeId>,
    /// The newest time at which awaited work can have been made, by each node's clock.
    cutoffs: HashMap<NodeId, ServerTime>,
    /// Sends have no age, so each backlog counts until it has been seen empty once.
    sending: HashMap<NodeId, BTreeSet<TableName>>,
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
        for node in self.chosen(snapshot) {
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
            for replica in node.all_tables().filter(|replica| self.covers(replica.name())) {
                progress.add_replica(snapshot, replica, cutoff);
            }
            self.add_sends(snapshot, node, &mut progress);
            self.add_ddl(snapshot, node, cutoff, &mut progress);
        }
        progress.concerns = without_repeats(progress.concerns);
        progress
    }

    fn add_sends(&mut self, snapshot: &Snapshot, node: &NodeHistory, progress: &mut Progress) {
        let Ok(queues) = node.distribution().complete() else { return };
        let waiting: Vec<_> =
            queues.iter().filter(|queue| queue.files > 0 && self.covers(&queue.table)).collect();
        let unsent: BTreeSet<_> = waiting.iter().map(|queue| queue.table.clone()).collect();
        let awaited = self.sending.entry(node.id.clone()).or_insert_with(|| unsent.clone());
        awaited.retain(|table| unsent.contains(table));
        for queue in waiting.into_iter().filter(|queue| awaited.contains(&queue.table)) {
            progress.add(
                format!(
                    "{} of {} to send from {}",
                    count(queue.files, "file"),
                    queue.table,
                    node.id
                ),
                queue.files,
            );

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
            head.host == node.id.host()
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
                format!("the DDL of database {} on {}", replica.database, node.id),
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
        let own = |activity| {
            faults(snapshot, activity, node).filter(|finding| finding.covers(node, table))
        };
        if replica.is_seen_read_only() {
            self.add(format!("{table} to become writable on {node}"), 1);
            self.blame(snapshot, own(Activity::Writes));
        }
        let unpulled = replica.unpulled();
        self.add(
            format!("{} of {table} for {node} to pull", count(unpulled, "log entry")),
            unpulled,
        );
        if unpulled > 0 {
            self.blame(snapshot, own(Activity::Pulling));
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
        let is_starting = |node: &NodeHistory| {
            node.pulse().fresh().is_none_or(|pulse| u64::from(pulse.uptime) < STARTING.as_secs())
        };
        let may_pass = |finding: &Finding| {
            finding.kind.traits().ends == Ends::NodeReturns
                && snapshot.history.nodes().any(is_starting)
        };
        self.concerns.extend(causes.filter(|finding| !may_pass(finding)).map(Concern::of));
    }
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
