//! The incidents that `demo --real` and the live tests stage. Each has a table of its own.

use color_eyre::eyre::Result;
use strum::{Display, EnumIter, EnumMessage, EnumString};
use tokio::task::JoinHandle;

use super::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Incident {
    MergeFreezeDeadlock,
    MergeFreezeNobodyHasPart,
    MergeFreezeAfterRestart,
    Healthy,
    /// A forgotten STOP MERGES makes a plain MergeTree table refuse inserts
    TooManyParts,
    /// A mutation can never succeed, and a later one waits behind it
    MutationFailing,
    /// A mutation never starts, and the queue stays empty
    MutationUnassigned,
    /// A replica falls behind with an empty queue
    LogPullingStopped,
    /// A replica falls behind, because its fetches are stopped
    FetchesStopped,
    /// A replica falls behind, while every counter stays flat
    QueueStopped,
    /// A replica is read-only, because its Keeper metadata is gone
    ReplicaReadOnly,
    /// The only replica that has a part is down
    PartOnAbsentReplica,
    /// An entry goes on failing after its failpoint has disarmed itself
    EntryFailing,
    /// Keeper hangs, and every replica turns read-only
    KeeperLost,
}

/// The client that an incident keeps waiting, if it has one.
pub type Client = Option<JoinHandle<Result<String>>>;

impl Incident {
    /// Its table, in the database `app`.
    pub fn table(self) -> String {
        match self {
            Self::MergeFreezeDeadlock
            | Self::MergeFreezeNobodyHasPart
            | Self::MergeFreezeAfterRestart => "observations".into(),
            other => other.to_string().replace('-', "_"),
        }
    }

    pub async fn stage(self, sandbox: &mut Sandbox) -> Result<Client> {
        let name = &self.table();
        let client = match self {
            Self::MergeFreezeDeadlock
            | Self::MergeFreezeNobodyHasPart
            | Self::MergeFreezeAfterRestart => Some(self.deadlock(sandbox, name).await?),
            Self::TooManyParts => too_many_parts(sandbox, name).await.map(|()| None)?,
            _ => self.upset(sandbox, name).await.map(|()| None)?,
        };
        // Some evidence is only in query_log. A server that an incident ended cannot flush it.
        for server in &sandbox.servers {
            let _ = server.sql("SYSTEM FLUSH LOGS").await;
        }
        Ok(client)
    }

    async fn deadlock(
        self,
        sandbox: &mut Sandbox,
        name: &str,
    ) -> Result<JoinHandle<Result<String>>> {
        sandbox.queue_merge(name, self == Self::MergeFreezeDeadlock).await?;
        sandbox.freeze(name).await?;
        if self == Self::MergeFreezeAfterRestart {
            sandbox.revive(0..sandbox.servers.len()).await?;
            for server in &sandbox.servers[..2] {
                server.until_queued(name, "last_exception LIKE '%Code: 234%'").await?;
            }
        }
        sandbox.servers[1].hang(&format!("SYSTEM SYNC REPLICA app.{name} STRICT")).await
    }

    /// Makes a sound replicated table, and then breaks it.
    async fn upset(self, sandbox: &mut Sandbox, name: &str) -> Result<()> {
        let (first, second) = (sandbox.servers[0].clone(), sandbox.servers[1].clone());
        let delete = async |condition: &str| {
            first.sql(&format!("ALTER TABLE app.{name} DELETE WHERE {condition}")).await
        };
        let stop_and_insert = async |lock: &str| {
            second.sql(&format!("SYSTEM STOP {lock} app.{name}")).await?;
            first.insert(name, [2]).await
        };
        let replica = |condition: &str| {
            format!("SELECT {condition} FROM system.replicas WHERE table = '{name}'")
        };
        sandbox.create(name, "").await?;
        first.insert(name, [1]).await?;
        second.sql(&format!("SYSTEM SYNC REPLICA app.{name}")).await?;
        match self {
            Self::MutationFailing => {
                delete("throwIf(id = 1)").await?;
                first.until(&format!("SELECT countIf(latest_fail_reason != '') > 0 FROM system.mutations WHERE table = '{name}'")).await?;
                delete("id = 2").await?;
            }
            Self::MutationUnassigned => {
                sandbox
                    .everywhere(&format!(
                        "ALTER TABLE app.{name} MODIFY SETTING max_replicated_merges_in_queue = 0"
                    ))
                    .await?;
                delete("id = 1").await?;
            }
            Self::LogPullingStopped => {
                stop_and_insert("PULLING REPLICATION LOG").await?;
                second.until(&replica("last_queue_update_exception != ''")).await?;
            }
            Self::FetchesStopped => {
                stop_and_insert("FETCHES").await?;
                second.until_queued(name, "num_postponed > 0").await?;
            }
            Self::QueueStopped => {
                stop_and_insert("REPLICATION QUEUES").await?;
                second.until_queued(name, "create_time < now() - 2").await?;
            }
            Self::ReplicaReadOnly => {
                second.sql(&format!("DETACH TABLE app.{name} SYNC")).await?;
                first
                    .sql(&format!("SYSTEM DROP REPLICA '{}' FROM TABLE app.{name}", second.name))
                    .await?;
                second.sql(&format!("ATTACH TABLE app.{name}")).await?;
            }
            Self::PartOnAbsentReplica => {
                stop_and_insert("FETCHES").await?;
                second.until_queued(name, "1").await?;
                sandbox.kill(0);
                second.until(&replica("active_replicas = 1")).await?;
                second.sql(&format!("SYSTEM START FETCHES app.{name}")).await?;
                second.until_queued(name, "last_exception != ''").await?;
            }
            Self::EntryFailing => {
                second.sql("SYSTEM ENABLE FAILPOINT replicated_queue_fail_next_entry").await?;
                first.insert(name, [2]).await?;
                second.until_queued(name, "num_tries >= 3").await?;
            }
            Self::KeeperLost => {
                sandbox.set_paused(None, true);
                first.until(&replica("is_session_expired")).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

async fn too_many_parts(sandbox: &Sandbox, name: &str) -> Result<()> {
    let server = &sandbox.servers[0];
    server.sql("CREATE DATABASE IF NOT EXISTS app").await?;
    server.sql(&format!("CREATE TABLE app.{name} (id UInt64) ENGINE = MergeTree ORDER BY id SETTINGS parts_to_throw_insert = 20")).await?;
    server.sql(&format!("SYSTEM STOP MERGES app.{name}")).await?;
    server.insert(name, 1..=20).await
}
