//! Which rows of `system.clusters` are the server itself, and which cluster to watch.

use std::{
    collections::{BTreeMap, HashSet},
    net::IpAddr,
};

use super::probe::ClusterRow;

/// What a server is known to be called.
pub struct OwnNames {
    /// By itself.
    hostname: String,
    /// In the URL at which it answered.
    asked: String,
}

impl OwnNames {
    pub fn new(hostname: &str, asked: &str) -> Self {
        Self { hostname: hostname.to_lowercase(), asked: asked.trim_matches(['[', ']']).into() }
    }

    fn is_asked(&self, host: &str) -> bool {
        host.eq_ignore_ascii_case(&self.asked)
    }

    fn is_hostname(&self, host: &str) -> bool {
        [host, first_label(host)].iter().any(|name| name.eq_ignore_ascii_case(&self.hostname))
    }

    /// False only where `host` can be compared with a name of the server, and differs.
    fn may_be(&self, host: &str) -> bool {
        if self.is_asked(host) || is_loopback(host) || host == "host.docker.internal" {
            return true;
        }
        let was_asked_from_afar = !is_loopback(&self.asked);
        if is_ip(host) {
            return !(was_asked_from_afar && is_ip(&self.asked));
        }
        let mut names = Vec::new();
        if was_asked_from_afar && !is_ip(&self.asked) {
            names.push(&self.asked);
        }
        if !is_container_id(&self.hostname) {
            names.push(&self.hostname);
        }
        names.is_empty() || names.iter().any(|name| resemble(name, &host.to_lowercase()))
    }
}

