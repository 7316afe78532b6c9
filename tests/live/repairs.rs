//! The other repairs of a table, each beside its traps.

use chtriage::harness::Layout;

use crate::Lab;

impl Lab {
    /// The change of `amount` to a number has converted one part, and fails on the other.
    async fn with_failing_conversion(&self, name: &str) {
        self.create(name, "PARTITION BY id").await.unwrap();
        self.sql(0, &format!("ALTER TABLE app.{name} ADD COLUMN amount String DEFAULT '0' SETTINGS alter_sync = 2")).await;
        self.sql(0, &format!("INSERT INTO app.{name} (id, amount) VALUES (1, '007'), (2, 'n/a')"))
            .await;
        self.sql(1, &format!("SYSTEM SYNC REPLICA app.{name}")).await;
        self.sql(
            0,
            &format!("ALTER TABLE app.{name} MODIFY COLUMN amount UInt32 SETTINGS alter_sync = 0"),
        )
        .await;
        for server in &self.servers {
            server
                .until_listed("mutations", name, "latest_fail_reason != '' AND parts_to_do = 1")
                .await
                .unwrap();
        }
    }

    async fn has_its_text_back(&self, name: &str) {
        for server in &self.servers {
            server
                .until(&format!(
                    "SELECT arraySort(groupArray(amount)) = ['7', 'n/a'] FROM app.{name}"
                ))
                .await
                .unwrap();
        }
    }

    /// Keeper lists a third replica, `gone`, which no server has. Its table is `app.NAME_gone`, detached.
    async fn with_retired_replica(&self, name: &str, only_its_rows: &[u64]) {
        self.synced(name, [1]).await;
        self.sql(0, &format!("CREATE TABLE app.{name}_gone AS app.{name} ENGINE = ReplicatedMergeTree('/tables/1/{name}', 'gone') ORDER BY id")).await;
        self.everywhere(&format!("SYSTEM STOP FETCHES app.{name}")).await.unwrap();
        self.servers[0].insert(&format!("{name}_gone"), only_its_rows.to_vec()).await.unwrap();
        self.sql(0, &format!("DETACH TABLE app.{name}_gone SYNC")).await;
        self.everywhere(&format!("SYSTEM START FETCHES app.{name}")).await.unwrap();
    }

