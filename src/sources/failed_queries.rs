//! Every read, write and DDL statement that failed in the last five minutes, by user and shape.
//! Commonest first.

use std::{cmp::Reverse, collections::BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    logs::{
        cursor::{Digest, Microseconds, advance},
        failures::Group,
        queries::{About, PERIOD_SECONDS, Queries, Shape, stretch},
    },
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, tidy},
    },
};
use crate::{
    model::{Query, ServerError, ServerTime, TableName, text::error_code},
    sql::{mask_secrets, parse_query, parse_table_name, tables_used},
};

pub type Output = Vec<FailedQuery>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.query_log").every(PERIOD_SECONDS).stretched(stretch).lane(Lane::Slow);

/// A long message names its part or disk at the end, so its middle is what is left out.
const KEPT_AT_EACH_END: usize = 480;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailedQuery {
    /// For `Source::LastSuccess`, which tells if it ever worked, here or on a peer.
    pub shape: Shape,
    pub user: String,
    /// The latest that failed.
    pub query: Query,
    /// What it used, or if it failed before it started, what its text names.
    pub tables: Vec<TableName>,
    /// The materialized views that it went through.
    pub views: Vec<String>,
    /// The addresses that it came from. Of many, only some.
    pub clients: BTreeSet<String>,
    /// All its failures, whatever has succeeded since, with the code and message of the latest.
    pub error: ServerError,
    /// The code and message that the latest error wraps, if it wraps one.
    pub innermost: Option<(u32, String)>,
    /// How many of the failures came after `succeeded`, and when the first of those did.
    pub in_a_row: u64,
    pub failing_since: ServerTime,
    /// When this shape last succeeded for this user, if that was seen. An earlier success may not have been.
    pub succeeded: Option<ServerTime>,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let of_subject = |_, groups: &[&Group<About>]| {
        Vec::from_iter(groups.iter().filter_map(|group| failed_query(group)))
    };
    let mut failed = recent(server, of_subject).await?;
    failed.sort_by_key(|failed| Reverse(failed.error.count));
    Ok(failed)
}

/// What `describe` makes of each subject's latest success and groups of failures.
pub(super) async fn recent<Rows: IntoIterator>(
    server: &Server<'_>,
    describe: fn(Microseconds, &[&Group<About>]) -> Rows,
) -> Read<Vec<Rows::Item>> {
    let covered = advance::<Queries>(server).await?;
    covered.admit_if_short_of(Queries::SPAN, server);
    Ok(server.remembered(|Queries { failures, .. }: &mut Queries| {
        failures.trim(covered.now, Queries::SPAN);
        failures.admit_if_overflowed(server);
        let subjects = failures.by_subject().into_iter();
        subjects.flat_map(|(succeeded, groups)| describe(succeeded, &groups)).collect()
    }))
}

fn failed_query(group: &Group<About>) -> Option<FailedQuery> {
    let About { shape, sender, text, touched, through, clients, message, .. } = &group.about;
    let all = group.failures_after(Microseconds::default())?;
    let run = group.failures_after(group.succeeded).unwrap_or_default();
    let inner = message.rfind("Code: ").filter(|&at| at > 0).map(|at| &message[at..]);
    Some(FailedQuery {
        shape: shape.clone(),
        user: sender.clone(),
        query: parse_query(text, &shape.in_database),
        tables: tables_of(touched, text, &shape.in_database),
        views: through.clone(),
        clients: clients.iter().map(|client| client.trim_start_matches("::ffff:").into()).collect(),
        error: ServerError { message: both_ends(message), ..all },
        innermost: inner.and_then(|inner| Some((error_code(inner)?, both_ends(inner)))),
        in_a_row: run.count,
        failing_since: run.first,
        succeeded: Some(group.succeeded.time()).filter(|at| at.is_set()),
    })
}

pub(super) fn tables_of(touched: &[String], text: &str, database: &str) -> Vec<TableName> {
    if touched.is_empty() {
        return tables_used(text, database);
    }
    touched.iter().filter_map(|name| parse_table_name(name)).collect()
}

pub(super) fn both_ends(message: &str) -> String {
    let letters: Vec<_> = mask_secrets(message).chars().collect();
    let mut kept = String::from_iter(&letters);
    if letters.len() > 2 * KEPT_AT_EACH_END {
        let (head, tail) = (..KEPT_AT_EACH_END, letters.len() - KEPT_AT_EACH_END..);
        kept = letters[head].iter().chain(&['…']).chain(&letters[tail]).collect();
    }
    tidy(&mut kept);
    kept
}
