//! What the failed statements of clients say: whether they go on, and whether they ever worked.

use std::time::Duration;

use super::{
    Kind,
    docket::{Cause, Docket},
    error_codes,
    inquiry::Inquiry,
};
use crate::{
    history::NodeHistory,
    model::{ServerError, ServerTime, TableName, code},
    sources::{Source, failed_queries::FailedQuery},
};

/// `failed_queries` surely has what is younger than this.
const STILL_LISTED: Duration = Duration::from_secs(240);
/// A client that has paused for longer than this has stopped, unless it always pauses for long.
const PAUSE: Duration = Duration::from_secs(20);

/// Whether somebody is still sending it. A few tries by hand, or one from each of a few services, are not that.
pub fn keeps_coming(node: &NodeHistory, error: &ServerError) -> bool {
    let (span, age) = (error.last.since(error.first), node.age(error.last));
    match u32::try_from(error.count).unwrap_or(u32::MAX) {
        0..4 => false,
        count @ 4..10 => span >= Duration::from_secs(3) && age <= PAUSE.max(2 * span / (count - 1)),
        _ => age <= 3 * PAUSE,
    }
}

/// The last day's failures with an error of some sort: all that are recent, and the latest of each code.
pub fn of_the_day<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    is_wanted: impl Fn(&ServerError) -> bool,
) -> Vec<&'a FailedQuery> {
    let mut all: Vec<_> = node.failed_queries().fresh_rows().iter().collect();
    let counted =
        node.errors().fresh_rows().iter().filter(|row| !row.is_ours && !row.is_background);
    for row in
        counted.filter(|row| is_wanted(&row.error) && node.age(row.error.last) > STILL_LISTED)
    {
        all.extend(around(inquiry, node, row.error.last));
    }
    all.retain(|failed| is_wanted(&failed.error));
    all
}

pub fn around<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    at: ServerTime,
) -> &'a [FailedQuery] {
    inquiry.need(node, Source::FailuresAround(at));
    node.failures_around(at).fresh_rows()
}

/// The latest success of the same statement on any of these nodes. `None` until they have all answered.
pub fn last_success<'a>(
    inquiry: &Inquiry<'a>,
    nodes: impl IntoIterator<Item = &'a NodeHistory>,
    failed: &FailedQuery,
) -> Option<Option<(ServerTime, &'a NodeHistory)>> {
    let (mut latest, mut all_answered) = (None::<(ServerTime, _)>, true);
    for node in nodes {
        all_answered &= inquiry.need(node, Source::LastSuccess(failed.shape.clone().into()));
        if let Some(&Some(at)) = node.last_success(failed.shape.clone().into()).fresh()
            && latest.is_none_or(|(known, _)| at > known)
        {
            latest = Some((at, node));
        }
    }
    if all_answered { Some(latest) } else { None }
}

/// A difference between nodes that explains why a statement on these tables fails.
pub fn difference_behind<'a>(
    docket: &Docket<'a>,
    node: &NodeHistory,
    tables: &[&TableName],
    error: &ServerError,
) -> Option<Cause<'a>> {
    /// The last is that of a dictionary.
    const NOT_THERE: [u32; 3] = [code::UNKNOWN_TABLE, code::UNKNOWN_DATABASE, 36];
    const NOT_ALIKE: [u32; 7] = [8, 10, 16, 20, 47, 53, 117];
    let code = error_codes::innermost(error);
    let found = docket.cases().iter().find(|case| {
        let Some(table) = case.cause.table else { return false };
        let is_named = || error_codes::names(error, table);
        match case.kind {
            Kind::TableMissing if NOT_THERE.contains(&code) => {
                let is_here = case.sits_on(&node.id);
                (is_here && code != 36 && tables.contains(&table))
                    || ((is_here || code != error.code || error.message.contains("Received from"))
                        && is_named())
            }
            Kind::SchemasDiffer | Kind::DefinitionsDiffer | Kind::DistributedMismatch => {
                NOT_ALIKE.contains(&code)
                    && case.is_alarm()
                    && (tables.contains(&table) || is_named())
            }
            _ => false,
        }
    });
    found.map(|case| case.cause.clone())
}
