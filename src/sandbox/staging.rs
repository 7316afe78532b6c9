//! The moves from which incidents are made. They play out on the first shard's two replicas.

use color_eyre::eyre::Result;
use tokio::task::JoinHandle;

use super::{Sandbox, Server};

impl Sandbox {
    /// Creates `app.NAME` on every server. `clauses` follow its ORDER BY.
    pub async fn create(&self, name: &str, clauses: &str) -> Result<()> {
        self.everywhere("CREATE DATABASE IF NOT EXISTS app").await?;
        self.everywhere(&format!(
            "CREATE TABLE app.{name} (id UInt64, at DateTime DEFAULT now()) \
             ENGINE = ReplicatedMergeTree('/tables/{{shard}}/{name}', '{{replica}}') ORDER BY id {clauses}"
        ))
        .await
    }

    /// Leaves a merge of three parts queued on the second replica, and on the first unless it merges.
    pub async fn queue_merge(&self, name: &str, first_merges: bool) -> Result<()> {
        let (first, second) = (&self.servers[0], &self.servers[1]);
        // No merge is assigned before the one that is asked for, which so covers all three parts.
        self.create(name, "SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1").await?;
        for server in &self.servers[usize::from(first_merges)..2] {
            server.sql(&format!("SYSTEM STOP MERGES app.{name}")).await?;
        }
        first.insert(name, 1..=3).await?;
        second.sql(&format!("SYSTEM SYNC REPLICA app.{name} LIGHTWEIGHT")).await?;
        first.sql_with(&format!("OPTIMIZE TABLE app.{name} FINAL"), &[("alter_sync", "0")]).await?;
        second.until_queued(name, "type = 'MERGE_PARTS' AND num_postponed > 0").await?;
        self.everywhere(&format!(
            "ALTER TABLE app.{name} RESET SETTING max_bytes_to_merge_at_max_space_in_pool"
        ))
        .await?;
        if first_merges {
            first.sql(&format!("SYSTEM SYNC REPLICA app.{name}")).await.map(drop)
        } else {
            first.until_queued(name, "type = 'MERGE_PARTS' AND num_postponed > 0").await
        }
    }

    /// What the migration does before it syncs.
    pub async fn freeze(&self, name: &str) -> Result<()> {
        self.everywhere(&format!("SYSTEM STOP MERGES app.{name}")).await?;
        self.everywhere(&format!("ALTER TABLE app.{name} MODIFY SETTING max_replicated_merges_in_queue = 0, always_fetch_merged_part = 1")).await
    }
}

impl Server {
    /// One part for each id.
    pub async fn insert(&self, name: &str, ids: impl IntoIterator<Item = u64>) -> Result<()> {
        for id in ids {
            self.sql_with(
                &format!("INSERT INTO app.{name} (id) SELECT {id}"),
                &[("async_insert", "0")],
            )
            .await?;
        }
        Ok(())
    }

    pub async fn until_queued(&self, name: &str, condition: &str) -> Result<()> {
        self.until(&format!("SELECT count() > 0 FROM system.replication_queue WHERE table = '{name}' AND {condition}")).await
    }

    /// Starts a statement that is meant to hang, and returns once the server shows it running.
    pub async fn hang(&self, statement: &str) -> Result<JoinHandle<Result<String>>> {
        let (server, text) = (self.clone(), statement.to_owned());
        let client =
            tokio::spawn(
                async move { server.sql_with(&text, &[("receive_timeout", "3600")]).await },
            );
        self.until(&format!(
            "SELECT count() > 0 FROM system.processes WHERE startsWith(query, '{}')",
            statement.replace('\'', "''")
        ))
        .await?;
        Ok(client)
    }
}
