//! The latest reading of every source on every node: a fold over events. Cloning one is cheap.

mod event;
mod keeper_paths;
mod node;
mod outline;
mod queue_text;
mod replica;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use event::{Event, Sample, Update};
pub use node::NodeHistory;
pub use replica::Replica;

use self::keeper_paths::KeeperPaths;
use crate::{
    model::{Attempt, KeeperPath, Member, Moment, NodeId, Run, Step, Table, TableName, Topology},
    sources::{Answer, Source},
};

/// How long a replica that has left a node is remembered.
const DEPARTURES_FOR: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default)]
pub struct History {
    pub now: Moment,
    pub topology: Arc<Topology>,
    /// The journal's recent and unfinished runs, oldest first.
    pub runs: Arc<[Run]>,
    pub expected: Arc<[Source]>,
    /// Why nothing is known past `now`, if watching has stopped.
    pub interruption: Option<Arc<str>>,
    /// In the order of the topology's members.
    nodes: Vec<Arc<NodeHistory>>,
    positions: Arc<HashMap<NodeId, usize>>,
    /// Made when it is first needed, and again after a node's replicas change.
    keeper_paths: Arc<OnceLock<KeeperPaths>>,
    /// The tables that lately lost a replica to a DROP or DETACH.
    departures: Arc<HashMap<KeeperPath, Moment>>,
}

impl History {
    pub fn apply(&mut self, event: &Event) {
        self.fold(event, true);
    }

    /// Like `apply`, for a history that is only ever turned back into events.
    pub fn apply_untracked(&mut self, event: &Event) {
        self.fold(event, false);
    }

    fn fold(&mut self, event: &Event, is_tracked: bool) {
        self.now = event.at;
        match &event.update {
            Update::Topology(topology) => self.regroup(topology),
            Update::Sample(sample) => self.note(sample, is_tracked),
            Update::Journal(runs) => self.runs = runs.clone(),
            Update::Expected(sources) => self.expected = sources.clone(),
            Update::Interrupted(why) => self.interruption = Some(why.clone()),
        }
    }

    /// Events that rebuild this history, less its trends.
    pub fn to_events(&self) -> Vec<Event> {
        let mut samples = Vec::new();
        for node in self.nodes() {
            samples.extend(node.answers().map(|(at, source, answer)| Event {
                at,
                update: Update::Sample(Sample {
                    node: node.id.clone(),
                    source: source.clone(),
                    answer,
                }),
            }));
        }
        samples.sort_by_key(|event| event.at);
        let at = samples.first().map_or(self.now, |event| event.at);
        let opening = [
            Update::Expected(self.expected.clone()),
            Update::Topology(self.topology.clone()),
            Update::Journal(self.runs.clone()),
        ];
        opening.into_iter().map(|update| Event { at, update }).chain(samples).collect()
    }

    pub fn node(&self, id: &NodeId) -> Option<&NodeHistory> {
        self.node_at(*self.positions.get(id)?)
    }

    /// The node that an attempt was sent to, even if it goes by another id now.
    pub fn node_of(&self, attempt: &Attempt) -> Option<&NodeHistory> {
        let is_it = |node: &&NodeHistory| {
            node.pulse().last_known().is_some_and(|pulse| pulse.uuid == attempt.server.uuid)
        };
        let has_uuid = attempt.server.uuid.contains(|c| c != '0' && c != '-');
        self.node(&attempt.step.node).or_else(|| self.nodes().find(is_it).filter(|_| has_uuid))
    }

