//! The statements that failed within a minute of some time. `system.errors` has the time of an
//! error that is too old for `failed_queries`, and so it takes no long scan to find it.

use std::time::Duration;

use serde::Deserialize;

use super::{
    Shape,
    failed_queries::{FailedQuery, both_ends, tables_of},
    logs::{cursor::rows_since, queries::target},
    support::{
        declaration::Declaration,
        server::{Read, Server, TAG},
    },
};
use crate::{
    model::{ServerError, ServerTime},
    sql::parse_query,
};

pub type Output = Vec<FailedQuery>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.query_log").detail(600);

pub const REACH: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    shape: Shape,
    sender: String,
    text: String,
    touched: Vec<String>,
    #[serde(flatten)]
    error: ServerError,
}

pub async fn read(server: &Server<'_>, at: &ServerTime) -> Read<Output> {
    server.require("query_log").await?;
    let sql = format!(
        "SELECT toString(normalized_query_hash) AS hash, current_database AS in_database, toString({}) AS target,
            toUInt32(exception_code) AS code, argMax(user, event_time) AS sender,
            argMax(substring(query, 1, 1000), event_time) AS text, argMax(tables, event_time) AS touched,
            splitByString(', Stack trace', argMax(substring(exception, 1, 4000), event_time))[1] AS message,
            toUInt32(count()) AS count, toUInt32(min(event_time)) AS first, toUInt32(max(event_time)) AS last
        FROM {} AND event_time <= {} AND exception_code != 0 AND NOT startsWith(initial_query_id, '{TAG}')
        GROUP BY hash, in_database, target, code ORDER BY last DESC LIMIT 20 BY code",
        target(),
        rows_since("query_log", at.minus(REACH)),
        u64::from(at.0) + REACH.as_secs(),
    );
    let failed = |Row { shape, sender, text, touched, error }| FailedQuery {
        user: sender,
        query: parse_query(&text, &shape.in_database),
        tables: tables_of(&touched, &text, &shape.in_database),
        in_a_row: error.count,
        failing_since: error.first,
        error: ServerError { message: both_ends(&error.message), ..error },
        shape,
        ..FailedQuery::default()
    };
    Ok(server.select_at_most(500, &sql).await?.into_iter().map(failed).collect())
}
