//! Every feed, with its last delivery, its backlog and its last error. Sorted by table.

mod buffer;
mod kafka;
mod logged;
mod s3_queue;

use std::collections::HashMap;

use super::{
    Reading, Source,
    logs::deliveries::{AsyncInserts, Views},
    pulse, refreshes,
    support::{
        declaration::{Declaration, Lane},
        server::{NoRows, Read, Server, tidy},
    },
    tables::LOCAL_DATABASES,
};
use crate::model::{Feed, FeedKind, ServerError, ServerTime, TableName, text::error_code};

pub type Output = Vec<Feed>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("the system tables of feeds").every(10).lane(Lane::Slow);

const MOST_ROWS: usize = 5000;

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let now = pulse::recent(server).await?.now;
    let lists = tokio::try_join!(
        of_engine(server, "Kafka", kafka::read(server, now)),
        of_engine(server, "S3Queue", s3_queue::read(server, now)),
        of_engine(server, "Buffer", buffer::read(server, now)),
        of_engine(server, "MaterializedView", views(server, now)),
        of_engine(server, "MaterializedView", logged::read::<Views>(server)),
        where_offered(logged::read::<AsyncInserts>(server)),
    )?;
    let mut feeds = <[_; 6]>::from(lists).concat();
    feeds.sort_by(|a, b| (&a.table, a.kind).cmp(&(&b.table, b.kind)));
    Ok(feeds)
}

/// A node that is known to have no such table is not asked.
async fn of_engine(
    server: &Server<'_>,
    family: &str,
    read: impl Future<Output = Read<Output>>,
) -> Read<Output> {
    if let Some(Reading::Tables(tables)) = server.kept(&Source::Tables).as_deref()
        && tables.iter().all(|table| &*table.family != family)
    {
        return Ok(Vec::new());
    }
    where_offered(read).await
}

/// A server that lacks an engine's system table lacks the engine.
async fn where_offered(read: impl Future<Output = Read<Output>>) -> Read<Output> {
    match read.await {
        Err(NoRows::Absent(_)) => Ok(Vec::new()),
        read => read,
    }
}

async fn views(server: &Server<'_>, now: ServerTime) -> Read<Output> {
    let mut feeds = Vec::new();
    for refresh in refreshes::read(server).await? {
        let is_idle = !refresh.is_running() && !refresh.is_stopped();
        let mut feed = Feed::new(refresh.view, FeedKind::RefreshableView);
        if is_idle && refresh.due < now {
            feed.waiting_since = refresh.due;
        }
        if !refresh.error.is_empty() {
            feed.is_failing = is_idle && !refresh.error.to_lowercase().contains("cancelled");
            feed.error =
                Some(error(refresh.error, 0, ServerTime::default(), ServerTime::default()));
        }
        feeds.push(Feed { delivered: refresh.succeeded, remark: refresh.state, ..feed });
    }
    // A view that has never refreshed has been due since 1970.
    let is_new = |feed: &Feed| feed.waiting_since.is_set() && !feed.delivered.is_set();
    if feeds.iter().any(is_new) {
        let sql = format!(
            "SELECT ((database, name), toUInt32(greatest(metadata_modification_time, now() - uptime()))) AS value
            FROM system.tables WHERE {LOCAL_DATABASES} AND engine = 'MaterializedView'"
        );
        let created: HashMap<TableName, ServerTime> =
            server.values(&sql).await?.into_iter().collect();
        for feed in feeds.iter_mut().filter(|feed| is_new(feed)) {
            feed.waiting_since =
                created.get(&feed.table).copied().unwrap_or(now).max(feed.waiting_since);
        }
    }
    Ok(feeds)
}

fn error(mut message: String, count: u64, first: ServerTime, last: ServerTime) -> ServerError {
    tidy(&mut message);
    ServerError { code: error_code(&message).unwrap_or(0), message, count, first, last }
}
