//! A snapshot, with what every pane needs to word it.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{cell::Cell, place::PaneId, tabs, theme::Tone};
use crate::{
    diagnosis::{Finding, Snapshot},
    history::NodeHistory,
    model::{
        NodeId, ReplicaName,
        text::{list, span},
    },
    sources::Source,
};

#[derive(Default)]
pub struct Scene {
    pub snapshot: Arc<Snapshot>,
    short_names: HashMap<NodeId, String>,
    /// The position of each node's worst finding.
    worst: OnceCell<foldhash::HashMap<NodeId, usize>>,
    tabs: OnceCell<Vec<PaneId>>,
}

impl std::ops::Deref for Scene {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Scene {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        fn host(id: &str) -> &str {
            id.rsplit_once(':').map_or(id, |(host, _)| host)
        }
        fn first_label(id: &str) -> &str {
            let is_name = id.starts_with(|c: char| c.is_alphabetic());
            host(id).split('.').next().filter(|_| is_name).unwrap_or(host(id))
        }
        fn port(id: &str) -> &str {
            &id[host(id).len()..]
        }
        let ids = || snapshot.history.topology.members.iter().map(|member| &member.id);
        // The first way to shorten the ids that still tells them all apart.
        let ways: [fn(&str) -> &str; 3] = [first_label, host, port];
        let way = ways
            .into_iter()
            .find(|way| ids().map(|id| way(id)).collect::<HashSet<_>>().len() == ids().count());
        let short_names =
            ids().map(|id| (id.clone(), way.map_or(&**id, |way| way(id)).into())).collect();
        Self { snapshot, short_names, worst: OnceCell::new(), tabs: OnceCell::new() }
    }

    pub fn tabs(&self) -> &[PaneId] {
        self.tabs.get_or_init(|| tabs::by_need(self))
    }

    pub fn short<'a>(&'a self, id: &'a NodeId) -> &'a str {
        self.short_names.get(id).map_or(id, String::as_str)
    }

    /// The node's name, with the age of what it last said if it is down.
    pub fn node_cell(&self, id: &NodeId) -> Cell {
        match self.history.node(id).filter(|node| !node.is_up()) {
            Some(node) => Cell::toned(
                format!("{} ({})", self.short(id), self.staleness(node, &Source::Pulse)),
                Tone::Unknown,
            ),
            None => self.short(id).into(),
        }
    }

    pub fn staleness(&self, node: &NodeHistory, source: &Source) -> String {
        node.read_at(source)
            .map_or("never read".into(), |at| format!("{} old", span(self.history.now.since(at))))
    }

    /// The worst fault whose cause sits on this node. An export's belongs to its whole shard.
    pub fn worst_on(&self, id: &NodeId) -> Option<&Finding> {
        let worst = self.worst.get_or_init(|| {
            let mut worst = foldhash::HashMap::default();
            for (position, finding) in self.alarms().enumerate() {
                if finding.export().is_none() && worst.len() < self.short_names.len() {
                    finding
                        .nodes
                        .iter()
                        .for_each(|node| _ = worst.entry(node.clone()).or_insert(position));
                }
            }
            worst
        });
        self.diagnosis.findings.get(*worst.get(id)?)
    }

    /// A node that never answered is known only by what its peers say of it.
    pub fn replica_name<'a>(&'a self, node: &'a NodeHistory) -> Option<&'a ReplicaName> {
        node.replica_name().or_else(|| self.absent_replica(&node.id))
    }

    /// The replica name under which a finding reports this node as missing.
    pub fn absent_replica(&self, id: &NodeId) -> Option<&ReplicaName> {
        self.alarms()
            .filter(|finding| finding.nodes[..] == *std::slice::from_ref(id))
            .find_map(Finding::absent_replica)
    }

    /// How many nodes have never listed their tables, and so may have any.
    pub fn unread_nodes(&self) -> usize {
        self.history.nodes().filter(|node| node.tables().last_known().is_none()).count()
    }

    /// Worst first.
    pub fn alarms(&self) -> impl Iterator<Item = &Finding> {
        self.diagnosis.findings.iter().take_while(|finding| finding.is_alarm())
    }

    /// Why a pane that rests on these sources is out of date or short, on the nodes that are up.
    pub fn trouble(&self, sources: &[Source]) -> Option<String> {
        let up = self.history.nodes().filter(|node| node.is_up());
        let mut troubles = up.filter_map(|node| {
            let present = sources.iter().filter(|source| node.absence(source).is_none());
            Some((
                node,
                present.filter_map(|source| node.state_of(source).complete().err()).next()?,
            ))
        });
        let (node, unknown) = troubles.next()?;
        let others = match troubles.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!("? not complete on {}{others}: {}", self.short(&node.id), unknown.why))
    }

    /// Like `trouble`, and else which nodes are down. The overview says that among its findings.
    pub fn caveat(&self, sources: &[Source]) -> Option<String> {
        let down = list(
            self.history.nodes().filter(|node| node.is_down()).map(|node| self.short(&node.id)),
        );
        let is_short = !down.is_empty() && !sources.is_empty();
        self.trouble(sources).or(is_short.then(|| format!("? down, so not current: {down}")))
    }

    /// What the servers say in place of a source, if none of them has it.
    pub fn absence(&self, source: &Source) -> Option<&str> {
        let answered = self.history.nodes().filter(|node| node.read_at(source).is_some());
        answered.map(|node| node.absence(source)).collect::<Option<Vec<_>>>()?.first().copied()
    }
}
