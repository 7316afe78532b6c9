//! What a rehearsal costs: `cargo bench --bench rehearsal`. It needs a clickhouse binary.
//! `-- files` or `-- tables` runs one half.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a benchmark fails by panicking")]

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::Instant;

use chtriage::harness::{Layout, Sandbox};
use common::Home;
use futures_util::{StreamExt, stream};

const ROUNDS: usize = 5;

#[tokio::main]
async fn main() {
    let home = Home::with_clickhouse();
    let half = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    if half.as_deref().is_none_or(|half| half == "files") {
        many_files(&home).await;
    }
    if half.as_deref().is_none_or(|half| half == "tables") {
        many_tables(&home).await;
    }
}

async fn many_files(home: &Home) {
    let files = migration();
    for (number, statement) in files.iter().enumerate() {
        home.write(&format!("db/{number:03}_step.up.sql"), statement);
    }
    let apply = async || {
        let sandbox = Sandbox::start(&Layout::on_one_host(1, 1)).await.unwrap();
        for statement in &files {
            sandbox.servers[0].sql(statement).await.unwrap();
        }
    };
    let rehearse = async || {
        _ = home.run("preflight db --offline --rehearse").await.exits(0).says("Each was rehearsed")
    };
    compare("50 files: started and applied", apply, "rehearsed", rehearse).await;
}

async fn many_tables(home: &Home) {
    let (small, large) = (server_with(10).await, server_with(1000).await);
    home.write("one.sql", "ALTER TABLE app.t0 ADD COLUMN note String");
    let against = async |sandbox: &Sandbox| {
        let arguments =
            format!("preflight one.sql --rehearse --observe 0s --url {}", sandbox.servers[0].url());
        home.run(&arguments).await.exits(0).says("Each was rehearsed");
    };
    compare(
        "one statement: 10 tables",
        async || against(&small).await,
        "1,000 tables",
        async || against(&large).await,
    )
    .await;
}

/// They take turns, so that a busy machine slows both alike.
async fn compare(name: &str, base: impl AsyncFn(), other_name: &str, other: impl AsyncFn()) {
    let (mut of_base, mut of_other) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        of_base.push(seconds(&base).await);
        of_other.push(seconds(&other).await);
    }
    let [base, other] = [of_base, of_other].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("{name} {base:.2} s, {other_name} {other:.2} s: {:.2} times as long", other / base);
}

async fn seconds(work: &impl AsyncFn()) -> f64 {
    let began = Instant::now();
    work().await;
    began.elapsed().as_secs_f64()
}

/// Ten families of a table, its totals, a view between them, a Distributed table and a change.
fn migration() -> Vec<String> {
    let family = |n| {
        [
            format!(
                "CREATE TABLE t{n} ON CLUSTER sandbox (id UInt64, day Date) ENGINE = ReplicatedMergeTree ORDER BY id"
            ),
            format!(
                "CREATE TABLE sums{n} (day Date, rows UInt64) ENGINE = SummingMergeTree ORDER BY day"
            ),
            format!(
                "CREATE MATERIALIZED VIEW sum{n} TO sums{n} AS SELECT day, count() AS rows FROM t{n} GROUP BY day"
            ),
            format!("CREATE TABLE all{n} AS t{n} ENGINE = Distributed(sandbox, default, t{n}, id)"),
            format!("ALTER TABLE t{n} ADD COLUMN note String"),
        ]
    };
    (0..10).flat_map(family).collect()
}

/// A tenth of its tables are views, each on a table of its own.
async fn server_with(tables: usize) -> Sandbox {
    let sandbox = Sandbox::start(&Layout::new(1, 1)).await.unwrap();
    let views = tables / 10;
    let create = async |number| sandbox.create(&format!("t{number}"), "").await.unwrap();
    stream::iter(0..tables - views).for_each_concurrent(8, create).await;
    for number in 0..views {
        let target = number + views;
        let view = format!(
            "CREATE MATERIALIZED VIEW app.v{number} TO app.t{target} AS SELECT id, at FROM app.t{number}"
        );
        sandbox.everywhere(&view).await.unwrap();
    }
    sandbox.flush_logs().await;
    sandbox
}
