//! One step, and the cluster as it was read for it. What is not read in full is an error.

use itertools::Itertools;

use crate::{
    history::{History, NodeHistory, Replica},
    model::{Attempt, Entry, NodeId, Partitions, Remedy, Step, TableName, Unknown},
    sources::Source,
};

#[derive(Clone, Copy)]
pub struct At<'a> {
    pub history: &'a History,
    pub step: &'a Step,
    /// The plan that the step belongs to.
    pub remedy: &'a Remedy,
    /// What the step takes back, if it is an undo.
    pub undoing: Option<&'a Attempt>,
}

impl<'a> At<'a> {
    pub fn here(self, sources: impl IntoIterator<Item = Source>) -> Vec<(NodeId, Source)> {
        sources.into_iter().map(|source| (self.step.node.clone(), source)).collect()
    }

    pub fn node(self) -> Result<&'a NodeHistory, Unknown<'a>> {
        let unread = Unknown { what: "the node", why: "it has not been read" };
        let node = self.history.node(&self.step.node).ok_or(unread)?;
        node.pulse().complete()?;
        Ok(node)
    }

    /// By the last known list of tables.
    pub fn last_known(self) -> Option<Replica<'a>> {
        self.history.target_of(self.step)
    }

    /// The table's other replicas that are up.
    pub fn peers(self) -> Vec<Replica<'a>> {
        let Some(own) = self.last_known() else { return Vec::new() };
        let mut peers = self.history.replica_set(own);
        peers.retain(|&peer| peer != own && peer.node.is_up());
        peers
    }

    /// `None` if the table is known to be gone.
    pub fn target(self) -> Result<Option<Replica<'a>>, Unknown<'a>> {
        self.node()?.tables().complete()?;
        Ok(self.last_known())
    }

    pub fn replica(self) -> Result<Replica<'a>, Unknown<'a>> {
        self.target()?.ok_or(Unknown { what: "the table", why: "it is gone" })
    }

    pub fn is_read_only(self) -> Result<bool, Unknown<'a>> {
        Ok(self.replica()?.state().complete()?.is_some_and(|state| state.read_only))
    }

    /// The oldest entries of each type in the table's queue.
    pub fn queued(self) -> Result<impl Iterator<Item = &'a Entry>, Unknown<'a>> {
        let groups = self.node()?.table_queue(self.replica()?.name().clone()).complete()?;
        Ok(groups.iter().flat_map(|group| &group.entries))
    }

    pub fn rows_of(self, table: &TableName) -> Result<u64, Unknown<'a>> {
        Ok(self.node()?.table_size(table.clone()).complete()?.row_count)
    }

    /// Names each partition of the table, for a server that cannot attach `PARTITION ALL` from one.
    pub fn partitions_to_name(self, table: &TableName) -> Result<Partitions, Unknown<'a>> {
        let node = self.node()?;
        if node.pulse().complete()?.is_at_least(&[25, 8]) {
            return Ok(None);
        }
        let parts = node.parts(table.clone(), None).complete()?;
        Ok(Some(parts.iter().filter_map(|part| part.name.partition()).unique().collect()))
    }

    pub fn plan_has(self, is_it: impl Fn(&Step) -> bool) -> bool {
        self.remedy.steps.iter().any(is_it)
    }
}
