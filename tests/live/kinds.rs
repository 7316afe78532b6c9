//! The kinds of finding that no other live test shows.

use std::{fs, path::Path};

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn stopped_moves_are_named_and_started() {
    const KIND: &str = "moves-stopped";
    let is_named = |report: &Report| report.findings().iter().any(|found| found["kind"] == KIND);
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, "SYSTEM STOP MOVES app.t").await;
    lab.flush_logs().await;
    let report = lab.checks_until("--observe 0s", KIND, is_named).await;
    assert!(report.has_only(&[]), "nothing waits for a move: {:#}", report.0);
    assert_eq!(report.remedies(KIND), ["start-moves"]);

    lab.fix(&report.id(KIND), "").await.exits(0).says("SYSTEM START MOVES");
    lab.flush_logs().await;
    lab.checks_until("--observe 0s", "started", |report| report.has_only(&[]) && !is_named(report))
        .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_move_to_a_disk_that_takes_no_part_is_named_until_it_succeeds() {
    const KIND: &str = "move-failing";
    let cold = tempfile::tempdir().unwrap();
    let config = format!(
        "<storage_configuration>
            <disks><cold><path>{}/</path></cold></disks>
            <policies><tiered><volumes>
                <hot><disk>default</disk></hot>
                <cold><disk>cold</disk><perform_ttl_move_on_insert>0</perform_ttl_move_on_insert></cold>
            </volumes></tiered></policies>
        </storage_configuration>",
        cold.path().display()
    );
    let lab = Lab::start(Layout { config, ..Layout::new(1, 1) }).await;
    let clauses = "TTL day TO VOLUME 'cold' SETTINGS storage_policy = 'tiered'";
    lab.servers[0].create_plain("t", "id UInt64, day Date", clauses).await.unwrap();
    lab.sees(&[]).await;

    // A file takes the name of the folder that a move copies into.
    let folder = "SELECT data_paths[2] FROM system.tables WHERE database = 'app' AND name = 't'";
    let obstacle = Path::new(&lab.sql(0, folder).await).join("moving");
    fs::write(&obstacle, "").unwrap();
    lab.sql(0, "INSERT INTO app.t VALUES (1, '2020-01-01')").await;
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["table"], "t");
    report.mentions(KIND, &["all_1_1_0"]);

    fs::remove_file(obstacle).unwrap();
    lab.servers[0]
        .until("SELECT disk_name = 'cold' FROM system.parts WHERE table = 't' AND active")
        .await
        .unwrap();
    lab.sees(&[]).await;
}
