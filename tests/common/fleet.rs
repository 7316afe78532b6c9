//! A cluster of any size. Like a real one, it builds every reading anew and groups its queue.

use std::{sync::Arc, time::Duration};

use chtriage::harness::*;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::common::rig::NOON;

pub struct Fleet {
    topology: watch::Sender<Arc<Topology>>,
    began: Instant,
    tables: usize,
    /// On each node: how many tables have a queue, and how long each is.
    busy: usize,
    queued: u64,
}

impl Fleet {
    pub fn new([nodes, tables, entries, busy]: [usize; 4]) -> Self {
        let member = |index: usize| Member {
            id: format!("ch-{index:03}:8123").into(),
            shard: index as u32 / 2 + 1,
            route: Route::Direct,
        };
        let topology =
            Topology { members: (0..nodes).map(member).collect(), ..Topology::default() };
        Self {
            topology: watch::Sender::new(topology.into()),
            began: Instant::now(),
            tables,
            busy,
            queued: (entries / nodes / busy) as u64,
        }
    }

    /// Every other busy table is deadlocked, and the rest are catching up.
    fn group(&self, table: usize, now: ServerTime) -> QueueGroup {
        let (kind, first, reason) = match table % 2 {
            0 => (EntryType::MergeParts, 0, "merges and mutations are cancelled now."),
            _ => (EntryType::GetPart, now.0 % 100_000, "16 fetches already executing, max 16."),
        };
        let entry = |index: u32| {
            Entry {
            name: format!("queue-{:010}", first + index).into(),
            kind: kind.clone(),
            part: format!("202606_{0}_{0}_1", first + index).into(),
            created: ServerTime((NOON.0 / 1000) as u32 - 600),
            postponed: now,
            postponements: now.0 % 100_000,
            reason: format!(
                "Not executing log entry queue-{index:010} of type {kind} for part 202606_0_153_4 because {reason}"
            ).into(),
            ..Entry::default()
        }
        };
        let entries = (0..).map(entry).take(QueueGroup::LISTED.min(self.queued as usize)).collect();
        QueueGroup {
            table: name(table),
            count: self.queued,
            last_attempt: ServerTime(0),
            last_postponement: now,
            entries,
        }
    }
}

fn name(table: usize) -> TableName {
    TableName::new("analytics", &format!("events_{table:05}"))
}

#[async_trait::async_trait]
impl Cluster for Fleet {
    fn now(&self) -> Moment {
        NOON + self.began.elapsed()
    }

    fn topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.topology.subscribe()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        // Real answers do not all arrive in the same instant.
        sleep(Duration::from_millis(node[3..6].parse().unwrap())).await;
        sources.iter().map(|source| self.reading(node, source).into()).collect()
    }
}

impl Fleet {
    fn reading(&self, node: &NodeId, source: &Source) -> Reading {
        let (now, shard) =
            (ServerTime((self.now().0 / 1000) as u32), node[3..6].parse::<u32>().unwrap() / 2);
        let table = |index| Table {
            registration: Some(Registration {
                path: format!("/clickhouse/tables/{shard}/{}", name(index)).into(),
                replica: node[..6].into(),
            }),
            ..Table::new(name(index), Engine::Replicated)
        };
        let state = |index| ReplicaState {
            table: name(index),
            queue_size: self.queued as u32,
            ..ReplicaState::default()
        };
        match source {
            Source::Pulse => Reading::Pulse(Pulse { now, uptime: 86_400, ..Pulse::default() }),
            Source::Tables => Reading::Tables(sorted((0..self.tables).map(table).collect())),
            Source::Replicas => Reading::Replicas((0..self.busy).map(state).collect()),
            Source::Queue => {
                Reading::Queue((0..self.busy).map(|index| self.group(index, now)).collect())
            }
            Source::Defaults => {
                let settings = Settings::from([
                    (Setting::MaxReplicatedMergesInQueue, 1000),
                    (Setting::AlwaysFetchMergedPart, 0),
                ]);
                Reading::Defaults(Defaults { plain: settings.clone(), replicated: settings })
            }
            _ => source.nothing(),
        }
    }
}
