//! Dictionaries whose latest load failed, or whose next one has not come.

use super::{
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, exception_of},
    },
    tables::LOCAL_DATABASES,
};
use crate::model::Failure;

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.dictionaries").every(30).lane(Lane::Slow);

/// What a row says in place of an error. Its `last` is when the load was due.
pub const OVERDUE: &str = "waiting for its next load";

/// Ten minutes late. Other sources and layouts are loaded only on a change, or on demand.
const IS_DUE: &str = "status = 'LOADED' AND lifetime_max > 0
    AND last_successful_update_time + lifetime_max + 600 < now()
    AND match(source, '^(ClickHouse|MySQL|PostgreSQL)') AND NOT match(type, 'Cache|Direct')";

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("dictionaries").await?;
    let suspects = format!("system.dictionaries WHERE notEmpty(last_exception) OR ({IS_DUE})");
    server.unless_empty(&[&suspects]).await?;
    // An INVALIDATE_QUERY may rightly skip every load, and a named collection may hold one.
    let sql = format!(
        "SELECT database, name AS table, 0 AS code, 0 AS count, {} AS message,
            if(empty(last_exception), '{OVERDUE}', 'loading the dictionary') AS what,
            toUInt32(last_successful_update_time) AS first,
            toUInt32(if(empty(last_exception), first + lifetime_max, toUInt32(loading_start_time))) AS last
        FROM system.dictionaries WHERE notEmpty(last_exception) OR ({IS_DUE} AND (database, name) IN (
            SELECT database, name FROM system.tables WHERE {LOCAL_DATABASES} AND engine = 'Dictionary'
                AND NOT match(create_table_query, 'INVALIDATE_QUERY|[( ]NAME ')))",
        exception_of("last_exception"),
    );
    Ok(server.failures(&sql).await?)
}
