//! The errors that the server has counted in the last day, each with its latest message. Latest first.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge},
        server::{Read, Server, TAG, exception_of, tidy},
    },
};
use crate::model::{ServerError, ServerTime};

pub type Output = Vec<CountedError>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.errors")
    .every(6)
    .gauges(|all, note| all.iter().for_each(|row| note(occurrences(row), row.error.count)));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CountedError {
    pub name: String,
    /// Another server raised it.
    pub is_remote: bool,
    /// The latest came from no query: from background work, or from a request that failed before
    /// its query began. Older servers do not say.
    pub is_background: bool,
    /// The latest came from a client's query. Older servers do not say.
    #[serde(default)]
    pub is_of_a_query: bool,
    /// The latest came from a query of chtriage's own.
    pub is_ours: bool,
    /// Its `count` is since the server started.
    #[serde(flatten)]
    pub error: ServerError,
}

/// Raised in the normal course of replication, or by clients whose query never began.
const ROUTINE: [u32; 33] = [
    3, 24, 32, 33, 62, 86, 95, 101, 102, 107, 192, 194, 198, 202, 209, 210, 216, 232, 234, 235,
    236, 242, 279, 354, 384, 388, 389, 394, 439, 516, 517, 999, 1000,
];

impl CountedError {
    /// Whether it may tell of background work that fails.
    pub fn may_be_background(&self) -> bool {
        !self.is_of_a_query && !self.is_ours && !ROUTINE.contains(&self.error.code)
    }
}

pub fn occurrences(row: &CountedError) -> Gauge {
    Gauge::new(&Source::Errors, (row.error.code, row.is_remote))
}

#[derive(Deserialize)]
struct Row {
    name: String,
    remote: u8,
    query_id: Option<String>,
    code: u32,
    message: String,
    count: u64,
    last: ServerTime,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    // COLUMNS matches nothing, and is no error, on a server that lacks the column.
    let sql = format!(
        "SELECT name, remote, COLUMNS('^query_id$'), code, {} AS message, toFloat64(value) AS count,
            toUInt32(last_error_time) AS last
        FROM system.errors WHERE code > 0 AND last_error_time > now() - 86400",
        exception_of("last_error_message"),
    );
    let counted = |Row { name, remote, query_id, code, mut message, count, last }| {
        tidy(&mut message);
        let is_background =
            query_id.as_ref().map(|id| id.is_empty() || id.starts_with("BgSchPool::"));
        CountedError {
            name,
            is_remote: remote != 0,
            is_background: is_background == Some(true),
            is_of_a_query: is_background == Some(false),
            is_ours: query_id.is_some_and(|id| id.starts_with(TAG)),
            error: ServerError { code, message, count, first: ServerTime::default(), last },
        }
    };
    let mut all: Vec<_> = server.select::<Row>(&sql).await?.into_iter().map(counted).collect();
    all.sort_by_key(|row| (Reverse(row.error.last), row.error.code));
    Ok(all)
}
