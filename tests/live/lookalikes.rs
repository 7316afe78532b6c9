//! Faults that are easy to blame on the wrong thing.

use crate::*;

const UNLOGGED: &[(&str, &str)] = &[("log_queries", "0")];

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_failing_update_is_named_and_its_kill_leaves_no_other_fault() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, "ALTER TABLE app.t ADD COLUMN amount String SETTINGS alter_sync = 2").await;
    lab.sql(0, "INSERT INTO app.t (id, amount) VALUES (1, 'n/a')").await;
    lab.sql(0, "ALTER TABLE app.t UPDATE amount = toString(toInt64(amount) * 100) WHERE 1").await;
    // By now the entry is old enough, and backs off long enough, to pass for a fault of its own.
    lab.servers[0].until_queued("t", "create_time < now() - 21").await.unwrap();
    let id = lab.sees(&["mutation-failing"]).await.id("mutation-failing");
    lab.run("check --observe 0s")
        .await
        .exits(1)
        .says("keeps failing: UPDATE amount")
        .says("the same error");
    lab.fix(&id, "").await.exits(0).says("Cured").never_says("Another fault");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_failing_mutation_need_not_be_the_first() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.servers[0].insert("t", [1]).await.unwrap();
    for statement in [
        "SYSTEM STOP MERGES app.t",
        "ALTER TABLE app.t UPDATE at = toDateTime(7) WHERE 1",
        "ALTER TABLE app.t DELETE WHERE id % (id - id) = 1",
    ] {
        lab.sql(0, statement).await;
    }
    lab.sql(0, "SYSTEM START MERGES app.t").await;
    lab.fix(&lab.sees(&["mutation-failing"]).await.id("mutation-failing"), "")
        .await
        .exits(0)
        .says("mutation_id = '0000000001'");
    lab.servers[0].until("SELECT toUInt32(at) = 7 FROM app.t").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_stop_of_log_pulling_that_no_log_shows() {
    let lab = Lab::pair().await;
    lab.sql(1, "SYSTEM STOP MOVES").await;
    lab.create("t", "").await.unwrap();
    lab.servers[1].sql_with("SYSTEM STOP PULLING REPLICATION LOG app.t", UNLOGGED).await.unwrap();
    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    lab.fix(&lab.sees(&["log-pulling-stopped"]).await.id("log-pulling-stopped"), "")
        .await
        .exits(0)
        .says("pulls the log again");
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn too_many_parts_is_blamed_on_what_stops_the_merges() {
    let lab = Lab::pair().await;
    lab.create(
        "limited",
        "SETTINGS parts_to_throw_insert = 5, max_bytes_to_merge_at_max_space_in_pool = 1",
    )
    .await
    .unwrap();
    lab.servers[1].insert("limited", 1..=5).await.unwrap();
    lab.create("stopped", "SETTINGS parts_to_throw_insert = 12").await.unwrap();
    lab.sql(1, "SYSTEM STOP REPLICATION QUEUES app.stopped").await;
    lab.servers[1].insert("stopped", 1..=12).await.unwrap();
    assert_eq!(
        lab.sees(&["merge-limit", "queue-stopped"]).await.finding("queue-stopped")["severity"],
        "critical"
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_server_wide_stop_is_one_finding_and_is_lifted_table_by_table() {
    let lab = Lab::pair().await;
    for name in ["a", "b", "idle"] {
        lab.create(name, "").await.unwrap();
    }
    lab.sql(1, "SYSTEM STOP FETCHES").await;
    for name in ["a", "b"] {
        lab.servers[0].insert(name, [1]).await.unwrap();
        lab.servers[1].until_queued(name, "num_postponed > 0").await.unwrap();
    }
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    let report = lab.sees(&["fetches-stopped"]).await;
    assert_eq!(report.findings().len(), 1);
    lab.fix(&report.id("fetches-stopped"), "")
        .await
        .exits(0)
        .says("START FETCHES `app`.`idle`")
        .never_says("START FETCHES\n");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_throttled_fetch_is_slow_and_not_hung_22438() {
    let lab = Lab::pair().await;
    lab.create("t", "SETTINGS max_replicated_fetches_network_bandwidth = 20000").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) SELECT rand64() FROM numbers(1000000)").await;
    lab.servers[1].until("SELECT max(elapsed) > 2 FROM system.replicated_fetches").await.unwrap();
    lab.run("check --stuck-after 1s").await.exits(0).says("slow, not stuck");
}
