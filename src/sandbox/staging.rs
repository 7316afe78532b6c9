//! The moves from which incidents are made. They play out on the first shard's two replicas.

use color_eyre::eyre::Result;

use super::{Sandbox, Server};

impl Sandbox {
    /// The columns of most staged tables.
    pub const COLUMNS: &str = "id UInt64, at DateTime DEFAULT now()";
    /// A table with this setting merges only when it is told to.
    pub const MERGES_ON_REQUEST: &str = "max_bytes_to_merge_at_max_space_in_pool = 1";
    /// What a migration sets so that a table keeps its part names.
    pub const FREEZE: &str =
        "MODIFY SETTING max_replicated_merges_in_queue = 0, always_fetch_merged_part = 1";

    /// Creates the replicated `app.NAME` on every server. `clauses` follow its ORDER BY.
    pub async fn create(&self, name: &str, clauses: &str) -> Result<()> {
        self.everywhere("CREATE DATABASE IF NOT EXISTS app").await?;
        self.everywhere(&format!(
            "CREATE TABLE app.{name} ({}) \
             ENGINE = ReplicatedMergeTree('/tables/{{shard}}/{name}', '{{replica}}') ORDER BY id {clauses}",
            Self::COLUMNS
        ))
        .await
    }

    /// Leaves a merge of three parts queued on the second replica, and on the first unless it merges.
    pub async fn queue_merge(&self, name: &str, first_merges: bool) -> Result<()> {
        self.create(name, &format!("SETTINGS {}", Self::MERGES_ON_REQUEST)).await?;
        self.servers[0].insert(name, 1..=3).await?;
        self.hold_merge("app", name, first_merges).await
    }

    /// Like `queue_merge`, for a table that has its parts. It was made with `MERGES_ON_REQUEST`, so
    /// that one merge covers them all, and loses that setting here.
    pub async fn hold_merge(&self, database: &str, name: &str, first_merges: bool) -> Result<()> {
        const IS_HELD: &str = "type = 'MERGE_PARTS' AND num_postponed > 0";
        let (first, second) = (&self.servers[0], &self.servers[1]);
        let table = format!("{database}.{name}");
        for server in &self.servers[usize::from(first_merges)..2] {
            server.sql(&format!("SYSTEM STOP MERGES {table}")).await?;
        }
        second.sql(&format!("SYSTEM SYNC REPLICA {table} LIGHTWEIGHT")).await?;
        first.sql_with(&format!("OPTIMIZE TABLE {table} FINAL"), &[("alter_sync", "0")]).await?;
        second.until_queued(name, IS_HELD).await?;
        self.everywhere(&format!(
            "ALTER TABLE {table} RESET SETTING max_bytes_to_merge_at_max_space_in_pool"
        ))
        .await?;
        if first_merges {
            first.sql(&format!("SYSTEM SYNC REPLICA {table}")).await.map(drop)
        } else {
            first.until_queued(name, IS_HELD).await
        }
    }

    /// What the migration does before it syncs, sent to each server.
    pub async fn freeze(&self, name: &str) -> Result<()> {
        self.everywhere(&format!("SYSTEM STOP MERGES app.{name}")).await?;
        self.everywhere(&format!("ALTER TABLE app.{name} {}", Self::FREEZE)).await
    }

    /// Keeper loses the second replica, which alone has the rows of this INSERT.
    pub async fn strand(&self, name: &str, rows: &str) -> Result<()> {
        let (first, second) = (&self.servers[0], &self.servers[1]);
        second.sql(&format!("SYSTEM SYNC REPLICA app.{name}")).await?;
        first.sql(&format!("SYSTEM STOP FETCHES app.{name}")).await?;
        second.sql(&format!("INSERT INTO app.{name} {rows}")).await?;
        second.sql(&format!("DETACH TABLE app.{name} SYNC")).await?;
        first.sql(&format!("SYSTEM DROP REPLICA '{}' FROM TABLE app.{name}", second.name)).await?;
        first.sql(&format!("SYSTEM START FETCHES app.{name}")).await?;
        second.sql(&format!("ATTACH TABLE app.{name}")).await?;
        first.until_listed("replicas", name, "queue_size = 0").await
    }

    /// Of rows 1 to 5, only the lost replica has 4. The other has merged, so names do not tell which it lacks.
    pub async fn strand_behind_a_merge(&self, name: &str) -> Result<()> {
        self.create(name, &format!("SETTINGS {}", Self::MERGES_ON_REQUEST)).await?;
        self.servers[0].insert(name, 1..=3).await?;
        self.strand(name, "(id) VALUES (4)").await?;
        self.servers[0].insert(name, [5]).await?;
        self.servers[0].sql(&format!("OPTIMIZE TABLE app.{name} FINAL")).await.map(drop)
    }

    /// Some evidence is only in the logs. A server that is down or full cannot flush them.
    pub async fn flush_logs(&self) {
        for server in &self.servers {
            let _ = server.sql("SYSTEM FLUSH LOGS").await;
        }
    }
}

impl Server {
    /// Creates `app.NAME` here only, and not replicated. `clauses` follow its ORDER BY.
    pub async fn create_plain(&self, name: &str, columns: &str, clauses: &str) -> Result<()> {
        self.sql("CREATE DATABASE IF NOT EXISTS app").await?;
        let create =
            format!("CREATE TABLE app.{name} ({columns}) ENGINE = MergeTree ORDER BY id {clauses}");
        self.sql(&create).await.map(drop)
    }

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
        self.until_listed("replication_queue", name, condition).await
    }

    /// Waits until a system table has a row about the table `name` that meets the condition.
    pub async fn until_listed(
        &self,
        system_table: &str,
        name: &str,
        condition: &str,
    ) -> Result<()> {
        self.until(&format!(
            "SELECT count() > 0 FROM system.{system_table} WHERE table = '{name}' AND ({condition})"
        ))
        .await
    }
}
