//! A migration freezes a table that has a merge queued, and then syncs.

use color_eyre::eyre::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Sandbox, server::Background};

impl Sandbox {
    /// The migration with each statement sent `ON CLUSTER`, for a layout on one host.
    pub async fn hang_migration_on_cluster(&self, name: &str) -> Result<Background> {
        self.queue_merge(name, true).await?;
        self.freeze_on_cluster(name).await?;
        let sync = self.hang_sync_on_cluster(&format!("app.{name}")).await?;
        self.flush_logs().await;
        Ok(sync)
    }

    pub async fn freeze_on_cluster(&self, name: &str) -> Result<()> {
        let first = &self.servers[0];
        first.sql(&format!("SYSTEM STOP MERGES ON CLUSTER sandbox app.{name}")).await?;
        first.sql(&format!("ALTER TABLE app.{name} ON CLUSTER sandbox {}", Self::FREEZE)).await?;
        Ok(())
    }

    /// Sends it to the first server, and returns once it holds the second one's DDL thread.
    pub async fn hang_sync_on_cluster(&self, table: &str) -> Result<Background> {
        let sync = format!("SYSTEM SYNC REPLICA ON CLUSTER sandbox {table} STRICT");
        let client = self.servers[0].hang(&sync).await?;
        self.servers[1]
            .until("SELECT count() > 0 FROM system.processes WHERE query LIKE '/* ddl_entry=%SYNC REPLICA%'")
            .await?;
        Ok(client)
    }
}

pub async fn peer_has_part(sandbox: &Sandbox, name: &str) -> Result<Background> {
    sandbox.queue_merge(name, true).await?;
    sandbox.freeze(name).await?;
    hang_sync(sandbox, name).await
}

pub async fn nobody_has_part(sandbox: &Sandbox, name: &str) -> Result<Background> {
    sandbox.queue_merge(name, false).await?;
    sandbox.freeze(name).await?;
    hang_sync(sandbox, name).await
}

/// A restart lifts the STOP and keeps the settings, so each replica waits for the other's part.
pub async fn after_restart(sandbox: &mut Sandbox, name: &str) -> Result<Background> {
    sandbox.queue_merge(name, false).await?;
    sandbox.freeze(name).await?;
    sandbox.revive(0..sandbox.servers.len()).await?;
    for server in &sandbox.servers[..2] {
        server.until_queued(name, "last_exception LIKE '%Code: 234%'").await?;
    }
    hang_sync(sandbox, name).await
}

/// A list of the node's oldest queues, cut at 300, leaves out the one that matters.
pub async fn behind_many_queues(sandbox: &Sandbox, name: &str) -> Result<Background> {
    const QUEUES: usize = 310;
    const AT_ONCE: usize = 8;
    let (first, second) = (&sandbox.servers[0], &sandbox.servers[1]);
    let fall_behind = async |number: usize| {
        let other = format!("lagging_{number}");
        sandbox.create(&other, "").await?;
        second.sql(&format!("SYSTEM STOP FETCHES app.{other}")).await?;
        first.insert(&other, [1]).await
    };
    stream::iter(0..QUEUES).map(fall_behind).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    second
        .until(&format!(
            "SELECT uniqExact(table) >= {QUEUES} AND max(create_time) < now() FROM system.replication_queue"
        ))
        .await?;
    peer_has_part(sandbox, name).await
}

async fn hang_sync(sandbox: &Sandbox, name: &str) -> Result<Background> {
    sandbox.servers[1].hang(&format!("SYSTEM SYNC REPLICA app.{name} STRICT")).await
}
