//! The servers found so far, and the names that they go by.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::read::Reader;
use crate::model::{Fault, Member, NodeId, Route, Topology};

/// What identifies a server before it has answered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A host and native port from `system.clusters`.
    Listed(String, u16),
    /// A URL that the user gave, of a server that is in no cluster or has not answered.
    Given(String),
}

pub struct Resident {
    pub host: String,
    pub http_port: u16,
    pub shard: u32,
    pub replica: u32,
    pub reader: Result<Arc<Reader>, Fault>,
}

#[derive(Default)]
pub struct Directory {
    pub residents: BTreeMap<Key, Resident>,
    pub clusters: BTreeSet<String>,
    pub locating: usize,
    pub doubt: Option<String>,
    ids: BTreeMap<NodeId, Key>,
}

impl Directory {
    pub fn reader(&self, id: &NodeId) -> Option<Result<Arc<Reader>, Fault>> {
        Some(self.residents.get(self.ids.get(id)?)?.reader.clone())
    }

    pub fn known(&self, key: &Key) -> Option<Arc<Reader>> {
        self.residents.get(key)?.reader.clone().ok()
    }

    /// A server that has answered before keeps its id and its route while it is away.
    pub fn settle(&mut self, key: Key, resident: Resident) {
        if resident.reader.is_ok() || self.known(&key).is_none() {
            self.residents.insert(key, resident);
        }
    }

    /// Gives every resident its id, and lists them.
    pub fn topology(&mut self) -> Topology {
        let mut residents: Vec<_> = self.residents.iter().collect();
        // Those that answered choose their ids first; then the URLs that did not.
        residents.sort_by_key(|(key, resident)| match (&resident.reader, key) {
            (Ok(reader), _) => u8::from(reader.link.relay.is_some()),
            (Err(_), Key::Given(_)) => 2,
            (Err(_), Key::Listed(..)) => 3,
        });
        let (mut ids, mut uuids, mut members) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        let mut doubt = self.doubt.clone();
        for (key, resident) in residents {
            let link = resident.reader.as_ref().ok().map(|reader| &reader.link);
            // Embedded engines all have the nil UUID, which says nothing.
            let uuid =
                link.map(|link| &link.uuid).filter(|uuid| uuid.contains(|c| c != '0' && c != '-'));
            if uuid.is_some_and(|uuid| !uuids.insert(uuid)) {
                // One server under two names is usual. A relay that led back to a known one is not.
                if link.is_some_and(|link| link.relay.is_some()) {
                    doubt = Some(format!("{} cannot be told from another node", resident.host));
                }
                continue;
            }
            let mut id = node_id(&resident.host, resident.http_port);
            match (ids.get(&id), key) {
                (None, _) => {}
                // A silent member, and the silent URL that was given for it.
                (Some(Key::Given(_)), Key::Listed(..)) if link.is_none() => {
                    members.retain(|(_, member): &(u32, Member)| member.id != id);
                }
                // On a shared host, only its native port tells a silent node from its neighbour.
                (Some(_), Key::Listed(host, native_port)) => id = node_id(host, *native_port),
                (Some(_), Key::Given(_)) => continue,
            }
            ids.insert(id.clone(), key.clone());
            let route = link.map_or(Route::Direct, |link| link.route());
            members.push((resident.replica, Member { id, shard: resident.shard, route }));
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
