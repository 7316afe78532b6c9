//! Everywhere that the user can be, and what the keys are about there.

use crate::{
    history::{History, NodeHistory},
    model::{FindingId, NodeId, TableName},
    repairs::Order,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PaneId {
    Overview,
    Queue,
    Stops,
    Exports,
    Statements,
    Failpoints,
    Journal,
    Mutations,
    Nodes,
    Merges,
    Errors,
    Feeds,
    Replicas,
    Ddl,
    Storage,
    Keys,
}

impl PaneId {
    /// The first nine have digits.
    pub const TABS: [Self; 15] = [
        Self::Overview,
        Self::Queue,
        Self::Stops,
        Self::Exports,
        Self::Statements,
        Self::Failpoints,
        Self::Journal,
        Self::Mutations,
        Self::Nodes,
        Self::Merges,
        Self::Errors,
        Self::Feeds,
        Self::Replicas,
        Self::Ddl,
        Self::Storage,
    ];
    pub const NUMBERED: usize = 9;

    pub fn position(self) -> usize {
        Self::TABS.iter().position(|&tab| tab == self).unwrap_or(0)
    }

    /// The key that leads to it. `0` steps through all that have no digit of their own.
    pub fn digit(self) -> usize {
        if self.position() < Self::NUMBERED { self.position() + 1 } else { 0 }
    }
}

/// Narrows a pane to one table, one node, or both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct About {
    pub table: Option<TableName>,
    pub node: Option<NodeId>,
}

impl About {
    pub fn table(table: &TableName) -> Self {
        Self { table: Some(table.clone()), node: None }
    }

    pub fn node(node: &NodeId) -> Self {
        Self { table: None, node: Some(node.clone()) }
    }

    pub fn replica(node: &NodeId, table: &TableName) -> Self {
        Self { table: Some(table.clone()), node: Some(node.clone()) }
    }

    pub fn admits(&self, node: Option<&NodeId>, table: Option<&TableName>) -> bool {
        self.table.as_ref().is_none_or(|own| table == Some(own))
            && self.node.as_ref().is_none_or(|own| node == Some(own))
    }

    /// Like `admits`, for something that is on several nodes.
    pub fn admits_any(&self, nodes: &[NodeId], table: Option<&TableName>) -> bool {
        self.admits(self.node.as_ref().filter(|own| nodes.contains(own)), table)
    }

    pub fn nodes<'a>(&self, history: &'a History) -> impl Iterator<Item = &'a NodeHistory> {
        history.nodes().filter(|node| self.node.as_ref().is_none_or(|own| *own == node.id))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    List(PaneId, About),
    Finding(FindingId),
    Table(TableName),
    Node(NodeId),
    /// Any other row of a pane, by its key.
    Row(PaneId, About, String),
}

impl From<PaneId> for Place {
    fn from(pane: PaneId) -> Self {
        Self::List(pane, About::default())
    }
}

/// What `f` and `a` are about.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    pub finding: Option<FindingId>,
    pub about: About,
    /// What can be done to this very row.
    pub order: Option<Order>,
}

impl From<About> for Focus {
    fn from(about: About) -> Self {
        Self { about, ..Self::default() }
    }
}

/// What a click on a part of the screen means.
#[derive(Clone)]
pub enum Hit {
    Go(Place),
    /// Opens the list of `:`.
    GoTo,
    /// Back to this depth of the trail.
    Crumb(usize),
    /// A row, link, match or offer of whatever is on top.
    Choice(usize),
}
