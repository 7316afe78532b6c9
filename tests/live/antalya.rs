//! An export that never commits, from its start to its cure, on a real Altinity Antalya server.
//!
//! `CLICKHOUSE_BIN` is that server, of a release whose commit needs the exported parts.
//! `CHTRIAGE_TEST_S3_URL`, `_KEY` and `_SECRET` name a throwaway bucket.

use crate::*;

const FAILPOINT: &str = "export_partition_commit_always_throw";
const ICEBERG: [(&str, &str); 1] = [("allow_insert_into_iceberg", "1")];

fn bucket(part: &str) -> String {
    let name = format!("CHTRIAGE_TEST_S3_{part}");
    std::env::var(&name).unwrap_or_else(|_| panic!("set {name}; .ci/run antalya starts a bucket"))
}

#[tokio::test]
#[ignore = "needs an Altinity Antalya binary, and a bucket"]
async fn on_antalya_an_export_whose_parts_are_gone_is_named_and_exported_again() {
    let folder = format!(
        "{}/{}/",
        bucket("URL").trim_end_matches('/'),
        chrono::Utc::now().timestamp_micros()
    );
    let (key, secret) = (bucket("KEY"), bucket("SECRET"));
    let config = "<allow_experimental_export_merge_tree_partition>1</allow_experimental_export_merge_tree_partition>";
    let mut lab = Lab::start(Layout { config: config.into(), ..Layout::new(1, 1) }).await;
    lab.sql(0, "CREATE DATABASE app").await;
    lab.sql(0, "CREATE TABLE app.events (id Int64, day Date) ENGINE = ReplicatedMergeTree('/events', '{replica}')
        PARTITION BY toYYYYMM(day) ORDER BY id
        SETTINGS old_parts_lifetime = 1, cleanup_delay_period = 1, max_cleanup_delay_period = 1, cleanup_delay_period_random_add = 0").await;
    lab.sql(0, "INSERT INTO app.events VALUES (1, '2024-03-20'), (2, '2024-03-20')").await;
    let lake = format!(
        "CREATE TABLE app.lake (id Int64, day Date) ENGINE = IcebergS3('{folder}', '{key}', '{secret}') PARTITION BY toRelativeDayNum(day)"
    );
    lab.servers[0].sql_with(&lake, &ICEBERG).await.unwrap();
    assert_eq!(lab.rows(0, "app.lake").await, 0);
    lab.run("check --observe 0s").await.exits(0).never_says("no EXPORT PARTITION");

    lab.sql(0, &format!("SYSTEM ENABLE FAILPOINT {FAILPOINT}")).await;
    let export = "ALTER TABLE app.events EXPORT PARTITION ID '202403' TO TABLE app.lake
        SETTINGS output_format_parquet_compression_method = 'gzip'";
    lab.servers[0].sql_with(export, &ICEBERG).await.unwrap();
    lab.sees_among_others("--observe 0s", "export-held-by-failpoint").await;

    // A running server holds on to the exported parts. After a restart, it does not.
    lab.sql(0, "INSERT INTO app.events VALUES (3, '2024-03-20')").await;
    lab.sql(0, "OPTIMIZE TABLE app.events FINAL").await;
    let still_held =
        format!("<fail_points_active><{FAILPOINT}>1</{FAILPOINT}></fail_points_active>");
    lab.sandbox.restart_with(0, &still_held).await.unwrap();
    let are_gone = "SELECT count() = 0 FROM system.parts WHERE table = 'events' AND level = 0";
    lab.servers[0]
        .until(are_gone)
        .await
        .expect("this release keeps the exported parts, so it lacks the fault");
    lab.act(&format!("disable-failpoint {FAILPOINT} --force")).await.exits(0);

    let report = lab.sees_among_others("--observe 0s", "export-parts-gone").await;
    report.mentions(
        "export-parts-gone",
        &[".parquet", "output_format_parquet_compression_method = 'gzip'"],
    );
    assert_eq!(lab.rows(0, "app.lake").await, 0);
    lab.fix(&report.id("export-parts-gone"), "--wait 3m").await.exits(0).never_says(&secret);
    lab.servers[0].until("SELECT count() = 3 AND uniqExact(id) = 3 FROM app.lake").await.unwrap();
    lab.sees(&[]).await;
}
