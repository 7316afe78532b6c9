//! One simulated server, and its replicas of each table.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    Entry, FailpointName, Lock, Logged, Mutation, NodeId, Part, PartName, ReplicaName, ServerTime,
    Setting, Settings, SyncMode, TableName,
};

const ROWS_IN_A_BLOCK: u64 = 100_000;
const BYTES_IN_A_BLOCK: u64 = 1 << 20;
pub const MERGE_SECONDS: u32 = 4;

pub struct Node {
    pub id: NodeId,
    pub shard: u32,
    pub name: ReplicaName,
    pub started: ServerTime,
    pub tables: BTreeMap<TableName, Store>,
    pub failpoints: BTreeSet<FailpointName>,
    pub log: Vec<Logged>,
}

/// One replica of one table.
#[derive(Clone, Default)]
pub struct Store {
    pub settings: Settings,
    pub stopped: BTreeSet<Lock>,
    /// Each part, and when it became outdated.
    pub parts: BTreeMap<PartName, Option<ServerTime>>,
    pub queue: Vec<Entry>,
    /// A DELETE that only a STOP holds back.
    pub deletion: Option<Mutation>,
    /// Its next merge deletes rows by their TTL.
    pub has_expired_rows: bool,
    pub has_lost_rows: bool,
    /// A merge that is assigned as soon as the shard's settings let it be.
    pub next_merge: Option<Entry>,
}

impl Store {
    pub fn replace(&mut self, merged: &PartName, now: ServerTime) {
        let sources = self
            .parts
            .iter_mut()
            .filter(|(part, outdated)| outdated.is_none() && merged.covers(part));
        sources.for_each(|(_, outdated)| *outdated = Some(now));
        self.parts.insert(merged.clone(), None);
    }

    pub fn listed_parts(&self) -> impl Iterator<Item = Part> {
        self.parts.iter().map(|(name, outdated)| Part {
            name: name.clone(),
            active: outdated.is_none(),
            rows: name.block_count() * ROWS_IN_A_BLOCK,
            bytes: name.block_count() * BYTES_IN_A_BLOCK,
            has_masked_rows: false,
        })
    }

    pub fn assigns_merges(&self) -> bool {
        self.settings.get(&Setting::MaxReplicatedMergesInQueue) != Some(&0)
    }

    /// Tries the first entry as the server would. `peer` is the other replica of the shard.
    pub fn work(&mut self, peer: &Store, now: ServerTime) {
        let is_stopped = |lock| self.stopped.contains(&lock);
        if !is_stopped(Lock::Queues) {
            let drops = self.queue.extract_if(.., |entry| entry.kind.is_drop()).count();
            self.has_lost_rows |=
                drops > 0 || (!is_stopped(Lock::Merges) && self.deletion.take().is_some());
        }
        let only_fetches =
            self.settings.get(&Setting::AlwaysFetchMergedPart).is_some_and(|&value| value != 0);
        let Some(entry) = self.queue.first_mut().filter(|_| !self.stopped.contains(&Lock::Queues))
        else {
            return;
        };
        if self.stopped.contains(&Lock::Merges) {
            (entry.executing, entry.postponed, entry.postponements) =
                (false, now, entry.postponements + 1);
            entry.reason = format!(
                "Not executing log entry {} of type {} for part {} because merges and mutations are cancelled now.",
                entry.name, entry.kind, entry.part
            ).into();
        } else if entry.executing {
            if now.0 >= entry.attempted.0 + MERGE_SECONDS {
                let merged = self.queue.remove(0).part;
                self.replace(&merged, now);
                self.has_lost_rows |= std::mem::take(&mut self.has_expired_rows);
            }
        } else {
            (entry.attempted, entry.tries) = (now, entry.tries + 1);
            entry.executing = !only_fetches || peer.parts.contains_key(&entry.part);
            if !entry.executing {
                entry.exception = format!(
                    "Code: 234. No active replica has part {} or covering part. (NO_REPLICA_HAS_PART)",
                    entry.part
                ).into();
            }
        }
    }
}

impl Node {
    pub fn holds_up(&self, table: &TableName, mode: SyncMode) -> bool {
        self.tables
            .get(table)
            .is_some_and(|store| store.queue.iter().any(|entry| mode.waits_for(&entry.kind)))
    }

    /// Locks, failpoints and the log are in memory; outdated parts are not loaded again.
    pub fn restart(&mut self, now: ServerTime) {
        (self.started, self.failpoints, self.log) = (now, BTreeSet::new(), Vec::new());
        for store in self.tables.values_mut() {
            store.stopped.clear();
            store.parts.retain(|_, outdated| outdated.is_none());
            for entry in &mut store.queue {
                (entry.tries, entry.postponements, entry.reason) = Default::default();
            }
        }
    }
}
