//! The wider family of faults. Each is named, and where it has a remedy, cured by it.

use crate::*;

/// Stages the incident, expects its one finding on that server, and runs its first remedy.
async fn cure(incident: Incident, kind: &str, index: usize, remedy: &str) -> Lab {
    let (lab, _) = Lab::staged(incident).await;
    let report = lab.sees(&[kind]).await;
    let finding = report.finding(kind);
    assert_eq!(
        (&finding["nodes"][0], &finding["table"], &finding["remedies"][0]["name"]),
        (&lab.id(index).into(), &incident.table().into(), &remedy.into())
    );
    lab.fix(&report.id(kind), "").await.exits(0);
    lab.sees(&[]).await;
    lab
}

/// Like `cure`, where the second replica has fallen behind.
async fn cure_lag(incident: Incident, kind: &str, remedy: &str) {
    catches_up(&cure(incident, kind, 1, remedy).await, incident).await;
}

async fn catches_up(lab: &Lab, incident: Incident) {
    lab.servers[1]
        .until(&format!("SELECT count() = 2 FROM app.{}", incident.table()))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn stopped_fetches() {
    cure_lag(Incident::FetchesStopped, "fetches-stopped", "start-fetches").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn stopped_log_pulling_113228() {
    cure_lag(Incident::LogPullingStopped, "log-pulling-stopped", "start-pulling-replication-log")
        .await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_stopped_queue() {
    cure_lag(Incident::QueueStopped, "queue-stopped", "start-replication-queues").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_failpoint_that_has_disarmed_itself() {
    cure_lag(Incident::EntryFailing, "entry-failing", "restart-replica").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_forgotten_stop_on_plain_merge_tree_86576() {
    let lab = cure(Incident::TooManyParts, "merges-stopped", 0, "start-merges").await;
    lab.servers[0].insert("too_many_parts", [21]).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_failing_mutation_and_not_its_victims_31464() {
    let (lab, _) = Lab::staged(Incident::MutationFailing).await;
    let alter = lab.servers[0]
        .hang("ALTER TABLE app.mutation_failing MODIFY COLUMN at DateTime64(3)")
        .await;
    let report = lab.sees(&["mutation-failing"]).await;
    assert!(report.finding("mutation-failing")["summary"].as_str().unwrap().contains("throwIf"));
    lab.fix(&report.id("mutation-failing"), "").await.needs_force().says("DELETE WHERE id = 2");
    lab.fix(&report.id("mutation-failing"), "--force")
        .await
        .exits(0)
        .says("mutation_id = '0000000000'")
        .says("half applied");
    lab.servers[1]
        .until("SELECT countIf(NOT is_done) = 0 FROM system.mutations WHERE database = 'app'")
        .await
        .unwrap();
    drop(alter);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_mutation_that_is_never_assigned() {
    let (lab, _) = Lab::staged(Incident::MutationUnassigned).await;
    let id = lab.sees(&["mutation-unassigned"]).await.id("mutation-unassigned");
    lab.fix(&id, "").await.exits(1).says("It releases mutation");
    lab.act("kill-mutation app.mutation_unassigned/0000000000")
        .await
        .exits(0)
        .says("the mutation is gone");
    lab.sees(&[]).await;
    lab.sql(0, "ALTER TABLE app.mutation_unassigned DELETE WHERE id = 1").await;
    lab.fix(&lab.sees(&["mutation-unassigned"]).await.id("mutation-unassigned"), "--force")
        .await
        .exits(0);
    lab.servers[1].until("SELECT count() = 0 FROM app.mutation_unassigned").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_flat_queue_with_no_logged_stop_is_one_of_two_things_47551() {
    let (lab, _) = Lab::staged(Incident::QueueStopped).await;
    lab.sql(1, "TRUNCATE TABLE system.query_log").await;
    let report = lab.sees_with("--stuck-after 1s --observe 2s", &["queue-idle"]).await;
    assert!(
        report.finding("queue-idle")["advice"][0].as_str().unwrap().contains("tells them apart")
    );
    lab.run(&format!("fix {} --stuck-after 1s --allow-actions --yes", report.id("queue-idle")))
        .await
        .exits(0);
    catches_up(&lab, Incident::QueueStopped).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_whose_metadata_is_gone_72609() {
    let (lab, _) = Lab::staged(Incident::ReplicaReadOnly).await;
    let report = lab.sees(&["replica-read-only"]).await;
    lab.act("sync-strict app.replica_read_only --force").await.exits(1).says("is read-only on");
    lab.fix(&report.id("replica-read-only"), "").await.exits(0).says("Cured");
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_part_that_only_an_absent_replica_has() {
    let (mut lab, _) = Lab::staged(Incident::PartOnAbsentReplica).await;
    let report = lab.sees(&["part-on-absent-replica"]).await;
    assert_eq!(
        (&report.finding("part-on-absent-replica")["nodes"][0], report.states()),
        (&lab.id(0).into(), vec!["down", "up"])
    );
    lab.sandbox.revive(0..1).await.unwrap();
    lab.sees(&[]).await;
    lab.sandbox.kill(0);
    lab.sees(&["replica-inactive"]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn keeper_lost_is_one_finding_and_hangs_no_read() {
    let (lab, _) = Lab::staged(Incident::KeeperLost).await;
    assert_eq!(
        lab.sees_with("--observe 0s --timeout 2s", &["keeper-lost"]).await.states(),
        ["up", "up"]
    );
    lab.set_paused(None, false);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_thousand_fetches_behind_one_cause_and_then_catching_up_62943() {
    let lab = Lab::pair().await;
    lab.create("wide", "PARTITION BY id SETTINGS max_replicated_fetches_network_bandwidth = 5000")
        .await
        .unwrap();
    lab.sql(1, "SYSTEM STOP FETCHES app.wide").await;
    lab.sql(0, "INSERT INTO app.wide (id) SELECT * FROM numbers(1500) SETTINGS max_partitions_per_insert_block = 0").await;
    lab.servers[1].until("SELECT queue_size = 1500 FROM system.replicas").await.unwrap();
    let report = lab.sees(&["fetches-stopped"]).await;
    assert!(
        report.finding("fetches-stopped")["summary"]
            .as_str()
            .unwrap()
            .contains("so 1500 queue entries")
    );
    lab.fix(&report.id("fetches-stopped"), "").await.exits(0);
    let report = lab.sees_with("--observe 2s --stuck-after 1s", &["fetch-backlog"]).await;
    assert!(
        report.finding("fetch-backlog")["summary"].as_str().unwrap().contains("left"),
        "{:#}",
        report.0
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn many_faults_at_once_are_each_named_once() {
    use Incident::*;
    let mut lab = Lab::start(Layout::new(2, 2)).await;
    for incident in [
        MergeFreezeDeadlock,
        TooManyParts,
        MutationFailing,
        MutationUnassigned,
        LogPullingStopped,
        FetchesStopped,
        QueueStopped,
        ReplicaReadOnly,
        Healthy,
    ] {
        incident.stage(&mut lab.sandbox).await.unwrap();
    }
    let kinds = [
        "fetches-stopped",
        "log-pulling-stopped",
        DEADLOCK,
        "merges-stopped",
        "mutation-failing",
        "mutation-unassigned",
        "queue-stopped",
        "replica-read-only",
    ];
    lab.sees(&kinds).await;
    let steady = lab.rig().await.0.watch().observe(Duration::from_secs(10)).await;
    let alarms =
        steady.timeline.changes().iter().filter(|change| change.severity != Some(Severity::Info));
    assert_eq!(alarms.count(), kinds.len(), "nothing flickers: {:#?}", steady.timeline.changes());
}
