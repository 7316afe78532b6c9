//! Each kind of statement is predicted, and then really run, in each kind of state.

use crate::*;

/// `{t}` is a table of the statement's own.
const STATEMENTS: [&str; 16] = [
    "SYSTEM SYNC REPLICA {t}",
    "SYSTEM SYNC REPLICA {t} STRICT",
    "SYSTEM SYNC REPLICA {t} LIGHTWEIGHT",
    "ALTER TABLE {t} DELETE WHERE id = 1",
    "ALTER TABLE {t} UPDATE at = at + 1 WHERE 1 SETTINGS mutations_sync = 2",
    "DELETE FROM {t} WHERE id = 1",
    "ALTER TABLE {t} ADD COLUMN note String",
    "ALTER TABLE {t} ADD COLUMN note String SETTINGS alter_sync = 2",
    "ALTER TABLE {t} MODIFY COLUMN at DateTime64(3)",
    "ALTER TABLE {t} DROP PARTITION tuple()",
    "OPTIMIZE TABLE {t} FINAL",
    "TRUNCATE TABLE {t}",
    "DROP TABLE {t} SYNC",
    "RENAME TABLE {t} TO {t}_old",
    "EXCHANGE TABLES {t} AND app.missing",
    "CREATE TABLE {t} (id UInt64) ENGINE = Memory",
];
const GIVE_UP: [(&str, &str); 1] = [("replication_wait_for_inactive_replica_timeout", "1")];

/// A table for each statement, with two parts, on which `state` has been sent to every node.
async fn tables_in(state: &[&str]) -> Lab {
    let lab = Lab::pair().await;
    for number in 0..STATEMENTS.len() {
        let name = format!("t{number}");
        lab.create(&name, &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await.unwrap();
        lab.servers[1].insert(&name, [1, 2]).await.unwrap();
        lab.sql(0, &format!("SYSTEM SYNC REPLICA app.{name} LIGHTWEIGHT")).await;
        for statement in state {
            let statement = statement.replace("{t}", &format!("app.{name}"));
            match statement.strip_prefix("once: ") {
                Some(statement) => _ = lab.sql(1, statement).await,
                None => lab.everywhere(&statement).await.unwrap(),
            }
        }
    }
    lab.flush_logs().await;
    lab
}

/// Returns how many were blocked.
async fn predict_then_run(lab: &Lab) -> usize {
    let statements = STATEMENTS
        .iter()
        .enumerate()
        .map(|(number, text)| text.replace("{t}", &format!("app.t{number}")));
    let statements: Vec<_> = statements.collect();
    lab.home.write("m.sql", statements.join(";\n"));
    let report = lab.run("preflight m.sql --format json --observe 4s").await.report().0;
    let (mut blocked, mut let_through) = (Vec::new(), Vec::new());
    for (statement, prediction) in statements.iter().zip(report["statements"].as_array().unwrap()) {
        let sent = statement.clone();
        let client =
            lab.servers[1].background(async move |server| server.sql_with(&sent, &GIVE_UP).await);
        match prediction["verdict"].as_str().unwrap() {
            "blocked" => blocked.push((client, prediction)),
            "ok" | "risk" => let_through.push((client, prediction)),
            _ => panic!("{prediction:#}"),
        }
    }
    for (client, prediction) in let_through {
        let ended = tokio::time::timeout(common::PATIENCE, client).await;
        assert!(matches!(ended, Ok(Ok(Ok(_)))), "{ended:?} after {prediction:#}");
    }
    // A hang has no condition to wait for. These have had as long as all the others, and this much more.
    let deadline = tokio::time::Instant::now() + Duration::from_secs(3);
    let count = blocked.len();
    for (client, prediction) in blocked {
        let ended = tokio::time::timeout_at(deadline, client).await;
        assert!(!matches!(ended, Ok(Ok(Ok(_)))), "it succeeded after {prediction:#}");
    }
    count
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn on_a_healthy_cluster() {
    assert_eq!(predict_then_run(&tables_in(&[]).await).await, 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn under_stop_merges() {
    assert!(predict_then_run(&tables_in(&["SYSTEM STOP MERGES {t}"]).await).await > 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn under_stop_replication_queues() {
    assert!(predict_then_run(&tables_in(&["SYSTEM STOP REPLICATION QUEUES {t}"]).await).await > 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn under_the_freeze_settings() {
    let freeze = "ALTER TABLE {t} MODIFY SETTING max_replicated_merges_in_queue = 0, always_fetch_merged_part = 1";
    assert!(predict_then_run(&tables_in(&[freeze]).await).await > 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn with_a_frozen_merge() {
    let state =
        ["SYSTEM STOP MERGES {t}", "once: OPTIMIZE TABLE {t} FINAL SETTINGS alter_sync = 0"];
    assert!(predict_then_run(&tables_in(&state).await).await > 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn behind_a_failing_mutation() {
    let state = ["once: ALTER TABLE {t} UPDATE at = at + throwIf(id > 0) WHERE 1"];
    assert!(predict_then_run(&tables_in(&state).await).await > 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn with_a_replica_down() {
    let mut lab = tables_in(&[]).await;
    lab.sandbox.kill(0);
    lab.servers[1].until("SELECT max(active_replicas) = 1 FROM system.replicas").await.unwrap();
    assert!(predict_then_run(&lab).await > 2);
    lab.home.write("m.sql", "CREATE TABLE app.new ON CLUSTER sandbox (id UInt64) ENGINE = Memory");
    lab.run("preflight m.sql").await.exits(2).says("does not answer");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_hung_ddl_queue_blocks_only_what_goes_through_it() {
    let lab = Lab::start(Incident::MergeFreezeDeadlock.layout()).await;
    let _migration = lab.hang_migration_on_cluster("observations").await.unwrap();
    lab.sees(&[DEADLOCK]).await;
    lab.home.write("local.sql", "CREATE TABLE app.new (id UInt64) ENGINE = Memory");
    lab.run("preflight local.sql").await.exits(0);
    lab.home
        .write("all.sql", "CREATE TABLE app.new ON CLUSTER sandbox (id UInt64) ENGINE = Memory");
    lab.run("preflight all.sql").await.exits(2).says("DDL queue").says(DEADLOCK);
    lab.run("wait").await.exits(2).says(DEADLOCK);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_ordinary_migration_passes_with_a_read_only_login_and_then_runs() {
    let users = "<looker><password/><profile>readonly1</profile><networks><ip>127.0.0.0/8</ip></networks></looker>".into();
    let lab = Lab::start(Layout { users, ..Layout::new(1, 2) }).await;
    let migration = include_str!("../samples/ordinary-migration.sql");
    lab.home.write("m.sql", migration);
    lab.run("preflight m.sql --user looker").await.exits(0).says("0 not judged");
    let (up, _down) = migration.split_once("-- +goose Down").unwrap();
    for statement in up.split(';').filter(|statement| !statement.trim().is_empty()) {
        lab.sql(1, statement).await;
    }
    lab.run("wait --user looker").await.exits(0);
    lab.run(&format!("ok-to-stop {} --user looker", lab.id(0))).await.exits(0);
}
