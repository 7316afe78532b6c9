//! The `ON CLUSTER` queue, and the queue of a `Replicated` database.

use crate::*;

/// Queues a task without waiting for it, and returns its name once a host is seen to lag behind.
async fn queue_task(lab: &Lab) -> String {
    const WAITING: &str =
        "FROM system.distributed_ddl_queue WHERE query LIKE '%later%' AND status = 'Inactive'";
    let create = "CREATE TABLE default.later ON CLUSTER sandbox (id UInt64) ENGINE = Memory";
    let entry = &lab.servers[1];
    entry.sql_with(create, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    entry.until(&format!("SELECT count() = 1 {WAITING}")).await.unwrap();
    lab.sql(1, &format!("SELECT entry {WAITING}")).await
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_task_behind_a_hung_sync_is_part_of_the_deadlock_27178_39928() {
    let lab = Lab::start(Incident::MergeFreezeDeadlock.layout()).await;
    let migration = lab.hang_migration_on_cluster("observations").await.unwrap();
    queue_task(&lab).await;
    let head = "SELECT entry FROM system.distributed_ddl_queue WHERE status = 'Active' AND query LIKE '%SYNC%'";
    let head = lab.sql(1, head).await;
    let report = lab.sees_with("--observe 0s --stuck-after 1s", &[DEADLOCK]).await;
    assert_eq!(report.finding(DEADLOCK)["nodes"], serde_json::json!([lab.id(1)]));
    report.mentions(DEADLOCK, &[&head]);

    lab.fix(&report.id(DEADLOCK), "").await.exits(0);
    returns(Some(migration)).await;
    lab.servers[1].until("EXISTS TABLE default.later").await.unwrap();
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_task_waits_for_a_dead_host_until_that_is_back() {
    const KIND: &str = "ddl-queue-blocked";
    let mut lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.sandbox.kill(0);
    let task = queue_task(&lab).await;
    lab.sees_among_others("--observe 0s --stuck-after 1s", KIND).await.mentions(KIND, &[&task]);

    lab.sandbox.revive(0..1).await.unwrap();
    lab.servers[0].until("EXISTS TABLE default.later").await.unwrap();
    lab.sees_with("--observe 0s --stuck-after 1s", &[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn finished_migrations_raise_no_alarm() {
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    lab.create("observations", "").await.unwrap();
    lab.sql(0, "ALTER TABLE app.observations ON CLUSTER sandbox ADD COLUMN note String").await;
    lab.create_shop(&[("visits", "")]).await;
    lab.sql(0, "ALTER TABLE shop.visits ADD COLUMN note String").await;
    lab.flush_logs().await;
    let report = lab.sees_with("--observe 2s --stuck-after 1s", &[]).await;
    assert_eq!(report.states(), ["up", "up"]);
}
