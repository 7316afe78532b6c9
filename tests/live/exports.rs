//! The reading side of exports: each layout's table is made in `system`, over real source parts.

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::{front::front, *};

const MISSING: &str = "Cannot find any of the exported parts for partition_id ''all'' to derive Iceberg partition values.";
const GONE: &str = "export-parts-gone";

struct Tasks<'a> {
    lab: &'a Lab,
    generation: u8,
}

impl<'a> Tasks<'a> {
    fn table(&self) -> &str {
        match self.generation {
            5 => "system.distributed_exports",
            4 => "system.partition_exports",
            _ => "system.replicated_partition_exports",
        }
    }

    async fn create(lab: &'a Lab, generation: u8) -> Self {
        let tasks = Self { lab, generation };
        let query_id = if generation > 0 { "query_id String," } else { "" };
        let exceptions = match generation {
            0 | 1 => "exception_replica String, last_exception String, exception_part String",
            _ => {
                "last_exception_per_replica Array(Tuple(replica String, message String, part String, time DateTime, count UInt64))"
            }
        };
        let files = if generation >= 3 {
            ", destination_file_paths Map(String, Array(String))"
        } else {
            ""
        };
        lab.everywhere(&format!(
            "CREATE TABLE {} (source_database String, source_table String, destination_database String, destination_table String,
                create_time DateTime, partition_id String, transaction_id String, {query_id} source_replica String, parts Array(String),
                parts_count UInt64, parts_to_do UInt64, status String, {exceptions}, exception_count UInt64 {files}) ENGINE = Memory",
            tasks.table()
        ))
        .await
        .unwrap();
        tasks
    }

    /// Makes this the one task, on both replicas. With an empty `part`, the error is the commit's.
    async fn set(&self, status: &str, error: &str, part: &str) {
        let exceptions = match self.generation {
            0 | 1 => format!("'s1r1', '{error}', '{part}'"),
            _ if error.is_empty() => "[]".into(),
            _ => format!("[('s1r1', '{error}', '{part}', now(), 41)]"),
        };
        let files = match self.generation {
            0..3 => "",
            _ if error.is_empty() || !part.is_empty() => ", map()",
            _ => {
                ", map('all_0_0_0', ['s3://lake/a.parquet'], 'all_1_1_0', ['s3://lake/b.parquet'])"
            }
        };
        let (query_id, count) = (
            if self.generation > 0 { "'the-alter'," } else { "" },
            if error.is_empty() { 0 } else { 41 },
        );
        self.lab.everywhere(&format!("TRUNCATE TABLE {}", self.table())).await.unwrap();
        self.lab.everywhere(&format!(
            "INSERT INTO {} SELECT 'app', 'events', 'app', 'lake', now() - 30, 'all', 'tx1', {query_id} 's1r1',
                ['all_0_0_0', 'all_1_1_0'], 2, 2, '{status}', {exceptions}, {count} {files}",
            self.table()
        ))
        .await
        .unwrap();
    }
}

fn lake_folder(server: &Server) -> PathBuf {
    server.data_folder().join("user_files/lake")
}

impl Lab {
    /// A source table with the two exported parts, and a destination.
    async fn with_source() -> Self {
        let lab = Self::pair().await;
        lab.create("events", "SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1, old_parts_lifetime = 480, cleanup_delay_period = 1, max_cleanup_delay_period = 1, cleanup_delay_period_random_add = 0").await.unwrap();
        lab.everywhere("CREATE TABLE app.lake (id UInt64) ENGINE = Memory").await.unwrap();
        lab.servers[0].insert("events", 1..=2).await.unwrap();
        lab.sql(1, "SYSTEM SYNC REPLICA app.events").await;
        lab
    }

    /// Makes the destination a real Iceberg table with this many snapshots.
    async fn make_lake(&self, snapshots: u8) {
        for server in &self.servers {
            let folder = lake_folder(server);
            server.sql("DROP TABLE app.lake SYNC").await.unwrap();
            let create = format!(
                "CREATE TABLE app.lake (id Int64) ENGINE = IcebergLocal('{}/')",
                folder.display()
            );
            server.sql(&create).await.unwrap();
            for id in 0..snapshots {
                let insert = format!("INSERT INTO app.lake SELECT {id}");
                server.sql_with(&insert, &[("allow_insert_into_iceberg", "1")]).await.unwrap();
            }
        }
    }

