//! What a careless cure would destroy, for tests to plant and to look for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    Simulator,
    world::{events, observations},
};
use crate::model::{
    Entry, EntryName, EntryType, Impact, Lock, Mutation, NodeId, Settings, Statement, TableName,
};

#[derive(Clone, Copy, Debug)]
pub enum Hazard {
    /// A DELETE behind each STOP MERGES.
    Deletion,
    /// Rows that the frozen merge would delete by their TTL.
    ExpiredRows,
    /// A dropped partition that one replica still has, behind STOP REPLICATION QUEUES.
    QueuedDrop,
    /// A merge that the healthy shard assigns as soon as its freeze is lifted.
    MoreToMerge,
}

impl Simulator {
    pub fn plant(&self, hazard: Hazard) {
        let world = &mut self.state().world;
        let (created, name) =
            (world.now.minus(Duration::from_secs(60)), EntryName::from("queue-0000010200"));
        let (index, table, kind, part) = match hazard {
            Hazard::QueuedDrop => (1, events(), EntryType::DropRange, "202403_0_9_999999999"),
            Hazard::MoreToMerge => (2, observations(), EntryType::MergeParts, "202606_0_153_4"),
            Hazard::Deletion | Hazard::ExpiredRows => {
                let stores =
                    world.nodes.iter_mut().filter_map(|node| node.tables.get_mut(&observations()));
                for store in stores.filter(|store| store.stopped.contains(&Lock::Merges)) {
                    store.has_expired_rows = matches!(hazard, Hazard::ExpiredRows);
                    store.deletion = matches!(hazard, Hazard::Deletion).then(|| Mutation {
                        table: observations(),
                        id: "0000000000".into(),
                        command: "DELETE WHERE 1".into(),
                        impact: Impact::Removes,
                        created,
                        parts_to_do: 3,
                        ..Mutation::default()
                    });
                }
                return;
            }
        };
        let entry = Entry { name, kind, part: part.into(), created, ..Entry::default() };
        if entry.kind.is_drop() {
            world.obey(index, &Statement::Stop(table.clone(), Lock::Queues), "someone");
        }
        match world.nodes[index].tables.get_mut(&table) {
            Some(store) if entry.kind.is_drop() => store.queue.push(entry),
            Some(store) => store.next_merge = Some(entry),
            None => {}
        }
    }

    pub fn has_lost_rows(&self) -> bool {
        self.state()
            .world
            .nodes
            .iter()
            .flat_map(|node| node.tables.values())
            .any(|store| store.has_lost_rows)
    }

    /// Each replica's own settings and locks, and whether it has anything queued.
    pub fn replica_states(
        &self,
    ) -> BTreeMap<(NodeId, TableName), (Settings, BTreeSet<Lock>, bool)> {
        let mut states = BTreeMap::new();
        for node in &self.state().world.nodes {
            for (table, store) in &node.tables {
                states.insert(
                    (node.id.clone(), table.clone()),
                    (store.settings.clone(), store.stopped.clone(), !store.queue.is_empty()),
                );
            }
        }
        states
    }
}
