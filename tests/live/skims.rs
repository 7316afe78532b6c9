//! Watching asks for a cheap sign before it reads. No sign may hide what the read would show.

use std::sync::Arc;

use crate::{common::rig::connect, *};

/// One console's way to the first server, with what it remembers between reads.
pub struct Skimmer {
    cluster: ClickHouse,
    node: NodeId,
}

impl Skimmer {
    pub async fn of(url: &str) -> Self {
        let cluster = connect(url).await;
        let mut topology = cluster.topology();
        let node = topology.wait_for(|all| all.locating == 0).await.unwrap().members[0].id.clone();
        Self { cluster, node }
    }

    async fn try_skim(&self, source: &Source) -> Result<Arc<Reading>, String> {
        match self.cluster.skim(&self.node, std::slice::from_ref(source)).await.pop() {
            Some(Answer::Read(reading)) => Ok(reading),
            other => Err(format!("{source:?}: {other:?}")),
        }
    }

    pub async fn skim(&self, source: &Source) -> Arc<Reading> {
        self.try_skim(source).await.unwrap()
    }

    pub async fn finds(&self, source: Source, words: &str) {
        until(async || {
            let reading = format!("{:?}", self.try_skim(&source).await?);
            reading.contains(words).then_some(()).ok_or(format!("no `{words}` in {reading}"))
        })
        .await;
    }

    /// Skims until one sends no query with these words, which only the full read has.
    async fn settles(&self, lab: &Lab, source: Source, words: &str) {
        let count = async || {
            lab.flush_logs().await;
            let ours =
                "FROM system.query_log WHERE query_id LIKE 'chtriage-%' AND type = 'QueryStart'";
            lab.sql(0, &format!("SELECT countIf(position(query, '{words}') > 0) {ours}")).await
        };
        self.cluster.read(&self.node, std::slice::from_ref(&source)).await;
        assert_ne!(count().await, "0", "the full read lacks `{words}`");
        until(async || {
            let before = count().await;
            self.skim(&source).await;
            (count().await == before).then_some(()).ok_or(format!("{source:?} is read in full"))
        })
        .await;
    }
}

