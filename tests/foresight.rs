//! `preflight`, `wait` and `ok-to-stop`, offline and on the simulator.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use common::{Home, Output};

const STOP: &str = "SYSTEM STOP MERGES ON CLUSTER demo app.observations;";
const FREEZE: &str = "ALTER TABLE app.observations ON CLUSTER demo MODIFY SETTING max_replicated_merges_in_queue = 0, always_fetch_merged_part = 1;";
const SYNC: &str = "SYSTEM SYNC REPLICA ON CLUSTER demo app.observations STRICT;";
const LIFT: &str = "SYSTEM START MERGES ON CLUSTER demo app.observations;
    ALTER TABLE app.observations ON CLUSTER demo RESET SETTING max_replicated_merges_in_queue, always_fetch_merged_part;";

async fn preflight(sql: &str, flags: &str) -> Output {
    let home = Home::new();
    home.write("m.sql", sql);
    home.run(&format!("preflight m.sql --observe 0s {flags}")).await
}

#[tokio::test]
async fn freezing_and_then_syncing_is_caught_and_the_other_order_passes() {
    let (wrong, right) = ([STOP, FREEZE, SYNC].join("\n"), [LIFT, SYNC, STOP, FREEZE].join("\n"));
    preflight(&wrong, "--offline")
        .await
        .exits(1)
        .says("m.sql:3: risk")
        .says("STOP MERGES on line 1");
    preflight(&right, "--offline").await.exits(0);
    preflight(&wrong, "--demo merge-freeze-deadlock").await.exits(2).says("m.sql:3: blocked");
    preflight(&right, "--demo healthy").await.exits(0);
}

#[tokio::test]
async fn mistakes_of_order_and_form_are_found_beside_their_harmless_twins() {
    let cases = [
        ("system stop merges", 1),
        ("system stop merges a.t", 0),
        ("SYSTEM SYNC REPLICA ON CLUSTER c t", 1),
        ("SYSTEM SYNC REPLICA ON CLUSTER '{cluster}' ${DB:-app}.t", 0),
        ("SYSTEM STOP MERGES t; DELETE FROM t WHERE 1", 2),
        ("SYSTEM STOP MERGES t; DELETE FROM other WHERE 1", 0),
        ("SYSTEM STOP MERGES t; ALTER TABLE t DELETE WHERE 1", 1),
        ("SYSTEM STOP MERGES t; SET mutations_sync = 1; ALTER TABLE t (DELETE WHERE (1))", 2),
        ("SYSTEM STOP MERGES t; SYSTEM SYNC REPLICA t LIGHTWEIGHT", 0),
        ("SYSTEM STOP MERGES t; EXCHANGE TABLES t AND u; OPTIMIZE TABLE u FINAL", 2),
        ("SYSTEM STOP MERGES t; EXCHANGE TABLES t AND u; OPTIMIZE TABLE t FINAL", 0),
        (
            "SET alter_sync = 0; ALTER TABLE t ADD COLUMN a UInt8; ALTER TABLE t ADD COLUMN b UInt8",
            1,
        ),
        ("ALTER TABLE t ADD COLUMN a UInt8; ALTER TABLE t ADD COLUMN b UInt8", 0),
        ("FROBNICATE 'a;b'; ALTER TABLE; RENAME TABLE (", 3),
        (include_str!("samples/ordinary-migration.sql"), 0),
    ];
    for (sql, code) in cases {
        assert_eq!(
            preflight(sql, "--offline --format json").await.report().0["exit_code"],
            code,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn the_ci_step_of_the_manual_runs_as_written() {
    let home = Home::new();
    std::fs::create_dir(home.path("migrations")).unwrap();
    home.write("migrations/1.sql", [STOP, SYNC].concat());
    let step = include_str!("../docs/foresight.md")
        .lines()
        .find(|line| line.starts_with("chtriage preflight --offline"))
        .unwrap();
    let step = step.replacen("chtriage", env!("CARGO_BIN_EXE_chtriage"), 1);
    let ended = std::process::Command::new("sh")
        .args(["-c", &step])
        .current_dir(home.path(""))
        .output()
        .unwrap();
    assert_eq!(ended.status.code(), Some(1));
}

#[tokio::test]
async fn what_cannot_be_seen_is_never_a_yes() {
    let home = Home::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    home.write("m.sql", "SELECT 1");
    for command in ["preflight m.sql --observe 0s", "wait --wait 1s", "ok-to-stop a:8123"] {
        home.run(&format!("{command} --url {closed}")).await.exits(3);
    }
    home.run("preflight gone.sql --offline").await.exits(3).says("cannot read gone.sql");
    home.run("ok-to-stop ch-9 --demo healthy").await.exits(3).says("ch-1-1:8123");
}

#[tokio::test]
async fn the_last_line_says_what_was_not_checked() {
    let sql = "ALTER TABLE app.observations ADD COLUMN note Nonsense";
    for flags in ["--offline", "--demo healthy"] {
        let output = preflight(sql, flags).await.exits(0);
        let last = output.out.lines().last().unwrap();
        assert!(last.contains("Syntax, columns and types were not checked"), "{last}");
    }
    preflight(sql, "--offline --rehearse").await.exits(3).says("set CLICKHOUSE_BIN").says("curl");
}

#[tokio::test]
async fn a_comment_accepts_a_risk_and_never_a_hang() {
    let accepted = "-- chtriage: accept, the server is ours alone\nSYSTEM STOP MERGES;";
    preflight(accepted, "--offline").await.exits(0).says("accepted: it stops MERGES");
    let hangs = format!("{accepted}\nDELETE FROM t WHERE 1; -- chtriage: accept");
    preflight(&hangs, "--offline").await.exits(2);
}

#[tokio::test]
async fn the_demos_answer_too() {
    let home = Home::new();
    home.run("wait --demo healthy").await.exits(0);
    home.run("wait --demo merge-freeze-deadlock").await.exits(2).says("merge-freeze-deadlock");
    home.run("ok-to-stop ch-1-1:8123 --demo healthy").await.exits(0);
    home.run("ok-to-stop ch-1-1 ch-1-2 --demo healthy").await.exits(2);
}
