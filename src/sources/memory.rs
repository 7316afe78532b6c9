//! What holds a server's memory.

use super::support::{
    declaration::Declaration,
    server::{Read, Server, TAG},
};
use crate::model::{Held, Holding, Holdings};

pub type Output = Holdings;
pub const SOURCE: Declaration<Output> = Declaration::value("system.metrics").detail(10);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let by = |kind: &str, owner: &str, size: &str, rows: &str| {
        format!(
            "SELECT '{kind}' AS kind, toString({owner}) AS owner, toFloat64(greatest(sum({size}), 0)) AS bytes
            FROM system.{rows} GROUP BY owner"
        )
    };
    let table = "concat(database, '.', table)";
    let is_cache = "metric LIKE '%CacheBytes' AND NOT startsWith(metric, 'Filesystem')";
    let cache = "replaceOne(metric, 'Bytes', '')";
    let mut queries = vec![
        (
            "processes",
            by(
                "queries",
                "user",
                "memory_usage",
                &format!("processes WHERE NOT startsWith(query_id, '{TAG}')"),
            ),
        ),
        ("merges", by("merges", table, "memory_usage", "merges")),
        (
            "dictionaries",
            by(
                "dictionary",
                "if(database = '', name, concat(database, '.', name))",
                "bytes_allocated",
                "dictionaries",
            ),
        ),
        (
            "tables",
            by(
                "table_in_memory",
                table,
                "ifNull(total_bytes, 0)",
                "tables WHERE engine IN ('Memory', 'Join', 'Set', 'Buffer')",
            ),
        ),
        ("parts", by("primary_key", table, "primary_key_bytes_in_memory_allocated", "parts")),
        ("metrics", by("cache", cache, "value", &format!("metrics WHERE {is_cache}"))),
    ];
    // Older servers count their caches there.
    if server.offers("asynchronous_metrics").await? {
        let rows = format!(
            "asynchronous_metrics WHERE {is_cache} AND metric NOT IN (SELECT metric FROM system.metrics)"
        );
        queries.push(("asynchronous_metrics", by("cache", cache, "value", &rows)));
    }
    let tracked = "SELECT toFloat64(greatest(sum(size), 0)) AS value
        FROM (SELECT value AS size FROM system.metrics WHERE metric = 'MemoryTracking')";
    let used = server.values::<u64>(tracked).await?.pop().unwrap_or(0);
    let (mut listed, unread) = server.select_what_answers::<Holding>(&queries).await?;
    for holding in &mut listed {
        if holding.kind == Held::Queries && holding.owner.is_empty() {
            holding.owner = "(the server itself)".into();
        }
    }
    Ok(Holdings::new(listed, used, unread))
}
