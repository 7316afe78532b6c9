//! A plain table on the first server runs out of something: parts, room or memory.

use color_eyre::eyre::{Result, WrapErr};

use crate::sandbox::{PATIENCE, Sandbox};

const MEMORY_LIMIT_EXCEEDED: u16 = 241;
const NOT_ENOUGH_SPACE: u16 = 243;
const TOO_MANY_PARTS: u16 = 252;

pub async fn merges_stopped(sandbox: &Sandbox, name: &str) -> Result<()> {
    let server = &sandbox.servers[0];
    server.create_plain(name, "id UInt64", "SETTINGS parts_to_throw_insert = 20").await?;
    server.sql(&format!("SYSTEM STOP MERGES app.{name}")).await?;
    server.insert(name, 1..=20).await
}

pub async fn partition_key_too_fine(sandbox: &Sandbox, name: &str) -> Result<()> {
    let server = &sandbox.servers[0];
    let clauses = "PARTITION BY id SETTINGS max_parts_in_total = 300";
    server.create_plain(name, Sandbox::COLUMNS, clauses).await?;
    let insert = format!("INSERT INTO app.{name} (id) SELECT number FROM numbers(300)");
    server.sql_with(&insert, &[("max_partitions_per_insert_block", "0")]).await?;
    server.refuses(&format!("INSERT INTO app.{name} (id) SELECT 300"), TOO_MANY_PARTS).await
}

/// The real disk stays as it is: the server is told to keep more of it free than there is.
pub async fn disk_full(sandbox: &mut Sandbox, name: &str) -> Result<()> {
    let server = sandbox.servers[0].clone();
    server.create_plain(name, Sandbox::COLUMNS, "").await?;
    server.insert(name, 1..=3).await?;
    // The margin is for what other programs delete meanwhile.
    let reserve = server
        .sql("SELECT free_space + bitShiftLeft(toUInt64(20), 30) FROM system.disks WHERE name = 'default'")
        .await?;
    let config = format!(
        "<storage_configuration><disks><default>
            <keep_free_space_bytes>{reserve}</keep_free_space_bytes>
        </default></disks></storage_configuration>"
    );
    sandbox.restart_with(0, &config).await?;
    server.refuses(&format!("INSERT INTO app.{name} (id) SELECT 4"), NOT_ENOUGH_SPACE).await
}

pub async fn no_room_for_mutation(sandbox: &mut Sandbox, name: &str) -> Result<()> {
    disk_full(sandbox, name).await?;
    let server = &sandbox.servers[0];
    server.sql(&format!("ALTER TABLE app.{name} DELETE WHERE id = 1")).await?;
    server.until_listed("mutations", name, "NOT is_done AND create_time < now() - 2").await
}

/// An insert is small enough for a compact part. A merged part is wide, with buffers for each column.
pub async fn merge_out_of_memory(sandbox: &mut Sandbox, name: &str) -> Result<()> {
    sandbox.restart_with(0, "<max_server_memory_usage>900000000</max_server_memory_usage>").await?;
    let server = &sandbox.servers[0];
    let metrics: String = (0..900).map(|number| format!(", metric_{number} Int64")).collect();
    let clauses = "SETTINGS min_rows_for_wide_part = 1500, min_bytes_for_wide_part = 0, \
        min_columns_to_activate_adaptive_write_buffer = 0";
    server.create_plain(name, &format!("id UInt64{metrics}"), clauses).await?;
    for batch in 0..8 {
        let insert = format!(
            "INSERT INTO app.{name} (id, metric_0) SELECT number, {batch} FROM numbers(1000)"
        );
        // A failing merge can take an insert down with it.
        tokio::time::timeout(PATIENCE, server.insist(&insert, &[], MEMORY_LIMIT_EXCEEDED))
            .await
            .wrap_err("the server has no memory even for an insert")??;
    }
    server
        .until(&format!(
            "SELECT count() >= 3 FROM system.part_log WHERE table = '{name}' AND error = {MEMORY_LIMIT_EXCEEDED}"
        ))
        .await
}
