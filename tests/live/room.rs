//! Who holds a disk or the memory that has run out.

use crate::*;

const NOISE: &str = "SELECT number, randomString(1000) FROM numbers";

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_statement_that_empties_a_log_runs_on_the_full_disk() {
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.servers[0].create_plain("history", "id UInt64, noise String", "").await.unwrap();
    lab.sql(0, &format!("INSERT INTO app.history {NOISE}(9000)")).await;
    Incident::DiskFull.stage(&mut lab.sandbox).await.unwrap();
    let report = lab.sees(&["disk-full"]).await;
    report.mentions(
        "disk-full",
        &["keep_free_space_bytes", "table app.history", "nothing accounts for"],
    );

    // Hard links take no room.
    for log in ["trace_log_0", "text_log"] {
        lab.sql(0, &format!("CREATE TABLE system.{log} CLONE AS app.history")).await;
    }
    lab.sql(0, "DROP TABLE app.history SYNC").await;
    for _ in 0..2 {
        let report = lab.sees(&["disk-full"]).await;
        let advice = report.finding("disk-full")["advice"].as_array().unwrap();
        let statement = advice.iter().find_map(|line| line.as_str()?.split_once("is not needed: "));
        lab.sql(0, statement.unwrap().1).await;
    }
    let left = "SELECT count() FROM system.parts WHERE table IN ('trace_log_0', 'text_log') AND bytes_on_disk > 1e6";
    lab.servers[0].until(&format!("SELECT ({left}) = 0")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn each_holder_of_a_disk_is_named_with_its_size() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    for (name, thousands) in [("kept", 2), ("detached", 3), ("dropped", 4), ("merged", 5)] {
        lab.servers[0].create_plain(name, "id UInt64, noise String", "").await.unwrap();
        lab.sql(0, &format!("INSERT INTO app.{name} {NOISE}({thousands}000)")).await;
    }
    lab.flush_logs().await;
    for statement in [
        "ALTER TABLE app.detached DETACH PARTITION tuple()",
        "DROP TABLE app.dropped",
        "OPTIMIZE TABLE app.merged FINAL",
        &format!("CREATE TABLE app.log ENGINE = Log AS {NOISE}(6000)"),
        "CREATE TABLE app.spread AS app.kept ENGINE = Distributed(sandbox, app, kept)",
        "SYSTEM STOP DISTRIBUTED SENDS app.spread",
        &format!("INSERT INTO app.spread {NOISE}(7000) SETTINGS prefer_localhost_replica = 0"),
        "CREATE DATABASE chtriage_safety",
        "CREATE TABLE chtriage_safety.shared CLONE AS app.kept",
        &format!("CREATE TABLE chtriage_safety.alone ORDER BY () AS {NOISE}(8000)"),
        "CREATE TABLE system.query_log_0 AS system.query_log",
        &format!("INSERT INTO system.query_log_0 (read_rows, query) {NOISE}(9000)"),
    ] {
        lab.sql(0, statement).await;
    }
    let skimmer = lab.skimmer().await;
    let Reading::Storage(disks) = &*skimmer.skim(&Source::Storage).await else { panic!() };
    let holdings = &disks[0].holdings;
    let large = holdings
        .accounted()
        .filter(|holding| holding.bytes > 1_000_000 && holding.kind != Held::Reserved);
    assert_eq!(
        Vec::from_iter(large.map(|holding| format!("{} MB {holding}", holding.bytes / 1_000_000))),
        [
            "9 MB log table system.query_log_0",
            "8 MB safety copy chtriage_safety.alone",
            "7 MB Distributed files of app.spread",
            "6 MB table app.log",
            "5 MB table app.merged",
            "5 MB outdated parts of app.merged",
            "4 MB dropped table app.dropped",
            "3 MB detached parts of app.detached",
            "2 MB table app.kept",
        ]
    );
    assert!(holdings.unread.is_empty() && holdings.unaccounted() > 0, "{holdings:?}");
    lab.run("check --observe 0s").await.never_says("disk-full").never_says("accounts for");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_dictionary_that_holds_the_memory_is_named_and_no_query_is_blamed() {
    const KIND: &str = "server-overloaded";
    let config = "<max_server_memory_usage>1500000000</max_server_memory_usage>".into();
    let lab = Lab::start(Layout { config, ..Layout::new(1, 1) }).await;
    let server = &lab.servers[0];
    server.create_plain("words", "id UInt64, word String", "").await.unwrap();
    for statement in [
        "INSERT INTO app.words SELECT number, repeat('x', 1000) FROM numbers(700000) SETTINGS max_block_size = 10000, min_insert_block_size_rows = 50000",
        "CREATE TABLE app.recent ENGINE = Memory AS SELECT * FROM app.words LIMIT 50000",
        &format!(
            "CREATE DICTIONARY app.lookup (id UInt64, word String) PRIMARY KEY id LAYOUT(HASHED()) LIFETIME(0)
            SOURCE(CLICKHOUSE(HOST '{}' PORT {} DB 'app' TABLE 'words'))",
            server.host, server.native
        ),
        "SYSTEM RELOAD DICTIONARY app.lookup",
    ] {
        lab.sql(0, statement).await;
    }
    lab.sees(&[]).await;

    let _client = server.background(async |server| {
        loop {
            let _ = server.sql("SELECT length(range(100000000 + materialize(toUInt64(0))))").await;
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    });
    let report = lab.sees_among_others("--observe 3s", KIND).await;
    report.mentions(
        KIND,
        &["is in dictionary app.lookup", "in-memory table app.recent", "nothing accounts for"],
    );
    let finding = report.finding(KIND).to_string();
    assert!(!finding.contains("kill-query"), "{finding}");
}
