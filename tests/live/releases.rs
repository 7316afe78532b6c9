//! Destructive work that waits where the usual system tables do not show it.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_delete_that_no_replica_has_pulled_needs_force() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    lab.servers[0].insert("t", [1, 2]).await.unwrap();
    lab.everywhere("SYSTEM SYNC REPLICA app.t").await.unwrap();
    lab.everywhere("SYSTEM STOP PULLING REPLICATION LOG app.t").await.unwrap();
    lab.act("start-pulling-replication-log app.t --dry-run").await.exits(0);

    lab.sql(0, "ALTER TABLE app.t DELETE WHERE id = 1").await;
    for action in ["start-pulling-replication-log", "restart-replica"] {
        lab.act(&format!("{action} app.t")).await.needs_force().says("DELETE WHERE id = 1");
    }
    assert_eq!(lab.rows(0, "app.t").await, 2);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_queued_deduplication_needs_force() {
    let lab = Lab::pair().await;
    lab.create("t", &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await.unwrap();
    lab.everywhere("SYSTEM STOP MERGES app.t").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) VALUES (1), (1), (2)").await;
    lab.everywhere("SYSTEM SYNC REPLICA app.t").await.unwrap();
    lab.sql(0, "OPTIMIZE TABLE app.t FINAL DEDUPLICATE BY id SETTINGS alter_sync = 0").await;
    lab.servers[0].until("SELECT merges_in_queue = 1 FROM system.replicas").await.unwrap();

    lab.act("start-merges app.t").await.needs_force().says("DEDUPLICATE");
    lab.act("start-merges app.t --force").await.exits(0);
    lab.servers[0].until("SELECT count() = 2 FROM app.t").await.unwrap();
}
