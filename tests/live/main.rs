//! Tests on real servers: `cargo test --test live -- --ignored`, with `clickhouse` on PATH or in CLICKHOUSE_BIN.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers of tests fail by panicking"
)]

mod advice;
mod agreement;
mod antalya;
mod brakes;
mod changes;
mod cloud;
#[path = "../common/mod.rs"]
mod common;
mod connecting;
mod console;
mod ddl;
mod deadlock;
mod exports;
mod faults;
mod feeding;
mod feeds;
mod front;
mod guards;
mod hazards;
mod hostile;
mod incidents;
mod interruptions;
mod kinds;
mod ledgers;
mod logins;
mod logs;
mod lookalikes;
mod looking;
mod mistakes;
mod older;
mod on_duty;
mod parser;
mod preflight;
mod promises;
mod questions;
mod quiet;
mod random_brakes;
mod reads;
mod rehearsal;
mod releases;
mod repairs;
mod restarts;
mod restoring;
mod resuming;
mod room;
mod simulator;
mod skims;
mod swaps;
mod sweep;
mod symptoms;
mod tape;

use std::{ops::Deref, time::Duration};

use chtriage::harness::*;
use common::{Home, Output, Report, rig::Rig, until};
use tape::Tape;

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

    /// Waits until the alarms are exactly these. No alarm counts only where the status is ok.
    async fn sees(&self, alarms: &[&str]) -> Report {
        self.sees_with("--observe 0s", alarms).await
    }

    async fn sees_with(&self, flags: &str, alarms: &[&str]) -> Report {
        self.checks_until(flags, &format!("{alarms:?}"), |report| report.has_only(alarms)).await
    }

    /// Waits until this is one of the alarms.
    async fn sees_among_others(&self, flags: &str, kind: &str) -> Report {
        self.checks_until(flags, kind, |report| report.alarms().contains(&kind)).await
    }

    async fn checks_until(
        &self,
        flags: &str,
        what: &str,
        holds: impl Fn(&Report) -> bool,
    ) -> Report {
        until(async || {
            let tape = Tape::if_asked_for();
            let record = tape.as_ref().map(Tape::flag).unwrap_or_default();
            let report = self.run(&format!("check --format json {flags} {record}")).await.report();
            if !holds(&report) {
                return Err(format!("not {what}: {:#}", report.0));
            }
            if let Some(tape) = tape {
                tape.keep_if_shown(&report, flags);
            }
            Ok(report)
        })
        .await
    }

    async fn rows(&self, index: usize, table: &str) -> u64 {
        self.sql(index, &format!("SELECT count() FROM {table}")).await.parse().unwrap()
    }

    /// The freeze settings that a replica of `observations` has.
    async fn freeze_of(&self, index: usize) -> Vec<String> {
        self.freeze_of_table(index, "observations").await
    }

    async fn freeze_of_table(&self, index: usize, name: &str) -> Vec<String> {
        let engine = self
            .sql(index, &format!("SELECT engine_full FROM system.tables WHERE name = '{name}'"))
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
        Rig::real(&self.servers[1].url()).await
    }
}

const FROZEN: [&str; 2] = ["always_fetch_merged_part = 1", "max_replicated_merges_in_queue = 0"];
const DEADLOCK: &str = "merge-freeze-deadlock";

async fn returns(client: Client) {
    tokio::time::timeout(common::PATIENCE, client.unwrap()).await.unwrap().unwrap().unwrap();
}

/// About two minutes for each row. One call may sleep for three seconds at most, and equal calls run once.
fn slow_expression() -> String {
    (0..40).map(|n| format!("sleepEachRow(2.9{n:02})")).collect::<Vec<_>>().join(" + ")
}

/// How often a seeded test goes round. The variable asks for a longer run than CI has time for.
fn rounds(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |rounds| rounds.parse().unwrap())
}