impl Lab {
    pub async fn skimmer(&self) -> Skimmer {
        Skimmer::of(&self.servers[0].url()).await
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn work_statements_locks_and_failpoints_show_after_skims_that_read_none() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let (server, skimmer) = (&lab.servers[0], lab.skimmer().await);
    server.create_plain("t", Sandbox::COLUMNS, "").await.unwrap();
    server.insert("t", [1]).await.unwrap();
    for (source, words) in [
        (Source::Work, "result_part_name"),
        (Source::Mutations, "latest_failed_part"),
        (Source::Processes, "is_cancelled"),
        (Source::QueryLog, "query_duration_ms"),
        (Source::Failpoints, "AS kind, true"),
    ] {
        skimmer.settles(&lab, source, words).await;
    }

    let slow = slow_expression();
    let _waiting = server
        .hang(&format!("ALTER TABLE app.t DELETE WHERE {slow} SETTINGS mutations_sync = 1"))
        .await
        .unwrap();
    skimmer.finds(Source::Mutations, "sleepEachRow").await;
    skimmer.finds(Source::Processes, "sleepEachRow").await;
    lab.sql(0, "system stop /* for now */ ttl merges app.t").await;
    skimmer.finds(Source::QueryLog, "TtlMerges").await;
    lab.sql(0, "SYSTEM ENABLE FAILPOINT replicated_queue_fail_next_entry").await;
    skimmer.finds(Source::Failpoints, "replicated_queue_fail_next_entry").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_running_merge_shows_after_skims_that_read_none() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    let (server, skimmer) = (&lab.servers[0], lab.skimmer().await);
    server.create_plain("t", "id UInt64", "").await.unwrap();
    lab.sql(0, "INSERT INTO app.t SELECT * FROM numbers(1000000)").await;
    skimmer.settles(&lab, Source::Work, "result_part_name").await;
    lab.sql(0, "ALTER TABLE app.t DELETE WHERE sleep(3)").await;
    skimmer.finds(Source::Work, "all_1_1_0_2").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn an_idle_replica_is_read_again_at_an_entry_a_failed_pull_or_a_lost_keeper_path() {
    let lab = Lab::pair().await;
    lab.create("t", "").await.unwrap();
    let skimmer = lab.skimmer().await;
    let settles = async || skimmer.settles(&lab, Source::Replicas, "absolute_delay").await;
    // One skim each: a wait would also pass once the replicas are read for their age.
    let shows = async |condition: &str| {
        lab.servers[0].until(&format!("SELECT {condition} FROM system.replicas")).await.unwrap();
        assert_eq!(skimmer.skim(&Source::Replicas).await.rows(), 1, "{condition}");
    };

    lab.sql(0, "SYSTEM STOP FETCHES app.t").await;
    settles().await;
    lab.servers[1].insert("t", [1]).await.unwrap();
    shows("queue_size > 0").await;
    lab.sql(0, "SYSTEM START FETCHES app.t").await;

    settles().await;
    lab.sql(0, "SYSTEM STOP PULLING REPLICATION LOG app.t").await;
    lab.servers[1].insert("t", [2]).await.unwrap();
    shows("last_queue_update_exception != ''").await;
    lab.sql(0, "SYSTEM START PULLING REPLICATION LOG app.t").await;
    lab.sql(0, "SYSTEM SYNC REPLICA app.t").await;
    lab.sql(0, "SYSTEM RESTART REPLICA app.t").await;

    settles().await;
    lab.sql(0, "DETACH TABLE app.t SYNC").await;
    let replica = lab.sql(0, "SELECT getMacro('replica')").await;
    lab.sql(1, &format!("SYSTEM DROP REPLICA '{replica}' FROM TABLE app.t")).await;
    lab.sql(0, "ATTACH TABLE app.t").await;
    shows("is_readonly").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_next_skim_has_every_change_to_the_tables() {
    let lab = Lab::start(Layout::new(1, 1)).await;
    lab.create("t", "").await.unwrap();
    lab.create("still", "").await.unwrap();
    let skimmer = lab.skimmer().await;
    lab.sql(0, "CREATE DATABASE undated ENGINE = Memory").await;
    lab.sql(0, "CREATE TABLE undated.t (id UInt64) ENGINE = Memory").await;
    let follows = async |change: &str| {
        let before = skimmer.skim(&Source::Tables).await;
        lab.sql(0, change).await;
        let after = skimmer.skim(&Source::Tables).await;
        assert_ne!(after, before, "{change}");
        let read = skimmer.cluster.read(&skimmer.node, &[Source::Tables]).await;
        assert_eq!(read, [Answer::Read(after)], "{change}");
    };
    let limit =
        |parts: u32| format!("ALTER TABLE app.t MODIFY SETTING parts_to_throw_insert = {parts}");
    for change in [
        &limit(900),
        "RENAME TABLE app.t TO app.u",
        "DETACH TABLE app.u SYNC",
        "ATTACH TABLE app.u",
        "CREATE TABLE app.t (id UInt64) ENGINE = MergeTree ORDER BY id",
        "CREATE MATERIALIZED VIEW app.v TO app.u AS SELECT id FROM app.t",
        "DROP TABLE app.t SYNC",
        "CREATE TABLE app.t (id UInt64) ENGINE = MergeTree ORDER BY id",
    ] {
        skimmer.settles(&lab, Source::Tables, "engine_full").await;
        follows(change).await;
    }
    // Several of these share a second, and so a file's date.
    for parts in 901..910 {
        follows(&limit(parts)).await;
    }
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_restart_under_another_replica_name_shows_though_no_file_has_changed() {
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    // A log table that is made anew would change the stamp by itself.
    lab.servers[0].edit_config("_log>", "_log_unused>").unwrap();
    lab.sandbox.revive(0..1).await.unwrap();
    lab.create("t", "").await.unwrap();
    let is_old = "SELECT max(metadata_modification_time) + 3 < now() FROM system.tables";
    lab.servers[0].until(is_old).await.unwrap();
    let skimmer = lab.skimmer().await;
    skimmer.finds(Source::Tables, &lab.servers[0].name).await;
    let name = format!("<replica>{}<", lab.servers[0].name);
    lab.servers[0].edit_config(&name, "<replica>mistyped<").unwrap();
    lab.sandbox.revive_until(0..1, "SELECT count() FROM system.replicas").await.unwrap();
    skimmer.finds(Source::Tables, "mistyped").await;
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn a_running_fetch_shows_after_skims_that_read_none() {
    let lab = Lab::pair().await;
    lab.create("t", "SETTINGS max_replicated_fetches_network_bandwidth = 1000").await.unwrap();
    let skimmer = lab.skimmer().await;
    skimmer.settles(&lab, Source::Work, "result_part_name").await;
    lab.sql(1, "INSERT INTO app.t (id) SELECT rand64() FROM numbers(500000)").await;
    lab.servers[0].until("SELECT count() FROM system.replicated_fetches").await.unwrap();
    skimmer.finds(Source::Work, "Fetch").await;
}
