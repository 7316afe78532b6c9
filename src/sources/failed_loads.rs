//! Tables that the server could not load when it started.

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server, exception_of},
};
use crate::model::Failure;

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.asynchronous_loader").every(60).lane(Lane::Slow);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("asynchronous_loader").await?;
    server.unless_empty(&["system.asynchronous_loader WHERE status = 'FAILED'"]).await?;
    let sql = format!(
        "SELECT names[1] AS database, names[2] AS table, 'loading it' AS what, 0 AS code, {} AS message, 0 AS count,
            ifNull(toUInt32(toDateTime(finish_time)), 0) AS first, first AS last
        FROM (SELECT *, extractGroups(job, '^load table ([^.]*)[.](.*)$') AS names FROM system.asynchronous_loader)
        WHERE toString(status) = 'FAILED' AND notEmpty(names)",
        exception_of("ifNull(exception, '')"),
    );
    Ok(server.failures(&sql).await?)
}
