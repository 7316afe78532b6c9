//! Asking a server who it is, and which clusters it knows.

use std::collections::{BTreeMap, HashSet};

use futures_util::future::join;
use serde::Deserialize;

use crate::{
    clickhouse::{
        directory::ServerKey,
        endpoint::{Endpoint, only},
        link::{IDENTITY, Identity, Link},
    },
    model::{RequestError, ServerUuid},
};

/// A row of `system.clusters`.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterRow {
    pub cluster: String,
    pub shard: u32,
    pub replica: u32,
    pub host: String,
    pub native_port: u16,
    pub is_local: bool,
}

impl ClusterRow {
    pub fn key(&self) -> ServerKey {
        ServerKey::Listed(self.host.clone(), self.native_port)
    }
}

pub struct Probe {
    pub uuid: ServerUuid,
    /// Two requests to the same URL reached different servers.
    pub balanced: bool,
    pub rows: Result<Vec<ClusterRow>, RequestError>,
}

/// `filter` narrows the rows of `system.clusters`.
pub async fn probe_server(endpoint: &Endpoint, filter: &str) -> Result<Probe, RequestError> {
    #[derive(Deserialize)]
    struct Roster {
        uuid: ServerUuid,
        hostname: String,
        rows: Vec<ClusterRow>,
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
                &mut roster.rows,
                &roster.hostname,
                endpoint.url.host_str().unwrap_or_default(),
            );
            let balanced = identity.uuid != roster.uuid;
            Probe { uuid: roster.uuid, balanced, rows: Ok(roster.rows) }
        }
        (identity, Err(error)) => Probe { uuid: identity.uuid, balanced: false, rows: Err(error) },
    })
}

/// Corrects `is_local` by the server's own name, and by the host at which it was `asked`.
fn mark_local(rows: &mut [ClusterRow], hostname: &str, asked: &str) {
    // Behind NAT or a service address, a server does not see itself as local.
    let sees_none = !rows.iter().any(|row| row.is_local);
    for cluster in rows.chunk_by_mut(|a, b| a.cluster == b.cluster) {
        let on_asked_host = cluster.iter().filter(|row| row.host == asked).count();
        let by_address = on_asked_host == 1 && (sees_none || is_local_unreliable(cluster));
        for row in cluster {
            if by_address {
                row.is_local = row.host == asked;
            } else if sees_none {
                row.is_local = row.host == hostname || row.host.split('.').next() == Some(hostname);
            }
        }
    }
}

/// Every server takes a few loopback addresses for its own, whichever it listens on.
pub fn is_local_unreliable(cluster: &[ClusterRow]) -> bool {
    let loopback: Vec<_> = cluster.iter().filter(|row| row.host.starts_with("127.")).collect();
    loopback
        .iter()
        .any(|a| loopback.iter().any(|b| a.host != b.host && a.native_port == b.native_port))
}

/// The distinct members of the named cluster, or of the largest that holds the server.
pub fn choose(rows: &[ClusterRow], wanted: Option<&str>) -> Vec<ClusterRow> {
    let mut clusters = BTreeMap::<&str, Vec<&ClusterRow>>::new();
    let mut seen = HashSet::new();
    for row in rows.iter().filter(|row| seen.insert((&row.cluster, &row.host, row.native_port))) {
        clusters.entry(&row.cluster).or_default().push(row);
    }
    let eligible = clusters.into_iter().rev().filter(|(name, members)| match wanted {
        Some(wanted) => *name == wanted,
        None => members.iter().any(|row| row.is_local),
    });
    // Of equals, one with both shards and replicas is the real layout and not an "all" alias.
    let shape = |members: &[&ClusterRow]| {
        (members.iter().any(|row| row.replica > 1), members.iter().any(|row| row.shard > 1))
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

    fn cluster(name: &str, positions: &[(u32, u32)], holds_us: bool) -> Vec<ClusterRow> {
        let row = |(index, &(shard, replica))| ClusterRow {
            cluster: name.into(),
            shard,
            replica,
            host: format!("h{index}"),
            native_port: 9000,
            is_local: holds_us && index == 0,
        };
        positions.iter().enumerate().map(row).collect()
    }

    #[test]
    fn on_loopback_the_address_that_was_asked_beats_the_servers_own_guess() {
        let mut rows = cluster("lab", &[(1, 1), (1, 2)], true);
        (rows[0].host, rows[1].host) = ("127.0.1.1".into(), "127.0.1.2".into());
        mark_local(&mut rows, "box", "127.0.1.2");
        assert_eq!([rows[0].is_local, rows[1].is_local], [false, true]);
    }

    #[test]
    fn the_largest_cluster_that_holds_the_node_is_chosen() {
        let rows = [
            cluster("all-sharded", &[(1, 1), (2, 1), (3, 1), (4, 1)], true),
            cluster("default", &[(1, 1)], true),
            cluster("elsewhere", &[(1, 1), (1, 2), (1, 3), (1, 4), (1, 5)], false),
            cluster("prod", &[(1, 1), (1, 2), (2, 1), (2, 2)], true),
        ]
        .concat();
        assert_eq!(choose(&rows, None)[0].cluster, "prod");
        assert_eq!(choose(&rows, Some("elsewhere")).len(), 5);
        assert!(choose(&rows, Some("typo")).is_empty());
    }
}
