//! One table on one node, seen across all of the node's sources.
//!
//! The `fresh_` methods are for evidence: what they lack proves nothing.

use std::ops::Range;

use super::node::NodeHistory;
use crate::{
    model::{
        Effective, Engine, Entry, KeeperState, Mutation, NodeId, Origin, Part, PartName,
        PartitionId, Process, QueryKind, QueueGroup, ReplicaName, ReplicaState, Seen, Setting,
        Table, TableName, Work,
    },
    sources::Source,
};

#[derive(Clone, Copy, Debug)]
pub struct Replica<'a> {
    pub node: &'a NodeHistory,
    pub table: &'a Table,
    /// The table's position in the node's list.
    pub index: usize,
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
    pub fn state(self) -> Seen<'a, Option<&'a ReplicaState>> {
        self.node.replicas().map(|all| slice(all, &self.node.rows_of(self.index).states).first())
    }

    pub fn fresh_state(self) -> Option<&'a ReplicaState> {
        self.state().fresh().flatten()
    }

    pub fn is_seen_read_only(self) -> bool {
        self.fresh_state().is_some_and(|state| state.read_only)
    }

    /// `None` where Keeper has nothing to remark, unless `Source::Peers` was read.
    pub fn fresh_keeper_state(self) -> Option<&'a KeeperState> {
        match self.node.peers(self.name().clone()).fresh() {
            Some(states) => states.first(),
            None => self.own(self.node.keeper().fresh_rows(), |state| &state.table).first(),
        }
    }

    /// Whether it is read-only because Keeper does not know it.
    pub fn is_seen_unregistered(self) -> bool {
        let (Some(state), Some(name)) = (self.fresh_keeper_state(), self.replica_name()) else {
            return false;
        };
        self.is_seen_read_only() && state.lacks(name)
    }

    pub fn rows(self) -> Seen<'a, u64> {
        self.node.table_size(self.name().clone()).map(|size| size.row_count)
    }

    /// This source of its table, as something to read on its node.
    pub fn reading(self, source: impl FnOnce(TableName) -> Source) -> (NodeId, Source) {
        (self.id().clone(), source(self.name().clone()))
    }

    /// Entries of the shared log that it was seen not to have pulled.
    pub fn unpulled(self) -> u64 {
        self.fresh_keeper_state().map_or(0, |state| state.unpulled)
    }

    /// From the node's list, or from the table's own where that is newer or more complete.
    #[inline]
    pub fn queue(self) -> Seen<'a, &'a [QueueGroup]> {
        let rows = self.node.rows_of(self.index);
        let shared = self.node.queue().map(|all| slice(all, &rows.queue));
        if rows.has_own_list
            && self.prefers_own(&Source::Queue, Source::TableQueue, shared.is_complete())
        {
            return self.node.table_queue(self.name().clone()).map(Vec::as_slice);
        }
        shared
    }

    /// Like `queue`.
    pub fn mutations(self) -> Seen<'a, &'a [Mutation]> {
        let rows = self.node.rows_of(self.index);
        let shared = self.node.mutations().map(|all| slice(all, &rows.mutations));
        if rows.has_own_list
            && self.prefers_own(&Source::Mutations, Source::TableMutations, shared.is_complete())
        {
            return self.node.table_mutations(self.name().clone()).map(Vec::as_slice);
        }
        shared
    }

    #[cold]
    fn prefers_own(
        self,
        shared: &Source,
        own: fn(TableName) -> Source,
        shared_is_complete: bool,
    ) -> bool {
        let own = own(self.name().clone());
        self.node.state_of(&own).is_complete()
            && (!shared_is_complete || self.node.read_at(&own) >= self.node.read_at(shared))
    }

    /// The oldest few entries of each group.
    pub fn fresh_entries(self) -> impl Iterator<Item = &'a Entry> + Clone {
        self.queue().fresh_rows().iter().flat_map(|group| &group.entries)
    }

    /// Those, then any others that `Source::Entries` found.
    pub fn all_fresh_entries(self) -> impl Iterator<Item = &'a Entry> + Clone {
        let more = if self.has_unlisted_entries() {
            self.node.entries(self.name().clone()).fresh_rows()
        } else {
            &[]
        };
        let unlisted =
            move |entry: &&Entry| self.fresh_entries().all(|listed| listed.name != entry.name);
        self.fresh_entries().chain(more.iter().filter(unlisted))
    }

    pub fn has_unlisted_entries(self) -> bool {
        self.queue().fresh_rows().iter().any(|group| group.count > group.entries.len() as u64)
    }

    pub fn work(self) -> Seen<'a, &'a [Work]> {
        self.node.work().map(|all| self.own(all, |work| &work.table))
    }

    pub fn fresh_work(self) -> impl Iterator<Item = &'a Work> {
        self.work().fresh_rows().iter()
    }

    /// Whether it is known that nothing merges, mutates or fetches here.
    pub fn is_known_idle(self) -> bool {
        self.work().complete().is_ok_and(<[Work]>::is_empty)
    }

    pub fn parts_source(self, partition: Option<PartitionId>) -> Source {
        Source::Parts(self.name().clone(), partition)
    }

    pub fn parts(self, partition: Option<PartitionId>) -> Seen<'a, &'a [Part]> {
        self.node.parts(self.name().clone(), partition).map(Vec::as_slice)
    }

    /// Whether it has this part or one that covers it; `None` when that is not known.
    pub fn has_part(self, name: &PartName) -> Option<bool> {
        let parts = self
            .parts(None)
            .complete()
            .or_else(|_| self.parts(name.partition()).complete())
            .ok()?;
        Some(parts.iter().any(|part| part.active && part.name.covers(name)))
    }

    pub fn server_default(self, setting: Setting) -> Option<u64> {
        let defaults =
            self.node.defaults().last_known().filter(|_| self.table.engine.is_merge_tree())?;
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
    pub fn is_awaited(self) -> Seen<'a, bool> {
        let waits_here = |process: &Process| {
            !process.ours
                && matches!(process.query.kind, QueryKind::Sync(_))
                && process.query.table.as_ref() == Some(self.name())
        };
        self.node.processes().map(|all| all.iter().any(waits_here))
    }

    pub fn is_seen_awaited(self) -> bool {
        self.is_awaited().fresh() == Some(true)
    }

    /// This table's rows in a list that is sorted by table.
    fn own<T>(self, rows: &'a [T], table_of: impl Fn(&T) -> &TableName) -> &'a [T] {
        let rows = &rows[rows.partition_point(|row| table_of(row) < self.name())..];
        &rows[..rows.partition_point(|row| table_of(row) == self.name())]
    }
}

fn slice<'a, T>(rows: &'a [T], range: &Range<u32>) -> &'a [T] {
    rows.get(range.start as usize..range.end as usize).unwrap_or_default()
}
