//! The shape of a sandbox: how many servers it has, and where each listens.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, TcpListener},
    sync::atomic::{AtomicU32, Ordering},
};

use color_eyre::eyre::{Result, eyre};

#[derive(Clone, Debug)]
pub struct Layout {
    pub shards: u8,
    pub replicas: u8,
    /// Nodes share 127.0.0.1 and differ by port. Otherwise each has an address, as on real hosts.
    pub one_host: bool,
    /// XML for the servers' `<users>`, `<profiles>` and `<merge_tree>`.
    pub users: String,
    pub profiles: String,
    pub merge_tree: String,
    /// XML for the top level of every server's config.
    pub config: String,
}

impl Layout {
    pub fn new(shards: u8, replicas: u8) -> Self {
        Self {
            shards,
            replicas,
            // Only Linux answers on all of 127.0.0.0/8.
            one_host: TcpListener::bind((Ipv4Addr::new(127, 0, 1, 1), 0)).is_err(),
            users: String::new(),
            profiles: String::new(),
            merge_tree: String::new(),
            config: String::new(),
        }
    }

    /// For `ON CLUSTER`. A server has to find itself in a task's hosts, and among loopback
    /// addresses the stock binary can do that only by its port.
    pub fn on_one_host(shards: u8, replicas: u8) -> Self {
        Self { one_host: true, ..Self::new(shards, replicas) }
    }
}

/// Below the range from which the system hands out ports, so that no client takes one meanwhile.
pub fn free_ports(count: usize) -> Result<Vec<u16>> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        12_000
            + ((std::process::id().wrapping_mul(977))
                .wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed))
                % 20_000) as u16
    };
    let is_free = |&port: &u16| {
        [Ipv4Addr::LOCALHOST, Ipv4Addr::new(127, 0, 1, 1)].iter().all(|&host| {
            !TcpListener::bind((host, port))
                .is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
        })
    };
    let ports: Vec<_> =
        std::iter::repeat_with(next).take(20_000).filter(is_free).take(count).collect();
    if ports.len() < count { Err(eyre!("there are no free ports on loopback")) } else { Ok(ports) }
}
