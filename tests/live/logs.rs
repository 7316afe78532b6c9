//! The cursors over the server's logs.

use crate::{logins::PASSWORD, *};

/// A successful SELECT for each number, that many seconds ago.
fn old_rows(seconds_ago: &str, count: u32) -> String {
    format!(
        "INSERT INTO system.query_log (type, event_date, event_time, event_time_microseconds, query_kind)
        WITH now() - toUInt32({seconds_ago}) AS at SELECT 2, toDate(at), at, at, 'Select' FROM numbers({count})"
    )
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_cursor_counts_each_failure_once_through_late_flushes_and_a_restart() {
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    let interval = |milliseconds| format!("<flush_interval_milliseconds>{milliseconds}<");
    lab.servers[0].edit_config(&interval(1000), &interval(3_600_000)).unwrap();
    lab.sandbox.restart_with(0, "").await.unwrap();
    lab.create("t100", "").await.unwrap();
    lab.create("t101", "").await.unwrap();
    lab.flush_logs().await;
    let skimmer = lab.skimmer().await;
    let failed = async || match &*skimmer.skim(&Source::FailedQueries).await {
        Reading::FailedQueries(failed) => failed.clone(),
        other => panic!("{other:?}"),
    };
    let read = |table: &str| format!("SELECT count() FROM app.{table} WHERE id > 1");
    lab.sql(0, &read("t100")).await;
    lab.flush_logs().await;
    assert_eq!(failed().await, []);

    // Passes go by while the failures wait for their flush. A table with a like name is no success.
    lab.sql(0, "DETACH TABLE app.t100").await;
    for _ in 0..3 {
        lab.servers[0].refuses(&read("t100"), 60).await.unwrap();
    }
    lab.sql(0, &read("t101")).await;
    let failed_at = lab.sql(0, "SELECT toUInt32(now())").await;
    lab.servers[0].until(&format!("SELECT now() > {failed_at} + 12")).await.unwrap();
    assert_eq!(failed().await, []);
    for _ in 0..3 {
        lab.flush_logs().await;
        let [only] = &failed().await[..] else { panic!("{:?}", failed().await) };
        assert_eq!((only.error.code, only.error.count, only.in_a_row), (60, 3, 3));
        assert_eq!(Vec::from_iter(&only.clients), ["127.0.0.1"]);
    }

    let shape = failed().await.remove(0).shape;
    let last_success =
        async |shape: &Shape| match *skimmer.skim(&Source::LastSuccess(shape.clone().into())).await
        {
            Reading::LastSuccess(at) => at,
            ref other => panic!("{other:?}"),
        };
    let before = last_success(&shape).await.unwrap();
    assert_eq!(last_success(&Shape { target: "1".into(), ..shape.clone() }).await, None);
    lab.sql(0, "ATTACH TABLE app.t100").await;
    lab.sql(0, &read("t100")).await;
    lab.flush_logs().await;
    assert!(last_success(&shape).await.unwrap() > before);
    assert_eq!(failed().await[0].in_a_row, 0);

    lab.sandbox.restart_with(0, "").await.unwrap();
    lab.sql(0, "SYSTEM STOP FETCHES app.t101").await;
    lab.servers[0].insert("t101", [1]).await.unwrap();
    lab.flush_logs().await;
    skimmer.finds(Source::QueryLog, "Stop(Fetches)").await;
    assert_eq!(*skimmer.skim(&Source::DroppedInserts).await, Reading::DroppedInserts(Vec::new()));
    for _ in 0..2 {
        lab.sql(0, "INSERT INTO app.t101 (id) VALUES (7)").await;
    }
    lab.flush_logs().await;
    skimmer.finds(Source::DroppedInserts, "in_a_row: 1").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_log_that_one_query_cannot_scan_gets_a_verdict_and_a_note() {
    let profiles = "<capped><max_rows_to_read>100000</max_rows_to_read></capped>".into();
    let users = logins::user("capped", "capped", &[]);
    let lab = Lab::start(Layout { profiles, users, ..Layout::new(1, 2) }).await;
    lab.create("t", "").await.unwrap();
    lab.flush_logs().await;
    let as_capped = async |command: &str| {
        lab.run(&format!("{command} --user capped --password {PASSWORD}")).await
    };
    as_capped("check --observe 0s").await.exits(0).never_says("read only back to");

    // First too much for the day, and then for the last five minutes.
    for seconds_ago in ["600 + number / 5", "60 + number / 2000"] {
        lab.sql(1, &old_rows(seconds_ago, 400_000)).await;
        for command in [
            "check --observe 0s".into(),
            "preflight --sql OPTIMIZE␣TABLE␣app.t".into(),
            format!("ok-to-stop {}", lab.id(1)),
        ] {
            as_capped(&command).await.exits(0).says("read only back to");
        }
    }
    lab.sql(1, "SYSTEM STOP FETCHES app.t").await;
    lab.flush_logs().await;
    as_capped("check --observe 0s").await.says("fetches-stopped");
}
