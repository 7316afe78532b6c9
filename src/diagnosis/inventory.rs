//! What the nodes have, compared by name and digest.

use std::{cmp::Ordering, collections::BTreeSet};

use crate::{
    history::{History, NodeHistory, Replica},
    model::{Table, TableName},
};

#[derive(Default)]
pub struct Inventory<'a> {
    /// The nodes whose lists are whole, so that what they do not list is not there.
    pub nodes: Vec<&'a NodeHistory>,
    /// What some of them lack, or define in another way.
    pub uneven: BTreeSet<&'a TableName>,
}

impl<'a> Inventory<'a> {
    pub fn of(history: &'a History) -> Self {
        let is_whole = |node: &&NodeHistory| {
            node.tables().is_complete()
                && node.access().last_known().is_none_or(|access| access.sees_all_tables)
        };
        let nodes: Vec<_> = history.nodes().filter(is_whole).collect();
        let mut uneven = BTreeSet::new();
        // Servers that no cluster joins need have nothing in common.
        if history.topology.cluster.is_some() {
            for pair in nodes.windows(2) {
                if pair[0].outline().definitions != pair[1].outline().definitions {
                    compare(
                        pair[0].tables().last_rows(),
                        pair[1].tables().last_rows(),
                        &mut uneven,
                    );
                }
            }
        }
        uneven.retain(|name| !is_local(name));
        Self { nodes, uneven }
    }

    pub fn holders(&self, name: &TableName) -> Vec<Replica<'a>> {
        self.nodes.iter().filter_map(|node| node.replica(name)).collect()
    }

    /// Whether no node lists it.
    pub fn is_gone(&self, node: &NodeHistory, name: &TableName) -> bool {
        node.replica(name).is_none() && !is_local(name) && !self.uneven.contains(name)
    }
}

/// The server's logs, and what it makes for a view or for a moment.
fn is_local(name: &TableName) -> bool {
    name.is_system()
        || [".inner", ".tmp", "_tmp_replace"].iter().any(|start| name.table.starts_with(start))
}

fn compare<'a>(
    mut left: &'a [Table],
    mut right: &'a [Table],
    uneven: &mut BTreeSet<&'a TableName>,
) {
    while let ([a, after_a @ ..], [b, after_b @ ..]) = (left, right) {
        match a.name.cmp(&b.name) {
            Ordering::Less => {
                uneven.insert(&a.name);
                left = after_a;
            }
            Ordering::Greater => {
                uneven.insert(&b.name);
                right = after_b;
            }
            Ordering::Equal => {
                if a.digest != b.digest {
                    uneven.insert(&a.name);
                }
                (left, right) = (after_a, after_b);
            }
        }
    }
    uneven.extend(left.iter().chain(right).map(|table| &table.name));
}

/// The shards that the node finds itself in, in the cluster of this Distributed table.
pub fn shards_in(node: &NodeHistory, distributed: &Table) -> Vec<u32> {
    let name = distributed.links.as_ref().and_then(|links| links.cluster.as_ref());
    let cluster = node.clusters().last_rows().iter().find(|cluster| Some(&cluster.name) == name);
    match cluster {
        Some(cluster) => cluster.own.iter().map(|own| own.shard).collect(),
        // A macro nearly always stands for the cluster that is watched.
        None if name.is_some_and(|name| name.contains('{')) => vec![node.shard],
        None => Vec::new(),
    }
}
