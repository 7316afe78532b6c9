//! One table on one node, seen across all of the node's sources.

use super::node::NodeHistory;
use crate::model::{
    activity::{Mutation, QueryKind, Work},
    names::{NodeId, PartName, PartitionId, ReplicaName, TableName},
    part::Part,
    queue::{Entry, QueueGroup},
    source::{Reading, Source},
    table::{Effective, Engine, KeeperState, Origin, ReplicaState, Setting, Table},
};

#[derive(Clone, Copy, Debug)]
pub struct Replica<'a> {
    pub node: &'a NodeHistory,
    pub table: &'a Table,
}

impl PartialEq for Replica<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node.id == other.node.id && self.table.name == other.table.name
    }
}

impl<'a> Replica<'a> {
    pub fn id(self) -> &'a NodeId {
        &self.node.id
    }

    pub fn name(self) -> &'a TableName {
        &self.table.name
    }

    pub fn replica_name(self) -> Option<&'a ReplicaName> {
        self.table.registration.as_ref().map(|registration| &registration.replica)
    }

    /// `None` for a quiet, healthy replica.
    pub fn state(self) -> Option<&'a ReplicaState> {
        self.own(self.node.replica_states(), |state| &state.table).first()
    }

    pub fn is_read_only(self) -> bool {
        self.state().is_some_and(|state| state.read_only)
    }

    /// `None` where Keeper has nothing to remark, unless `Source::Peers` was read.
    pub fn keeper_state(self) -> Option<&'a KeeperState> {
        match self.node.reading(&Source::Peers(self.name().clone())) {
            Some(Reading::Keeper(states)) => states.first(),
            _ => self.own(self.node.keeper_states(), |state| &state.table).first(),
        }
    }

    /// Entries of the shared log that it has not pulled, as far as Keeper was asked.
    pub fn unpulled(self) -> u64 {
        self.keeper_state().map_or(0, |state| state.unpulled)
    }

    pub fn queue(self) -> &'a [QueueGroup] {
        self.own(self.node.queue(), |group| &group.table)
    }

    /// The entries that the queue sample lists.
    pub fn listed(self) -> impl Iterator<Item = &'a Entry> + Clone {
        self.queue().iter().flat_map(|group| &group.entries)
    }

    /// The listed entries, then any others that `Source::Entries` found.
    pub fn entries(self) -> impl Iterator<Item = &'a Entry> + Clone {
        let more = match self.node.reading(&Source::Entries(self.name().clone())) {
            Some(Reading::Entries(entries)) if !self.queue().is_empty() => entries.as_slice(),
            _ => &[],
        };
        let unlisted = move |entry: &&Entry| self.listed().all(|listed| listed.name != entry.name);
        self.listed().chain(more.iter().filter(unlisted))
    }

    pub fn has_unlisted_entries(self) -> bool {
        self.queue().iter().any(|group| group.count > group.entries.len() as u64)
    }

    pub fn mutations(self) -> &'a [Mutation] {
        self.own(self.node.mutations(), |mutation| &mutation.table)
    }

    pub fn work(self) -> impl Iterator<Item = &'a Work> {
        self.node.work().iter().filter(move |work| work.table == *self.name())
    }

    pub fn parts_source(self, partition: Option<PartitionId>) -> Source {
        Source::Parts(self.name().clone(), partition)
    }

    /// `None` until they are read, and while the node cannot be.
    pub fn parts(self, partition: Option<PartitionId>) -> Option<&'a [Part]> {
        match self.node.current(&self.parts_source(partition))? {
            Reading::Parts(parts) => Some(parts),
            _ => None,
        }
    }

    /// Whether it has this part or one that covers it; `None` when that is not known.
    pub fn has_part(self, name: &PartName) -> Option<bool> {
        let parts = self.parts(None).or_else(|| self.parts(name.partition()))?;
        Some(parts.iter().any(|part| part.active && part.name.covers(name)))
    }

    pub fn server_default(self, setting: Setting) -> Option<u64> {
        let defaults = self.node.defaults()?;
        let plain = self.table.engine == Engine::Plain;
        if plain { &defaults.plain } else { &defaults.replicated }.get(&setting).copied()
    }

    pub fn setting(self, setting: Setting) -> Option<Effective> {
        match self.table.overrides.get(&setting) {
            Some(&value) => Some(Effective { value, origin: Origin::Table }),
            None => {
                Some(Effective { value: self.server_default(setting)?, origin: Origin::Server })
            }
        }
    }

    pub fn is_halted_by(self, setting: Setting) -> bool {
        self.setting(setting).is_some_and(|set| setting.halts(set.value, self.table.engine))
    }

    pub fn has_freeze_settings(self) -> bool {
        Setting::FREEZE.into_iter().any(|setting| self.is_halted_by(setting))
    }

    /// Whether another client waits in a `SYNC REPLICA` here.
    pub fn is_awaited(self) -> bool {
        self.node.processes().iter().filter(|process| !process.ours).any(|process| {
            let query = &process.query;
            matches!(query.kind, QueryKind::Sync(_)) && query.table.as_ref() == Some(self.name())
        })
    }

    /// This table's rows in a list that is sorted by table.
    fn own<T>(self, rows: &'a [T], table_of: impl Fn(&T) -> &TableName) -> &'a [T] {
        let rows = &rows[rows.partition_point(|row| table_of(row) < self.name())..];
        &rows[..rows.partition_point(|row| table_of(row) == self.name())]
    }
}
