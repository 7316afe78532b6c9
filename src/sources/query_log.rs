//! `query_log`: the only record of who stopped what, and of syncs that gave up. Oldest first.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    ops::Range,
    time::Duration,
};

use serde::Deserialize;
use strum::IntoEnumIterator;

use super::{
    pulse,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, absent, exception_of, tidy},
    },
};
use crate::{
    model::{Lock, Logged, QueryKind, RequestError, RequestErrorKind, ServerTime, TableName, code},
    sql::{parse_query, quote},
};

pub type Output = Vec<Logged>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.query_log").every(10).lane(Lane::Slow);

const LONGEST_LOOK_BACK: Duration = Duration::from_secs(30 * 86_400);
const SHORTEST_WINDOW: Duration = Duration::from_secs(600);
const FAILED_SYNCS_FOR: Duration = Duration::from_secs(86_400);
/// Rows reach the table a while after their time.
const OVERLAP: Duration = Duration::from_secs(120);
/// For each kind of statement in one query, and for all that are kept.
const MOST_ROWS: usize = 5000;

const MATTERS: &str =
    "type != 'QueryStart' AND query_kind IN ('System', 'Create', 'Drop', 'Rename')
    AND if(exception_code = 0,
        match(query, '(?i)\\\\b(stop|start|restart|attach|create|drop|rename|exchange)\\\\s'),
        query_kind = 'System' AND match(query, '(?i)\\\\bsync\\\\s'))";

