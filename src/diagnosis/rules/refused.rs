//! Writes and DDL that keep being refused, whatever the error.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, MOST_SHOWN},
        facts::{Detail, Harm},
        finding::Finding,
        inquiry::Inquiry,
        kind::Trouble,
    },
    history::NodeHistory,
    model::{
        QueryKind, Severity,
        text::{brief, list},
    },
    sources::refusals::Refusal,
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
                if root.is_none()
                    && Trouble::of(error).is_some()
                    && node.age(error.last) > STILL_TRYING
                {
                    continue;
                }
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
                let Some(root) = root else {
                    docket.file(&own.aged(age));
                    continue;
                };
                let cause = Cause { table: own.table.or(root.table), ..root };
                let case =
                    docket.file_victim(&cause, Harm::Refused, node, Some(age), || vec![own.hop()]);
                if let (QueryKind::Insert, Some(table)) = (&query.kind, &query.table) {
                    case.refuses_inserts_into(table);
                }
            }
        }
    }
}

impl Wording for Refused {
    fn severity(&self, finding: &Finding) -> Severity {
        let is_insisting = |(node, detail): (&NodeHistory, &Detail)| matches!(detail, Detail::Error(_, error) if error.count >= INSISTING && node.age(error.last) <= 4 * STILL_TRYING);
        if finding.sites().any(is_insisting) { Severity::Critical } else { Severity::Warning }
    }

    fn summary(&self, finding: &Finding) -> String {
        finding.failure_summary()
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let latest =
            |refusal: &Refusal| format!("the latest was: {}", brief(&refusal.query.text, 200));
        finding.details().into_iter().chain(refusals(finding).map(latest)).collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let mut advice = vec![finding.next_step()];
        if refusals(finding).any(|refusal| !refusal.views.is_empty()) {
            advice.push("The rows reach the source table before a view rejects them, so each retry can write them again.".into());
        }
        advice
    }
}

fn refusals(finding: &Finding) -> impl Iterator<Item = &Refusal> {
    let all = finding.sites().flat_map(|(node, _)| node.refusals().fresh_rows());
    all.filter(|refusal| refusal.query.table == finding.table).take(MOST_SHOWN)
}

fn describe(Refusal { user, query, views, .. }: &Refusal) -> String {
    let through =
        if views.is_empty() { String::new() } else { format!(" through view {}", list(views)) };
    format!("{} by user {user}{through}", query.noun())
}
