//! Which nodes there are, and how each is reached.

use serde::{Deserialize, Serialize};

use super::NodeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub cluster: Option<String>,
    /// In shard order.
    pub members: Vec<Member>,
    /// Addresses that have neither answered nor failed yet.
    pub locating: usize,
    /// Why the list of members may be short, when it may.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub shard: u32,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Direct,
    /// Read through the node or balancer at this address. Nothing is ever changed this way.
    Through(String),
}

impl Topology {
    pub fn member(&self, id: &NodeId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == *id)
    }

    pub fn shards(&self) -> impl Iterator<Item = &[Member]> {
        self.members.chunk_by(|a, b| a.shard == b.shard)
    }
}
