//! Who waits for what, from a client's statement down to the root cause.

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

    /// Each link once. One that waits for something that is drawn above it says so.
    pub fn lines(forest: &[Self]) -> Vec<ChainLine<'_>> {
        let mut lines = Vec::new();
        Branch::without_repeats(forest, &mut Vec::new())
            .iter()
            .for_each(|branch| branch.draw(String::new(), "", &mut lines));
        lines
    }
}

/// A link, less what has been drawn before it.
struct Branch<'a> {
    link: &'a ChainLink,
    below: Vec<Branch<'a>>,
}

impl<'a> Branch<'a> {
    fn without_repeats(links: &'a [ChainLink], drawn: &mut Vec<&'a ChainLink>) -> Vec<Self> {
        let mut branches = Vec::new();
        for link in links {
            if !drawn.contains(&link) {
                drawn.push(link);
                branches.push(Self { link, below: Self::without_repeats(&link.waits_for, drawn) });
            }
        }
        branches
    }

    fn draw(&self, lead: String, stem: &str, lines: &mut Vec<ChainLine<'a>>) {
        let Self { link, below } = self;
        let note = if below.len() < link.waits_for.len() { " (same cause as above)" } else { "" };
        lines.push(ChainLine { lead, text: format!("{}{note}", link.text), link });
        for (index, next) in below.iter().enumerate() {
            let (fork, line) =
                if index + 1 == below.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            next.draw(format!("{stem}{fork}"), &format!("{stem}{line}"), lines);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(paths: &[[&str; 3]]) -> Vec<String> {
        let mut forest = Vec::new();
        for path in paths {
            ChainLink::graft(&mut forest, &path.map(|text| Hop::on_node(text, &"a".into())));
        }
        ChainLink::lines(&forest).into_iter().map(|line| line.lead + &line.text).collect()
    }

    #[test]
    fn each_root_is_drawn_once() {
        assert_eq!(
            drawn(&[
                ["sync", "task 1", "STOP"],
                ["sync", "task 2", "STOP"],
                ["sync", "task 3", "disk"]
            ]),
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

    #[test]
    fn a_shared_link_hides_no_other_root() {
        assert_eq!(
            drawn(&[["a", "entry", "STOP"], ["b", "entry", "disk"]]).last().unwrap(),
            "   └─ disk"
        );
    }
}
