//! What looks like a fault and is none. Each of these once raised an alarm.

use crate::*;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn mistakes_that_nobody_repeats_raise_no_alarm_and_a_client_that_is_stuck_does() {
    const CREATE: &str = "CREATE TABLE app.t (id UInt64) ENGINE = Memory";
    const CHANGE: &str = "ALTER TABLE app.u ADD COLUMN IF NOT EXISTS line String";
    let lab = Lab::start(Layout::on_one_host(1, 2)).await;
    let [first, second] = [&lab.servers[0], &lab.servers[1]];
    for name in ["t", "u"] {
        lab.create(name, "").await.unwrap();
    }
    for (times, statement) in [
        (5, CREATE),
        (3, "INSERT INTO app.tt VALUES (1)"),
        (3, "INSERT INTO app.t (id) VALUES ('x')"),
        (3, "DROP TABLE app.gone"),
        (3, "ALTER TABLE app.t ADD COLUMN id UInt64"),
        (3, "CREATE TABLE app.new (id Nope) ENGINE = Memory"),
        // One replica tries this for the whole shard, and the other notes a success.
        (1, "ALTER TABLE app.t ON CLUSTER sandbox ADD INDEX by_user user TYPE minmax"),
    ] {
        for _ in 0..times {
            assert!(first.sql(statement).await.is_err(), "{statement}");
        }
    }
    // It is refused on one replica again and again, and then gets through on the other.
    lab.sql(1, "SYSTEM STOP REPLICATION QUEUES app.u").await;
    lab.sql(0, "ALTER TABLE app.u ADD COLUMN ts Int64").await;
    for _ in 0..12 {
        second.refuses(CHANGE, 517).await.unwrap();
    }
    lab.sql(1, "SYSTEM START REPLICATION QUEUES app.u").await;
    lab.sql(1, "SYSTEM SYNC REPLICA app.u").await;
    lab.sql(0, &format!("{CHANGE} SETTINGS alter_sync = 2")).await;
    lab.sql(0, CHANGE).await;
    for setting in [("no_such_setting", "1"), ("max_threads", "abc"), ("database", "nowhere")] {
        first.background(async move |server| {
            while server.sql_with("SELECT 1", &[setting]).await.is_err() {
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
            Ok(String::new())
        });
    }
    lab.flush_logs().await;
    let report = lab.run("check --format json").await.exits(0).report();
    for kind in ["writes-refused", "background-failing"] {
        assert_eq!(report.finding(kind)["severity"], "info");
    }

    let writer = lab.pester(0, "INSERT INTO app.late VALUES (1, 1)");
    lab.sees_on_tables(&["writes-refused late"]).await;
    writer.abort();
    lab.create("late", "").await.unwrap();
    lab.run("check --observe 0s").await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_mutation_that_moves_in_slow_steps_is_not_hung() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, "INSERT INTO app.t (id) SELECT * FROM numbers(800000)").await;
    // About 11 s for each block.
    let slow: Vec<_> = (3..7).map(|n| format!("sleepEachRow(0.0003{n})")).collect();
    let update = format!("ALTER TABLE app.t UPDATE at = at + {} WHERE 1", slow.join(" + "));
    lab.servers[0].sql_with(&update, &[("allow_nondeterministic_mutations", "1")]).await.unwrap();
    lab.servers[0].until("SELECT max(elapsed) > 2 FROM system.merges").await.unwrap();
    for _ in 0..rounds("CHTRIAGE_SLOW_MUTATION_CHECKS", 1) {
        lab.run("check --stuck-after 2s").await.exits(0);
    }
}
