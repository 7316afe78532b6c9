//! Writes and DDL that were refused several times lately, and that have not succeeded since.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{
    failed_queries::recent,
    logs::{
        cursor::Microseconds,
        failures::Group,
        queries::{About, PERIOD_SECONDS, stretch},
    },
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, tidy},
    },
};
use crate::{
    model::{Query, ServerError},
    sql::parse_query,
};

pub type Output = Vec<Refusal>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.query_log").every(PERIOD_SECONDS).stretched(stretch).lane(Lane::Slow);

/// One bad statement, and its retry, are the client's own affair.
const REPEATS: u64 = 3;

/// For one target, user and kind of statement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub user: String,
    /// The latest statement that was refused.
    pub query: Query,
    /// The materialized views that it went through.
    pub views: Vec<String>,
    pub error: ServerError,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let mut refusals = recent(server, refusal).await?;
    refusals.sort_by_key(|refusal| Reverse(refusal.error.count));
    Ok(refusals)
}

fn refusal(succeeded: Microseconds, groups: &[&Group<About>]) -> Option<Refusal> {
    let latest = groups.iter().max_by_key(|group| group.last())?;
    let About { shape, sender, is_read, text, through, message, .. } = &latest.about;
    let runs = || groups.iter().filter_map(|group| group.failures_after(succeeded));
    let mut error = ServerError {
        message: message.clone(),
        count: runs().map(|run| run.count).sum(),
        first: runs().map(|run| run.first).min()?,
        ..latest.failures_after(succeeded)?
    };
    if *is_read || error.count < REPEATS {
        return None;
    }
    tidy(&mut error.message);
    let query = parse_query(text, &shape.in_database);
    Some(Refusal { user: sender.clone(), query, views: through.clone(), error })
}