    /// Publishes the next version of the lake's metadata, as another writer would.
    fn commit_to_lake(&self, change: impl Fn(&mut Value)) {
        for server in &self.servers {
            let file = |version: u32| {
                lake_folder(server).join(format!("metadata/v{version}.metadata.json"))
            };
            let next = (1..).find(|&version| !file(version).exists()).unwrap();
            let mut metadata = serde_json::from_slice(&fs::read(file(next - 1)).unwrap()).unwrap();
            change(&mut metadata);
            fs::write(file(next), metadata.to_string()).unwrap();
        }
    }

    /// Returns its finding's id.
    async fn fail_export(&self) -> String {
        Tasks::create(self, 3).await.set("KILLED", "Export partition task timed out", "").await;
        self.log_the_alter().await;
        self.sees(&["export-failed"]).await.id("export-failed")
    }

    /// The sandbox cannot run the ALTER that starts an export, so its row is supplied.
    async fn log_the_alter(&self) {
        self.sql(0, "SYSTEM FLUSH LOGS").await;
        self.sql(0, "INSERT INTO system.query_log (type, event_date, query_id) SELECT 2, today(), 'the-alter'").await;
    }

    async fn merge_source(&self) {
        self.everywhere(
            "ALTER TABLE app.events RESET SETTING max_bytes_to_merge_at_max_space_in_pool",
        )
        .await
        .unwrap();
        self.sql(0, "OPTIMIZE TABLE app.events FINAL SETTINGS alter_sync = 2").await;
    }

