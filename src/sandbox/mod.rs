//! A throwaway cluster of real servers on loopback. It leaves no process and no file behind.

mod config;
mod faults;
mod incident;
mod layout;
mod migration;
mod process;
mod server;
mod staging;

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpStream},
    ops::Range,
    path::PathBuf,
    time::Duration,
};

use color_eyre::eyre::{Result, WrapErr};
#[cfg(feature = "harness")]
pub use incident::Client;
pub use incident::Incident;
pub use layout::Layout;
pub use process::find_binary;
pub use server::Server;
use tempfile::TempDir;
use tokio::sync::watch;

use self::{layout::free_ports, process::Process};

const PATIENCE: Duration = Duration::from_secs(120);

/// Fields drop in order: the clients end before the processes, and those before their folder goes.
pub struct Sandbox {
    _lifetime: watch::Sender<()>,
    processes: Vec<Option<Process>>,
    keeper: Process,
    _folder: TempDir,
    binary: PathBuf,
    pub servers: Vec<Server>,
}

impl Sandbox {
    pub async fn start(layout: &Layout) -> Result<Self> {
        Self::start_as(layout, config::identity).await
    }

    /// `identity` gives a server's macros and clusters as XML, from itself and all the servers.
    pub async fn start_as(
        layout: &Layout,
        identity: impl Fn(&Server, &[Server]) -> String,
    ) -> Result<Self> {
        let binary = find_binary()?;
        let folder = tempfile::Builder::new()
            .prefix("chtriage-sandbox-")
            .tempdir()
            .wrap_err("cannot make a folder for the sandbox")?;
        let lifetime = watch::Sender::new(());
        let count = usize::from(layout.shards * layout.replicas);
        let ports = free_ports(2 + 3 * count)?;
        let mut servers = Vec::new();
        for shard in 1..=layout.shards {
            for replica in 1..=layout.replicas {
                let (host, first) = if layout.one_host {
                    (Ipv4Addr::LOCALHOST, 2 + 3 * servers.len())
                } else {
                    (Ipv4Addr::new(127, 0, shard, replica), 2)
                };
                let name = format!("s{shard}r{replica}");
                servers.push(Server {
                    folder: folder.path().join(&name),
                    name,
                    shard,
                    host,
                    http: ports[first],
                    native: ports[first + 1],
                    interserver: ports[first + 2],
                    lifetime: lifetime.subscribe(),
                });
            }
        }
        let keeper_folder = folder.path().join("keeper");
        config::write_all(&keeper_folder, layout, &servers, (ports[0], ports[1]), identity)?;

        let mut keeper = Process::spawn(&binary, "keeper", keeper_folder)?;
        keeper.until(async || keeper_serves(ports[0]).unwrap_or(false)).await?;
        let mut sandbox = Self {
            _lifetime: lifetime,
            processes: servers.iter().map(|_| None).collect(),
            keeper,
            _folder: folder,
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

    #[cfg(feature = "harness")]
    pub fn pid(&self, index: usize) -> Option<u32> {
        self.processes[index].as_ref().map(|process| process.child.id())
    }

    /// Ends a server as a crash would.
    pub fn kill(&mut self, index: usize) {
        self.processes[index] = None;
    }

    /// Starts these servers on the data that they have, and waits until their tables are writable.
    pub async fn revive(&mut self, indexes: Range<usize>) -> Result<()> {
        self.revive_until(indexes, "SELECT countIf(is_readonly) = 0 FROM system.replicas").await
    }

    /// Like `revive`, but waits until each answers 1 to this query.
    pub async fn revive_until(&mut self, indexes: Range<usize>, condition: &str) -> Result<()> {
        for index in indexes.clone() {
            self.kill(index);
            let folder = self.servers[index].folder.clone();
            self.processes[index] = Some(Process::spawn(&self.binary, "server", folder)?);
        }
        let processes = self.processes[indexes.clone()].iter_mut().flatten();
        for (server, process) in self.servers[indexes].iter().zip(processes) {
            process
                .until(async || server.sql(condition).await.is_ok_and(|answer| answer == "1"))
                .await?;
            // A log table exists only from its first flush on. Until then a server seems to keep none.
            let _ = server.sql("SYSTEM FLUSH LOGS").await;
        }
        Ok(())
    }

    /// Crashes a server, and starts it with this XML added to the top level of its config.
    pub async fn restart_with(&mut self, index: usize, config: &str) -> Result<()> {
        self.kill(index);
        self.servers[index].edit_config("</clickhouse>", &format!("{config}</clickhouse>"))?;
        self.revive(index..index + 1).await
    }

    /// Freezes or thaws a server, or with `None`, Keeper. Its ports stay open and never answer.
    pub fn set_paused(&self, index: Option<usize>, paused: bool) {
        index
            .map_or(Some(&self.keeper), |index| self.processes[index].as_ref())
            .inspect(|process| process.set_paused(paused));
    }
}

/// Keeper accepts connections before it has a role, and a DDL worker that it turns away then
/// stays away for seconds.
fn keeper_serves(port: u16) -> io::Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    stream.write_all(b"srvr")?;
    let mut status = String::new();
    stream.read_to_string(&mut status)?;
    Ok(status.contains("Mode:"))
}
