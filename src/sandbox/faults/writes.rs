//! Rows that are sent to the first server, and never reach the table that they are meant for.

use color_eyre::eyre::Result;

use crate::sandbox::{Sandbox, server::Background};

const CANNOT_PARSE_NUMBER: u16 = 72;

/// One batch spans more partitions than its target allows, and later ones queue up behind it.
pub async fn batch_rejected(sandbox: &Sandbox, name: &str) -> Result<()> {
    let first = &sandbox.servers[0];
    create_distributed(sandbox, name).await?;
    first
        .sql(&format!(
            "INSERT INTO app.{name} SELECT number, now() - toIntervalDay(number) FROM numbers(120)"
        ))
        .await?;
    first.insert(name, 1..=20).await?;
    first.until_listed("distribution_queue", name, "error_count > 2 AND data_files > 20").await
}

pub async fn sends_stopped(sandbox: &Sandbox, name: &str) -> Result<()> {
    let first = &sandbox.servers[0];
    create_distributed(sandbox, name).await?;
    first.sql(&format!("SYSTEM STOP DISTRIBUTED SENDS app.{name}")).await?;
    first.insert(name, 1..=20).await?;
    first.until_listed("distribution_queue", name, "is_blocked AND data_files = 20").await
}

/// `app.NAME_view` feeds `app.NAME_totals`. The client is the writer, which never gives up.
pub async fn view_rejects_inserts(sandbox: &Sandbox, name: &str) -> Result<Background> {
    let first = &sandbox.servers[0];
    first.create_plain(name, "id UInt64, price String", "").await?;
    first.create_plain(&format!("{name}_totals"), "id UInt64, price Float64", "").await?;
    first
        .sql(&format!(
            "CREATE MATERIALIZED VIEW app.{name}_view TO app.{name}_totals \
             AS SELECT id, toFloat64(price) AS price FROM app.{name}"
        ))
        .await?;
    let insert = format!("INSERT INTO app.{name} VALUES (1, '9.99'), (2, 'none')");
    let writer = first.background(async move |server| {
        server.insist(&insert, &[("async_insert", "0")], CANNOT_PARSE_NUMBER).await
    });
    first
        .until(&format!(
            "SELECT count() >= 12 FROM system.query_log WHERE exception_code = {CANNOT_PARSE_NUMBER}"
        ))
        .await?;
    Ok(writer)
}

/// `app.NAME` on the first server sends every row to `app.NAME_local` on the second shard.
async fn create_distributed(sandbox: &Sandbox, name: &str) -> Result<()> {
    sandbox.create(&format!("{name}_local"), "PARTITION BY toDate(at)").await?;
    let create = format!(
        "CREATE TABLE app.{name} AS app.{name}_local \
         ENGINE = Distributed(sandbox, app, {name}_local, id * 2 + 1)"
    );
    sandbox.servers[0].sql(&create).await.map(drop)
}
