//! Holds that are the brake for a mistake, each beside its harmless twin, and the copy that a forced step leaves.

use chtriage::harness::{Incident, Layout, Sandbox};

use crate::{DEADLOCK, Lab, common::Output, front::front, slow_expression};

impl Lab {
    /// Runs the statement that the end of a run prints.
    async fn take_the_way_back(&self, index: usize, output: &Output) {
        let statement = output
            .out
            .lines()
            .rfind(|line| line.contains("REPLACE PARTITION ID"))
            .expect(&output.out);
        self.sql(index, statement).await;
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_kill_needs_force_for_the_delete_behind_it_and_keeps_the_rows() {
    let lab = Lab::pair().await;
    lab.synced("t", [1, 2]).await;
    lab.sql(0, "ALTER TABLE app.t UPDATE at = at + throwIf(id > 0) WHERE 1").await;
    let id = lab.finding_on("mutation-failing", "t").await;
    lab.fix(&id, "--dry-run").await.exits(0).never_says("chtriage_safety");
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE id > 0").await;
    lab.servers[1].until("SELECT count() = 2 FROM system.mutations").await.unwrap();
    // Killing the DELETE itself releases nothing.
    lab.act("kill-mutation app.t/0000000001 --dry-run").await.exits(0);

    lab.fix(&id, "").await.needs_force().says("DELETE WHERE id > 0").says("The table has 2 rows");
    let output = lab.fix(&id, "--force").await.exits(0).says("has 2 rows");
    for server in &lab.servers {
        server.until("SELECT count() = 0 FROM app.t").await.unwrap();
    }
    lab.take_the_way_back(0, &output).await;
    lab.holds("t", &[1, 2]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn killing_half_a_rename_needs_force_and_its_values_are_in_the_copy() {
    let lab = Lab::pair().await;
    lab.synced("t", [1]).await;
    let at = lab.sql(0, "SELECT at FROM app.t").await;
    lab.everywhere("SYSTEM STOP MERGES app.t").await.unwrap();
    lab.sql(0, "ALTER TABLE app.t RENAME COLUMN at TO seen SETTINGS alter_sync = 0").await;
    for server in &lab.servers {
        server.until_listed("columns", "t", "name = 'seen'").await.unwrap();
    }
    lab.act("kill-mutation app.t/0000000000").await.needs_force().says("Let the rename finish");
    lab.act("kill-mutation app.t/0000000000 --force").await.exits(0);
    assert_eq!(
        lab.sql(0, &format!("SELECT at FROM chtriage_safety.run_{}_app_t", lab.last_run())).await,
        at
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_cure_needs_force_for_the_tasks_behind_the_hang() {
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.synced("bystander", [1, 2, 3]).await;
    let _migration = Incident::MergeFreezeNobodyHasPart.stage(&mut lab.sandbox).await.unwrap();
    let queue = async |statement: &str| {
        lab.servers[0].sql_with(statement, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    };
    queue("SYSTEM SYNC REPLICA ON CLUSTER sandbox app.observations STRICT").await;
    lab.servers[1]
        .until("SELECT count() > 0 FROM system.processes WHERE query LIKE '/* ddl_entry%'")
        .await
        .unwrap();
    queue("ALTER TABLE app.bystander ON CLUSTER sandbox ADD COLUMN note String").await;
    queue("SYSTEM START MERGES ON CLUSTER sandbox app.observations").await;
    let id = lab.finding_on(DEADLOCK, "observations").await;
    lab.fix(&id, "--dry-run").await.exits(0).says("ADD COLUMN");

    queue("TRUNCATE TABLE app.bystander ON CLUSTER sandbox").await;
    lab.fix(&id, "").await.needs_force().says("TRUNCATE TABLE").says("app.bystander has 3 rows");
    lab.fix(&id, "--force").await.says("has 3 rows");
    lab.servers[0].until("SELECT count() = 0 FROM app.bystander").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_kill_needs_force_for_the_drop_that_waits_and_not_for_a_detach() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let server = &lab.servers[0];
    server.create_plain("rescued", "id UInt64", "").await.unwrap();
    for (name, verb) in [("doomed", "DROP"), ("parked", "DETACH")] {
        server.create_plain(name, "id UInt64", "").await.unwrap();
        server.insert(name, [1]).await.unwrap();
        let copy =
            format!("INSERT INTO app.rescued SELECT id + {} FROM app.{name}", slow_expression());
        server.background(async move |server| server.sql_with(&copy, &[("query_id", name)]).await);
        server
            .until(&format!(
                "SELECT count() FROM system.processes WHERE query_id = '{name}' AND elapsed > 1"
            ))
            .await
            .unwrap();
        server.hang(&format!("{verb} TABLE app.{name} SYNC")).await.unwrap();
    }
    lab.act("kill-query doomed")
        .await
        .needs_force()
        .says("DROP TABLE app.doomed")
        .says("may be copying that table");
    lab.act("kill-query parked --dry-run").await.exits(0).says("then goes ahead: DETACH");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn what_merges_discard_by_design_is_a_risk_and_the_rest_a_danger() {
    let lab = Lab::pair().await;
    let server = &lab.servers[0];
    lab.create(
        "patched",
        "SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1",
    )
    .await
    .unwrap();
    server.insert("patched", [1, 2]).await.unwrap();
    lab.sql(1, "SYSTEM SYNC REPLICA app.patched").await;
    lab.sql(1, "SYSTEM STOP FETCHES app.patched").await;
    server.insert("patched", [3]).await.unwrap();
    lab.act("start-fetches app.patched --dry-run").await.exits(0);
    lab.sql(0, "DELETE FROM app.patched WHERE id > 0 SETTINGS lightweight_delete_mode = 'lightweight_update_force', lightweight_deletes_sync = 1").await;
    lab.servers[1].until_queued("patched", "new_part_name LIKE 'patch-%'").await.unwrap();
    lab.act("start-fetches app.patched").await.needs_force().says("a lightweight DELETE or UPDATE");

    server
        .create_plain(
            "trades",
            "id UInt64, VOLUME Int64, day Date",
            "TTL day + INTERVAL 1 DAY DELETE WHERE VOLUME = 0",
        )
        .await
        .unwrap();
    lab.sql(0, "SYSTEM STOP MERGES app.trades").await;
    lab.sql(0, "INSERT INTO app.trades VALUES (1, 0, '2020-01-01')").await;
    lab.act("start-merges app.trades").await.needs_force().says("past their TTL");

    server
        .create_plain("masked", "id UInt64", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST))
        .await
        .unwrap();
    lab.sql(0, "INSERT INTO app.masked VALUES (1), (2)").await;
    lab.sql(0, "DELETE FROM app.masked WHERE id = 1").await;
    lab.act("start-merges app.masked --dry-run")
        .await
        .exits(0)
        .says("a lightweight DELETE or UPDATE hides");

    lab.sql(0, "CREATE TABLE app.balances (id UInt64, amount Int64) ENGINE = ReplacingMergeTree ORDER BY id").await;
    lab.sql(0, "SYSTEM STOP MERGES app.balances").await;
    for amount in [100, 0] {
        lab.sql(0, &format!("INSERT INTO app.balances VALUES (1, {amount})")).await;
    }
    lab.act("start-merges app.balances --safety-copy always")
        .await
        .exits(0)
        .says("is a ReplacingMergeTree, whose merges discard");
    lab.sql(0, "OPTIMIZE TABLE app.balances FINAL").await;
    assert_eq!(
        lab.sql(
            0,
            &format!("SELECT sum(amount) FROM chtriage_safety.run_{}_app_balances", lab.last_run())
        )
        .await,
        "100"
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_unknown_hides_no_known_delete_and_a_copy_that_cannot_be_made_is_a_danger() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.sql(0, "SYSTEM STOP MERGES app.t").await;
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE 1").await;
    lab.servers[0].until_listed("mutations", "t", "1").await.unwrap();
    let address = front(&lab.servers[0], |sql| {
        if sql.contains("system.zookeeper WHERE") || sql.contains("AS is_zero_copy") {
            return Err("Code: 497. DB::Exception: Not enough privileges. (ACCESS_DENIED)".into());
        }
        Ok(sql.into())
    })
    .await;
    let restart = format!("act restart-replica app.t --dry-run --url {address}");
    lab.home
        .run(&restart)
        .await
        .needs_force()
        .says("DELETE WHERE 1")
        .says("is not known")
        .says("No safety copy of app.t can be made");
    lab.home
        .run(&format!("{restart} --safety-copy never"))
        .await
        .needs_force()
        .never_says("No safety copy");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_restart_that_loses_the_table_says_how_to_get_it_back() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "PARTITION BY id SETTINGS max_suspicious_broken_parts = 1").await.unwrap();
    lab.servers[0].insert("t", 1..=4).await.unwrap();
    let folders = lab.sql(0, "SELECT path FROM system.parts WHERE table = 't' LIMIT 3").await;
    let count = |folder| lab.servers[0].data_folder().join(folder).join("count.txt");
    for folder in folders.lines() {
        std::fs::write(count(folder), "").unwrap();
    }
    let output = lab
        .act("restart-replica app.t")
        .await
        .exits(1)
        .says("stays detached")
        .says("app.t is detached");
    for folder in folders.lines() {
        std::fs::write(count(folder), "1").unwrap();
    }
    lab.sql(0, output.out.rsplit_once("send there: ").unwrap().1).await;
    assert_eq!(lab.rows(0, "app.t").await, 4);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_copy_spans_two_disks_and_keeps_indexes_and_projections() {
    let folder = tempfile::tempdir().unwrap();
    let config = format!(
        "<storage_configuration><disks><cold><path>{}/</path></cold></disks><policies><tiered><volumes>
            <hot><disk>default</disk></hot><cold><disk>cold</disk></cold>
        </volumes></tiered></policies></storage_configuration>",
        folder.path().display()
    );
    let lab = Lab::start(Layout { config, ..Layout::new(1, 1) }).await;
    let columns = "id UInt64, note String, INDEX by_note note TYPE minmax, PROJECTION sorted (SELECT * ORDER BY note)";
    lab.servers[0]
        .create_plain("t", columns, "PARTITION BY id SETTINGS storage_policy = 'tiered'")
        .await
        .unwrap();
    lab.servers[0].insert("t", [1, 2]).await.unwrap();
    lab.sql(0, "ALTER TABLE app.t MOVE PARTITION 2 TO DISK 'cold'").await;
    lab.sql(0, "SYSTEM STOP MERGES app.t").await;
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE 1").await;
    let output = lab.act("start-merges app.t --force").await.exits(0).says("2 before, 0 after");
    let disks = "SELECT arraySort(groupArray(disk_name)) FROM system.parts WHERE database = 'chtriage_safety' AND projections = ['sorted']";
    assert_eq!(lab.sql(0, disks).await, "['cold','default']");
    lab.take_the_way_back(0, &output).await;
    assert_eq!(lab.rows(0, "app.t").await, 2);
}
