//! Faults of a replicated table. Each begins with a sound one, and breaks it.

use std::{fs, path::Path};

use color_eyre::eyre::Result;

use crate::sandbox::Sandbox;

pub async fn healthy(sandbox: &Sandbox, name: &str) -> Result<()> {
    sandbox.create(name, "").await?;
    sandbox.servers[0].insert(name, [1]).await?;
    sandbox.servers[1].sql(&format!("SYSTEM SYNC REPLICA app.{name}")).await.map(drop)
}

pub async fn mutation_failing(sandbox: &Sandbox, name: &str) -> Result<()> {
    let first = &sandbox.servers[0];
    healthy(sandbox, name).await?;
    first.sql(&format!("ALTER TABLE app.{name} DELETE WHERE throwIf(id = 1)")).await?;
    first.until_listed("mutations", name, "latest_fail_reason != ''").await?;
    first.sql(&format!("ALTER TABLE app.{name} DELETE WHERE id = 2")).await.map(drop)
}

pub async fn mutation_unassigned(sandbox: &Sandbox, name: &str) -> Result<()> {
    healthy(sandbox, name).await?;
    let alter = format!("ALTER TABLE app.{name}");
    sandbox
        .everywhere(&format!("{alter} MODIFY SETTING max_replicated_merges_in_queue = 0"))
        .await?;
    sandbox.servers[0].sql(&format!("{alter} DELETE WHERE id = 1")).await.map(drop)
}

pub async fn log_pulling_stopped(sandbox: &Sandbox, name: &str) -> Result<()> {
    fall_behind(sandbox, name, "PULLING REPLICATION LOG").await?;
    sandbox.servers[1].until_listed("replicas", name, "last_queue_update_exception != ''").await
}

pub async fn fetches_stopped(sandbox: &Sandbox, name: &str) -> Result<()> {
    fall_behind(sandbox, name, "FETCHES").await?;
    sandbox.servers[1].until_queued(name, "num_postponed > 0").await
}

pub async fn queue_stopped(sandbox: &Sandbox, name: &str) -> Result<()> {
    fall_behind(sandbox, name, "REPLICATION QUEUES").await?;
    sandbox.servers[1].until_queued(name, "create_time < now() - 2").await
}

pub async fn metadata_gone(sandbox: &Sandbox, name: &str) -> Result<()> {
    let (first, second) = (&sandbox.servers[0], &sandbox.servers[1]);
    healthy(sandbox, name).await?;
    second.sql(&format!("DETACH TABLE app.{name} SYNC")).await?;
    first.sql(&format!("SYSTEM DROP REPLICA '{}' FROM TABLE app.{name}", second.name)).await?;
    second.sql(&format!("ATTACH TABLE app.{name}")).await.map(drop)
}

pub async fn part_on_absent_replica(sandbox: &mut Sandbox, name: &str) -> Result<()> {
    fetches_stopped(sandbox, name).await?;
    sandbox.kill(0);
    let second = &sandbox.servers[1];
    second.until_listed("replicas", name, "active_replicas = 1").await?;
    second.sql(&format!("SYSTEM START FETCHES app.{name}")).await?;
    second.until_queued(name, "last_exception != ''").await
}

pub async fn entry_failing(sandbox: &Sandbox, name: &str) -> Result<()> {
    let (first, second) = (&sandbox.servers[0], &sandbox.servers[1]);
    healthy(sandbox, name).await?;
    second.sql("SYSTEM ENABLE FAILPOINT replicated_queue_fail_next_entry").await?;
    first.insert(name, [2]).await?;
    second.until_queued(name, "num_tries >= 3").await
}

pub async fn keeper_lost(sandbox: &Sandbox, name: &str) -> Result<()> {
    healthy(sandbox, name).await?;
    sandbox.set_paused(None, true);
    sandbox.servers[0].until_listed("replicas", name, "is_session_expired").await
}

/// While the second replica is down, its parts get names that Keeper has never heard of.
pub async fn local_parts_differ(sandbox: &mut Sandbox, name: &str) -> Result<()> {
    const HAS_GIVEN_UP: &str =
        "SELECT count() > 0 FROM system.errors WHERE name = 'TOO_MANY_UNEXPECTED_DATA_PARTS'";
    sandbox.create(name, &format!("SETTINGS {}", Sandbox::MERGES_ON_REQUEST)).await?;
    sandbox.servers[0].insert(name, 1..=3).await?;
    let second = &sandbox.servers[1];
    second.sql(&format!("SYSTEM SYNC REPLICA app.{name}")).await?;
    let folders =
        second.sql(&format!("SELECT path FROM system.parts WHERE table = '{name}'")).await?;
    sandbox.kill(1);
    for (block, folder) in (50..).zip(folders.lines().map(Path::new)) {
        fs::rename(folder, folder.with_file_name(format!("all_{block}_{block}_1")))?;
    }
    sandbox.revive_until(1..2, HAS_GIVEN_UP).await?;
    sandbox.servers[0].until_listed("replicas", name, "active_replicas = 1").await
}

/// The second replica misses an insert, because this is stopped on it.
async fn fall_behind(sandbox: &Sandbox, name: &str, lock: &str) -> Result<()> {
    healthy(sandbox, name).await?;
    sandbox.servers[1].sql(&format!("SYSTEM STOP {lock} app.{name}")).await?;
    sandbox.servers[0].insert(name, [2]).await
}
