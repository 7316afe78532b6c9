//! Writes land: what moves rows with no client waiting.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_stopped_view_is_an_alarm_once_it_is_due() {
    const KIND: &str = "view-stopped";
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    for (view, period) in [("often", "EVERY 1 SECOND"), ("seldom", "AFTER 1 DAY")] {
        let create = format!(
            "CREATE MATERIALIZED VIEW app.{view} REFRESH {period} ENGINE = Memory AS SELECT id FROM app.t"
        );
        lab.sql(0, &create).await;
    }
    lab.servers[0]
        .until("SELECT count(last_success_time) = 2 FROM system.view_refreshes")
        .await
        .unwrap();
    lab.sql(0, "SYSTEM STOP VIEWS").await;
    let report = lab.sees_on_tables(&["view-stopped often"]).await;
    assert_eq!(report.about(KIND, "seldom").finding(KIND)["severity"], "info");

    lab.servers[0].insert("t", [1]).await.unwrap();
    lab.sql(0, &report.about(KIND, "often").advised(KIND, "SYSTEM START")).await;
    lab.servers[0].until("SELECT count() = 1 FROM app.often").await.unwrap();
    lab.sees(&[]).await;
}
