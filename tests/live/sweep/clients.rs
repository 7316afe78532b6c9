//! The pipeline, and the clients who depend on it.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use crate::*;

/// A row has this many of its writer's later rounds in which to arrive everywhere.
const ROUNDS_TO_ARRIVE: usize = 6;
const WRITE_SETTINGS: [(&str, &str); 2] =
    [("async_insert", "0"), ("insert_keeper_max_retries", "2")];

/// `events_all` and `intake` → `events` → `to_totals` → `totals`. `report` reads the events through
/// the dictionary `names`, which is loaded from `labels`, and `latest` copies the totals.
pub async fn build(lab: &Lab) {
    let first = &lab.servers[0];
    lab.everywhere("CREATE DATABASE app").await.unwrap();
    for table in ["events", "totals", "labels"] {
        let engine = format!("ReplicatedMergeTree('/{table}', '{{replica}}') ORDER BY id");
        let create =
            format!("CREATE TABLE app.{table} (id UInt64, amount UInt64) ENGINE = {engine}");
        lab.everywhere(&create).await.unwrap();
    }
    lab.sql(0, "INSERT INTO app.labels VALUES (1, 7)").await;
    let source =
        format!("CLICKHOUSE(HOST '{}' PORT {} DB 'app' TABLE 'labels')", first.host, first.native);
    for statement in [
        "CREATE TABLE app.events_all AS app.events ENGINE = Distributed(sandbox, app, events, id)",
        "CREATE TABLE app.intake AS app.events ENGINE = Buffer(app, events, 1, 0, 1, 0, 100, 0, 100000)",
        "CREATE MATERIALIZED VIEW app.to_totals TO app.totals AS SELECT id, amount FROM app.events",
        "CREATE MATERIALIZED VIEW app.latest REFRESH EVERY 2 SECOND ENGINE = Memory AS SELECT id, amount FROM app.totals",
        &format!(
            "CREATE DICTIONARY app.names (id UInt64, amount UInt64) PRIMARY KEY id SOURCE({source}) LIFETIME(2) LAYOUT(FLAT())"
        ),
        "CREATE VIEW app.report AS SELECT id, dictGet('app.names', 'amount', amount) AS label FROM app.events_all",
    ] {
        lab.everywhere(statement).await.unwrap();
    }
}

/// What one round of a node's client came to.
struct Round {
    /// The rows that were acknowledged.
    written: Vec<u64>,
    has_read: bool,
}

/// On every node, one client writes two rows and reads the report, once a second.
pub struct Clients(Vec<Arc<Mutex<Vec<Round>>>>);

impl Clients {
    pub fn start(lab: &Lab) -> Self {
        let mut all = Vec::new();
        for (server, first_id) in lab.servers.iter().zip([0, 1_000_000]) {
            let rounds = Arc::<Mutex<Vec<Round>>>::default();
            all.push(rounds.clone());
            server.background(async move |server| {
                for id in (first_id..).step_by(2) {
                    let mut written = Vec::new();
                    for (table, id) in [("events_all", id), ("intake", id + 1)] {
                        let insert =
                            format!("INSERT INTO app.{table} (id, amount) VALUES ({id}, 1)");
                        if answer(&server, &insert).await.is_some() {
                            written.push(id);
                        }
                    }
                    let has_read =
                        answer(&server, "SELECT sum(id + label) FROM app.report").await.is_some();
                    rounds.lock().unwrap().push(Round { written, has_read });
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                Ok(String::new())
            });
        }
        Self(all)
    }

    pub async fn work_for(&self, rounds: usize) {
        let done = || self.0.iter().map(|own| own.lock().unwrap().len()).min().unwrap();
        let goal = done() + rounds;
        until(async || if done() >= goal { Ok(()) } else { Err("the clients hang".into()) }).await;
    }

    pub async fn start_a_mutation(&self, lab: &Lab) {
        answer(&lab.servers[0], "ALTER TABLE app.events DELETE WHERE amount = 9").await;
    }

    pub async fn broken_promises(&self, lab: &Lab) -> Vec<String> {
        let (mut broken, mut due) = (Vec::new(), HashSet::new());
        for (rounds, server) in self.0.iter().zip(&lab.servers) {
            let rounds = rounds.lock().unwrap();
            let latest = &rounds[rounds.len() - 3..];
            if latest.iter().all(|round| round.written.len() < 2) {
                broken.push(format!("writes fail on {}", server.name));
            }
            if latest.iter().all(|round| !round.has_read) {
                broken.push(format!("the report fails on {}", server.name));
            }
            due.extend(
                rounds[..rounds.len() - ROUNDS_TO_ARRIVE]
                    .iter()
                    .flat_map(|round| round.written.clone()),
            );
        }
        for server in &lab.servers {
            // A table that is not there is missed only by a client that keeps asking for it.
            for table in ["events", "totals", "latest", "report"] {
                let Some(ids) =
                    answer(server, &format!("SELECT id FROM app.{table} SETTINGS log_queries = 0"))
                        .await
                else {
                    continue;
                };
                if !due.is_subset(&ids.lines().map(|id| id.parse().unwrap()).collect()) {
                    broken.push(format!("{table} lacks rows on {}", server.name));
                }
            }
            let old = "SELECT count() > 0 FROM system.mutations WHERE NOT is_done AND create_time < now() - 6";
            if answer(server, old).await.is_some_and(|answer| answer == "1") {
                broken.push(format!("a mutation does not end on {}", server.name));
            }
            let stale = "SELECT count() > 0 FROM system.dictionaries WHERE last_exception != ''";
            if answer(server, stale).await.is_some_and(|answer| answer == "1") {
                broken.push(format!("the labels are stale on {}", server.name));
            }
        }
        broken
    }
}

async fn answer(server: &Server, statement: &str) -> Option<String> {
    let settings = if statement.starts_with("INSERT") { &WRITE_SETTINGS[..] } else { &[] };
    tokio::time::timeout(Duration::from_secs(3), server.sql_with(statement, settings))
        .await
        .ok()?
        .ok()
}
