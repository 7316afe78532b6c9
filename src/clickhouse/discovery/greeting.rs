//! Asking a server who it is, and which clusters it knows.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join;
use serde::Deserialize;

use crate::{
    clickhouse::{
        directory::Key,
        endpoint::{Endpoint, only},
        link::{IDENTITY, Identity, Link},
    },
    model::{Fault, ServerUuid},
};

/// A row of `system.clusters`.
#[derive(Clone, Debug, Deserialize)]
pub struct Place {
    pub cluster: String,
    pub shard: u32,
    pub replica: u32,
    pub host: String,
    pub native_port: u16,
    pub is_local: bool,
}

impl Place {
    pub fn key(&self) -> Key {
        Key::Listed(self.host.clone(), self.native_port)
    }
}

pub struct Greeting {
    pub uuid: ServerUuid,
    /// Two requests to the same URL reached different servers.
    pub balanced: bool,
    pub places: Result<Vec<Place>, Fault>,
}

/// `filter` narrows the rows of `system.clusters`.
pub async fn greet(endpoint: &Endpoint, filter: &str) -> Result<Greeting, Fault> {
    #[derive(Deserialize)]
    struct Roster {
        uuid: ServerUuid,
        hostname: String,
        places: Vec<Place>,
    }
    let identity = format!("SELECT {IDENTITY}");
    let roster = format!(
        "SELECT {IDENTITY}, hostName() AS hostname, groupArray((toString(cluster), shard_num, \
         replica_num, host_name, port, toBool(is_local))) AS places FROM system.clusters WHERE {filter}"
    );
    // Apart, so that a server whose clusters cannot be read still counts as up.
    let (identity, roster) =
        join(endpoint.ask::<Identity>(&identity), endpoint.ask::<Roster>(&roster)).await;
    Ok(match (identity.and_then(only)?, roster.and_then(only)) {
        (identity, Ok(mut roster)) => {
            mark_local(
                &mut roster.places,
                &roster.hostname,
                endpoint.url.host_str().unwrap_or_default(),
            );
            let balanced = identity.uuid != roster.uuid;
            Greeting { uuid: roster.uuid, balanced, places: Ok(roster.places) }
        }
        (identity, Err(fault)) => {
            Greeting { uuid: identity.uuid, balanced: false, places: Err(fault) }
        }
    })
}

/// Corrects `is_local` by the server's own name, and by the host at which it was `asked`.
fn mark_local(places: &mut [Place], hostname: &str, asked: &str) {
    // Behind NAT or a service address, a server does not see itself as local.
    let sees_none = !places.iter().any(|place| place.is_local);
    for cluster in places.chunk_by_mut(|a, b| a.cluster == b.cluster) {
        let on_asked_host = cluster.iter().filter(|place| place.host == asked).count();
        let by_address = on_asked_host == 1 && (sees_none || is_local_unreliable(cluster));
        for place in cluster {
            if by_address {
                place.is_local = place.host == asked;
            } else if sees_none {
                place.is_local =
                    place.host == hostname || place.host.split('.').next() == Some(hostname);
            }
        }
    }
}

/// Every server takes a few loopback addresses for its own, whichever it listens on.
pub fn is_local_unreliable(cluster: &[Place]) -> bool {
    let loopback: Vec<_> = cluster.iter().filter(|place| place.host.starts_with("127.")).collect();
    loopback
        .iter()
        .any(|a| loopback.iter().any(|b| a.host != b.host && a.native_port == b.native_port))
}

/// The distinct members of the named cluster, or of the largest that holds the server.
pub fn choose(places: &[Place], wanted: Option<&str>) -> Vec<Place> {
    let mut clusters = BTreeMap::<&str, Vec<&Place>>::new();
    let mut seen = HashSet::new();
    for place in
        places.iter().filter(|place| seen.insert((&place.cluster, &place.host, place.native_port)))
    {
        clusters.entry(&place.cluster).or_default().push(place);
    }
    let eligible = clusters.into_iter().rev().filter(|(name, members)| match wanted {
        Some(wanted) => *name == wanted,
        None => members.iter().any(|place| place.is_local),
    });
    // Of equals, one with both shards and replicas is the real layout and not an "all" alias.
    let shape = |members: &[&Place]| {
        (members.iter().any(|place| place.replica > 1), members.iter().any(|place| place.shard > 1))
    };
    let chosen = eligible.max_by_key(|(_, members)| (members.len(), shape(members)));
    chosen.map(|(_, members)| members.into_iter().cloned().collect()).unwrap_or_default()
}

/// The port on which the server itself says that it listens.
pub async fn own_port(link: &Link, scheme: &str) -> Option<u16> {
    #[derive(Deserialize)]
    struct Row {
        port: u16,
    }
    let sql = format!("SELECT getServerPort('{scheme}_port') AS port");
    link.select_one::<Row>(&sql).await.ok().map(|row| row.port)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(name: &str, seats: &[(u32, u32)], holds_us: bool) -> Vec<Place> {
        let place = |(index, &(shard, replica))| Place {
            cluster: name.into(),
            shard,
            replica,
            host: format!("h{index}"),
            native_port: 9000,
            is_local: holds_us && index == 0,
        };
        seats.iter().enumerate().map(place).collect()
    }

    #[test]
    fn on_loopback_the_address_that_was_asked_beats_the_servers_own_guess() {
        let mut places = cluster("lab", &[(1, 1), (1, 2)], true);
        (places[0].host, places[1].host) = ("127.0.1.1".into(), "127.0.1.2".into());
        mark_local(&mut places, "box", "127.0.1.2");
        assert_eq!([places[0].is_local, places[1].is_local], [false, true]);
    }

    #[test]
    fn the_largest_cluster_that_holds_the_node_is_chosen() {
        let places = [
            cluster("all-sharded", &[(1, 1), (2, 1), (3, 1), (4, 1)], true),
            cluster("default", &[(1, 1)], true),
            cluster("elsewhere", &[(1, 1), (1, 2), (1, 3), (1, 4), (1, 5)], false),
            cluster("prod", &[(1, 1), (1, 2), (2, 1), (2, 2)], true),
        ]
        .concat();
        assert_eq!(choose(&places, None)[0].cluster, "prod");
        assert_eq!(choose(&places, Some("elsewhere")).len(), 5);
        assert!(choose(&places, Some("typo")).is_empty());
    }
}
