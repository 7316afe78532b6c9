//! The servers, their replication queues, and a migration. One tick is one second.

use std::collections::{BTreeMap, BTreeSet};

use super::export::Export;
use crate::{
    model::{
        Entry, ExportStatus, FailpointName, Lock, Logged, NodeId, PartName, ReplicaName, Reply,
        RequestError, RequestErrorKind, ServerTime, Setting, Settings, Statement, SyncMode,
        TableName,
    },
    sql::{parse_query, sql},
};

/// How long a merged-away part stays on disk: `old_parts_lifetime`.
const OLD_PARTS_LIFETIME: u32 = 480;
const MERGE_SECONDS: u32 = 2;

pub struct World {
    pub now: ServerTime,
    pub nodes: Vec<Node>,
    pub export: Option<Export>,
    pub migration: Migration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Migration {
    None,
    /// Its strict sync waits on the node at this place, since then.
    Waiting(usize, ServerTime),
    Resumed,
}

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

    /// Tries the first entry as the server would. `peer` is the other replica of the shard.
    fn work(&mut self, peer: &Store, now: ServerTime) {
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
            }
        } else {
            (entry.attempted, entry.tries) = (now, entry.tries + 1);
            entry.executing = !only_fetches || peer.parts.contains_key(&entry.part);
            if !entry.executing {
                entry.exception = format!(
                    "Code: 234. No active replica has part {} or covering part. (NO_REPLICA_HAS_PART)",
                    entry.part
                );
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

impl World {
    pub fn index_of(&self, id: &NodeId) -> Result<usize, RequestError> {
        self.nodes
            .iter()
            .position(|node| node.id == *id)
            .ok_or_else(|| RequestError::new(RequestErrorKind::Unreachable, "no such node"))
    }

    pub fn has_dead_export(&self) -> bool {
        self.export.as_ref().is_some_and(|export| export.task.status == ExportStatus::Killed)
    }

    pub fn tick(&mut self) {
        self.now.0 += 1;
        let now = self.now;
        for shard in self.nodes.chunks_mut(2) {
            let [first, second] = shard else { continue };
            for (one, other) in first.tables.values_mut().zip(second.tables.values_mut()) {
                one.work(other, now);
                other.work(one, now);
                for store in [one, other] {
                    store.parts.retain(|_, outdated| {
                        outdated.is_none_or(|since| now.0 < since.0 + OLD_PARTS_LIFETIME)
                    });
                }
            }
        }
        if let Migration::Waiting(index, _) = self.migration
            && !self.nodes[index].holds_up(&observations(), SyncMode::Strict)
        {
            self.migration = Migration::Resumed;
        }
        if let Some(export) = &mut self.export {
            export.tick(&self.nodes, now);
        }
    }

    pub fn obey(&mut self, index: usize, statement: &Statement, user: &str) -> Reply {
        let (now, node) = (self.now, &mut self.nodes[index]);
        if matches!(
            statement,
            Statement::Start(..) | Statement::Stop(..) | Statement::RestartReplica(_)
        ) {
            let query = parse_query(&sql(statement), "");
            node.log.push(Logged {
                at: now,
                user: user.into(),
                address: "10.0.0.7".into(),
                elapsed: 0.0,
                exception: String::new(),
                query,
            });
        }
        match (
            statement,
            statement.table().and_then(|table| node.tables.get_mut(table)),
            &mut self.export,
        ) {
            (Statement::Start(_, lock), Some(store), _) => _ = store.stopped.remove(lock),
            (Statement::Stop(_, lock), Some(store), _) => _ = store.stopped.insert(*lock),
            (Statement::RestartReplica(_), Some(store), _) => store.stopped.clear(),
            (Statement::Configure(_, changes), Some(store), _) => {
                store
                    .settings
                    .retain(|setting, _| changes.iter().all(|(changed, _)| changed != setting));
                store
                    .settings
                    .extend(changes.iter().filter_map(|&(setting, value)| Some((setting, value?))));
            }
            (Statement::DisableFailpoint(name), ..) => _ = node.failpoints.remove(name),
            (Statement::KillExport(key), _, Some(export)) => {
                return Reply { kill_status: export.kill(key).map(Into::into) };
            }
            (Statement::Export { .. }, Some(store), export) => {
                *export = Some(Export::begin(store, now))
            }
            _ => {}
        }
        Reply::default()
    }
}

pub fn observations() -> TableName {
    TableName::new("app", "observations")
}

pub fn events() -> TableName {
    TableName::new("app", "events")
}
