//! The errors that the server has counted in the last day, each with its latest message. Latest first.

use serde::{Deserialize, Serialize};

use super::{
    Source,
    support::{
        catalog::Catalog,
        declaration::{Declaration, Gauge},
        readings::Readings,
        server::{Read, Server, TAG, exception_of, tidy},
    },
};
use crate::model::ServerError;

pub type Output = Vec<CountedError>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.errors")
    .every(6)
    .gauges(|all, note| all.iter().for_each(|row| note(occurrences(row), row.error.count)));

/// Failures in `query_log` and `part_log` count for this long, and are looked for only after an error.
pub const RECENT_SECONDS: u64 = 300;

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

pub fn has_none_lately(node: &Readings) -> bool {
    let (Ok(all), Some(pulse)) = (node.errors().complete(), node.pulse().fresh()) else {
        return false;
    };
    all.iter().all(|row| pulse.now.since(row.error.last).as_secs() > RECENT_SECONDS)
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let has_ids = Catalog::of(server).await?.has("errors", "query_id");
    let sql = format!(
        "SELECT toString(name) AS name, toBool(remote) AS is_remote, toBool({}) AS is_background, toBool({}) AS is_ours, toUInt32(code) AS code,
            {} AS message, toUInt32(least(value, 4000000000)) AS count, 0 AS first, toUInt32(last_error_time) AS last
        FROM (SELECT * FROM system.errors WHERE value > 0 AND code > 0 AND last_error_time > now() - 86400)
        ORDER BY last DESC, code",
        if has_ids { "query_id = ''" } else { "0" },
        if has_ids { format!("startsWith(query_id, '{TAG}')") } else { "0".into() },
        exception_of("last_error_message"),
    );
    let mut all = server.select::<CountedError>(&sql).await?;
    all.iter_mut().for_each(|row| tidy(&mut row.error.message));
    Ok(all)
}
