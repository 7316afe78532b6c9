//! Buffer tables. The server counts failed flushes for all of them together, and keeps the error
//! only among all its others.

use std::time::Duration;

use serde::Deserialize;

use super::MOST_ROWS;
use crate::{
    model::{Feed, FeedKind, ServerError, ServerTime, TableName},
    sources::{
        errors::{self, CountedError},
        support::server::{Read, Server},
        tables::LOCAL_DATABASES,
    },
    sql::{links, quote},
};

/// A flush that failed is tried again after `max_time`, and this much later at worst.
const SLACK: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Buffer {
    #[serde(flatten)]
    table: TableName,
    definition: String,
    failed_flushes: u64,
}

#[derive(Deserialize)]
struct Size {
    #[serde(flatten)]
    table: TableName,
    /// A Buffer table's include its destination's.
    rows: u64,
    written: ServerTime,
}

pub async fn read(server: &Server<'_>, now: ServerTime) -> Read<Vec<Feed>> {
    let sql = format!(
        "SELECT database, name AS table, engine_full AS definition, toFloat64(ifNull(
            (SELECT sum(value) FROM system.events WHERE event = 'StorageBufferErrorOnFlush'), 0)) AS failed_flushes
        FROM system.tables WHERE {LOCAL_DATABASES} AND engine = 'Buffer'"
    );
    let mut buffers = Vec::new();
    for buffer in server.select_at_most::<Buffer>(MOST_ROWS, &sql).await? {
        let Some(links) = links("Buffer", &buffer.definition, &buffer.table.database) else {
            continue;
        };
        let Some(destination) = links.writes else { continue };
        buffers.push((buffer, destination, Duration::from_secs(links.max_time.into())));
    }
    let Some((first, ..)) = buffers.first() else { return Ok(Vec::new()) };
    let errors = if first.failed_flushes > 0 { errors::read(server).await? } else { Vec::new() };
    let names = buffers.iter().flat_map(|(buffer, destination, _)| [&buffer.table, destination]);
    let sizes = sizes(server, names.collect()).await?;
    let size = |name: &TableName| sizes.iter().find(|size| size.table == *name);

    let mut feeds = Vec::new();
    for (buffer, destination, max_time) in &buffers {
        let mut feed = Feed::new(buffer.table.clone(), FeedKind::Buffer);
        let [all, flushed] =
            [&buffer.table, destination].map(|name| size(name).map_or(0, |size| size.rows));
        feed.backlog = Some(all.saturating_sub(flushed));
        feed.delivered = size(destination).map(|size| size.written).unwrap_or_default();
        let may_be_its_own = |row: &&CountedError| {
            let is_current = now.since(row.error.last) <= *max_time + SLACK;
            let has_waited = row.error.last.since(feed.delivered) >= *max_time;
            let names_it = row.error.message.contains(&destination.to_string());
            is_current && row.may_be_background() && (has_waited || names_it)
        };
        if let Some(row) = errors.iter().find(may_be_its_own).filter(|_| all > flushed) {
            feed.is_failing = true;
            feed.error = Some(ServerError { count: buffer.failed_flushes, ..row.error.clone() });
        }
        feeds.push(feed);
    }
    Ok(feeds)
}

async fn sizes(server: &Server<'_>, names: Vec<&TableName>) -> Read<Vec<Size>> {
    let among = format!(
        "database IN ({}) AND table IN ({})",
        quote::literals(names.iter().map(|name| &*name.database)),
        quote::literals(names.iter().map(|name| &*name.table)),
    );
    let sql = format!(
        "SELECT database, table, toFloat64(max(n)) AS rows, max(at) AS written FROM (
            SELECT database, table, ifNull(total_rows, 0) AS n, toUInt32(0) AS at FROM system.tables WHERE {among}
            UNION ALL SELECT database, table, 0, toUInt32(modification_time) FROM system.parts WHERE {among} AND active
        ) GROUP BY database, table"
    );
    Ok(server.select(&sql).await?)
}
