//! Finds the replicas that share a Keeper path, without a search of every node.

use std::{hash::BuildHasher, sync::Arc};

use super::{node::NodeHistory, replica::Replica};
use crate::model::KeeperPath;

/// The hash of each replica's path, with the positions of its node and its table. Sorted.
#[derive(Debug)]
pub struct KeeperPaths(Vec<(u32, u32, u32)>);

impl KeeperPaths {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a NodeHistory>) -> Self {
        let entry = |replica: Replica<'_>| {
            Some((hash(path_of(replica)?), replica.node.position as u32, replica.index as u32))
        };
        let mut all: Vec<_> = nodes.flat_map(NodeHistory::all_tables).filter_map(entry).collect();
        all.sort_unstable();
        Self(all)
    }

    /// `nodes` must be those that it was made of.
    pub fn replicas<'a>(
        &self,
        nodes: &'a [Arc<NodeHistory>],
        path: &KeeperPath,
    ) -> Vec<Replica<'a>> {
        let wanted = hash(path);
        self.0[self.0.partition_point(|&(hash, ..)| hash < wanted)..]
            .iter()
            .take_while(|&&(hash, ..)| hash == wanted)
            .filter_map(|&(_, node, table)| nodes.get(node as usize)?.replica_at(table as usize))
            .filter(|&replica| path_of(replica) == Some(path))
            .collect()
    }
}

fn path_of(replica: Replica<'_>) -> Option<&KeeperPath> {
    replica.table.registration.as_ref().map(|registration| &registration.path)
}

fn hash(path: &KeeperPath) -> u32 {
    foldhash::quality::FixedState::default().hash_one(path) as u32
}