    pub fn target_of(&self, step: &Step) -> Option<Replica<'_>> {
        self.node(&step.node)?.target_of(step)
    }

    /// The step that takes an attempt back, by the names that its node and table have now.
    pub fn undo_of(&self, attempt: &Attempt) -> Option<Step> {
        let mut undo = attempt.step.reversed()?;
        if let Some(node) = self.node_of(attempt) {
            undo.node = node.id.clone();
        }
        Some(self.target_of(&undo).map(|replica| undo.renamed(replica.name())).unwrap_or(undo))
    }

    /// The replicas whose merges a change of this one's settings can affect.
    pub fn reached_by_alter<'a>(&'a self, replica: Replica<'a>) -> Vec<Replica<'a>> {
        if replica.table.shares_settings() {
            self.tables_named(replica.name())
        } else {
            self.replica_set(replica)
        }
    }

    pub fn node_at(&self, position: usize) -> Option<&NodeHistory> {
        self.nodes.get(position).map(Arc::as_ref)
    }

    /// In shard order.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeHistory> {
        self.nodes.iter().map(Arc::as_ref)
    }

    /// The nodes of this one's shard, itself among them.
    pub fn shard_of(&self, node: &NodeHistory) -> impl Iterator<Item = &NodeHistory> + use<'_> {
        let shard = node.shard;
        self.nodes().filter(move |other| other.shard == shard)
    }

    /// The table of this name on another node of the shard that is up, a writable one if there is any.
    pub fn on_a_peer<'a>(&'a self, node: &NodeHistory, table: &TableName) -> Option<Replica<'a>> {
        let peers = self.shard_of(node).filter(|peer| peer.id != node.id && peer.is_up());
        peers
            .filter_map(|peer| peer.replica(table))
            .min_by_key(|replica| replica.is_seen_read_only())
    }

    /// Whether enough of the node has answered to call it healthy.
    pub fn has_read(&self, node: &NodeHistory) -> bool {
        node.has_answered(&Source::Pulse)
            && self.expected.iter().all(|source| node.has_answered(source))
    }

    /// Every table of that name, in every shard.
    pub fn tables_named(&self, name: &TableName) -> Vec<Replica<'_>> {
        self.nodes().filter_map(|node| node.replica(name)).collect()
    }

    /// The replica and its peers: those that share its Keeper path, whatever their shard.
    pub fn replica_set<'a>(&'a self, replica: Replica<'a>) -> Vec<Replica<'a>> {
        match &replica.table.registration {
            Some(registration) => self.replicas_at(&registration.path),
            None => vec![replica],
        }
    }

    /// The distinct replica sets that these replicas belong to.
    pub fn replica_sets<'a>(&'a self, replicas: &[Replica<'a>]) -> Vec<Vec<Replica<'a>>> {
        let mut sets: Vec<_> = replicas.iter().map(|&replica| self.replica_set(replica)).collect();
        sets.sort_by_key(|set| set.first().map(|first| (first.name(), first.id())));
        sets.dedup();
        sets
    }

    /// The replicas that are left of the tables that lately lost one.
    pub fn replicas_left_behind(&self) -> impl Iterator<Item = Replica<'_>> {
        let recent = self.departures.iter().filter(|&(_, &at)| self.now.since(at) < DEPARTURES_FOR);
        recent.flat_map(|(path, _)| self.replicas_at(path))
    }

    fn replicas_at(&self, path: &KeeperPath) -> Vec<Replica<'_>> {
        self.keeper_paths.get_or_init(|| KeeperPaths::of(self.nodes())).replicas(&self.nodes, path)
    }

    fn regroup(&mut self, topology: &Arc<Topology>) {
        let known = |member: &Member| self.node(&member.id).cloned().unwrap_or_default();
        let mut nodes: Vec<_> = topology.members.iter().map(known).collect();
        for (position, (node, member)) in nodes.iter_mut().zip(&topology.members).enumerate() {
            (node.id, node.shard, node.position) = (member.id.clone(), member.shard, position);
        }
        self.positions =
            Arc::new(nodes.iter().map(|node| (node.id.clone(), node.position)).collect());
        self.nodes = nodes.into_iter().map(Arc::new).collect();
        self.topology = topology.clone();
        self.keeper_paths = Arc::default();
    }

    fn note(&mut self, sample: &Sample, is_tracked: bool) {
        let Some(&position) = self.positions.get(&sample.node) else { return };
        let node = &mut self.nodes[position];
        let moves_tables =
            is_tracked && sample.source == Source::Tables && sample.answer != Answer::Same;
        let before = moves_tables.then(|| node.clone());
        Arc::make_mut(node).note(self.now, &sample.source, &sample.answer, is_tracked);
        if let Some(before) = before {
            let after = node.clone();
            self.follow_tables(before.tables().last_rows(), after.tables().last_rows());
        }
    }

    fn follow_tables(&mut self, before: &[Table], after: &[Table]) {
        fn paths(tables: &[Table]) -> impl Iterator<Item = Option<&KeeperPath>> {
            tables.iter().map(|table| Some(&table.registration.as_ref()?.path))
        }
        if paths(before).eq(paths(after)) {
            return;
        }
        self.keeper_paths = Arc::default();
        let (now, departures) = (self.now, Arc::make_mut(&mut self.departures));
        departures.retain(|_, at| now.since(*at) < DEPARTURES_FOR);
        let kept: HashSet<_> = paths(after).flatten().collect();
        let departed = paths(before).flatten().filter(|path| !kept.contains(path));
        departures.extend(departed.map(|path| (path.clone(), now)));
    }
}
