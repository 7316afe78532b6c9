//! A throwaway cluster of real servers on loopback. It leaves no process and no file behind.

mod config;
mod incident;
mod process;
mod staging;

use std::{
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::PathBuf,
    time::Duration,
};

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
#[cfg(feature = "harness")]
pub use incident::Client;
pub use incident::Incident;
pub use process::find_binary;
use tempfile::TempDir;
use tokio::time::Instant;

use self::process::Process;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Layout {
    pub shards: u8,
    pub replicas: u8,
    /// Nodes share 127.0.0.1 and differ by port. Otherwise each has an address, as on real hosts.
    pub one_host: bool,
    /// XML for the servers' `<users>`, and for their `<merge_tree>`.
    pub users: String,
    pub merge_tree: String,
}

impl Layout {
    pub fn new(shards: u8, replicas: u8) -> Self {
        // Only Linux answers on all of 127.0.0.0/8.
        let one_host = TcpListener::bind((Ipv4Addr::new(127, 0, 1, 1), 0)).is_err();
        Self { shards, replicas, one_host, users: String::new(), merge_tree: String::new() }
    }
}

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    pub shard: u8,
    pub host: Ipv4Addr,
    pub http: u16,
    pub native: u16,
    interserver: u16,
}

impl Server {
    /// What chtriage calls it.
    pub fn id(&self) -> String {
        format!("{}:{}", self.host, self.http)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.id())
    }

    pub async fn sql(&self, statement: &str) -> Result<String> {
        let late = |_| eyre!("{} gave no answer to `{statement}`", self.name);
        tokio::time::timeout(PATIENCE, self.sql_with(statement, &[])).await.map_err(late)?
    }

    /// With no deadline but what the settings give it.
    pub async fn sql_with(&self, statement: &str, settings: &[(&str, &str)]) -> Result<String> {
        let query = clickhouse::Client::default().with_url(self.url()).query_raw(statement);
        let query =
            settings.iter().fold(query, |query, &(name, value)| query.with_setting(name, value));
        let reply = async { query.fetch_bytes("TabSeparatedRaw")?.collect().await };
        let bytes =
            reply.await.map_err(|error| eyre!("{} refused `{statement}`: {error}", self.name))?;
        Ok(String::from_utf8_lossy(&bytes).trim_end().into())
    }

    /// Waits until the query answers 1.
    pub async fn until(&self, condition: &str) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !self.sql(condition).await.is_ok_and(|answer| answer == "1") {
            if Instant::now() > deadline {
                bail!(
                    "{} never came to answer 1 to `{condition}`: {:?}",
                    self.name,
                    self.sql(condition).await
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}

/// Fields drop in order: the processes end before their folder goes.
pub struct Sandbox {
    processes: Vec<Option<Process>>,
    keeper: Process,
    folder: TempDir,
    binary: PathBuf,
    pub servers: Vec<Server>,
}

impl Sandbox {
    pub async fn start(layout: &Layout) -> Result<Self> {
        let binary = process::find_binary()?;
        let folder = tempfile::Builder::new()
            .prefix("chtriage-sandbox-")
            .tempdir()
            .wrap_err("cannot make a folder for the sandbox")?;
        let count = usize::from(layout.shards * layout.replicas);
        let ports = free_ports(2 + 3 * count)?;
        let positions = (1..=layout.shards)
            .flat_map(|shard| (1..=layout.replicas).map(move |replica| (shard, replica)));
        let server = |(index, (shard, replica)): (usize, (u8, u8))| {
            let (host, first) = if layout.one_host {
                (Ipv4Addr::LOCALHOST, 2 + 3 * index)
            } else {
                (Ipv4Addr::new(127, 0, shard, replica), 2)
            };
            Server {
                name: format!("s{shard}r{replica}"),
                shard,
                host,
                http: ports[first],
                native: ports[first + 1],
                interserver: ports[first + 2],
            }
        };
        let servers: Vec<_> = positions.enumerate().map(server).collect();
        config::write_all(folder.path(), layout, &servers, (ports[0], ports[1]))?;

        let mut keeper = Process::spawn(&binary, "keeper", folder.path().join("keeper"))?;
        keeper.until(async || TcpStream::connect((Ipv4Addr::LOCALHOST, ports[0])).is_ok()).await?;
        let mut sandbox = Self {
            processes: servers.iter().map(|_| None).collect(),
            keeper,
            folder,
            binary,
            servers,
        };
        sandbox.revive(0..count).await?;
        Ok(sandbox)
    }

    pub async fn everywhere(&self, statement: &str) -> Result<()> {
        for server in &self.servers {
            server.sql(statement).await?;
        }
        Ok(())
    }

    /// Ends a server as a crash would.
    pub fn kill(&mut self, index: usize) {
        self.processes[index] = None;
    }

    /// Starts these servers on the data that they have, and waits until their tables are writable.
    pub async fn revive(&mut self, indexes: std::ops::Range<usize>) -> Result<()> {
        for index in indexes.clone() {
            self.kill(index);
            self.processes[index] = Some(Process::spawn(
                &self.binary,
                "server",
                self.folder.path().join(&self.servers[index].name),
            )?);
        }
        for (server, process) in
            self.servers[indexes.clone()].iter().zip(self.processes[indexes].iter_mut().flatten())
        {
            process
                .until(async || {
                    server
                        .sql("SELECT countIf(is_readonly) = 0 FROM system.replicas")
                        .await
                        .is_ok_and(|answer| answer == "1")
                })
                .await?;
        }
        Ok(())
    }

    /// Freezes or thaws a server, or with `None`, Keeper. Its ports stay open and never answer.
    pub fn set_paused(&self, index: Option<usize>, paused: bool) {
        index
            .map_or(Some(&self.keeper), |index| self.processes[index].as_ref())
            .inspect(|process| process.set_paused(paused));
    }
}

/// Below the range from which the system hands out ports, so that no client takes one meanwhile.
fn free_ports(count: usize) -> Result<Vec<u16>> {
    use std::sync::atomic::{AtomicU32, Ordering};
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
                .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
        })
    };
    let ports: Vec<_> =
        std::iter::repeat_with(next).take(20_000).filter(is_free).take(count).collect();
    if ports.len() < count { Err(eyre!("there are no free ports on loopback")) } else { Ok(ports) }
}
