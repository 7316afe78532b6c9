//! Remedies that do not get to finish.

use rustix::process::Signal;
use tokio::process::Child;

use crate::{
    common::{signal, terminal::Terminal},
    *,
};

/// A deadlock whose drain will hang on the first replica, for a cause that nothing shows.
async fn doomed() -> (Lab, String) {
    let (lab, _) = Lab::staged(Incident::MergeFreezeNobodyHasPart).await;
    let id = lab.sees(&[DEADLOCK]).await.id(DEADLOCK);
    lab.servers[0]
        .sql_with("SYSTEM STOP REPLICATION QUEUES app.observations", &[("log_queries", "0")])
        .await
        .unwrap();
    (lab, id)
}

impl Lab {
    async fn halfway(&self) {
        until(async || {
            self.home.journal().contains("SYSTEM SYNC").then_some(()).ok_or(self.home.journal())
        })
        .await;
        assert_eq!(self.freeze_of(0).await[0], "always_fetch_merged_part = 0");
    }

    async fn drain_halfway(&self, id: &str) -> Child {
        let child =
            self.home.spawn(&self.at(&format!("fix {id} --observe 0s --allow-actions --yes")));
        self.halfway().await;
        child
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_timeout_undoes_the_setting_and_never_stops_a_queued_merge_again() {
    let (lab, id) = doomed().await;
    lab.fix(&id, "--wait 1s")
        .await
        .exits(1)
        .says("a STOP would deadlock it")
        .says("Could not be undone");
    assert_eq!(lab.freeze_of(0).await, FROZEN);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn sigterm_undoes_and_meanwhile_a_second_run_is_kept_off_the_table() {
    let (lab, id) = doomed().await;
    lab.create("other", "").await.unwrap();
    let child = lab.drain_halfway(&id).await;
    lab.act("reset-settings app.observations --force")
        .await
        .exits(1)
        .says("another chtriage is changing");
    lab.act("sync-strict app.other").await.exits(0);
    lab.run("check --observe 0s").await.never_says("remedy-unfinished");
    signal(child.id().unwrap(), Signal::TERM);
    Output::of(child).await.exits(1).says("interrupted");
    assert_eq!(lab.freeze_of(0).await, FROZEN);
    assert!(
        lab.home
            .journal()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_hangup_of_the_console_undoes() {
    let (lab, _) = doomed().await;
    let mut terminal = Terminal::open(&lab.home, &lab.at("--allow-actions"), (80, 24));
    terminal.shows("disabled merges block").await;
    terminal.press("f");
    terminal.shows("To run this").await;
    terminal.press("observations\r");
    lab.halfway().await;
    signal(terminal.pid(), Signal::HUP);
    terminal.ends().await;
    assert_eq!(lab.freeze_of(0).await, FROZEN);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_value_that_someone_else_changed_is_left_alone() {
    let (lab, id) = doomed().await;
    let child = lab.drain_halfway(&id).await;
    lab.sql(0, "ALTER TABLE app.observations RESET SETTING always_fetch_merged_part").await;
    signal(child.id().unwrap(), Signal::INT);
    Output::of(child).await.exits(1).says("someone else has changed it");
    assert_eq!(lab.freeze_of(0).await, [FROZEN[1]]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn after_a_crash_check_warns_and_the_journal_restores() {
    let (lab, id) = doomed().await;
    lab.drain_halfway(&id).await.kill().await.unwrap();
    lab.sql(0, "SYSTEM START REPLICATION QUEUES app.observations").await;
    lab.sql(0, "SYSTEM SYNC REPLICA app.observations STRICT").await;
    lab.fix(&lab.sees(&[DEADLOCK, "remedy-unfinished"]).await.id("remedy-unfinished"), "")
        .await
        .exits(0)
        .says("SYSTEM STOP MERGES");
    assert_eq!(lab.freeze_of(0).await, FROZEN);
    lab.sees(&[DEADLOCK]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_that_dies_midway_is_reported_and_gets_no_stop_after_its_restart() {
    let (mut lab, id) = doomed().await;
    let child = lab.drain_halfway(&id).await;
    lab.sandbox.kill(0);
    Output::of(child)
        .await
        .exits(1)
        .says("Could not be undone")
        .says("always_fetch_merged_part = 0");
    lab.sandbox.revive(0..1).await.unwrap();
    let report = lab.sees(&[DEADLOCK, "remedy-unfinished"]).await;
    lab.fix(&report.id("remedy-unfinished"), "").await.exits(0).says("the server has restarted");
    assert_eq!(lab.freeze_of(0).await, FROZEN);
}
