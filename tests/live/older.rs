//! Every read, on older versions.

use crate::{skims::Skimmer, *};

#[tokio::test]
#[ignore = "needs throwaway servers of older versions, named in CHTRIAGE_OLDER_URLS"]
async fn every_read_runs_on_older_servers() {
    for url in std::env::var("CHTRIAGE_OLDER_URLS").unwrap().split(',') {
        let client = clickhouse::Client::default().with_url(url);
        // Embedded engines keep no query_log. This one has the columns that are read.
        for statement in [
            "CREATE DATABASE IF NOT EXISTS older ENGINE = Atomic",
            "CREATE OR REPLACE TABLE older.t (id UInt64, INDEX by_id id TYPE minmax, PROJECTION newest (SELECT id ORDER BY -id)) ENGINE = MergeTree ORDER BY id TTL toDate(id) + INTERVAL 100 YEAR SETTINGS parts_to_throw_insert = 3",
            "CREATE OR REPLACE TABLE older.buffer (id UInt64) ENGINE = Buffer(older, t, 1, 10, 100, 1, 9, 1, 9)",
            "SYSTEM STOP MERGES older.t",
            "INSERT INTO older.t SELECT * FROM numbers(3) SETTINGS max_block_size = 1, min_insert_block_size_rows = 1",
            "ALTER TABLE older.t DELETE WHERE id = 1 SETTINGS mutations_sync = 0",
            "CREATE TABLE IF NOT EXISTS system.query_log ENGINE = Memory AS SELECT CAST('QueryFinish', 'Enum8(''QueryStart'' = 1, ''QueryFinish'' = 2)') AS type,
                today() AS event_date, now() AS event_time, now64(6) AS event_time_microseconds, toUInt64(1) AS query_duration_ms,
                'default' AS current_database, 'SYSTEM STOP MERGES older.t' AS query, 'System' AS query_kind, ['older.t'] AS tables,
                0 AS exception_code, '' AS exception, 'someone' AS user, toIPv6('::1') AS address, '' AS initial_query_id,
                '' AS query_id, 1 AS is_initial_query, emptyArrayString() AS views, map('a', 'b') AS Settings, toUInt64(7) AS normalized_query_hash",
            "INSERT INTO system.query_log SELECT * REPLACE ('Select' AS query_kind, 60 AS exception_code) FROM system.query_log LIMIT 1",
            "CREATE TABLE IF NOT EXISTS system.part_log ENGINE = Memory AS SELECT CAST('NewPart', 'Enum8(''NewPart'' = 1)') AS event_type,
                today() AS event_date, now() - 60 AS event_time, now64(6) - 60 AS event_time_microseconds, 'older' AS database, 't' AS table,
                'all' AS partition_id, 'all_1_1_0' AS part_name, toUInt16(389) AS error, '' AS exception",
        ] {
            let sent = tokio::time::timeout(common::PATIENCE, client.query_raw(statement).execute());
            sent.await.expect(statement).unwrap();
        }
        let rig = Rig::real(url).await;
        let snapshot = rig.0.watch().observe(Duration::ZERO).await;
        assert_eq!(snapshot.diagnosis.gaps, [], "{url}");
        assert_eq!(rig.kinds().await, [(Kind::MergesStopped, Severity::Critical)], "{url}");

        let (node, table) =
            (&snapshot.history.topology.members[0].id, || TableName::new("older", "t"));
        for source in [
            Source::FailpointNames,
            Source::TableQueue(table()),
            Source::TableMutations(table()),
            Source::Columns(table()),
            Source::UnpulledLog(table()),
            Source::UnpulledMutations(table()),
            Source::Deduplications(table()),
            Source::TableSize(table()),
            Source::Queue,
            Source::Refreshes,
            Source::Feeds,
            Source::Overdue,
            Source::Sessions,
            Source::FailuresAround(ServerTime(1_800_000_000)),
            Source::Partitions(table()),
            Source::PartWritten(table(), "all_1_1_0".into()),
            Source::Removals(table()),
            Source::Enrolment(table()),
            Source::Definition(table()),
            Source::Presence(table()),
            Source::Intake(table()),
            Source::LastLoss(table()),
            Source::KeeperRole,
            Source::InsertQuorums,
            Source::WaitSettings,
            Source::Refusals,
            Source::FailedQueries,
            Source::PartFailures,
            Source::DroppedInserts,
            Source::LastSuccess(Box::new(Shape { hash: "7".into(), ..Shape::default() })),
            Source::DroppedTables,
            Source::DatabaseReplicas,
            Source::Distribution,
            Source::DdlQueue,
            Source::DdlTasks,
            Source::Databases,
            Source::Macros,
            Source::TrialRead(table(), None),
            Source::TrialRead(table(), Some("all_1_1_0".into())),
            Source::DetachedParts(table()),
            Source::Uploads,
            Source::Peers(table()),
            Source::Entries(table()),
            Source::Parts(table(), None),
            Source::Parts(table(), Some("all".into())),
            Source::PartReads(table()),
            Source::ExpiredParts(table()),
            Source::ExportDetail(Box::default()),
            Source::ExportCommit(Box::default()),
            Source::Grant(Privilege("SYSTEM MERGES ON older.t".into())),
        ] {
            let history = rig.0.watch().read([(node.clone(), source.clone())]).await;
            assert_eq!(history.node(node).unwrap().error(&source), None, "{url}, {source:?}");
        }
        let reader = Skimmer::of(url).await;
        for source in [Source::Storage, Source::Memory] {
            let reading = format!("{:?}", reader.skim(&source).await);
            assert!(
                reading.contains("older.t") && reading.contains("unread: []"),
                "{url}: {reading}"
            );
        }
        // The second skim of a source may send what the first did not.
        let skimmer = Skimmer::of(url).await;
        for source in Source::standing().chain(Source::standing()) {
            skimmer.skim(&source).await;
        }

        // A run needs two queries at once, which an embedded engine lacks, so its plan is sent from here.
        let ask = async |sql: &str| {
            let reply = client.query_raw(sql).fetch_bytes("TSV").unwrap().collect().await;
            String::from_utf8_lossy(&reply.expect(sql)).trim().to_string()
        };
        let plan =
            common::Home::new().run(&format!("act start-merges older.t --url {url} --force")).await;
        for step in
            plan.says("safety copy").out.lines().filter_map(|line| line.strip_prefix("    "))
        {
            // 24.8 has no ALL here, and a run then names each partition.
            if client.query_raw(step).execute().await.is_err() {
                let by_id = step.replace("ATTACH PARTITION ALL", "REPLACE PARTITION ID 'all'");
                client.query_raw(&by_id).execute().await.expect(step);
            }
        }
        until(async || match ask("SELECT count() FROM older.t").await.as_str() {
            "2" => Ok(()),
            rows => Err(format!("the DELETE has left {rows} rows")),
        })
        .await;
        let copy = ask("SELECT name FROM system.tables WHERE database = 'chtriage_safety'").await;
        let way_back =
            format!("ALTER TABLE older.t REPLACE PARTITION ID 'all' FROM chtriage_safety.{copy}");
        client.query_raw(&way_back).execute().await.unwrap();
        assert_eq!(ask("SELECT count() FROM older.t").await, "3", "{url}");
        client.query_raw("DROP DATABASE chtriage_safety").execute().await.unwrap();
    }
}
