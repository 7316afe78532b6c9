//! Writes and DDL that keep being refused, whatever the error.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, MOST_SHOWN},
        error_codes,
        facts::{Detail, Harm},
        failures::{self, keeps_coming},
        finding::Finding,
        inquiry::Inquiry,
        kind::Trouble,
    },
    history::NodeHistory,
    model::{
        QueryKind, Severity, code,
        text::{brief, count, list},
    },
    sources::{Source, refusals::Refusal},
};

/// After this long without another, a refusal for a state that has passed is history.
const STILL_TRYING: Duration = Duration::from_secs(15);
const INSISTING: u64 = 5;

pub struct Refused;

impl Rule for Refused {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for refusal in node.refusals().fresh_rows() {
                let Refusal { query, error, .. } = refusal;
                let root = docket.cause_of(error, node, query.table.as_ref());
                let root =
                    root.filter(|case| case.kind.explains(error)).map(|case| case.cause.clone());
                let is_told =
                    [Kind::ChangeRefused, Kind::ReplicaDiverged].into_iter().any(|kind| {
                        query.kind != QueryKind::Insert
                            && query
                                .table
                                .as_ref()
                                .is_some_and(|table| docket.on_table(kind, table).is_some())
                    });
                if is_told || (root.is_none() && has_passed(inquiry, node, refusal)) {
                    continue;
                }
                let tables = Vec::from_iter(&query.table);
                let difference = failures::difference_behind(docket, node, &tables, error);
                let difference = if is_alarm(node, refusal) { difference } else { None };
                let what = describe(refusal);
                let own = match &query.table {
                    Some(table) => Cause::of_name(
                        Kind::WritesRefused,
                        node,
                        table,
                        Detail::error(&what, error),
                    ),
                    None => Cause::on_node(Kind::WritesRefused, node, Detail::error(&what, error))
                        .about(what.clone()),
                };
                let age = node.age(error.first);
                let root = root.map(|root| Cause { table: own.table.or(root.table), ..root });
                let Some(cause) = root.or(difference) else {
                    docket.file(&own.aged(age));
                    continue;
                };
                let case =
                    docket.file_victim(&cause, Harm::Refused, node, Some(age), || vec![own.hop()]);
                if let (QueryKind::Insert, Some(table)) = (&query.kind, &query.table) {
                    case.refuses_inserts_into(table);
                }
            }
        }
    }
}

/// Whether the state that it was refused for is seen to be over.
fn has_passed<'a>(inquiry: &Inquiry<'a>, node: &'a NodeHistory, refusal: &Refusal) -> bool {
    let Refusal { query, error, user, views } = refusal;
    if Trouble::of(error).is_some()
        && inquiry.age_when_read(node, &Source::Refusals, error.last) > STILL_TRYING
    {
        return true;
    }
    let Some(replica) = query.table.as_ref().and_then(|table| node.replica(table)) else {
        return false;
    };
    let missed_it = error.code == code::UNKNOWN_DATABASE
        || (error.code == code::UNKNOWN_TABLE && error_codes::names(error, replica.name()));
    if missed_it
        && views.is_empty()
        && replica.table.target().is_none()
        && query.kind == QueryKind::Insert
        && !error.message.contains("Target table")
        && !query.text.to_uppercase().contains("SELECT")
    {
        return true;
    }
    if query.kind != QueryKind::Alter {
        return false;
    }
    // One replica's ALTER is every replica's.
    let mut failed = node.failed_queries().fresh_rows().iter();
    let Some(failed) = failed.find(|own| own.user == *user && own.query.text == query.text) else {
        return false;
    };
    let peers = inquiry
        .history
        .replica_set(replica)
        .into_iter()
        .filter(|peer| *peer != replica && peer.node.is_up());
    let latest = failures::last_success(inquiry, peers.map(|peer| peer.node), failed);
    latest.is_none_or(|latest| latest.is_some_and(|(at, _)| at >= error.last))
}

/// A client's own mistake is no fault of the cluster unless the client is stuck on it.
fn is_alarm(node: &NodeHistory, Refusal { query, error, views, .. }: &Refusal) -> bool {
    /// A column, an index, a table or a database exists already.
    const ALREADY_THERE: [u32; 4] = [15, 44, 57, 82];
    /// A name, the syntax or a value is wrong.
    const MISTYPED: [u32; 14] = [6, 16, 20, 26, 27, 38, 41, 46, 47, 60, 62, 72, 81, 117];
    let is_not_there = [code::UNKNOWN_TABLE, code::UNKNOWN_DATABASE].contains(&error.code);
    let is_as_wanted = match query.kind {
        QueryKind::Insert => false,
        QueryKind::Drop => is_not_there,
        _ => ALREADY_THERE.contains(&error.code),
    };
    let is_mistake = match query.kind {
        QueryKind::Insert => views.is_empty() && MISTYPED.contains(&error.code),
        _ => !error_codes::is_of_the_surroundings(error),
    };
    if is_as_wanted {
        // Every copy of a service may send it once, as it starts.
        error.count >= 20
            && error.last.since(error.first) >= 4 * STILL_TRYING
            && keeps_coming(node, error)
    } else {
        !is_mistake || keeps_coming(node, error)
    }
}

impl Wording for Refused {
    fn severity(&self, finding: &Finding) -> Severity {
        let severity = |(node, refusal): (&NodeHistory, &Refusal)| {
            let error = &refusal.error;
            if !is_alarm(node, refusal) {
                Severity::Info
            } else if error.count >= INSISTING && node.age(error.last) <= 4 * STILL_TRYING {
                Severity::Critical
            } else {
                Severity::Warning
            }
        };
        refusals(finding).map(severity).max().unwrap_or(Severity::Warning)
    }

    fn summary(&self, finding: &Finding) -> String {
        match finding.failure() {
            Some((what, error)) if !finding.is_alarm() => {
                format!(
                    "{what} failed {}: {}",
                    count(error.count, "time"),
                    error_codes::meaning(error)
                )
            }
            _ => finding.failure_summary(),
        }
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let latest = |(_, refusal): (_, &Refusal)| {
            format!("the latest was: {}", brief(&refusal.query.text, 200))
        };
        finding
            .details()
            .into_iter()
            .chain(refusals(finding).take(MOST_SHOWN).map(latest))
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let mut advice = vec![finding.next_step()];
        if refusals(finding).any(|(_, refusal)| !refusal.views.is_empty()) {
            advice.push("The rows reach the source table before a view rejects them, so each retry can write them again.".into());
        }
        advice
    }
}

fn refusals(finding: &Finding) -> impl Iterator<Item = (&NodeHistory, &Refusal)> {
    finding.sites().filter_map(|(node, detail)| {
        let Detail::Error(_, error) = detail else { return None };
        Some((node, node.refusals().fresh_rows().iter().find(|own| own.error == **error)?))
    })
}

fn describe(Refusal { user, query, views, .. }: &Refusal) -> String {
    let through =
        if views.is_empty() { String::new() } else { format!(" through view {}", list(views)) };
    format!("{} by user {user}{through}", query.noun())
}