    /// No replica has the part with row 3. Its files are in the first one's `detached`.
    async fn with_lost_part(&self, name: &str) {
        self.synced(name, [1, 2]).await;
        self.sql(1, &format!("SYSTEM STOP FETCHES app.{name}")).await;
        self.servers[0].insert(name, [3]).await.unwrap();
        let folder = self
            .sql(
                0,
                &format!(
                    "SELECT path FROM system.parts WHERE table = '{name}' AND name = 'all_2_2_0'"
                ),
            )
            .await;
        let folder = self.servers[0].data_folder().join(folder);
        self.sql(0, &format!("DETACH TABLE app.{name} SYNC")).await;
        std::fs::rename(&folder, folder.with_file_name("detached").join("broken_all_2_2_0"))
            .unwrap();
        self.sql(0, &format!("ATTACH TABLE app.{name}")).await;
        self.sql(1, &format!("SYSTEM START FETCHES app.{name}")).await;
        for server in &self.servers {
            server
                .until_listed("replicas", name, "lost_part_count = 1 AND queue_size = 0")
                .await
                .unwrap();
        }
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_type_that_the_data_cannot_take_is_put_back() {
    let lab = Lab::pair().await;
    lab.with_failing_conversion("t").await;
    let report = lab.sees(&["mutation-failing"]).await;
    assert_eq!(report.remedies("mutation-failing"), ["revert-column-type", "kill-mutation"]);
    lab.act("kill-mutation app.t").await.needs_force().says("revert-column-type app.t/amount");
    lab.act("revert-column-type app.t/id").await.exits(1).says("no older one is known");
    lab.act("revert-column-type app.t/typo").await.exits(1).says("has no column typo");
    lab.act("revert-column-type app.t").await.exits(1).says("DATABASE.TABLE/COLUMN");
    lab.fix(&report.id("mutation-failing"), "")
        .await
        .exits(0)
        .says("in 1 row already")
        .says("Cured");
    lab.has_its_text_back("t").await;
    let copy = format!("chtriage_safety.run_{}_app_t", lab.last_run());
    assert_eq!(lab.sql(1, &format!("SELECT amount FROM {copy} WHERE id = 2")).await, "n/a");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_column_that_a_kill_has_left_unreadable_is_a_finding() {
    const KIND: &str = "column-unreadable";
    let lab = Lab::pair().await;
    // Its look-alike: old parts hold another type, and read as the new one.
    lab.synced("wider", [1]).await;
    lab.everywhere("SYSTEM STOP MERGES app.wider").await.unwrap();
    lab.sql(0, "ALTER TABLE app.wider MODIFY COLUMN at String SETTINGS alter_sync = 0").await;
    lab.servers[1].until_listed("mutations", "wider", "1").await.unwrap();
    lab.sql(0, "KILL MUTATION WHERE table = 'wider'").await;
    lab.everywhere("SYSTEM START MERGES app.wider").await.unwrap();

    lab.with_failing_conversion("t").await;
    lab.act("kill-mutation app.t --force")
        .await
        .exits(1)
        .says("cannot be read")
        .never_says("Cured");
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["table"], "t");
    lab.fix(&report.id(KIND), "").await.exits(0).says("Cured");
    lab.has_its_text_back("t").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_revert_that_is_killed_after_any_step_ends_the_same() {
    let lab = Lab::start(Layout::new(1, 2)).await;
    let stage = async |name: &str| {
        lab.with_failing_conversion(name).await;
        format!("revert-column-type app.{name}/amount")
    };
    assert!(
        lab.resumes_after_each_step(stage, async |name| lab.has_its_text_back(name).await).await
            <= 1
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn only_a_replica_that_cannot_return_is_dropped_without_force() {
    let mut lab = Lab::pair().await;
    lab.with_retired_replica("t", &[]).await;
    let report = lab.sees(&["replica-inactive"]).await;
    lab.act("drop-replica app.t/s1r2 --force").await.exits(1).says("is active");
    lab.act("drop-replica app.t/typo").await.exits(1).says("the inactive ones are: gone");
    lab.fix(&report.id("replica-inactive"), "")
        .await
        .exits(0)
        .says("SYSTEM DROP REPLICA 'gone'")
        .says("Cured");
    lab.holds("t", &[1]).await;

    lab.with_retired_replica("sole", &[2]).await;
    lab.servers[1].until_queued("sole", "type = 'GET_PART'").await.unwrap();
    lab.act("drop-replica app.sole/gone").await.needs_force().says("the only copy of 1 part");

    lab.sql(0, "DETACH TABLE app.t SYNC").await;
    lab.act("drop-replica app.t/s1r1").await.needs_force().says("only detached");
    lab.act("create-missing-table app.t --force").await.exits(1).says("ATTACH TABLE `app`.`t`");
    lab.sql(0, "ATTACH TABLE `app`.`t`").await;
    lab.sandbox.kill(0);
    lab.servers[1].until_listed("replicas", "t", "active_replicas = 1").await.unwrap();
    lab.act("drop-replica app.t/s1r1").await.needs_force().says("is down");
    lab.act("drop-replica app.t/s1r1 --force").await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_node_with_an_empty_disk_gets_its_tables_in_order() {
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.synced("t", [1, 2]).await;
    for statement in [
        "CREATE TABLE app.by_uuid ON CLUSTER sandbox (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id",
        "CREATE VIEW app.a_view ON CLUSTER sandbox AS SELECT id FROM app.t",
        "CREATE MATERIALIZED VIEW app.feed ON CLUSTER sandbox TO app.by_uuid AS SELECT id FROM app.t",
        "INSERT INTO app.t (id) VALUES (3)",
    ] {
        lab.sql(1, statement).await;
    }
    lab.sandbox.kill(0);
    std::fs::remove_dir_all(lab.servers[0].data_folder()).unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.servers[1].until("SELECT max(active_replicas) = 1 FROM system.replicas").await.unwrap();

    lab.act("create-missing-table all").await.needs_force().says("may start to move rows");
    lab.act("create-missing-table app.a_view")
        .await
        .exits(0)
        .says("CREATE DATABASE")
        .says("SYSTEM DROP REPLICA");
    lab.holds("t", &[1, 2, 3]).await;
    assert_eq!(lab.rows(0, "app.a_view").await, 3);
    lab.act("create-missing-table all --force").await.exits(0);
    lab.holds("by_uuid", &[3]).await;
    lab.act("create-missing-table all").await.exits(1).says("no node lacks");

    lab.sql(0, "DROP TABLE app.feed SYNC").await;
    lab.sql(0, "DROP TABLE app.by_uuid SYNC").await;
    lab.fix(&lab.finding_on("table-missing", "by_uuid").await, "").await.exits(0).says("Cured");
    lab.holds("by_uuid", &[3]).await;

    let stage = async |name: &str| {
        lab.with_retired_replica(name, &[]).await;
        lab.sql(1, &format!("SYSTEM DROP REPLICA 'gone' FROM TABLE app.{name}")).await;
        lab.sql(0, &format!("DROP TABLE app.{name} SYNC")).await;
        format!("create-missing-table app.{name}")
    };
    lab.resumes_after_each_step(stage, async |name| lab.holds(name, &[1]).await).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_lost_part_is_attached_once_and_never_twice() {
    let lab = Lab::pair().await;
    lab.with_lost_part("t").await;
    let report = lab.sees_among_others("--observe 0s", "rows-lost").await;
    assert!(!report.0.to_string().contains("DROP DETACHED"));
    lab.act("attach-part app.t/all_9_9_0").await.exits(1).says("has no all_9_9_0");
    lab.fix(&report.id("rows-lost"), "").await.exits(0).says("2 before, 3 after").says("Cured");
    lab.holds("t", &[1, 2, 3]).await;

    lab.sql(1, "ALTER TABLE app.t FETCH PART 'all_0_0_0' FROM '/tables/1/t'").await;
    lab.act("attach-part app.t/all_0_0_0 --force").await.exits(1).says("would double its rows");
    lab.sql(0, "OPTIMIZE TABLE app.t FINAL SETTINGS alter_sync = 2").await;
    lab.act("attach-part app.t/all_0_0_0").await.needs_force().says("may double rows");

    let stage = async |name: &str| {
        lab.with_lost_part(name).await;
        format!("attach-part app.{name}/all_2_2_0")
    };
    lab.resumes_after_each_step(stage, async |name| lab.holds(name, &[1, 2, 3]).await).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_damaged_copy_is_replaced_only_by_a_sound_one() {
    let lab = Lab::pair().await;
    lab.synced("t", [5]).await;
    let (part, node) = (lab.damage_part(1).await, lab.id(1));
    lab.act(&format!("check-part app.t/{part} --node {node}"))
        .await
        .exits(0)
        .says("a peer's is in its place");
    lab.holds("t", &[5]).await;
    lab.act(&format!("check-part app.t/{part}")).await.exits(0).says("this copy is sound");

    lab.damage_part(0).await;
    lab.damage_part(1).await;
    lab.act(&format!("check-part app.t/{part} --node {node}")).await.exits(1).never_says("Cured");
}
