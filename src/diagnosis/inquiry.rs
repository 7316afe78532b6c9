//! What every rule works with: the history, the measure of patience, and a way to ask for more.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    time::Duration,
};

use super::{exports::ExportReport, inventory::Inventory, trace::WaitReport};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{NodeId, PartitionId, Process, QueryKind, ReplicaName, ServerTime, TableName, Trend},
    sources::Source,
};

/// Two readings at least this far apart are needed to say that nothing moves.
const GLANCE: Duration = Duration::from_millis(1500);
/// How long a repeating error may be a passing one.
const GRACE: Duration = Duration::from_secs(20);
/// The stretch over which rates are measured.
pub const RATE_WINDOW: Duration = Duration::from_secs(60);

pub struct Inquiry<'a> {
    pub history: &'a History,
    pub stuck_after: Duration,
    pub inventory: Inventory<'a>,
    /// Filled in before the rules look for causes.
    pub exports: Vec<ExportReport>,
    pub freezes: Vec<TableName>,
    pub waits: Vec<WaitReport>,
    pub is_unsure: Cell<bool>,
    wanted: RefCell<BTreeSet<(NodeId, Source)>>,
    undecided: RefCell<BTreeSet<&'a NodeId>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(history: &'a History, stuck_after: Duration) -> Self {
        Self {
            history,
            stuck_after,
            inventory: Inventory::of(history),
            exports: Vec::new(),
            freezes: Vec::new(),
            waits: Vec::new(),
            is_unsure: Cell::default(),
            wanted: RefCell::default(),
            undecided: RefCell::default(),
        }
    }

    pub fn take_wanted(&self) -> BTreeSet<(NodeId, Source)> {
        self.wanted.take()
    }

    /// Asks for a costly source, and says whether there is anything more to wait for.
    pub fn need(&self, node: &NodeHistory, source: Source) -> bool {
        let answered = node.has_answered(&source) || !node.is_up();
        self.wanted.borrow_mut().insert((node.id.clone(), source));
        answered
    }

    pub fn wants(&self, node: &NodeHistory, source: &Source) -> bool {
        self.wanted.borrow().contains(&(node.id.clone(), source.clone()))
    }

    /// Asks each replica which parts of a partition it has.
    pub fn need_parts(&self, replicas: &[Replica<'_>], partition: Option<PartitionId>) -> bool {
        let ask = |replica: &Replica<'_>| {
            self.need(replica.node, replica.parts_source(partition.clone()))
        };
        replicas.iter().map(ask).filter(|answered| !answered).count() == 0
    }

    /// Notes that something on this node is old, and has not been watched long enough to judge.
    pub fn defer(&self, node: &'a NodeHistory) {
        self.undecided.borrow_mut().insert(&node.id);
    }

    pub fn undecided(&self) -> Vec<NodeId> {
        self.undecided.borrow().iter().map(|&id| id.clone()).collect()
    }

    /// Notes that a verdict would be surer after a longer watch.
    pub fn watch_longer(&self) {
        self.is_unsure.set(true);
    }

    /// How old something was when the source last told of it. It may have changed since.
    pub fn age_when_read(&self, node: &NodeHistory, source: &Source, of: ServerTime) -> Duration {
        let staleness = node.read_at(source).map_or(Duration::MAX, |at| self.history.now.since(at));
        node.age(of).saturating_sub(staleness)
    }

    pub fn grace(&self) -> Duration {
        GRACE.min(self.stuck_after)
    }

    /// Whether something of this age has made no progress for too long. What it did before the
    /// watch began is unknown, so its age stands in for that.
    pub fn is_stalled(
        &self,
        node: &'a NodeHistory,
        age: Duration,
        progress: Option<&Trend>,
    ) -> bool {
        let Some(progress) = progress.filter(|_| age >= self.stuck_after) else { return false };
        if let Some(quiet) = progress.since_change() {
            return quiet >= self.stuck_after;
        }
        let watched_enough = progress.watched() >= GLANCE;
        if !watched_enough {
            self.defer(node);
        }
        watched_enough
    }

    /// Whether DDL that names this table has begun lately, and is still running on some node.
    pub fn is_being_defined(&self, table: &TableName) -> bool {
        let defines_it = |process: &Process| {
            !matches!(process.query.kind, QueryKind::Select | QueryKind::Insert)
                && process.query.table.as_ref() == Some(table)
                && process.age() < self.stuck_after
        };
        self.history.nodes().flat_map(|node| node.processes().fresh_rows()).any(defines_it)
    }

    /// The replicas of this table that cannot serve their parts now.
    pub fn absentees(&self, replica: Replica<'a>) -> Vec<Absentee<'a>> {
        let peers = self.history.replica_set(replica);
        let peer_named =
            |name| peers.iter().copied().find(|peer| peer.replica_name() == Some(name));
        // A node that never answered has not said which replica it is.
        let silent: Vec<_> = self.silent_neighbours(replica.node).collect();
        let keeper = replica.fresh_keeper_state();
        let inactive = keeper.into_iter().flat_map(|state| &state.inactive);
        let unaccounted = keeper.into_iter().flat_map(|state| &state.active);
        let unaccounted =
            unaccounted.filter(|name| !silent.is_empty() && peer_named(name).is_none());
        let down = peers.iter().filter(|peer| !peer.node.is_up() || peer.is_seen_read_only());
        let names: BTreeSet<_> = inactive
            .chain(unaccounted)
            .chain(down.filter_map(|peer| peer.replica_name()))
            .collect();
        let others = names.into_iter().filter(|&name| Some(name) != replica.replica_name());
        let locate = |name| {
            let known = peer_named(name);
            let lacks_table = |other: &&NodeHistory| {
                other.shard == replica.node.shard && other.replica(replica.name()).is_none()
            };
            let nodes = match known {
                Some(peer) => vec![peer.id()],
                None if silent.is_empty() => {
                    self.history.nodes().filter(lacks_table).map(|other| &other.id).collect()
                }
                None => silent.clone(),
            };
            Absentee { name, known, nodes }
        };
        others.map(locate).collect()
    }

    /// Keeper lists a dropped table's replica as inactive until its data is removed, minutes later.
    pub fn is_being_dropped(&self, table: &TableName, absentee: &Absentee<'a>) -> bool {
        let mut nodes = absentee
            .nodes
            .iter()
            .filter_map(|id| self.history.node(id))
            .filter(|node| node.is_up());
        nodes.any(|node| {
            let creates_or_drops = |process: &Process| {
                matches!(process.query.kind, QueryKind::Reload | QueryKind::Drop)
                    && process.query.table.as_ref() == Some(table)
            };
            !self.need(node, Source::DroppedTables)
                || node.dropped_tables().fresh_rows().contains(table)
                || node.processes().fresh_rows().iter().any(creates_or_drops)
        })
    }

    /// The nodes of the same shard whose tables have never been read.
    pub fn silent_neighbours(&self, node: &'a NodeHistory) -> impl Iterator<Item = &'a NodeId> {
        let members =
            self.history.topology.members.iter().filter(|member| member.shard == node.shard);
        let unread = |id: &&NodeId| {
            self.history
                .node(id)
                .is_some_and(|other| !other.is_up() && other.tables().last_rows().is_empty())
        };
        members.map(|member| &member.id).filter(unread)
    }
}

pub struct Absentee<'a> {
    pub name: &'a ReplicaName,
    pub known: Option<Replica<'a>>,
    /// Where it is, or may be.
    pub nodes: Vec<&'a NodeId>,
}