/// What has been read so far. Only the first reads scan far back.
#[derive(Default)]
struct Tail {
    span: Option<Range<ServerTime>>,
    /// How much one query may scan, once a longer one has been too much for the server.
    window: Option<Duration>,
    rows: Vec<Row>,
    /// More STOPs and STARTs were sent than are kept.
    overflowed: bool,
    has_output: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Row {
    pub at: ServerTime,
    microseconds: u64,
    text: String,
    current_database: String,
    user: String,
    client: String,
    milliseconds: u64,
    failure: String,
}

impl Row {
    pub fn logged(&self) -> Logged {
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

pub async fn read(server: &Server<'_>) -> Read<Output> {
    if !server.offers("query_log").await? {
        return absent("this server keeps no query_log");
    }
    let pulse = pulse::recent(server).await?;
    // No lock outlives a restart, so nothing before one matters but the failed syncs.
    let oldest = pulse
        .started()
        .min(pulse.now.minus(FAILED_SYNCS_FOR))
        .max(pulse.now.minus(LONGEST_LOOK_BACK));
    let (span, window) = server.remembered(|tail: &mut Tail| (tail.span.clone(), tail.window));
    let back_from = |end: ServerTime| window.map_or(oldest, |window| end.minus(window).max(oldest));

    let from = span.as_ref().map_or(back_from(pulse.now), |span| span.end.minus(OVERLAP));
    scan(server, from, None, pulse.now).await?;
    let mut start = span.map_or(from, |span| span.start);
    if start > oldest && scan(server, back_from(start), Some(start), pulse.now).await.is_ok() {
        start = back_from(start);
    }
    let (logged, overflowed) = server.remembered(|tail: &mut Tail| {
        tail.span = Some(start..pulse.now);
        (tail.distil(pulse.now), tail.overflowed)
    });
    if start > oldest {
        server.mark_cut(format!(
            "it is slow to scan, and is read only back to {} so far",
            start.date_and_time()
        ));
    } else if overflowed {
        server.mark_cut(format!("only the latest {MOST_ROWS} SYSTEM statements are read"));
    }
    Ok(logged)
}

/// Adds a stretch of the log to the tail. One that is too much for the server shortens the next.
async fn scan(
    server: &Server<'_>,
    from: ServerTime,
    until: Option<ServerTime>,
    now: ServerTime,
) -> Result<(), RequestError> {
    let before = until
        .map(|until| format!(" AND event_time <= toDateTime({})", until.0))
        .unwrap_or_default();
    let answer = async {
        // A CREATE or RENAME matters only after a STOP. With a window, one may yet be found further back.
        let is_blank =
            server.remembered(|tail: &mut Tail| !tail.has_output && tail.window.is_none());
        if is_blank && !server.may_have(&[&locks_or_syncs_since(from)]).await? {
            return Ok(Vec::new());
        }
        since(server, from, &format!("{MATTERS}{before}")).await
    };
    let answer = answer.await;
    server.remembered(|tail: &mut Tail| match answer {
        Ok(rows) => {
            let is_system = |row: &&Row| {
                matches!(row.logged().query.kind, QueryKind::Stop(_) | QueryKind::Start(_))
            };
            tail.overflowed |=
                rows.len() >= MOST_ROWS && rows.iter().filter(is_system).count() >= MOST_ROWS;
            tail.rows.extend(rows);
            Ok(())
        }
        Err(error) => {
            let limits = [
                code::TIMEOUT_EXCEEDED,
                code::TOO_MANY_ROWS,
                code::TOO_MANY_BYTES,
                code::OUT_OF_MEMORY,
            ];
            if error.kind == RequestErrorKind::Lost
                || error.code().is_some_and(|code| limits.contains(&code))
            {
                tail.window = Some((until.unwrap_or(now).since(from) / 8).max(SHORTEST_WINDOW));
            }
            Err(error)
        }
    })
}

pub async fn since(
    server: &Server<'_>,
    from: ServerTime,
    condition: &str,
) -> Result<Vec<Row>, RequestError> {
    let sql = format!(
        "SELECT toUInt32(event_time) AS at,
                toFloat64(toUnixTimestamp64Micro(event_time_microseconds)) AS microseconds,
                substring(query, 1, if(query_kind = 'Create', 300, 2000)) AS text, current_database,
                user, toString(address) AS client, toFloat64(query_duration_ms) AS milliseconds,
                {} AS failure
            FROM {log} AND {condition}
            ORDER BY microseconds DESC LIMIT {MOST_ROWS} BY query_kind, exception_code = 0",
        exception_of("exception"),
        log = log_since(from),
    );

    server.select(&sql).await
}

/// Has a row for every SYNC, and for every STOP or START of a lock.
fn locks_or_syncs_since(from: ServerTime) -> String {
    let locks: Vec<_> = Lock::iter().map(|lock| lock.to_string()).collect();
    let words = locks.iter().filter_map(|lock| lock.split(' ').next()).chain(["SYNC"]);
    format!(
        "{} AND query_kind = 'System' AND multiSearchAnyCaseInsensitive(query, [{}])",
        log_since(from),
        quote::literals(words)
    )
}

/// The date is a day early, whatever the server's time zone.
fn log_since(from: ServerTime) -> String {
    let day = (from.0 / 86_400).saturating_sub(1);
    format!("system.query_log WHERE event_date >= toDate({day}) AND event_time >= {}", from.0)
}

impl Tail {
    /// Keeps the recent failed syncs, and the last word on each lock. A lock stays with its
    /// table through a RENAME or EXCHANGE, so each row gets the name that its table has now.
    fn distil(&mut self, now: ServerTime) -> Vec<Logged> {
        self.rows.sort_by_key(|row| Reverse(row.microseconds));
        self.rows.dedup();
        let (mut decided, mut kept) = (HashSet::new(), Vec::new());
        let mut called_now = HashMap::<TableName, TableName>::new();
        let mut rows = Vec::new();
        for row in std::mem::take(&mut self.rows) {
            let mut logged = row.logged();
            let table = logged
                .query
                .table
                .take()
                .map(|then| called_now.get(&then).cloned().unwrap_or(then));
            let matters = match &logged.query.kind {
                QueryKind::Sync(_) => {
                    !row.failure.is_empty() && now.since(row.at) < FAILED_SYNCS_FOR
                }
                // An initiator only queues the task; each host logs its own run.
                _ if logged.query.on_cluster => false,
                QueryKind::Stop(lock) | QueryKind::Start(lock) => {
                    decided.insert((table.clone(), Some(*lock)))
                }
                QueryKind::Reload | QueryKind::Drop => decided.insert((table.clone(), None)),
                QueryKind::Rename(moves) => {
                    let latest = |(from, to): &(TableName, TableName)| {
                        (from.clone(), called_now.get(to).unwrap_or(to).clone())
                    };
                    called_now.extend(moves.iter().map(latest).collect::<Vec<_>>());
                    true
                }
                QueryKind::Alter
                | QueryKind::Optimize
                | QueryKind::Select
                | QueryKind::Insert
                | QueryKind::Other => false,
            };
            if matters {
                logged.query.table = table;
                kept.push(logged);
                rows.push(row);
            }
        }
        // What happened to a table before any STOP has nothing to say about one.
        let is_stop = |logged: &Logged| matches!(logged.query.kind, QueryKind::Stop(_));
        let oldest_stop = kept.iter().rposition(is_stop).unwrap_or(0);
        let mut output = Vec::new();
        for (index, (logged, row)) in kept.into_iter().zip(rows).enumerate() {
            let is_reload = matches!(
                logged.query.kind,
                QueryKind::Reload | QueryKind::Drop | QueryKind::Rename(_)
            );
            if !is_reload || index < MOST_ROWS {
                self.rows.push(row);
                output.extend((!is_reload || index < oldest_stop).then_some(logged));
            }
        }
        output.reverse();
        self.has_output = !output.is_empty();
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_follows_its_table_through_a_swap_and_a_rename() {
        let row = |(second, text): (u32, &str)| Row {
            at: ServerTime(second),
            microseconds: second.into(),
            text: text.into(),
            current_database: "a".into(),
            user: String::new(),
            client: String::new(),
            milliseconds: 0,
            failure: String::new(),
        };
        let history =
            ["SYSTEM STOP MERGES t", "EXCHANGE TABLES t AND fresh", "RENAME TABLE fresh TO old"];
        let mut tail = Tail { rows: (1..).zip(history).map(row).collect(), ..Tail::default() };
        for _ in 0..2 {
            assert_eq!(tail.distil(ServerTime(9))[0].query.table, Some(TableName::new("a", "old")));
        }
    }
}
