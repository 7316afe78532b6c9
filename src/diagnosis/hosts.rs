//! Which node a host and a native port stand for, as the DDL queue and errors name them.

use crate::{
    history::{History, NodeHistory},
    model::DdlHead,
};

/// The node that goes by this address. Nodes that have not said what their port is may all be it.
pub fn nodes_at<'a>(history: &'a History, host: &str, port: u16) -> Vec<&'a NodeHistory> {
    let on_host = || history.nodes().filter(|node| node.id.host() == host);
    let listens = |node: &&NodeHistory| {
        node.clusters().last_rows().iter().any(|cluster| cluster.native_port == port)
    };
    // That finds a secure port, and another name for the same host.
    let is_listed = |node: &&NodeHistory| {
        let mut own = node.clusters().last_rows().iter().flat_map(|cluster| &cluster.own);
        own.any(|listed| listed.host == host && listed.port == port)
    };
    match on_host().find(listens).or_else(|| history.nodes().find(is_listed)) {
        Some(node) => vec![node],
        None => on_host().filter(|node| node.clusters().last_rows().is_empty()).collect(),
    }
}

/// The nodes that may be meant to run this task. There are none for an address that was given up,
/// or that belongs to another cluster on the same queue.
pub fn workers<'a>(history: &'a History, head: &DdlHead) -> Vec<&'a NodeHistory> {
    let addressed = nodes_at(history, &head.host, head.port);
    if !addressed.is_empty() {
        return addressed;
    }
    history.nodes().filter(|node| node.id.host() == head.host && is_stranger(node, head)).collect()
}

/// Whether the node has the task's cluster in its config, and does not find itself in it.
pub fn is_stranger(node: &NodeHistory, head: &DdlHead) -> bool {
    let clusters = node.clusters().fresh_rows();
    !head.started
        && clusters.iter().any(|cluster| cluster.name == head.cluster && cluster.own.is_empty())
}
