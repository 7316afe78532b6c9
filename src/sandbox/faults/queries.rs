//! Slow reads on the first server that stand in the way of others.

use color_eyre::eyre::Result;

use crate::sandbox::{Sandbox, Server, server::Background};

const TOO_MANY_SIMULTANEOUS_QUERIES: u16 = 202;

/// The SELECT has the query id `dashboard`. The client is the DROP.
pub async fn drop_waits_for_select(sandbox: &Sandbox, name: &str) -> Result<Background> {
    let first = &sandbox.servers[0];
    sandbox.create(name, "SETTINGS index_granularity = 1").await?;
    first.sql(&format!("INSERT INTO app.{name} (id) SELECT number FROM numbers(3600)")).await?;
    read_slowly(first, "dashboard", &format!("SELECT sum(id + sleepEachRow(1)) FROM app.{name}"))
        .await?;
    let client = first.hang(&format!("DROP TABLE app.{name} SYNC")).await?;
    first.until_listed("dropped_tables", name, "1").await?;
    Ok(client)
}

/// The queries in the slots have the ids `report-1` to `report-12`.
pub async fn slots_exhausted(sandbox: &mut Sandbox) -> Result<()> {
    const SLOTS: u8 = 12;
    let config = format!("<max_concurrent_queries>{SLOTS}</max_concurrent_queries>");
    sandbox.restart_with(0, &config).await?;
    let first = &sandbox.servers[0];
    for slot in 1..=SLOTS {
        let report = "SELECT sum(sleepEachRow(1)) FROM numbers(3600)";
        read_slowly(first, &format!("report-{slot}"), report).await?;
    }
    first.refuses("SELECT 1", TOO_MANY_SIMULTANEOUS_QUERIES).await
}

/// Runs a query one row at a time, and returns once it has begun to read.
async fn read_slowly(server: &Server, query_id: &str, query: &str) -> Result<()> {
    let (id, query) = (query_id.to_owned(), query.to_owned());
    server.background(async move |server| {
        let settings = [("query_id", id.as_str()), ("max_block_size", "1"), ("max_threads", "1")];
        // The look at system.processes below can hold the last slot for a moment.
        server.insist(&query, &settings, TOO_MANY_SIMULTANEOUS_QUERIES).await
    });
    server
        .until(&format!(
            "SELECT count() > 0 FROM system.processes WHERE query_id = '{query_id}' AND read_rows > 0"
        ))
        .await
}
