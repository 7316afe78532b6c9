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

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn each_feed_is_named_once_it_delivers_nothing() {
    const KIND: &str = "feed-stalled";
    let config = "<background_message_broker_schedule_pool_size>4</background_message_broker_schedule_pool_size>";
    let lab = Lab::start(Layout { config: config.into(), ..Layout::new(1, 1) }).await;
    let server = &lab.servers[0];
    server.create_plain("small", "id UInt64, CONSTRAINT is_small CHECK id < 10", "").await.unwrap();
    for name in ["source", "target", "other"] {
        server.create_plain(name, "id UInt64", "").await.unwrap();
    }
    // It takes each connection, and ends it.
    let broker = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kafka = format!("Kafka('{}', 'topic', 'group', 'CSV')", broker.local_addr().unwrap());
    tokio::spawn(async move { while broker.accept().await.is_ok() {} });
    for statement in [
        "CREATE TABLE app.buffer (id UInt64) ENGINE = Buffer(app, small, 1, 0, 1, 0, 100, 0, 100000)",
        "CREATE TABLE app.patient (id UInt64) ENGINE = Buffer(app, other, 1, 900, 999, 9, 99, 9999, 99999)",
        "CREATE MATERIALIZED VIEW app.copy TO app.target AS SELECT id FROM app.source",
        &format!("CREATE TABLE app.topic (id UInt64) ENGINE = {kafka}"),
        "INSERT INTO app.other VALUES (1)",
        "INSERT INTO app.buffer VALUES (1)",
        "INSERT INTO app.patient VALUES (1)",
    ] {
        lab.sql(0, statement).await;
    }
    server.until("SELECT count() = 1 FROM app.small").await.unwrap();
    lab.sees(&[]).await;

    for statement in [
        "INSERT INTO app.buffer VALUES (11)",
        "DROP TABLE app.source",
        "CREATE MATERIALIZED VIEW app.consume TO app.other AS SELECT id FROM app.topic",
        "CREATE MATERIALIZED VIEW app.later REFRESH EVERY 1 SECOND DEPENDS ON app.none ENGINE = Memory AS SELECT 1 AS id",
    ] {
        lab.sql(0, statement).await;
    }
    let stalled = ["buffer", "copy", "later", "topic"].map(|table| format!("{KIND} {table}"));
    let holds = |report: &Report| report.alarms_on_tables() == stalled;
    let report = lab.checks_until("--observe 0s --stuck-after 2s", KIND, holds).await;
    report.about(KIND, "buffer").mentions(KIND, &["is_small", "1 row not delivered"]);
    report.about(KIND, "copy").mentions(KIND, &["its source app.source"]);
    report.about(KIND, "later").mentions(KIND, &["DEPENDS ON"]);
    report.about(KIND, "topic").mentions(KIND, &["Check the brokers"]);
    lab.skimmer().await.finds(Source::Feeds, "is_small").await;

    for statement in [
        "ALTER TABLE app.small DROP CONSTRAINT is_small",
        "DROP VIEW app.copy",
        "DROP VIEW app.later",
        "DROP VIEW app.consume",
        "DROP TABLE app.topic",
    ] {
        lab.sql(0, statement).await;
    }
    server.until("SELECT count() = 2 FROM app.small").await.unwrap();
    lab.sees(&[]).await;
}

