//! The servers found so far, and the names that they go by.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::reader::Reader;
use crate::model::{Member, NodeId, RequestError, Route, Topology};

/// What identifies a server before it has answered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerKey {
    /// A host and native port from `system.clusters`.
    Listed(String, u16),
    /// A URL that the user gave, of a server that is in no cluster or has not answered.
    Given(String),
}

pub struct KnownServer {
    pub host: String,
    pub http_port: u16,
    pub shard: u32,
    pub replica: u32,
    pub reader: Result<Arc<Reader>, RequestError>,
}

#[derive(Default)]
pub struct Directory {
    pub servers: BTreeMap<ServerKey, KnownServer>,
    pub clusters: BTreeSet<String>,
    pub locating: usize,
    pub doubt: Option<String>,
    ids: BTreeMap<NodeId, ServerKey>,
}

impl Directory {
    pub fn reader(&self, id: &NodeId) -> Option<Result<Arc<Reader>, RequestError>> {
        Some(self.servers.get(self.ids.get(id)?)?.reader.clone())
    }

    pub fn known(&self, key: &ServerKey) -> Option<Arc<Reader>> {
        self.servers.get(key)?.reader.clone().ok()
    }

    /// A server that has answered before keeps its id and its route while it is away.
    pub fn insert(&mut self, key: ServerKey, server: KnownServer) {
        if server.reader.is_ok() || self.known(&key).is_none() {
            self.servers.insert(key, server);
        }
    }

    /// Gives every resident its id, and lists them.
    pub fn topology(&mut self) -> Topology {
        let mut servers: Vec<_> = self.servers.iter().collect();
        // Those that answered choose their ids first; then the URLs that did not.
        servers.sort_by_key(|(key, server)| match (&server.reader, key) {
            (Ok(reader), _) => u8::from(reader.link.relay.is_some()),
            (Err(_), ServerKey::Given(_)) => 2,
            (Err(_), ServerKey::Listed(..)) => 3,
        });
        let (mut ids, mut uuids, mut members) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        let mut doubt = self.doubt.clone();
        for (key, server) in servers {
            let link = server.reader.as_ref().ok().map(|reader| &reader.link);
            // Embedded engines all have the nil UUID, which says nothing.
            let uuid =
                link.map(|link| &link.uuid).filter(|uuid| uuid.contains(|c| c != '0' && c != '-'));
            if uuid.is_some_and(|uuid| !uuids.insert(uuid)) {
                // One server under two names is usual. A relay that led back to a known one is not.
                if link.is_some_and(|link| link.relay.is_some()) {
                    doubt = Some(format!("{} cannot be told from another node", server.host));
                }
                continue;
            }
            let mut id = node_id(&server.host, server.http_port);
            match (ids.get(&id), key) {
                (None, _) => {}
                // A silent member, and the silent URL that was given for it.
                (Some(ServerKey::Given(_)), ServerKey::Listed(..)) if link.is_none() => {
                    members.retain(|(_, member): &(u32, Member)| member.id != id);
                }
                // On a shared host, only its native port tells a silent node from its neighbour.
                (Some(_), ServerKey::Listed(host, native_port)) => id = node_id(host, *native_port),
                (Some(_), ServerKey::Given(_)) => continue,
            }
            ids.insert(id.clone(), key.clone());
            let route = link.map_or(Route::Direct, |link| link.route());
            members.push((server.replica, Member { id, shard: server.shard, route }));
        }
        members.sort_by(|(a, first), (b, second)| {
            (first.shard, a, &first.id).cmp(&(second.shard, b, &second.id))
        });
        self.ids = ids;
        let clusters: Vec<_> = self.clusters.iter().map(String::as_str).collect();
        Topology {
            cluster: (!clusters.is_empty()).then(|| clusters.join(", ")),
            members: members.into_iter().map(|(_, member)| member).collect(),
            locating: self.locating,
            doubt,
        }
    }
}

pub fn url_host(host: &str) -> String {
    let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
    if is_bare_ipv6 { format!("[{host}]") } else { host.into() }
}

fn node_id(host: &str, port: u16) -> NodeId {
    format!("{}:{port}", url_host(host)).into()
}
