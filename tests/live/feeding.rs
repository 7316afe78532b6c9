//! The repairs of what feeds a table. Their statements answer Ok whatever happens.

use chtriage::harness::{Incident, Layout};

use crate::Lab;

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_rejected_file_is_sent_without_the_limit_that_rejects_it() {
    const KIND: &str = "distributed-sends-failing";
    let mut lab = Lab::start(Incident::DistributedBatchRejected.layout()).await;
    Incident::DistributedBatchRejected.stage(&mut lab.sandbox).await.unwrap();
    let (table, report) = (
        format!("app.{}", Incident::DistributedBatchRejected.table()),
        lab.sees_among_others("--observe 0s", KIND).await,
    );
    lab.sql(0, &format!("SYSTEM STOP DISTRIBUTED SENDS {table}")).await;
    lab.act(&format!("flush-distributed {table} --node {}", lab.id(0)))
        .await
        .needs_force()
        .says("all the same");
    lab.sql(0, &format!("SYSTEM START DISTRIBUTED SENDS {table}")).await;
    lab.fix(&report.id(KIND), "")
        .await
        .exits(0)
        .says("max_partitions_per_insert_block = 0")
        .says("Cured");
    assert_eq!(
        lab.sql(0, "SELECT sum(data_files + broken_data_files) FROM system.distribution_queue")
            .await,
        "0"
    );
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_file_that_a_flush_sets_aside_is_reported() {
    let (lab, _) = Lab::staged(Incident::DistributedSendsStopped).await;
    let folder = lab
        .sql(0, "SELECT data_path FROM system.distribution_queue WHERE data_files > 0 LIMIT 1")
        .await;
    let mut files = std::fs::read_dir(lab.servers[0].data_folder().join(folder))
        .unwrap()
        .map(|file| file.unwrap().path());
    let file = files.find(|file| file.is_file()).unwrap();
    let whole = std::fs::read(&file).unwrap();
    std::fs::write(file, &whole[..whole.len() - 9]).unwrap();
    let flush = format!(
        "flush-distributed app.{} --node {} --force",
        Incident::DistributedSendsStopped.table(),
        lab.id(0)
    );
    lab.act(&flush).await.exits(1).says("1 damaged file aside");
    lab.act(&flush).await.says("No flush sends those");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_dictionary_and_a_view_are_judged_by_their_rows() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let server = &lab.servers[0];
    server.create_plain("source", "id UInt64", "").await.unwrap();
    server.insert("source", [1]).await.unwrap();
    let source = format!(
        "CLICKHOUSE(HOST '{}' PORT {} DB 'app' TABLE 'source')",
        server.host, server.native
    );
    lab.sql(0, &format!("CREATE DICTIONARY app.d (id UInt64) PRIMARY KEY id SOURCE({source}) LAYOUT(HASHED()) LIFETIME(0)")).await;
    lab.sql(0, "CREATE MATERIALIZED VIEW app.v REFRESH EVERY 1 SECOND ENGINE = MergeTree ORDER BY id AS SELECT id FROM app.source").await;
    server.until("SELECT count() = 1 FROM app.v").await.unwrap();
    let stop = async || {
        lab.sql(0, "SYSTEM STOP VIEW app.v").await;
        server.until("SELECT status = 'Disabled' AND last_refresh_time < now() - 2 FROM system.view_refreshes").await.unwrap();
    };
    stop().await;
    assert_eq!(lab.rows(0, "app.d").await, 1);

    server.insert("source", [2]).await.unwrap();
    lab.act("reload-dictionary app.d").await.exits(0).says("it has 2 rows, and had 1");
    lab.fix(&lab.finding_on("view-stopped", "v").await, "")
        .await
        .exits(0)
        .says("has 2 rows, and had 1");
    lab.act("start-view app.source").await.exits(1).says("does not apply");

    stop().await;
    lab.sql(0, "TRUNCATE TABLE app.source").await;
    lab.act("reload-dictionary app.d").await.exits(1).says("it is empty now, and had 2 rows");
    lab.act("start-view app.v").await.exits(1).says("empty, which had 2 rows").says("has 2 rows");
}
