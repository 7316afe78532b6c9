//! A hung migration that swaps its tables the moment that a cure lets its sync return.

use crate::{common::terminal::Terminal, *};

impl Lab {
    /// Makes the `Replicated` database `shop`, with these tables, each writable on every server.
    pub async fn create_shop(&self, tables: &[(&str, &str)]) {
        self.everywhere(
            "CREATE DATABASE shop ENGINE = Replicated('/databases/shop', '{shard}', '{replica}')",
        )
        .await
        .unwrap();
        for (name, clauses) in tables {
            let columns = Sandbox::COLUMNS;
            self.sql(0, &format!("CREATE TABLE shop.{name} ({columns}) ENGINE = ReplicatedMergeTree ORDER BY id {clauses}")).await;
            for server in &self.servers {
                server.until_listed("replicas", name, "NOT is_readonly").await.unwrap();
            }
        }
    }

    /// Gives the first shard three parts, and any other shard one.
    pub async fn fill(&self, table: &str) {
        for (index, ids) in (0..self.servers.len()).step_by(2).zip([1..=3, 4..=4]) {
            for id in ids {
                self.sql(index, &format!("INSERT INTO {table} (id) SELECT {id}")).await;
            }
            self.sql(index + 1, &format!("SYSTEM SYNC REPLICA {table} LIGHTWEIGHT")).await;
        }
    }

    /// Runs the statement on the first server as soon as the sync has returned.
    fn after(&self, sync: Client, statement: &'static str) -> Client {
        let sync = sync.unwrap();
        Some(self.servers[0].background(async move |server| {
            sync.await??;
            server.sql(statement).await
        }))
    }

    /// Checks the outcome of a swap: `old` has every row, and is frozen and stopped. `new` is neither.
    pub async fn assert_swapped(&self, database: &str, old: &str, new: &str) {
        let (old_table, new_table) = (format!("{database}.{old}"), format!("{database}.{new}"));
        for (index, server) in self.servers.iter().enumerate() {
            assert_eq!(self.freeze_of_table(index, old).await, FROZEN, "{}", server.name);
            assert_eq!(self.freeze_of_table(index, new).await, [""; 0], "{}", server.name);
            let ids = self
                .sql(index, &format!("SELECT arraySort(groupArray(id)) FROM {old_table}"))
                .await;
            assert_eq!(ids, if server.shard == 1 { "[1,2,3]" } else { "[4]" });
        }

        // No system table lists a STOP. It shows in what becomes of a merge. That has to be the
        // only one, since an OPTIMIZE waits for any that is queued before it.
        for change in [
            &format!("MODIFY SETTING {}", Sandbox::MERGES_ON_REQUEST),
            "RESET SETTING max_replicated_merges_in_queue, always_fetch_merged_part",
        ] {
            self.everywhere(&format!("ALTER TABLE {old_table} {change}")).await.unwrap();
        }
        for index in (0..self.servers.len()).step_by(2) {
            for table in [&old_table, &new_table] {
                self.sql(index, &format!("INSERT INTO {table} (id) SELECT 9")).await;
                self.sql(index + 1, &format!("SYSTEM SYNC REPLICA {table} LIGHTWEIGHT")).await;
                self.sql(index, &format!("OPTIMIZE TABLE {table} FINAL SETTINGS alter_sync = 0"))
                    .await;
            }
        }
        for server in &self.servers {
            server.until_queued(old, "postpone_reason LIKE '%cancelled%'").await.unwrap();
            server.until_listed("parts", new, "active AND level > 0").await.unwrap();
        }
    }
}

fn merges_on_request() -> String {
    format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)
}

/// Two shards of two. Every statement goes `ON CLUSTER`, and nobody has the merged part.
async fn hung_on_cluster() -> (Lab, Client) {
    let lab = Lab::start(Layout::on_one_host(2, 2)).await;
    lab.create("observations", &merges_on_request()).await.unwrap();
    lab.create("spare", "").await.unwrap();
    lab.fill("app.observations").await;
    lab.hold_merge("app", "observations", false).await.unwrap();
    lab.freeze_on_cluster("observations").await.unwrap();
    let sync = lab.hang_sync_on_cluster("app.observations").await.unwrap();
    let swap = "EXCHANGE TABLES app.observations AND app.spare ON CLUSTER sandbox";
    let migration = lab.after(Some(sync), swap);
    lab.flush_logs().await;
    (lab, migration)
}

/// The same in a `Replicated` database, which spreads the ALTER and the swap by itself.
async fn hung_in_replicated_database() -> (Lab, Client) {
    let lab = Lab::start(Layout::on_one_host(2, 2)).await;
    lab.create_shop(&[("observations", &merges_on_request()), ("spare", "")]).await;
    lab.fill("shop.observations").await;
    lab.hold_merge("shop", "observations", false).await.unwrap();
    lab.sql(0, "SYSTEM STOP MERGES ON CLUSTER sandbox shop.observations").await;
    lab.sql(0, &format!("ALTER TABLE shop.observations {}", Sandbox::FREEZE)).await;
    let sync = lab.hang_sync_on_cluster("shop.observations").await.unwrap();
    let migration = lab.after(Some(sync), "EXCHANGE TABLES shop.observations AND shop.spare");
    lab.flush_logs().await;
    (lab, migration)
}

async fn cure_in_the_console(lab: &Lab, migration: Client, database: &str) {
    lab.sees(&[DEADLOCK]).await;
    let mut terminal = Terminal::open(&lab.home, &lab.at("--allow-actions"), (160, 50));
    terminal.shows("4/4 up").await;
    terminal.shows("all_0_2_1").await;
    terminal.press("f");
    terminal.shows("To run this").await;
    terminal.press(&format!("{database}.observations\r"));
    terminal.shows("Cured").await;
    returns(migration).await;
    lab.sees(&[]).await;
    lab.assert_swapped(database, "spare", "observations").await;
}

/// What a careful operator would send, node by node, to drain the queues and keep the freeze.
async fn cure_by_hand(lab: &Lab, migration: Client, database: &str) {
    let (old, renamed) = (format!("{database}.observations"), format!("{database}.spare"));
    assert!(!migration.as_ref().unwrap().is_finished());
    lab.sql(0, &format!("ALTER TABLE {old} MODIFY SETTING always_fetch_merged_part = 0")).await;
    for index in 0..2 {
        lab.sql(index, &format!("SYSTEM START MERGES {old}")).await;
    }
    returns(migration).await;
    lab.sql(0, &format!("ALTER TABLE {renamed} MODIFY SETTING always_fetch_merged_part = 1")).await;
    for index in 0..2 {
        lab.sql(index, &format!("SYSTEM STOP MERGES {renamed}")).await;
    }
    lab.assert_swapped(database, "spare", "observations").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_console_cures_a_migration_on_cluster() {
    let (lab, migration) = hung_on_cluster().await;
    cure_in_the_console(&lab, migration, "app").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_console_cures_a_migration_in_a_replicated_database() {
    let (lab, migration) = hung_in_replicated_database().await;
    cure_in_the_console(&lab, migration, "shop").await;
}

/// When a test above fails, this one tells whether the server or chtriage has changed.
#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn both_migrations_can_be_cured_by_hand() {
    let (lab, migration) = hung_on_cluster().await;
    cure_by_hand(&lab, migration, "app").await;
    drop(lab);
    let (lab, migration) = hung_in_replicated_database().await;
    cure_by_hand(&lab, migration, "shop").await;
}
