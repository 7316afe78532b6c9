//! S3Queue tables, by the files that the server remembers. Those are known by a Keeper path.

use std::time::Duration;

use serde::Deserialize;

use super::{MOST_ROWS, error};
use crate::{
    model::{Feed, FeedKind, ServerTime, TableName, text::list},
    sources::{
        support::server::{Read, Server, exception_of},
        tables::LOCAL_DATABASES,
    },
};

/// Nothing tries a failed file again, or says that its rows were put in by hand.
const NEWS_FOR: Duration = Duration::from_secs(86_400);

#[derive(Deserialize)]
struct Queue {
    #[serde(flatten)]
    table: TableName,
    id: String,
    /// The end of its `keeper_path`, after any macro.
    path_end: String,
}

#[derive(Deserialize)]
struct Files {
    path: String,
    delivered: ServerTime,
    in_progress: u64,
    begun: ServerTime,
    failed: u64,
    names: Vec<String>,
    first: ServerTime,
    last: ServerTime,
    message: String,
}

pub async fn read(server: &Server<'_>, now: ServerTime) -> Read<Vec<Feed>> {
    let is_renamed = server.offers("s3queue_metadata_cache").await?;
    let cache = if is_renamed { "s3queue_metadata_cache" } else { "s3queue" };
    server.require(cache).await?;
    let queues = format!(
        r"SELECT database, name AS table, toString(uuid) AS id,
            splitByChar('}}', extract(engine_full, 'keeper_path = \'([^\']*)'))[-1] AS path_end
        FROM system.tables WHERE {LOCAL_DATABASES} AND engine = 'S3Queue'"
    );
    let files = format!(
        "SELECT zookeeper_path AS path, maxIf(ended, status = 'Processed') AS delivered,
            toUInt32(countIf(status = 'Processing')) AS in_progress, minIf(began, status = 'Processing') AS begun,
            toUInt32(countIf(has_failed)) AS failed, arraySort(groupArrayIf(5)(file_name, has_failed)) AS names,
            minIf(ended, has_failed) AS first, maxIf(ended, has_failed) AS last, {} AS message
        FROM (
            SELECT *, ifNull(toUInt32(processing_start_time), 0) AS began,
                greatest(ifNull(toUInt32(processing_end_time), 0), began) AS ended,
                status = 'Failed' AND ended > {} AS has_failed
            FROM system.{cache}
        ) GROUP BY path ORDER BY path",
        exception_of("argMaxIf(exception, ended, has_failed)"),
        now.minus(NEWS_FOR).0,
    );
    let (queues, all_files) = tokio::try_join!(
        server.select_at_most::<Queue>(MOST_ROWS, &queues),
        server.select_at_most::<Files>(MOST_ROWS, &files)
    )?;
    let mut feeds: Vec<_> =
        queues.iter().map(|queue| Feed::new(queue.table.clone(), FeedKind::S3Queue)).collect();
    for files in all_files {
        let Some(feed) = owner(&queues, &files.path).and_then(|at| feeds.get_mut(at)) else {
            continue;
        };
        feed.delivered = files.delivered;
        feed.backlog = Some(files.in_progress + files.failed);
        if files.delivered < files.begun {
            feed.waiting_since = files.begun;
        }
        if files.failed > 0 {
            feed.is_failing = true;
            feed.remark = format!("Failed: {}", list(&files.names));
            feed.error = Some(error(files.message, files.failed, files.first, files.last));
        }
    }
    Ok(feeds)
}

/// A path has its table's UUID unless `keeper_path` sets it.
fn owner(queues: &[Queue], path: &str) -> Option<usize> {
    let path = path.trim_end_matches('/');
    let by_setting = (0..queues.len())
        .filter(|&at| path.ends_with(queues[at].path_end.trim_end_matches('/')))
        .max_by_key(|&at| queues[at].path_end.len());
    queues.iter().position(|queue| path.contains(&queue.id)).or(by_setting)
}
