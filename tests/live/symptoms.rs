//! Faults that show only in an error or a difference, each after its harmless look-alike.

use crate::{front::front, *};

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn each_known_error_has_the_servers_own_name() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    for (code, name, ..) in KNOWN_ERRORS {
        assert_eq!(lab.sql(0, &format!("SELECT errorCodeToName({code})")).await, *name);
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_refreshable_view_is_named_once_it_fails_and_can_be_ignored() {
    const KIND: &str = "view-refresh-failing";
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, "CREATE MATERIALIZED VIEW app.report REFRESH EVERY 1 SECOND ENGINE = Memory AS SELECT intDiv(1, id) AS share FROM app.t").await;
    lab.sees(&[]).await;
    lab.servers[0].insert("t", [0]).await.unwrap();
    let report = lab.sees(&[KIND]).await;
    report.mentions(KIND, &["ILLEGAL_DIVISION"]);
    lab.skimmer().await.finds(Source::ViewRefreshes, "ILLEGAL_DIVISION").await;

    let check = async |flags: &str| lab.run(&format!("check --observe 0s {flags}")).await;
    check("--table app.report").await.exits(1);
    check("--table app.t").await.exits(0);
    check("--fail-on critical").await.exits(0).says(KIND);
    check(&format!("--ignore {KIND}")).await.exits(0).says(KIND);
    let by_id = check(&format!("--ignore {} --format json", report.id(KIND))).await.exits(0);
    assert_eq!(by_id.report().0["ignored"][0]["kind"], KIND);
    check("--ignore no-such-kind").await.exits(3).says("no kind of finding");

    lab.sql(0, "TRUNCATE TABLE app.t").await;
    lab.sql(0, &crate::advice::advised(&report, KIND, "SYSTEM REFRESH VIEW")).await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_migration_that_fails_on_one_shard_is_named_until_it_is_sent_again() {
    const KIND: &str = "ddl-partly-failed";
    const ALTER: &str = "ALTER TABLE app.t ON CLUSTER sandbox ADD COLUMN IF NOT EXISTS note String";
    let lab = Lab::start(Layout::on_one_host(2, 1)).await;
    // One that fails everywhere has changed nothing.
    assert!(lab.servers[0].sql(ALTER).await.is_err());
    lab.sees(&[]).await;

    lab.servers[0].create_plain("t", Sandbox::COLUMNS, "").await.unwrap();
    assert!(lab.servers[0].sql(ALTER).await.is_err());
    let report = lab.sees(&[KIND]).await;
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(1)]));
    report.mentions(KIND, &["UNKNOWN_DATABASE", "ADD COLUMN"]);

    lab.servers[1].create_plain("t", Sandbox::COLUMNS, "").await.unwrap();
    lab.sql(0, ALTER).await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn shards_whose_columns_differ_are_named_with_the_column() {
    const KIND: &str = "schemas-differ";
    const ALTER: &str = "ALTER TABLE app.t ADD COLUMN note String";
    let lab = Lab::start(Layout::new(2, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.sql(0, ALTER).await;
    lab.sees(&[KIND]).await.mentions(KIND, &["note String"]);
    lab.sql(1, ALTER).await;
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_plain_table_that_differs_is_a_warning_only_under_a_distributed_table() {
    const KIND: &str = "rows-differ";
    let lab = Lab::pair().await;
    for server in &lab.servers {
        server.create_plain("t", Sandbox::COLUMNS, "").await.unwrap();
    }
    lab.servers[0].insert("t", [1]).await.unwrap();
    assert_eq!(lab.sees(&[]).await.finding(KIND)["severity"], "info");
    lab.sql(0, "CREATE TABLE app.all AS app.t ENGINE = Distributed(sandbox, app, t)").await;
    lab.sees(&[KIND]).await.mentions(KIND, &["app.all"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_part_that_is_found_broken_is_named() {
    const KIND: &str = "broken-parts";
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.servers[0].create_plain("t", Sandbox::COLUMNS, "").await.unwrap();
    lab.servers[0].insert("t", [1]).await.unwrap();
    let part = lab.sql(0, "SELECT path FROM system.parts WHERE table = 't'").await;
    lab.sandbox.kill(0);
    std::fs::write(lab.servers[0].data_folder().join(part).join("checksums.txt"), "torn").unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.sees(&[KIND]).await.mentions(KIND, &["all_1_1_0"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn backups_that_fail_are_named_until_one_succeeds() {
    const KIND: &str = "backup-failed";
    let config = "<backups><allowed_path>backups</allowed_path></backups>".into();
    let lab = Lab::start(Layout { config, ..Layout::new(1, 1) }).await;
    lab.create("t", "").await.unwrap();
    let back_up = async |table: &str, to: &str| {
        lab.servers[0].sql(&format!("BACKUP TABLE app.{table} TO File('{to}')")).await.is_ok()
    };
    assert!(!back_up("gone", "first").await);
    assert_eq!(lab.sees(&[]).await.finding(KIND)["severity"], "info");
    assert!(!back_up("gone", "second").await);
    lab.skimmer().await.finds(Source::Backups, "BACKUP_FAILED").await;
    lab.sees(&[KIND]).await;
    lab.servers[0].until("SELECT max(start_time) + 1 < now() FROM system.backups").await.unwrap();
    assert!(back_up("t", "third").await);
    lab.sees(&[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_replica_that_does_not_follow_its_database_is_named() {
    const KIND: &str = "database-queue-stuck";
    const FAILPOINT: &str = "FAILPOINT database_replicated_stop_entry_execution";
    let lab = Lab::pair().await;
    lab.everywhere("CREATE DATABASE shop ENGINE = Replicated('/shop', '{shard}', '{replica}')")
        .await
        .unwrap();
    lab.sql(0, "CREATE TABLE shop.first (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id")
        .await;
    lab.sees_with("--observe 4s", &[]).await;
    lab.sql(1, &format!("SYSTEM ENABLE {FAILPOINT}")).await;
    let create = "CREATE TABLE shop.second (id UInt64) ENGINE = Memory";
    lab.servers[0].sql_with(create, &[("distributed_ddl_task_timeout", "0")]).await.unwrap();
    let report = lab.sees_among_others("--observe 4s", KIND).await;
    assert_eq!(report.finding(KIND)["nodes"], serde_json::json!([lab.id(1)]));
    lab.sql(1, &format!("SYSTEM DISABLE {FAILPOINT}")).await;
    lab.sees_with("--observe 4s", &[]).await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_statement_that_hangs_for_no_known_cause_is_still_reported() {
    const KIND: &str = "statement-stuck";
    const FLAGS: &str = "--observe 3s --stuck-after 2s";
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.sql(0, "CREATE DATABASE app").await;
    lab.sql(
        0,
        "CREATE MATERIALIZED VIEW app.slow REFRESH EVERY 1 HOUR ENGINE = Memory \
        AS SELECT sum(sleepEachRow(0.1)) AS total FROM numbers(36000) SETTINGS max_block_size = 1",
    )
    .await;
    lab.sees_with(FLAGS, &[]).await;
    let _waiting = lab.servers[0].hang("SYSTEM WAIT VIEW app.slow").await.unwrap();
    lab.sees_with(FLAGS, &[KIND]).await.mentions(KIND, &["SYSTEM WAIT VIEW"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_dictionary_that_cannot_reload_is_named_70712() {
    const KIND: &str = "dictionary-failing";
    const RELOAD: &str = "SYSTEM RELOAD DICTIONARY app.names";
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.servers[0].create_plain("t", "id UInt64, name String", "").await.unwrap();
    let port = lab.sql(0, "SELECT tcpPort()").await;
    let source =
        format!("CLICKHOUSE(HOST '{}' PORT {port} DB 'app' TABLE 't')", lab.servers[0].host);
    lab.sql(0, &format!("CREATE DICTIONARY app.names (id UInt64, name String) PRIMARY KEY id SOURCE({source}) LAYOUT(HASHED()) LIFETIME(0)")).await;
    lab.sql(0, RELOAD).await;
    lab.sees(&[]).await;
    lab.sql(0, "ALTER TABLE app.t RENAME COLUMN name TO title").await;
    assert!(lab.servers[0].sql(RELOAD).await.is_err());
    lab.sees(&[KIND]).await.mentions(KIND, &["UNKNOWN_IDENTIFIER"]);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_dictionary_whose_loads_have_stopped_is_named_103183() {
    const KIND: &str = "dictionary-failing";
    let lab = Lab::start(Layout::new(1, 1)).await;
    let server = &lab.servers[0];
    server.create_plain("t", "id UInt64", "").await.unwrap();
    let port = lab.sql(0, "SELECT tcpPort()").await;
    let create = async |name: &str, more: &str, layout: &str| {
        let source =
            format!("CLICKHOUSE(HOST '{}' PORT {port} DB 'app' TABLE 't' {more})", server.host);
        lab.sql(0, &format!("CREATE DICTIONARY app.{name} (id UInt64) PRIMARY KEY id SOURCE({source}) LAYOUT({layout}) LIFETIME(1)")).await;
        lab.sql(0, &format!("SYSTEM RELOAD DICTIONARY app.{name}")).await;
    };
    create("stale", "", "HASHED()").await;
    create("unchanged", "INVALIDATE_QUERY 'SELECT 1'", "HASHED()").await;
    create("cached", "", "CACHE(SIZE_IN_CELLS 10)").await;
    // One thread schedules every load. An embedded engine does not even start it.
    let hang =
        "INVALIDATE_QUERY 'SELECT sum(sleep(1)) FROM numbers(600) SETTINGS max_block_size = 1'";
    create("hanging", hang, "HASHED()").await;
    server
        .until("SELECT min(last_successful_update_time < now() - 15) FROM system.dictionaries")
        .await
        .unwrap();
    lab.sees(&[]).await;

    // In place of waiting for ten minutes.
    let url = front(server, |sql| Ok(sql.replace("lifetime_max + 600", "lifetime_max + 10"))).await;
    let report =
        lab.home.run(&format!("check --observe 0s --format json --url {url}")).await.report();
    assert_eq!(report.alarms_on_tables(), ["dictionary-failing stale"]);
    report.mentions(KIND, &["LIFETIME is over"]);
    lab.sql(0, "INSERT INTO app.t VALUES (1)").await;
    lab.act("reload-dictionary app.stale").await.exits(0).says("it has 1 row, and had 0");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn replicas_with_a_keeper_path_each_are_named_56400() {
    const KIND: &str = "replicas-unlinked";
    let lab = Lab::pair().await;
    lab.create("linked", "").await.unwrap();
    lab.sees(&[]).await;
    lab.everywhere("CREATE TABLE app.apart (id UInt64) ENGINE = ReplicatedMergeTree('/apart/{replica}', '{replica}') ORDER BY id").await.unwrap();
    assert_eq!(lab.sees(&[KIND]).await.finding(KIND)["table"], "apart");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_drop_that_waits_for_a_refresh_on_a_silent_source_is_reported_83626() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.sql(0, "CREATE DATABASE app").await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let source = format!(
        "CREATE TABLE default.far (id UInt64) ENGINE = URL('http://{}/', CSV)",
        silent.local_addr().unwrap()
    );
    lab.sql(0, &source).await;
    lab.sql(0, "CREATE MATERIALIZED VIEW app.copy REFRESH EVERY 1 HOUR ENGINE = MergeTree ORDER BY id AS SELECT id FROM default.far").await;
    let _connection = silent.accept().unwrap();
    let _dropping = lab.servers[0].hang("DROP TABLE app.copy").await.unwrap();
    lab.sees(&["statement-stuck"])
        .await
        .mentions("statement-stuck", &["DROP TABLE", "default.far"]);
}
