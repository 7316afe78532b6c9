//! The statements in `query_log` that set or lift a lock, and the syncs that gave up.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde::Deserialize;
use strum::IntoEnumIterator;

use super::cursor::ROW_TIME;
use crate::{
    model::{Lock, Logged, QueryKind, RequestError, ServerTime, TableName},
    sources::support::server::{Server, exception_of, tidy},
    sql::{parse_query, quote},
};

pub const FAILED_SYNCS_FOR: Duration = Duration::from_secs(86_400);
/// For each kind of statement in one query, and for all that are kept.
pub const MOST_ROWS: usize = 5000;

pub const KINDS: &str = "query_kind IN ('System', 'Create', 'Drop', 'Rename')";
const MATTERS: &str = r"type != 'QueryStart' AND if(exception_code = 0,
    match(query, '(?i)\\b(stop|start|restart|attach|create|drop|rename|exchange)\\s'),
    query_kind = 'System' AND match(query, '(?i)\\bsync\\s'))";

#[derive(Default)]
pub struct Orders {
    rows: Vec<Row>,
    /// How far back they have been read. `None` after a first pass that only asked for a sign.
    pub reach: Option<ServerTime>,
    /// How much one query may scan, once a longer one has been too much for the server.
    pub window: Option<Duration>,
    /// More STOPs and STARTs were sent than are kept.
    pub overflowed: bool,
    /// The whole past has been read, and holds no STOP, START or failed sync.
    pub is_blank: bool,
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

/// The orders among these rows of the log.
pub async fn among(server: &Server<'_>, rows: &str) -> Result<Vec<Row>, RequestError> {
    statements(server, &format!("{rows} AND {KINDS} AND {MATTERS}")).await
}

pub async fn statements(server: &Server<'_>, rows: &str) -> Result<Vec<Row>, RequestError> {
    let sql = format!(
        "SELECT toUInt32(event_time) AS at, {ROW_TIME} AS microseconds,
                substring(query, 1, if(query_kind = 'Create', 300, 2000)) AS text, current_database,
                user, toString(address) AS client, toFloat64(query_duration_ms) AS milliseconds,
                {} AS failure
            FROM {rows}
            ORDER BY microseconds DESC LIMIT {MOST_ROWS} BY query_kind, exception_code = 0",
        exception_of("exception"),
    );
    server.select(&sql).await
}

/// Has a row for every SYNC among these rows, and for every STOP or START of a lock.
pub fn sign(rows: &str) -> String {
    let locks: Vec<_> = Lock::iter().map(|lock| lock.to_string()).collect();
    let words = locks.iter().filter_map(|lock| lock.split(' ').next()).chain(["SYNC"]);
    format!(
        "{rows} AND query_kind = 'System' AND multiSearchAnyCaseInsensitive(query, [{}])",
        quote::literals(words)
    )
}

impl Orders {
    pub fn extend(&mut self, rows: Vec<Row>) {
        let is_system = |row: &&Row| {
            matches!(row.logged().query.kind, QueryKind::Stop(_) | QueryKind::Start(_))
        };
        self.overflowed |=
            rows.len() >= MOST_ROWS && rows.iter().filter(is_system).count() >= MOST_ROWS;
        self.is_blank &= rows.is_empty();
        self.rows.extend(rows);
    }

    /// Keeps the recent failed syncs, and the last word on each lock. A lock stays with its
    /// table through a RENAME or EXCHANGE, so each row gets the name that its table has now.
    pub fn distil(&mut self, now: ServerTime) -> Vec<Logged> {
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
                if !is_reload || index < oldest_stop {
                    output.push(logged);
                }
            }
        }
        output.reverse();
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
        let mut orders =
            Orders { rows: (1..).zip(history).map(row).collect(), ..Orders::default() };
        for _ in 0..2 {
            assert_eq!(
                orders.distil(ServerTime(9))[0].query.table,
                Some(TableName::new("a", "old"))
            );
        }
    }
}
