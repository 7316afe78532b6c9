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
    /// The latest came from background work, and not from a query. Older servers do not say.
    pub is_background: bool,
    /// The latest came from a query of chtriage's own.
    pub is_ours: bool,
    /// Its `count` is since the server started.
    #[serde(flatten)]
    pub error: ServerError,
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
        CountedError {
            name,
            is_remote: remote != 0,
            is_background: query_id.as_deref() == Some(""),
            is_ours: query_id.is_some_and(|id| id.starts_with(TAG)),
            error: ServerError { code, message, count, first: ServerTime::default(), last },
        }
    };
    let mut all: Vec<_> = server.select::<Row>(&sql).await?.into_iter().map(counted).collect();
    all.sort_by_key(|row| (Reverse(row.error.last), row.error.code));
    Ok(all)
}
