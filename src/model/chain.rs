//! Who waits for what, from a client's statement down to the root cause.

use std::collections::HashSet;

use serde::Serialize;

use super::{EntryName, MutationId, NodeId, QueryId, TableName, TransactionId};

/// The thing that a link of a chain is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Referent {
    Node(NodeId),
    Table(TableName),
    Statement(NodeId, QueryId),
    Entry(NodeId, TableName, EntryName),
    Mutation(NodeId, TableName, MutationId),
    /// With its shard.
    Export(u32, TransactionId),
}

/// One step on the way from a waiter to its cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Hop {
    pub text: String,
    pub referent: Referent,
}

/// One step of a wait chain, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChainLink {
    pub text: String,
    pub waits_for: Vec<ChainLink>,
    #[serde(skip)]
    pub referent: Referent,
}

/// A link as one line of a drawn tree.
pub struct ChainLine<'a> {
    /// The branches to its left.
    pub lead: String,
    pub text: String,
    pub link: &'a ChainLink,
}

impl Hop {
    pub fn new(text: impl Into<String>, referent: Referent) -> Self {
        Self { text: text.into(), referent }
    }

    pub fn on_node(text: impl Into<String>, node: &NodeId) -> Self {
        Self::new(text, Referent::Node(node.clone()))
    }

    pub fn on_table(text: impl Into<String>, table: &TableName) -> Self {
        Self::new(text, Referent::Table(table.clone()))
    }
}

impl ChainLink {
    /// Adds a path to a forest, sharing the steps that are already there.
    pub fn graft(forest: &mut Vec<Self>, path: &[Hop]) {
        let Some((Hop { text, referent }, rest)) = path.split_first() else { return };
        let index = forest.iter().position(|link| link.text == *text).unwrap_or_else(|| {
            forest.push(Self {
                text: text.clone(),
                waits_for: Vec::new(),
                referent: referent.clone(),
            });
            forest.len() - 1
        });
        Self::graft(&mut forest[index].waits_for, rest);
    }

    pub fn is_root_cause(&self) -> bool {
        self.waits_for.is_empty()
    }

    /// Each link once. One that leads only to links above it says so, and ends there.
    pub fn lines(forest: &[Self]) -> Vec<ChainLine<'_>> {
        let (mut lines, mut drawn) = (Vec::new(), HashSet::new());
        for link in forest {
            if drawn.insert(&*link.text) {
                link.draw(String::new(), "", &mut drawn, &mut lines);
            }
        }
        lines
    }

    fn draw<'a>(
        &'a self,
        lead: String,
        stem: &str,
        drawn: &mut HashSet<&'a str>,
        lines: &mut Vec<ChainLine<'a>>,
    ) {
        let new: Vec<_> = self.waits_for.iter().filter(|next| drawn.insert(&next.text)).collect();
        let text = if new.len() < self.waits_for.len() {
            format!("{} (same cause as above)", self.text)
        } else {
            self.text.clone()
        };
        lines.push(ChainLine { lead, text, link: self });
        for (index, next) in new.iter().enumerate() {
            let (fork, line) =
                if index + 1 == new.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            next.draw(format!("{stem}{fork}"), &format!("{stem}{line}"), drawn, lines);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_root_is_drawn_once() {
        let mut forest = Vec::new();
        for path in
            [["sync", "task 1", "STOP"], ["sync", "task 2", "STOP"], ["sync", "task 3", "disk"]]
        {
            ChainLink::graft(&mut forest, &path.map(|text| Hop::on_node(text, &"a".into())));
        }
        let lines = ChainLink::lines(&forest).into_iter().map(|line| line.lead + &line.text);
        assert_eq!(
            lines.collect::<Vec<_>>(),
            [
                "sync",
                "├─ task 1",
                "│  └─ STOP",
                "├─ task 2 (same cause as above)",
                "└─ task 3",
                "   └─ disk"
            ]
        );
    }
}
