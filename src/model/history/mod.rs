//! The latest reading of every source, with short trends. Cloning one is cheap.

mod node;
mod replica;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub use node::NodeHistory;
pub use replica::Replica;

use super::{
    Answer, Event, KeeperPath, Moment, NodeId, Run, Sample, Source, Table, TableName, Topology,
    Update,
};

#[derive(Clone, Debug, Default)]
pub struct History {
    pub now: Moment,
    pub topology: Arc<Topology>,
    /// The journal's recent and unfinished runs, oldest first.
    pub runs: Arc<[Run]>,
    nodes: BTreeMap<NodeId, Arc<NodeHistory>>,
    /// Where the replicas of each table are, kept up so that no diagnosis has to search.
    by_keeper_path: Arc<HashMap<KeeperPath, Vec<(NodeId, usize)>>>,
}

impl History {
    pub fn apply(&mut self, event: &Event) {
        self.now = event.at;
        match &event.update {
            Update::Topology(topology) => self.regroup(topology),
            Update::Sample(sample) => self.note(event.at, sample),
            Update::Journal(runs) => self.runs = runs.clone(),
        }
    }

    /// Like `apply`, for a history that is only ever turned back into events.
    pub fn apply_untracked(&mut self, event: &Event) {
        match &event.update {
            Update::Sample(Sample { node, source, answer }) => {
                self.now = event.at;
                if let Some(node) = self.nodes.get_mut(node) {
                    Arc::make_mut(node).store(event.at, source, answer);
                }
            }
            _ => self.apply(event),
        }
    }

    /// Events that rebuild this history, less its trends.
    pub fn to_events(&self) -> Vec<Event> {
        let mut samples: Vec<_> = self.nodes().flat_map(NodeHistory::to_events).collect();
        samples.sort_by_key(|event| event.at);
        let at = samples.first().map_or(self.now, |event| event.at);
        let opening = [Update::Topology(self.topology.clone()), Update::Journal(self.runs.clone())];
        opening.into_iter().map(|update| Event { at, update }).chain(samples).collect()
    }

    pub fn node(&self, id: &NodeId) -> Option<&NodeHistory> {
        self.nodes.get(id).map(Arc::as_ref)
    }

    /// In shard order.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeHistory> {
        self.topology.members.iter().filter_map(|member| self.node(&member.id))
    }

    /// Every table of that name, in every shard.
    pub fn tables_named(&self, name: &TableName) -> Vec<Replica<'_>> {
        self.nodes().filter_map(|node| node.replica(name)).collect()
    }

    /// The replica and its peers: those that share its Keeper path, whatever their shard.
    pub fn replica_set<'a>(&'a self, replica: Replica<'a>) -> Vec<Replica<'a>> {
        let Some(by_keeper_path) = replica
            .table
            .registration
            .as_ref()
            .and_then(|registration| self.by_keeper_path.get(&registration.path))
        else {
            return vec![replica];
        };
        let members = by_keeper_path.iter().filter_map(|(node, index)| {
            let node = self.node(node)?;
            Some(Replica { node, table: node.tables().get(*index)? })
        });
        members.collect()
    }

    fn regroup(&mut self, topology: &Arc<Topology>) {
        let mut former = std::mem::take(&mut self.nodes);
        for member in &topology.members {
            let mut node = former.remove(&member.id).unwrap_or_default();
            let placed = Arc::make_mut(&mut node);
            (placed.id, placed.shard) = (member.id.clone(), member.shard);
            self.nodes.insert(member.id.clone(), node);
        }
        for gone in former.values() {
            self.reindex_replicas(&gone.id, gone.tables(), &[]);
        }
        self.topology = topology.clone();
    }

    fn note(&mut self, at: Moment, sample: &Sample) {
        let Some(node) = self.nodes.get_mut(&sample.node) else { return };
        let moves_tables = sample.source == Source::Tables
            && matches!(sample.answer, Answer::Read(_) | Answer::Dropped);
        let before = moves_tables.then(|| node.clone());
        Arc::make_mut(node).note(at, &sample.source, &sample.answer);
        if let Some(before) = before {
            let after = node.clone();
            self.reindex_replicas(&sample.node, before.tables(), after.tables());
        }
    }

    fn reindex_replicas(&mut self, node: &NodeId, before: &[Table], after: &[Table]) {
        if before
            .iter()
            .map(|table| &table.registration)
            .eq(after.iter().map(|table| &table.registration))
        {
            return;
        }
        let by_keeper_path = Arc::make_mut(&mut self.by_keeper_path);
        for registration in before.iter().filter_map(|table| table.registration.as_ref()) {
            if let Some(members) = by_keeper_path.get_mut(&registration.path) {
                members.retain(|(id, _)| id != node);
                if members.is_empty() {
                    by_keeper_path.remove(&registration.path);
                }
            }
        }
        for (index, table) in after.iter().enumerate() {
            if let Some(registration) = &table.registration {
                let members = by_keeper_path.entry(registration.path.clone()).or_default();
                members.push((node.clone(), index));
                members.sort();
            }
        }
    }
}
