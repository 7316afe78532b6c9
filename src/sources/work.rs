//! The merges, mutations and fetches that are running. Sorted by table.

use std::time::Duration;

use super::{
    Readings, Source, queue,
    support::{
        declaration::{Declaration, Gauge, by_tables},
        server::{Read, Server},
    },
};
use crate::model::Work;

pub type Output = Vec<Work>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.merges")
    .stretched(rest_while_idle)
    .gauges(|all, note| all.iter().for_each(|work| note(progress(work), work.bytes)));

const FETCHES: &str = "UNION ALL
    SELECT database, table, 'fetch', result_part_name, toBool(0), elapsed,
        if(isFinite(progress), progress, 0), source_replica_hostname, toFloat64(bytes_read_compressed)
    FROM system.replicated_fetches";

/// Work that matters starts from a queue entry or a mutation, and those are read this often.
fn rest_while_idle(node: &Readings) -> Duration {
    let is_idle = queue::no_replica_has_a_queue(node)
        && node.mutations().last_rows().is_empty()
        && node.work().last_rows().is_empty();
    if is_idle { by_tables(node, 150, 6) } else { Duration::ZERO }
}

pub fn progress(work: &Work) -> Gauge {
    Gauge::new(&Source::Work, (&work.table, &work.part))
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // ClickHouse Cloud has no such table.
    let (signs, fetches) = if server.is_known_to_lack("replicated_fetches") {
        (&["system.merges"][..], "")
    } else {
        (&["system.merges", "system.replicated_fetches"][..], FETCHES)
    };
    server.unless_empty(signs).await?;
    let sql = format!(
        "SELECT *, done AS progress FROM (
            SELECT database, table, if(is_mutation, 'mutation', 'merge') AS kind, result_part_name AS part,
                {} AS is_ttl, elapsed, if(isFinite(progress), progress, 0) AS done, '' AS sender,
                toFloat64(bytes_read_uncompressed + bytes_written_uncompressed + columns_written) AS bytes
            FROM system.merges {fetches}
        )",
        queue::IS_TTL
    );
    let mut all = server.select_at_most::<Work>(2000, &sql).await?;
    all.sort_by(|a, b| (&a.table, &a.part).cmp(&(&b.table, &b.part)));
    Ok(all)
}