fn first_label(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

fn is_ip(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Docker's default host name, which says nothing of how others reach the container.
fn is_container_id(hostname: &str) -> bool {
    hostname.len() == 12 && hostname.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The same name in any domain, or a pod and its service, such as `ch-0-1-0` and `ch-0-1`.
fn resemble(a: &str, b: &str) -> bool {
    let (a, b) = (format!("{}-", first_label(a)), format!("{}-", first_label(b)));
    a.starts_with(&b) || b.starts_with(&a)
}

/// The packaged config has one. It is local on every server, and so proves nothing.
fn is_stock(cluster: &[ClusterRow]) -> bool {
    matches!(cluster, [only] if matches!(&*only.host, "localhost" | "127.0.0.1" | "::1"))
}

/// Corrects `is_local` by the server's names.
pub fn mark_local(rows: &mut [ClusterRow], names: &OwnNames) {
    let mut clusters: Vec<_> = rows.chunk_by_mut(|a, b| a.cluster == b.cluster).collect();
    clusters.retain(|cluster| !(is_stock(cluster) && cluster[0].is_local));
    // Behind NAT or a service address, a server does not see itself as local.
    let sees_none = !clusters.iter().any(|cluster| cluster.iter().any(|row| row.is_local));
    for cluster in clusters {
        let on_asked_host = cluster.iter().filter(|row| names.is_asked(&row.host)).count();
        let by_address = on_asked_host == 1 && (sees_none || is_local_unreliable(cluster));
        for row in cluster {
            if by_address {
                row.is_local = names.is_asked(&row.host);
            } else if sees_none {
                row.is_local = names.is_hostname(&row.host);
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

fn distinct_members(rows: &[ClusterRow]) -> BTreeMap<&str, Vec<&ClusterRow>> {
    let mut clusters = BTreeMap::<&str, Vec<&ClusterRow>>::new();
    let mut seen = HashSet::new();
    for row in rows.iter().filter(|row| seen.insert((&row.cluster, &row.host, row.native_port))) {
        clusters.entry(&row.cluster).or_default().push(row);
    }
    clusters
}

/// In ClickHouse Cloud, `default` is this service. Those named `all_groups.` hold every service of
/// the warehouse, and the others may be idle or stopped.
fn without_other_services(rows: &[ClusterRow]) -> BTreeMap<&str, Vec<&ClusterRow>> {
    let mut clusters = distinct_members(rows);
    let is_in_default =
        clusters.get("default").is_some_and(|all| all.iter().any(|row| row.is_local));
    if is_in_default && clusters.contains_key("all_groups.default") {
        clusters.retain(|name, _| !name.starts_with("all_groups."));
    }
    clusters
}

/// Made by an operator or a database. It may lack the secret that a relay logs in with.
fn is_generated(row: &ClusterRow) -> bool {
    row.is_of_database || row.cluster.starts_with("all-") || row.cluster.starts_with("all_groups.")
}

/// The distinct members of the named cluster, or of the largest that holds the server.
pub fn choose(rows: &[ClusterRow], wanted: Option<&str>) -> Vec<ClusterRow> {
    let clusters =
        if wanted.is_some() { distinct_members(rows) } else { without_other_services(rows) };
    // Reversed, because the last of equals wins.
    let eligible = clusters.into_iter().rev().filter(|(name, members)| match wanted {
        Some(wanted) => *name == wanted,
        None => members.iter().any(|row| row.is_local),
    });
    let chosen = eligible.map(|(_, members)| members).max_by_key(|members| {
        let is_written_by_hand = !members.iter().any(|row| is_generated(row));
        // One with both shards and replicas is the real layout, and not an alias for all nodes.
        let has_replicas = members.iter().any(|row| row.replica > 1);
        let has_shards = members.iter().any(|row| row.shard > 1);
        (members.len(), is_written_by_hand, has_replicas, has_shards)
    });
    chosen.unwrap_or_default().into_iter().cloned().collect()
}

/// The clusters of several nodes that a server which seems alone may still belong to.
pub fn possible_homes<'a>(rows: &'a [ClusterRow], names: &OwnNames) -> Vec<&'a str> {
    let mut clusters = without_other_services(rows);
    clusters.retain(|_, members| {
        members.len() > 1 && members.iter().any(|row| names.may_be(&row.host))
    });
    clusters.into_keys().collect()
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
            is_of_database: false,
        };
        positions.iter().enumerate().map(row).collect()
    }

    #[test]
    fn on_loopback_the_address_that_was_asked_beats_the_servers_own_guess() {
        let mut rows = cluster("lab", &[(1, 1), (1, 2)], true);
        (rows[0].host, rows[1].host) = ("127.0.1.1".into(), "127.0.1.2".into());
        mark_local(&mut rows, &OwnNames::new("box", "127.0.1.2"));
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

    #[test]
    fn in_a_cloud_warehouse_only_this_service_is_watched() {
        let (service, all) = (cluster("default", &[(1, 1)], true), [(1, 1), (1, 2), (1, 3)]);
        let rows = [cluster("all_groups.default", &all, true), service.clone()].concat();
        assert_eq!(choose(&rows, None)[0].cluster, "default");
        assert!(possible_homes(&rows, &OwnNames::new("h0", "h0")).is_empty());
        assert_eq!(choose(&rows, Some("all_groups.default")).len(), 3);
        let replica_groups = [cluster("all_groups.app", &all, true), service].concat();
        assert_eq!(choose(&replica_groups, None).len(), 3);
    }

    /// The stock cluster, and a pair in which the server does not find itself.
    fn stock_and_pair(hosts: [&str; 2]) -> Vec<ClusterRow> {
        let mut rows =
            [cluster("default", &[(1, 1)], true), cluster("prod", &[(1, 1), (1, 2)], false)]
                .concat();
        for (index, host) in ["localhost", hosts[0], hosts[1]].into_iter().enumerate() {
            rows[index].host = host.into();
        }
        rows[2].native_port = 9001;
        rows
    }

    #[test]
    fn the_stock_cluster_does_not_hide_one_behind_nat() {
        for (hosts, hostname, asked, chosen) in [
            (["10.0.0.1", "10.0.0.2"], "box", "10.0.0.2", "prod"),
            (["fd00::1", "fd00::2"], "box", "[fd00::2]", "prod"),
            (["CH-1.example", "CH-2.example"], "ch-2", "localhost", "prod"),
            (["10.0.0.1", "10.0.0.2"], "box", "10.0.0.9", "default"),
        ] {
            let mut rows = stock_and_pair(hosts);
            mark_local(&mut rows, &OwnNames::new(hostname, asked));
            assert_eq!(choose(&rows, None)[0].cluster, chosen, "{asked}");
        }
    }

    #[test]
    fn a_lone_server_is_doubted_only_beside_a_cluster_that_may_hold_it() {
        for (hosts, hostname, asked, is_doubted) in [
            (["10.0.0.1", "10.0.0.2"], "box", "localhost", true),
            (["10.0.0.1", "10.0.0.1"], "box", "10.0.0.1", true),
            (["ch-0-0", "ch-0-1"], "ch-0-1-0", "localhost", true),
            (["ch-1", "ch-2"], "3fa9c1d2e4b5", "127.0.0.1", true),
            (["10.0.0.1", "10.0.0.2"], "box", "10.0.0.9", false),
            (["ch-1", "ch-2"], "ch-10", "localhost", false),
            (["ch-1", "ch-2"], "3fa9c1d2e4b5", "reports.example", false),
        ] {
            let (rows, names) = (stock_and_pair(hosts), OwnNames::new(hostname, asked));
            assert_eq!(possible_homes(&rows, &names) == ["prod"], is_doubted, "{hosts:?} {asked}");
            assert!(possible_homes(&rows[..1], &names).is_empty());
        }
    }

    #[test]
    fn of_equals_a_generated_cluster_comes_last() {
        let replicas = [(1, 1), (1, 2)];
        let mut database = cluster("app", &replicas, true);
        database.iter_mut().for_each(|row| row.is_of_database = true);
        let generated = [
            cluster("all-clusters", &replicas, true),
            cluster("all_groups.app", &replicas, true),
            database,
        ]
        .concat();
        for name in ["prod", "allegro"] {
            let rows = [generated.clone(), cluster(name, &[(1, 1), (2, 1)], true)].concat();
            assert_eq!(choose(&rows, None)[0].cluster, name);
        }
        let rows = [generated, cluster("smaller", &[(1, 1)], true)].concat();
        assert_eq!(choose(&rows, None).len(), 2);
    }
}
