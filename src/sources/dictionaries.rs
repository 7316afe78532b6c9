//! Dictionaries whose latest load failed.

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server, exception_of},
};
use crate::model::Failure;

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.dictionaries").every(30).lane(Lane::Slow);

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("dictionaries").await?;
    server.unless_empty(&["system.dictionaries WHERE notEmpty(last_exception)"]).await?;
    let sql = format!(
        "SELECT database, name AS table, 'loading the dictionary' AS what, 0 AS code, {} AS message, 0 AS count,
            toUInt32(last_successful_update_time) AS first, toUInt32(loading_start_time) AS last
        FROM system.dictionaries WHERE last_exception != ''",
        exception_of("last_exception"),
    );
    Ok(server.failures(&sql).await?)
}