    async fn clean_up(&self, index: usize) {
        self.sql(index, "ALTER TABLE app.events MODIFY SETTING old_parts_lifetime = 1").await;
        self.servers[index]
            .until("SELECT count() = 0 FROM system.parts WHERE table = 'events' AND level = 0")
            .await
            .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_task_is_followed_as_its_parts_are_merged_and_cleaned_up() {
    let mut lab = Lab::with_source().await;
    lab.run("check --observe 0s").await.exits(0).says("no EXPORT PARTITION");
    let tasks = Tasks::create(&lab, 3).await;
    tasks.set("PENDING", "", "").await;
    assert_eq!(lab.sees(&[]).await.0["exports"][0]["phase"], "uploading");
    lab.merge_source().await;
    lab.sees(&["export-at-risk"]).await;

    lab.clean_up(0).await;
    tasks.set("PENDING", MISSING, "").await;
    let report = lab.sees(&["export-peer-can-commit"]).await;
    let finding = report.finding("export-peer-can-commit");
    assert!(
        finding["summary"].as_str().unwrap().ends_with(&lab.id(1))
            && finding["remedies"][0].is_null()
    );

    lab.clean_up(1).await;
    lab.run("check --observe 0s")
        .await
        .exits(2)
        .says("its parts are gone")
        .says("s3://lake/b.parquet")
        .never_says("not certain");
    lab.sandbox.kill(0);
    lab.run("check --observe 0s").await.exits(2).says("not certain");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn every_generation_gives_one_row_and_one_finding() {
    let lab = Lab::with_source().await;
    lab.merge_source().await;
    lab.clean_up(0).await;
    lab.clean_up(1).await;
    for (generation, name) in (0..).zip(["G0/G1", "G0/G1", "G2", "G3", "G4", "G5"]) {
        let tasks = Tasks::create(&lab, generation).await;
        for error in [
            MISSING,
            "Code: 232. DB::Exception: No part all_0_0_0 in committed state. (NO_SUCH_DATA_PART)",
        ] {
            tasks.set("PENDING", error, "").await;
            let report = lab.sees(&[GONE]).await;
            let [export] = &report.0["exports"].as_array().unwrap()[..] else {
                panic!("{:#}", report.0)
            };
            assert_eq!(
                (&export["generation"], &export["phase"], &export["exception_count"]),
                (&name.into(), &"committing".into(), &41.into())
            );
            assert_eq!(
                report.finding(GONE)["orphaned_files"].as_array().unwrap().len(),
                if generation >= 3 { 2 } else { 0 }
            );
        }
        if generation == 5 {
            assert!(lab.sees(&[GONE]).await.remedies(GONE).is_empty());
            lab.act("kill-export tx1 --force").await.exits(1).says("are not known yet");
            assert!(!lab.home.journal().contains("KILL"));
        } else if generation == 4 {
            lab.act("kill-export tx1 --dry-run").await.exits(0);
        } else if generation == 1 {
            lab.everywhere(&format!(
                "ALTER TABLE {} UPDATE last_exception = '' WHERE 1",
                tasks.table()
            ))
            .await
            .unwrap();
            lab.run("check --observe 0s").await.exits(2).says("seem gone");
        }
        tasks.set("COMPLETED", MISSING, "").await;
        lab.run("check --observe 0s").await.exits(0);
        lab.everywhere(&format!("DROP TABLE {} SYNC", tasks.table())).await.unwrap();
    }
    lab.everywhere("CREATE TABLE system.partition_exports (novelty String) ENGINE = Memory")
        .await
        .unwrap();
    lab.run("check --observe 0s").await.exits(3).says("unknown layout");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_other_ways_for_a_task_to_go_wrong() {
    let lab = Lab::with_source().await;
    let tasks = Tasks::create(&lab, 4).await;
    tasks.set("PENDING", "Failpoint: export_partition_commit_always_throw", "").await;
    let id = lab.sees(&["export-held-by-failpoint"]).await.id("export-held-by-failpoint");
    let plan = lab.fix(&id, "--dry-run").await.exits(0);
    assert_eq!(
        plan.out.matches("SYSTEM DISABLE FAILPOINT export_partition_commit_always_throw").count(),
        2
    );
    tasks.set("PENDING", "Access Denied by S3", "all_0_0_0").await;
    lab.sees(&["export-failing"]).await;
    tasks.set("KILLED", "Export partition task timed out: exceeded", "").await;
    assert_eq!(
        lab.sees(&["export-failed"]).await.finding("export-failed")["orphaned_files"][0],
        "s3://lake/a.parquet"
    );

    tasks.set("PENDING", "", "").await;
    lab.everywhere("SYSTEM STOP MOVES app.events").await.unwrap();
    lab.fix(&lab.sees(&["export-stalled"]).await.id("export-stalled"), "")
        .await
        .exits(0)
        .says("SYSTEM START MOVES");
    lab.sees(&[]).await;
    lab.everywhere("ALTER TABLE system.partition_exports UPDATE create_time = now() - 900 WHERE 1")
        .await
        .unwrap();
    lab.run("check --observe 0s")
        .await
        .exits(1)
        .says("nothing is uploaded, and no error is recorded");

    lab.sql(0, "CREATE TABLE default.uploads ENGINE = Memory AS SELECT 'app' AS source_database, 'events' AS source_table, 'app' AS destination_database,
            'lake' AS destination_table, 'all_0_0_0' AS part_name, 800.0 AS elapsed, toUInt64(5) AS rows_read, toUInt64(9) AS total_rows_to_read").await;
    lab.sql(0, "CREATE TABLE system.exports AS default.uploads").await;
    lab.sql(0, "INSERT INTO system.exports SELECT * FROM default.uploads").await;
    lab.run("check").await.exits(1).says("its uploads move no rows");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_timeout_and_the_settings_come_from_whichever_node_has_them() {
    let lab = Lab::with_source().await;
    Tasks::create(&lab, 4).await.set("PENDING", "", "").await;
    let timeout = async || timeout_in(&lab.sees(&[]).await);
    assert_eq!(timeout().await, ("guess".into(), 24));
    lab.everywhere("SYSTEM FLUSH LOGS").await.unwrap();
    lab.sql(0, "INSERT INTO system.query_log (type, event_date, query_id, Settings) SELECT 2, today(), 'the-alter', map('export_merge_tree_partition_task_timeout_seconds', '7200', 'output_format_parquet_data_page_size', '7')").await;
    assert_eq!(timeout().await, ("query_log".into(), 2));

    // Only Antalya writes a manifest to Keeper, so reads of Keeper are led to this table.
    lab.sql(1, r#"CREATE TABLE default.keeper_1 ENGINE = Memory AS SELECT '/tables/1/events/exports/all.app.lake' AS path,
        'metadata.json' AS name, '{"transaction_id":"tx1","task_timeout_seconds":18000,"parquet_compression_method":"gzip","parquet_row_group_size":123}' AS value"#).await;
    let proxy =
        front(&lab.servers[1], |sql| Ok(sql.replace("system.zookeeper", "default.keeper_1"))).await;
    let report = lab.home.run(&format!("check --format json --url {proxy}")).await.report();
    assert_eq!(timeout_in(&report), ("keeper".into(), 5));

    // One node shows the manifest, and the other has the ALTER in its log.
    lab.everywhere("ALTER TABLE system.partition_exports UPDATE status = 'FAILED' WHERE 1")
        .await
        .unwrap();
    let report =
        lab.home.run(&format!("check --format json --observe 0s --url {proxy}")).await.report();
    report.mentions(
        "export-failed",
        &["compression_method = 'gzip'", "row_group_size = '123'", "page_size = '7'"],
    );
}

/// The first export's timeout: its origin, and the hours left.
fn timeout_in(report: &Report) -> (String, u64) {
    let export = &report.0["exports"][0];
    let origin = export["timeout_origin"].as_str().unwrap().to_owned();
    (origin, export["seconds_left"].as_u64().unwrap().div_ceil(3600))
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_first_snapshot_of_another_writer_casts_no_doubt_on_the_commit() {
    let lab = Lab::with_source().await;
    let id = lab.fail_export().await;
    lab.make_lake(1).await;
    assert_eq!(
        lab.sql(0, "SELECT parent_id FROM system.iceberg_history").await,
        u64::MAX.to_string()
    );
    lab.fix(&id, "--dry-run").await.exits(0);
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_expired_snapshot_is_a_doubt_and_a_marked_one_forbids_a_second_export() {
    let lab = Lab::with_source().await;
    let id = lab.fail_export().await;
    lab.make_lake(2).await;
    lab.commit_to_lake(|metadata| {
        for list in ["snapshots", "snapshot-log"] {
            metadata[list].as_array_mut().unwrap().remove(0);
        }
    });
    lab.fix(&id, "--dry-run").await.needs_force();
    lab.fix(&id, "--dry-run --force").await.exits(0);
    lab.commit_to_lake(|metadata| {
        metadata["snapshots"][0]["summary"]["clickhouse.export-partition-transaction-id"] =
            "tx1".into();
    });
    lab.fix(&id, "--remedy kill-then-re-export --force").await.exits(1).says("Do not export again");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_second_export_is_guarded_by_the_destination_the_partition_and_its_mutations() {
    let lab = Lab::with_source().await;
    let id = lab.fail_export().await;
    // A destination that is not Iceberg cannot show whether the commit landed.
    lab.fix(&id, "").await.needs_force();

    lab.make_lake(0).await;
    lab.fix(&id, "--dry-run")
        .await
        .exits(0)
        .says("Today's rows")
        .never_says("cannot be carried over");
    // Upstream ClickHouse does not know the statement, and its refusal has to come through.
    lab.fix(&id, "").await.exits(1).says("Code: 62");
    assert!(lab.home.journal().contains("s3://lake/a.parquet"));

    lab.everywhere("SYSTEM STOP MERGES app.events").await.unwrap();
    lab.sql(0, "ALTER TABLE app.events DELETE WHERE id = 1").await;
    lab.servers[0].until("SELECT count() FROM system.mutations").await.unwrap();
    lab.fix(&id, "--force").await.exits(1).says("is pending");
    lab.sql(0, "ALTER TABLE app.events DROP PARTITION ID 'all'").await;
    lab.fix(&id, "--force").await.exits(1).says("no longer exists");
}
