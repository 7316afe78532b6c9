//! Everyday faults from public reports. Each is one finding, in the server's own words.

use crate::*;

/// Stages the incident on the layout that its demo has.
async fn staged(incident: Incident) -> (Lab, Client) {
    let mut lab = Lab::start(incident.layout()).await;
    let client = incident.stage(&mut lab.sandbox).await.unwrap();
    (lab, client)
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_full_disk_is_critical_11247() {
    let (lab, _) = staged(Incident::DiskFull).await;
    lab.sees(&["disk-full"]).await.mentions("disk-full", &["default"]);
    lab.run("check --observe 0s").await.exits(2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_mutation_with_no_room_is_blamed_on_the_disk_18122() {
    let (lab, _) = staged(Incident::NoRoomForMutation).await;
    let report = lab.sees(&["disk-full"]).await;
    report.mentions("disk-full", &["no_room_for_mutation"]);
    assert!(!report.remedies("disk-full").contains(&"start-merges"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_merge_that_runs_out_of_memory_on_a_plain_table_78957() {
    let (lab, _) = staged(Incident::MergeOutOfMemory).await;
    let report = lab.sees(&["merge-failing"]).await;
    assert_eq!(report.finding("merge-failing")["table"], "merge_out_of_memory");
    report.mentions("merge-failing", &["all_", "memory limit exceeded"]);
    lab.skimmer().await.finds(Source::PartFailures, "memory limit exceeded").await;
    assert!(!report.remedies("merge-failing").contains(&"start-merges"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_rejected_batch_is_named_with_its_target_24053() {
    const KIND: &str = "distributed-sends-failing";
    let (lab, _) = staged(Incident::DistributedBatchRejected).await;
    assert_eq!(lab.rows(1, "app.distributed_batch_rejected_local").await, 0);
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["table"], "distributed_batch_rejected");
    report.mentions(KIND, &["Too many partitions", &lab.servers[1].host.to_string()]);
    assert!(!report.remedies(KIND).contains(&"start-distributed-sends"));

    lab.sql(0, "SYSTEM FLUSH DISTRIBUTED app.distributed_batch_rejected SETTINGS max_partitions_per_insert_block = 0").await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn stopped_distributed_sends_are_started() {
    const KIND: &str = "distributed-sends-stopped";
    let (lab, _) = staged(Incident::DistributedSendsStopped).await;
    assert_eq!(lab.rows(1, "app.distributed_sends_stopped_local").await, 0);
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["table"], "distributed_sends_stopped");
    assert_eq!(report.remedies(KIND)[0], "start-distributed-sends");
    lab.fix(&report.id(KIND), "").await.exits(0).says("SYSTEM START DISTRIBUTED SENDS");
    let arrived = "SELECT count() = 20 FROM app.distributed_sends_stopped_local";
    lab.servers[1].until(arrived).await.unwrap();
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_hung_drop_leads_to_the_select_that_holds_its_table() {
    const KIND: &str = "statement-blocked";
    let (lab, dropping) = staged(Incident::DropWaitsForSelect).await;
    let report = lab.sees(&[KIND]).await;
    report.mentions(KIND, &["DROP TABLE", "dashboard"]);
    assert_eq!(report.remedies(KIND)[0], "kill-query");
    assert!(!dropping.as_ref().unwrap().is_finished());
    lab.fix(&report.id(KIND), "").await.needs_force().says("DROP TABLE");
    lab.fix(&report.id(KIND), "--force").await.exits(0).says("KILL QUERY").says("sleepEachRow");
    returns(dropping).await;
    // The DROP was sent to one replica only.
    lab.sees(&["table-missing"]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_server_with_no_free_slot_is_up_and_a_query_can_be_killed_there_28999() {
    const KIND: &str = "server-overloaded";
    let (lab, _) = staged(Incident::QuerySlotsExhausted).await;
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.states(), ["up", "up"]);
    assert_eq!(report.finding(KIND)["nodes"][0], lab.id(0));
    report.mentions(KIND, &["report-"]);

    let through_the_full_one = format!("check --observe 0s --format json --url {}", lab.id(0));
    let report = lab.home.run(&through_the_full_one).await.report();
    assert!(report.alarms() == [KIND] && report.states()[0] == "up", "{:#}", report.0);

    lab.act("kill-query report-3").await.exits(0).says("sleepEachRow");
    let only_that_one = "SELECT count() = 11 AND countIf(query_id = 'report-3') = 0 \
        FROM system.processes WHERE query_id LIKE 'report-%'";
    lab.servers[0].until(only_that_one).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_whose_parts_differ_is_offered_no_restart_53479() {
    const KIND: &str = "replica-parts-differ";
    let (lab, _) = staged(Incident::LocalPartsDiffer).await;
    assert_eq!(lab.sql(1, "SELECT is_readonly FROM system.replicas").await, "1");
    let report = lab.sees(&[KIND]).await;
    let finding = report.finding(KIND);
    assert!(finding["table"] == "local_parts_differ" && finding["nodes"][0] == lab.id(1));
    report.mentions(KIND, &["local set of parts"]);
    assert!(!report.remedies(KIND).contains(&"restart-replica"));
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn no_merge_can_mend_a_partition_key_that_is_too_fine_51919() {
    const KIND: &str = "too-many-parts";
    let (lab, _) = staged(Incident::PartitionKeyTooFine).await;
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["table"], "partition_key_too_fine");
    assert!(!report.remedies(KIND).contains(&"start-merges"));
    lab.fix(&report.id(KIND), "").await.exits(1);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_view_that_rejects_a_batch_is_named_until_the_writer_gets_through() {
    const KIND: &str = "writes-refused";
    let (lab, writer) = staged(Incident::ViewRejectsInserts).await;
    lab.sees(&[KIND]).await.mentions(KIND, &["view_rejects_inserts_view", "Cannot"]);
    lab.skimmer().await.finds(Source::Refusals, "view_rejects_inserts_view").await;

    lab.sql(0, "DROP VIEW app.view_rejects_inserts_view").await;
    returns(writer).await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_deadlock_is_found_behind_hundreds_of_older_queues() {
    let (lab, _sync) = staged(Incident::DeadlockBehind300Queues).await;
    let report = lab.sees_among_others("--observe 0s", DEADLOCK).await;
    let finding = report.finding(DEADLOCK);
    assert!(finding["table"] == "deadlock_behind_300_queues" && finding["severity"] == "critical");
}
