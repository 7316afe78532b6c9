//! Refreshable materialized views whose last refresh failed.

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server, exception_of},
};
use crate::model::Failure;

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.view_refreshes").every(10).lane(Lane::Slow);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("view_refreshes").await?;
    server.unless_empty(&["system.view_refreshes WHERE notEmpty(exception)"]).await?;
    let sql = format!(
        "SELECT database, view AS table, 'its refresh' AS what, 0 AS code, {} AS message, 0 AS count,
            ifNull(toUInt32(last_success_time), 0) AS first, toUInt32(ifNull(last_refresh_time, now())) AS last
        FROM system.view_refreshes WHERE exception != '' AND exception NOT ILIKE '%cancelled%' AND toString(status) != 'Disabled'",
        exception_of("exception"),
    );
    Ok(server.failures(&sql).await?)
}
