//! Writes and DDL that were refused several times lately, and that have not succeeded since.

use serde::{Deserialize, Serialize};

use super::{
    errors,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, TAG, absent, exception_of, tidy},
    },
};
use crate::{
    model::{Query, ServerError},
    sql::{parse_query, quote},
};

pub type Output = Vec<Refusal>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.query_log")
    .every(8)
    .lane(Lane::Slow)
    .known_empty_when(errors::has_none_lately);

/// One bad statement, and its retry, are the client's own affair.
const REPEATS: u32 = 3;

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

#[derive(Deserialize)]
struct Row {
    user: String,
    text: String,
    in_database: String,
    through: Vec<String>,
    #[serde(flatten)]
    error: ServerError,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    if !server.offers("query_log").await? {
        return absent("this server keeps no query_log");
    }
    // What the server sends for a refreshable view is told of as that view's failure.
    let recent = format!(
        "system.query_log WHERE event_date >= yesterday() AND event_time > now() - {} AND type != 'QueryStart'
            AND query_kind IN ('Insert', 'AsyncInsertFlush', 'Alter', 'Create', 'Drop', 'Rename', 'Delete', 'Update', 'Optimize')
            AND is_initial_query AND user != '' AND position(query, '.tmp.inner_id.') = 0 AND NOT startsWith(query_id, '{TAG}')",
        errors::RECENT_SECONDS
    );
    let failed = format!("{recent} AND exception_code != 0");
    server.unless_empty(&[&failed]).await?;
    // A statement that fails before it starts has no `tables`, so the target comes from its text.
    let target = quote::literal(
        r"(?i)\b(?:INTO\s+(?:TABLE\s+)?|(?:TABLES?|VIEW|DATABASE|DICTIONARY|FROM|UPDATE)\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?)((?:`[^`]*`|[^\s(;`])+)",
    );
    let sql = format!(
        "SELECT user, text, in_database, through, code, message, toUInt32(length(since)) AS count,
            toUInt32(intDiv(arrayMin(since), 1000000)) AS first, toUInt32(intDiv(arrayMax(since), 1000000)) AS last
        FROM (
            SELECT user, toUnixTimestamp64Micro(maxIf(event_time_microseconds, exception_code = 0)) AS succeeded,
                groupArrayIf(100000)(toUnixTimestamp64Micro(event_time_microseconds), exception_code != 0) AS refused,
                arrayFilter(at -> at > succeeded, refused) AS since,
                argMax(substring(query, 1, 300), event_time_microseconds) AS text,
                argMax(current_database, event_time_microseconds) AS in_database,
                argMax(views, event_time_microseconds) AS through,
                toUInt32(argMax(exception_code, event_time_microseconds)) AS code,
                argMax({}, event_time_microseconds) AS message
            FROM {recent} AND (user, query_kind) IN (SELECT user, query_kind FROM {failed})
            GROUP BY user, query_kind, replaceRegexpAll(extract(substring(query, 1, 1000), {target}), '[`\"]', '')
        ) WHERE length(since) >= {REPEATS} ORDER BY count DESC",
        exception_of("exception"),
    );
    let mut refusals = Vec::new();
    for Row { user, text, in_database, through, mut error } in
        server.select_at_most(200, &sql).await?
    {
        tidy(&mut error.message);
        refusals.push(Refusal {
            user,
            query: parse_query(&text, &in_database),
            views: through,
            error,
        });
    }
    Ok(refusals)
}
