//! The cursors over the server's logs.

use crate::{common::rig::connect, front::front, logins::PASSWORD, *};

/// A successful SELECT for each number, that many seconds ago.
fn old_rows(seconds_ago: &str, count: u32) -> String {
    format!(
        "INSERT INTO system.query_log (type, event_date, event_time, event_time_microseconds, query_kind)
        WITH now() - toUInt32({seconds_ago}) AS at SELECT 2, toDate(at), at, at, 'Select' FROM numbers({count})"
    )
}

fn old_stop(seconds_ago: u32) -> String {
    format!(
        "INSERT INTO system.query_log (type, event_date, event_time, event_time_microseconds, query_kind, query)
        WITH now() - {seconds_ago} AS at SELECT 2, toDate(at), at, at, 'System', 'SYSTEM STOP MERGES app.t'"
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

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_launch_asks_a_quiet_log_only_for_a_sign_and_misses_nothing_by_it() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    // The STOP is older than what a first pass covers, and the RENAME is not.
    lab.sql(0, &old_stop(1000)).await;
    lab.sql(0, "RENAME TABLE app.t TO app.renamed").await;
    lab.flush_logs().await;
    let early = lab.skimmer().await;
    let Reading::QueryLog(logged) = &*early.skim(&Source::QueryLog).await else { panic!() };
    assert_eq!(logged[0].query.table, Some(TableName::new("app", "renamed")));
    lab.flush_logs().await;
    let surveys = "SELECT count() FROM system.query_log
        WHERE query_id LIKE 'chtriage-%' AND query LIKE '%AS newest%'";
    assert_eq!(lab.sql(0, surveys).await, "0");

    lab.servers[0].refuses("SELECT id FROM app.t", 60).await.unwrap();
    for _ in 0..2 {
        lab.sql(0, "INSERT INTO app.renamed (id) VALUES (7)").await;
    }
    lab.flush_logs().await;
    // One skim each: the second pass of one watch, and the first of another.
    for skimmer in [early, lab.skimmer().await] {
        for source in [Source::FailedQueries, Source::DroppedInserts] {
            assert_eq!(skimmer.skim(&source).await.rows(), 1, "{source:?}");
        }
    }
    lab.flush_logs().await;
    assert_ne!(lab.sql(0, surveys).await, "0");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_first_skim_has_the_last_minutes_orders_where_the_past_is_too_much() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.flush_logs().await;
    lab.sql(0, &old_stop(250)).await;
    // Only the last five minutes can be read: no row before them, and no shorter window.
    let now: u32 = lab.sql(0, "SELECT toUInt32(now())").await.parse().unwrap();
    let picky = front(&lab.servers[0], move |sql| {
        let mut starts = sql.split("event_time >= ").skip(1).filter_map(|rest| rest.get(..10));
        if starts.any(|start| start.parse().is_ok_and(|at: u32| at.abs_diff(now - 280) > 30)) {
            return Err("Code: 158. DB::Exception: Limit for rows exceeded. (TOO_MANY_ROWS)".into());
        }
        Ok(sql.into())
    })
    .await;
    let cluster = connect(&format!("http://{picky}")).await;
    let mut topology = cluster.topology();
    let node = topology.wait_for(|all| all.locating == 0).await.unwrap().members[0].id.clone();
    let answers = cluster.skim(&node, &[Source::QueryLog]).await;
    let [Answer::Cut(reading, why)] = &answers[..] else { panic!("{answers:?}") };
    assert_eq!(reading.rows(), 1, "{why}");
}