/// The rows are supplied, since an embedded engine runs every insert at once.
#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_asynchronous_insert_that_fails_is_named_unless_its_client_was_told() {
    const KIND: &str = "feed-stalled";
    let lab = Lab::start(Layout::new(1, 1)).await;
    for name in ["told", "untold", "sound"] {
        lab.servers[0].create_plain(name, "id UInt64", "").await.unwrap();
    }
    assert!(lab.servers[0].sql("INSERT INTO app.told VALUES ('x')").await.is_err());
    lab.flush_logs().await;
    lab.sql(
        0,
        "CREATE VIEW app.supplied AS
        SELECT today() AS event_date, now() - 20 AS event_time, now64(6) - 20 AS event_time_microseconds, 'app' AS database,
            arrayJoin(['told', 'untold', 'sound']) AS table, if(table = 'sound', '', 'Code: 27. Cannot parse input') AS exception,
            CAST(table != 'sound', 'Enum8(''Ok'' = 0, ''ParsingError'' = 1, ''FlushError'' = 2)') AS status",
    )
    .await;
    lab.sql(0, "CREATE TABLE system.asynchronous_insert_log AS app.supplied ENGINE = Memory").await;
    lab.sql(0, "INSERT INTO system.asynchronous_insert_log SELECT * FROM app.supplied").await;
    let report = lab.sees_on_tables(&["feed-stalled untold"]).await;
    report.mentions(KIND, &["Cannot parse input", "wait_for_async_insert"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_deduplicated_insert_is_a_loss_only_after_a_delete() {
    const KIND: &str = "insert-deduplicated";
    let lab = Lab::pair().await;
    let load = async |index: usize, table: &str, token: &str| {
        let settings = [("async_insert", "0"), ("insert_deduplication_token", token)];
        let insert = format!("INSERT INTO app.{table} VALUES (1, 1), (2, 2)");
        lab.servers[index].sql_with(&insert, &settings).await.unwrap();
    };
    for table in ["retried", "reloaded"] {
        lab.create(table, "").await.unwrap();
    }
    lab.servers[0].insert("retried", [7]).await.unwrap();
    lab.sql(0, "DELETE FROM app.retried WHERE id = 7").await;
    load(0, "retried", "").await;
    load(1, "retried", "").await;
    load(0, "reloaded", "").await;
    lab.sql(0, "DELETE FROM app.reloaded WHERE 1").await;
    load(0, "reloaded", "").await;
    assert_eq!(lab.rows(0, "app.reloaded").await, 0);
    lab.flush_logs().await;
    lab.sees_on_tables(&["insert-deduplicated reloaded"])
        .await
        .mentions(KIND, &["insert_deduplication_token"]);

    load(0, "reloaded", "again").await;
    assert_eq!(lab.rows(0, "app.reloaded").await, 2);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_view_that_loses_rows_in_silence_is_named_59091_72380() {
    const KIND: &str = "feed-stalled";
    let config = "<query_views_log><database>system</database><table>query_views_log</table></query_views_log>";
    let lab = Lab::start(Layout { config: config.into(), ..Layout::new(1, 1) }).await;
    for database in ["told", "untold", "renamed"] {
        for statement in [
            "CREATE DATABASE $",
            "CREATE TABLE $.source (id String) ENGINE = Null",
            "CREATE TABLE $.target (id UInt8) ENGINE = Null",
            "CREATE MATERIALIZED VIEW $.$ TO $.target AS SELECT throwIf(s.id = '$') AS id FROM $.source AS s",
        ] {
            lab.sql(0, &statement.replace('$', database)).await;
        }
    }
    lab.sql(0, "RENAME DATABASE renamed TO other").await;
    lab.servers[0].refuses("INSERT INTO told.source SELECT 'told'", 395).await.unwrap();
    lab.sql(
        0,
        "INSERT INTO untold.source SETTINGS materialized_views_ignore_errors = 1 SELECT 'untold'",
    )
    .await;
    lab.flush_logs().await;
    let report = lab.sees_on_tables(&["feed-stalled renamed", "feed-stalled untold"]).await;
    report.about(KIND, "untold").mentions(KIND, &["materialized_views_ignore_errors"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_view_that_drops_a_renamed_column_is_named_74481() {
    const KIND: &str = "view-mismatch";
    let lab = Lab::start(Layout::new(1, 1)).await;
    let server = &lab.servers[0];
    server.create_plain("source", "id UInt64", "").await.unwrap();
    let columns = "id UInt64, twice UInt64, extra UInt64, stamp UInt64 DEFAULT 7";
    for name in ["renamed", "trimmed"] {
        server.create_plain(name, columns, "").await.unwrap();
        let select = "SELECT id, id * 2 AS twice, id AS extra FROM app.source";
        lab.sql(0, &format!("CREATE MATERIALIZED VIEW app.to_{name} TO app.{name} AS {select}"))
            .await;
    }
    lab.sees(&[]).await;

    lab.sql(0, "ALTER TABLE app.renamed RENAME COLUMN twice TO doubled").await;
    lab.sql(0, "ALTER TABLE app.trimmed DROP COLUMN extra").await;
    lab.sql(0, "INSERT INTO app.source VALUES (1)").await;
    assert_eq!(lab.sql(0, "SELECT doubled FROM app.renamed").await, "0");
    let report = lab.sees_on_tables(&["view-mismatch to_renamed"]).await;
    report.about(KIND, "to_renamed").mentions(KIND, &["it selects twice", "leaves doubled"]);
    assert_eq!(report.about(KIND, "to_trimmed").finding(KIND)["severity"], "info");

    lab.sql(0, "ALTER TABLE app.renamed RENAME COLUMN doubled TO twice").await;
    lab.sql(0, "INSERT INTO app.source VALUES (2)").await;
    assert_eq!(lab.sql(0, "SELECT twice FROM app.renamed WHERE id = 2").await, "4");
    lab.sees(&[]).await;
}
