//! Tests on real servers: `cargo test --test live -- --ignored`, with `clickhouse` on PATH or in CLICKHOUSE_BIN.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers of tests fail by panicking"
)]

#[path = "../common/mod.rs"]
mod common;
mod connecting;
mod deadlock;
mod exports;
mod guards;
mod hostile;
mod incidents;
mod interruptions;
mod logins;
mod lookalikes;
mod older;
mod simulator;

use std::{ops::Deref, sync::Arc, time::Duration};

use chtriage::harness::*;
use common::{
    Home, Output, Report,
    rig::{Rig, connect},
    until,
};

/// Real servers, and someone's home folder.
struct Lab {
    sandbox: Sandbox,
    home: Home,
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Lab {
    async fn start(layout: Layout) -> Self {
        Self { sandbox: Sandbox::start(&layout).await.unwrap(), home: Home::new() }
    }

    /// One shard of two replicas.
    async fn pair() -> Self {
        Self::start(Layout::new(1, 2)).await
    }

    async fn staged(incident: Incident) -> (Self, Client) {
        let mut lab = Self::pair().await;
        let client = incident.stage(&mut lab.sandbox).await.unwrap();
        (lab, client)
    }

    async fn sql(&self, index: usize, statement: &str) -> String {
        self.servers[index].sql(statement).await.unwrap()
    }

    /// Puts a table of these rows in the place of a system table.
    async fn supply(&self, index: usize, table: &str, rows: &str) {
        self.sql(
            index,
            &format!("CREATE OR REPLACE TABLE default.supplied ENGINE = Memory AS {rows}"),
        )
        .await;
        self.sql(index, &format!("DROP TABLE IF EXISTS system.{table} SYNC")).await;
        self.sql(index, &format!("CREATE TABLE system.{table} AS default.supplied")).await;
        self.sql(index, &format!("INSERT INTO system.{table} SELECT * FROM default.supplied"))
            .await;
    }

    fn id(&self, index: usize) -> String {
        self.servers[index].id()
    }

    /// The second server is the way in: incidents spare it.
    fn at(&self, arguments: &str) -> String {
        format!("{arguments} --url {}", self.servers[1.min(self.servers.len() - 1)].url())
    }

    async fn run(&self, arguments: &str) -> Output {
        self.home.run(&self.at(arguments)).await
    }

    async fn act(&self, arguments: &str) -> Output {
        self.run(&format!("act {arguments} --allow-actions --yes")).await
    }

    async fn fix(&self, id: &str, flags: &str) -> Output {
        self.run(&format!("fix {id} --observe 0s --allow-actions --yes {flags}")).await
    }

    /// Waits until the alarms are exactly these.
    async fn sees(&self, alarms: &[&str]) -> Report {
        self.sees_with("--observe 0s", alarms).await
    }

    async fn sees_with(&self, flags: &str, alarms: &[&str]) -> Report {
        until(async || {
            let report = self.run(&format!("check --format json {flags}")).await.report();
            if report.alarms() == alarms {
                Ok(report)
            } else {
                Err(format!("not {alarms:?}: {:#}", report.0))
            }
        })
        .await
    }

    /// The freeze settings that a replica of `app.observations` has.
    async fn freeze_of(&self, index: usize) -> Vec<String> {
        let engine = self
            .sql(index, "SELECT engine_full FROM system.tables WHERE name = 'observations'")
            .await;
        let mut settings: Vec<_> = engine
            .split([',', 'S'])
            .map(str::trim)
            .filter(|text| text.contains("merge") && text.contains('='))
            .map(Into::into)
            .collect();
        settings.sort();
        settings
    }

    async fn rig(&self) -> Rig {
        Rig::on(Arc::new(connect(&self.servers[1].url()).await)).await
    }
}

const FROZEN: [&str; 2] = ["always_fetch_merged_part = 1", "max_replicated_merges_in_queue = 0"];
const DEADLOCK: &str = "merge-freeze-deadlock";

async fn returns(client: Client) {
    tokio::time::timeout(common::PATIENCE, client.unwrap()).await.unwrap().unwrap().unwrap();
}
