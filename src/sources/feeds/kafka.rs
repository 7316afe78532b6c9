//! Kafka tables, each by its worst consumer. The server keeps a consumer's last ten errors.

use std::time::Duration;

use serde::Deserialize;

use super::{MOST_ROWS, error};
use crate::{
    model::{Feed, FeedKind, ServerTime, TableName},
    sources::support::server::{Read, Server, exception_of},
};

const REPEATS: usize = 3;
/// Errors that are further apart than this, such as the ends of idle connections, are no run.
const RUN: Duration = Duration::from_secs(120);
/// A run goes on while its last error is no older than the run is long, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(45);

#[derive(Default, Deserialize)]
struct Consumer {
    #[serde(flatten)]
    table: TableName,
    committed: ServerTime,
    polled: ServerTime,
    partitions: u64,
    failed: Vec<ServerTime>,
    message: String,
}

pub async fn read(server: &Server<'_>, now: ServerTime) -> Read<Vec<Feed>> {
    server.require("kafka_consumers").await?;
    let sql = format!(
        "SELECT database, table, toUInt32(last_commit_time) AS committed, toUInt32(last_poll_time) AS polled,
            toUInt32(length(`assignments.partition_id`)) AS partitions,
            arraySort(arrayMap(at -> toUInt32(at), `exceptions.time`)) AS failed, {} AS message
        FROM system.kafka_consumers ORDER BY database, table",
        exception_of(r"splitByString('\n0. ', `exceptions.text`[-1])[1]"),
    );
    let consumers = server.select_at_most::<Consumer>(MOST_ROWS, &sql).await?;
    Ok(consumers.chunk_by(|a, b| a.table == b.table).filter_map(|own| feed(own, now)).collect())
}

fn feed(consumers: &[Consumer], now: ServerTime) -> Option<Feed> {
    let worst = consumers.iter().max_by_key(|own| (own.is_failing(now), own.failed.last()))?;
    let mut feed = Feed::new(worst.table.clone(), FeedKind::Kafka);
    feed.delivered = consumers.iter().map(|own| own.committed).max()?;
    feed.is_failing = worst.is_failing(now);
    if let (Some(&first), Some(&last)) = (worst.failed.first(), worst.failed.last()) {
        feed.error = Some(error(worst.message.clone(), worst.failed.len() as u64, first, last));
    }
    // A consumer polls several times a second, with or without a message.
    let polled = consumers.iter().map(|own| own.polled).max()?;
    if now.since(polled) > LONGEST_PAUSE {
        feed.waiting_since = polled;
    }
    let partitions: u64 = consumers.iter().map(|own| own.partitions).sum();
    feed.remark = format!("partitions assigned: {partitions}");
    Some(feed)
}

impl Consumer {
    fn is_failing(&self, now: ServerTime) -> bool {
        let since = self.committed.max(now.minus(RUN));
        let run = &self.failed[self.failed.partition_point(|&at| at <= since)..];
        let [first, .., last] = run else { return false };
        run.len() >= REPEATS
            && now.since(*last) <= last.since(*first).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_that_go_on_since_the_last_commit_are_a_failure() {
        let is_failing = |committed, failed: &[u32]| {
            let failed = failed.iter().map(|&at| ServerTime(at)).collect();
            let consumer =
                Consumer { committed: ServerTime(committed), failed, ..Consumer::default() };
            let standby = Consumer::default();
            feed(&[consumer, standby], ServerTime(1000)).unwrap().is_failing
        };
        assert!(is_failing(900, &[970, 980, 990]), "a bad message, read again and again");
        assert!(is_failing(0, &[1000; 10]), "no broker answers");
        assert!(!is_failing(995, &[970, 980, 990]), "it has committed since");
        assert!(!is_failing(0, &[990, 990, 991]), "a rebalance");
        assert!(!is_failing(0, &[395, 395, 995, 995]), "idle connections that the broker ends");
    }
}
