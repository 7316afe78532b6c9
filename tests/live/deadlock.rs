//! The founding incident, in each variant, with each cure.

use serde_json::json;

use crate::{common::terminal::Terminal, *};

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_operator_cures_a_hung_migration_from_the_console() {
    let mut lab = Lab::start(Layout::new(2, 2)).await;
    let migration = Incident::MergeFreezeDeadlock.stage(&mut lab.sandbox).await.unwrap();
    let mut terminal = Terminal::open(
        &lab.home,
        &format!("--url {} --allow-actions", lab.servers[3].url()),
        (80, 24),
    );
    for words in [
        "4/4 up",
        "✖ app.observations",
        &format!("MERGE_PARTS all_0_2_1 on {}", lab.id(1)),
        "SYSTEM SYNC REPLICA app.observations STRICT",
    ] {
        terminal.shows(words).await;
    }
    terminal.press("f");
    terminal.shows("will resume at once").await;
    terminal.press("app.observations\r");
    terminal.shows("Cured").await;
    returns(migration).await;
    terminal.press("\r7");
    terminal.shows("drain-keep-freeze app.obs").await;
    terminal.press("q");
    assert_eq!(terminal.ends().await, 0);

    for index in 0..4 {
        assert_eq!(lab.freeze_of(index).await, FROZEN);
    }
    lab.freeze("observations").await.unwrap();
    lab.everywhere("SYSTEM SYNC REPLICA app.observations STRICT").await.unwrap();
    assert!(lab.home.journal().contains("tester as default"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn each_variant_is_drained_by_the_smallest_change() {
    for (incident, holders, steps) in [
        (Incident::MergeFreezeDeadlock, 1..2, "1 START, 1 SYNC, 1 STOP"),
        (
            Incident::MergeFreezeNobodyHasPart,
            0..2,
            "0 TABLE, 0 START, 0 SYNC, 1 START, 1 SYNC, 0 TABLE, 1 STOP, 0 STOP",
        ),
        (Incident::MergeFreezeAfterRestart, 0..2, "0 TABLE, 0 SYNC, 1 SYNC, 0 TABLE"),
    ] {
        let (lab, migration) = Lab::staged(incident).await;
        let report = lab.sees(&[DEADLOCK]).await;
        let finding = report.finding(DEADLOCK);
        assert_eq!(
            (&finding["severity"], &finding["nodes"]),
            (&json!("critical"), &holders.map(|index| lab.id(index)).collect())
        );
        let brief = |step: &serde_json::Value| {
            format!(
                "{} {}",
                u8::from(step["node"] == lab.id(1)),
                step["sql"].as_str().unwrap().split(' ').nth(1).unwrap()
            )
        };
        assert_eq!(
            finding["remedies"][0]["steps"]
                .as_array()
                .unwrap()
                .iter()
                .map(brief)
                .collect::<Vec<_>>()
                .join(", "),
            steps
        );

        lab.fix(&report.id(DEADLOCK), "").await.exits(0).says("the same part names");
        returns(migration).await;
        assert_eq!([lab.freeze_of(0).await, lab.freeze_of(1).await], [FROZEN; 2]);
        assert_eq!(lab.sees(&[]).await.finding("table-frozen")["severity"], "info");
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_is_a_warning_before_anything_waits_and_a_failed_sync_is_evidence() {
    let lab = Lab::pair().await;
    lab.queue_merge("observations", true).await.unwrap();
    lab.freeze("observations").await.unwrap();
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    let sync = lab.servers[1]
        .sql_with("system sync replica app.observations strict", &[("receive_timeout", "1")]);
    assert!(sync.await.is_err());
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    let output = lab
        .run("check --observe 0s")
        .await
        .exits(1)
        .says(&id)
        .says("disabled merges made a sync fail");
    output
        .says("failed after 1s")
        .says("default sent STOP MERGES")
        .says("enable merges, sync, and only then disable them");

    lab.act("sync-strict app.observations")
        .await
        .exits(1)
        .says("is certain to hang")
        .says(&format!("chtriage fix {id}"));
    lab.act("sync-strict app.observations --force --wait 1s").await.exits(1).says("Code: 159");
    lab.act(&format!("sync-strict app.observations --node {}", lab.id(0))).await.exits(0);
    lab.act("sync-lightweight app.observations").await.exits(0).says("queued merges stay");
    lab.sees(&[DEADLOCK]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_lifted_freeze_is_restored_from_the_journal() {
    let lab = Lab::pair().await;
    lab.queue_merge("observations", false).await.unwrap();
    lab.freeze("observations").await.unwrap();
    let output =
        lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "--remedy lift-freeze").await.exits(0);
    assert!(lab.freeze_of(0).await.is_empty() && lab.freeze_of(1).await.is_empty());
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    assert_eq!(lab.sees(&[]).await.findings(), [] as [serde_json::Value; 0]);

    let restore =
        output.out.lines().find_map(|line| line.trim().strip_prefix("chtriage ")).unwrap();
    let output = lab.run(&format!("{restore} --yes")).await.exits(0).says("SYSTEM STOP MERGES");
    let first = |words| output.out.find(words).unwrap();
    assert!(
        first("SYSTEM SYNC") < first("always_fetch_merged_part = 1"),
        "the queues drain before the freeze lands"
    );
    assert_eq!([lab.freeze_of(0).await, lab.freeze_of(1).await], [FROZEN; 2]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_bare_stop_needs_only_a_start_even_on_a_replica_that_only_fetches() {
    let lab = Lab::pair().await;
    lab.queue_merge("observations", true).await.unwrap();
    lab.sql(1, "ALTER TABLE app.observations MODIFY SETTING always_fetch_merged_part = 1").await;
    let report = lab.sees(&[DEADLOCK]).await;
    assert_eq!(report.finding(DEADLOCK)["remedies"][0]["name"], "start-merges");
    lab.fix(&report.id(DEADLOCK), "").await.exits(0).says("done");
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn where_every_replica_only_fetches_one_is_let_merge() {
    let lab = Lab::pair().await;
    lab.queue_merge("observations", false).await.unwrap();
    lab.everywhere("ALTER TABLE app.observations MODIFY SETTING always_fetch_merged_part = 1")
        .await
        .unwrap();
    lab.everywhere("SYSTEM START MERGES app.observations").await.unwrap();
    for server in &lab.servers {
        server.until_queued("observations", "last_exception LIKE '%Code: 234%'").await.unwrap();
    }
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    lab.fix(&lab.sees(&[DEADLOCK]).await.id(DEADLOCK), "")
        .await
        .exits(0)
        .says("let-one-replica-merge");
    lab.sees(&[]).await;
}
