//! `query_log`: the only record of who stopped what, and of syncs that gave up.

use std::{collections::HashSet, time::Duration};

use serde::Deserialize;

use super::{Read, Reader, absent, cut, tidy};
use crate::{
    clickhouse::endpoint::TAG,
    model::{Logged, QueryKind, Reading, RequestError, ServerTime, TableName},
    sql::{parse_query, quote},
};

const NO_LOG: &str = "this server keeps no query_log";
const LONGEST_LOOK_BACK: Duration = Duration::from_secs(30 * 86_400);
const FAILED_SYNCS_FOR: Duration = Duration::from_secs(86_400);
const PART_READS_FOR_MINUTES: u32 = 15;
/// Rows reach the table a while after their time.
const OVERLAP: Duration = Duration::from_secs(120);
const MOST_KEPT: usize = 2000;

/// What has been read so far. Only the first read scans far back.
#[derive(Default)]
pub struct Tail {
    read_until: Option<ServerTime>,
    rows: Vec<Row>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Row {
    at: ServerTime,
    microseconds: u64,
    text: String,
    current_database: String,
    user: String,
    client: String,
    milliseconds: u64,
    failure: String,
}

impl Row {
    fn logged(&self) -> Logged {
        let mut exception = self.failure.clone();
        tidy(&mut exception);
        Logged {
            at: self.at,
            user: self.user.clone(),
            address: self.client.trim_start_matches("::ffff:").into(),
            elapsed: self.milliseconds as f64 / 1000.0,
            exception,
            query: parse_query(&self.text, &self.current_database),
        }
    }
}

impl Reader {
    pub(super) async fn query_log(&self) -> Read {
        if !self.catalog().await?.offers("query_log")? {
            return absent(NO_LOG);
        }
        let pulse = self.pulse().await?;
        let tail = &mut *self.log.lock().await;
        // No lock outlives a restart, so nothing before one matters but the failed syncs.
        let start = pulse.started().min(pulse.now.minus(FAILED_SYNCS_FOR));
        let oldest = start.max(pulse.now.minus(LONGEST_LOOK_BACK));
        let from = tail.read_until.map_or(oldest, |until| until.minus(OVERLAP));
        let condition = "type != 'QueryStart' AND query_kind IN ('System', 'Create', 'Drop')
            AND if(exception_code = 0,
                match(query, '(?i)\\\\b(stop|start|restart|attach|create|drop)\\\\s'),
                query_kind = 'System' AND match(query, '(?i)\\\\bsync\\\\s'))";
        // Set first: if the long scan is too slow for this server, later short ones still work.
        let first = tail.read_until.is_none();
        tail.read_until = tail.read_until.or(Some(pulse.now.minus(Duration::from_secs(3600))));
        let fresh = self.logged_since(from, condition).await.map_err(|error| {
            let note = if first { " (from now on only the last hour is read)" } else { "" };
            RequestError::new(error.kind, format!("{error}{note}"))
        })?;
        tail.read_until = Some(pulse.now);
        tail.rows.extend(fresh);
        Ok(Reading::Log(tail.distil(pulse.now)))
    }

    pub(super) async fn part_reads(&self, table: &TableName) -> Read {
        let by_part = format!(
            "NOT startsWith(initial_query_id, '{TAG}') AND match(query, '\\\\b_part\\\\b')
                AND query_kind IN ('Select', 'Insert', 'Create')"
        );
        let running = format!(
            "SELECT toUInt32(now()) AS at, 0 AS microseconds, substring(query, 1, 4000) AS text,
                current_database, user, toString(address) AS client,
                round(elapsed * 1000) AS milliseconds, '' AS failure
            FROM system.processes WHERE {by_part} AND position(query, {}) > 0 LIMIT 20",
            quote::literal(&table.table)
        );
        let mut rows = self.link.select::<Row>(&running).await?;
        if self.catalog().await?.offers("query_log")? {
            let names = [table.to_string(), quote::table(table)];
            let condition = format!(
                "{by_part} AND (hasAny(tables, [{}]) OR match(query, concat('\\\\b', regexpQuoteMeta({}), '\\\\b')))",
                quote::literals(names.iter().map(String::as_str)),
                quote::literal(&table.table),
            );
            let window = Duration::from_secs(60) * PART_READS_FOR_MINUTES;
            rows.extend(
                self.logged_since(self.pulse().await?.now.minus(window), &condition).await?,
            );
        }
        rows.sort_by_key(|row| row.at);
        Ok(Reading::Log(rows.iter().map(Row::logged).collect()))
    }

    async fn logged_since(
        &self,
        from: ServerTime,
        condition: &str,
    ) -> Result<Vec<Row>, RequestError> {
        let sql = format!(
            "SELECT toUInt32(event_time) AS at,
                toFloat64(toUnixTimestamp64Micro(event_time_microseconds)) AS microseconds,
                substring(query, 1, if(query_kind = 'Create', 300, 2000)) AS text, current_database,
                user, toString(address) AS client, toFloat64(query_duration_ms) AS milliseconds,
                {} AS failure
            FROM system.query_log
            WHERE event_date >= toDate(toDateTime({from})) - 1 AND event_time >= toDateTime({from})
                AND {condition}
            ORDER BY microseconds DESC LIMIT 500 BY query_kind, exception_code = 0",
            cut("exception"),
            from = from.0,
        );
        self.link.select(&sql).await
    }
}

impl Tail {
    /// Keeps the recent failed syncs, and the last word on each lock.
    fn distil(&mut self, now: ServerTime) -> Vec<Logged> {
        self.rows.sort_by_key(|row| std::cmp::Reverse(row.microseconds));
        self.rows.dedup();
        let (mut decided, mut kept) = (HashSet::new(), Vec::new());
        self.rows.retain(|row| {
            let logged = row.logged();
            let table = logged.query.table.clone();
            let matters = kept.len() < MOST_KEPT
                && match logged.query.kind {
                    QueryKind::Sync(_) => {
                        !row.failure.is_empty() && now.since(row.at) < FAILED_SYNCS_FOR
                    }
                    // An initiator only queues the task; each host logs its own run.
                    _ if logged.query.on_cluster => false,
                    QueryKind::Stop(lock) | QueryKind::Start(lock) => {
                        decided.insert((table, Some(lock)))
                    }
                    QueryKind::Reload => decided.insert((table, None)),
                    _ => false,
                };
            kept.extend(matters.then_some(logged));
            matters
        });
        kept.reverse();
        // A table that was made before any STOP has nothing to say about one.
        let first_stop =
            kept.iter().position(|logged| matches!(logged.query.kind, QueryKind::Stop(_)));
        let informative = kept.into_iter().enumerate().filter(|(row, logged)| {
            logged.query.kind != QueryKind::Reload || first_stop.is_some_and(|stop| *row > stop)
        });
        informative.map(|(_, logged)| logged).collect()
    }
}
