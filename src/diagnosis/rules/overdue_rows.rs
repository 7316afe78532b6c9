//! Data that is long past its TTL, and is still there.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Case, Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
    },
    model::text::{bytes, count},
    sources::Source,
    sql::quote,
};

/// Merges are chosen at least this often.
const SLACK: Duration = Duration::from_secs(10);

pub struct Overdue;

impl Rule for Overdue {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for overdue in node.overdue().fresh_rows() {
                let table = &overdue.table;
                let Some(replica) = node.replica(table) else { continue };
                // Nothing will ever come for a part that has no date of expiry.
                let patience = if overdue.is_unmeasured {
                    Duration::ZERO
                } else {
                    Duration::from_secs(overdue.timeout.into()) + SLACK
                };
                let has_waited =
                    inquiry.age_when_read(node, &Source::Overdue, overdue.written) >= patience;
                let is_under_way = replica.fresh_work().any(|work| work.is_ttl)
                    || replica
                        .mutations()
                        .fresh_rows()
                        .iter()
                        .any(|own| own.command.contains("TTL"));
                if !has_waited || is_under_way {
                    continue;
                }
                let text = format!(
                    "{} holds {} ({}) that began to expire at {}{}",
                    node.id,
                    count(overdue.rows, "row"),
                    bytes(overdue.bytes),
                    overdue.expired.date_and_time(),
                    if overdue.is_unmeasured {
                        ", in parts whose delete_ttl_info was never worked out"
                    } else {
                        ""
                    }
                );
                let stops_it = |case: &&Case<'a>| {
                    case.kind == Kind::TtlMergesStopped && case.was_seen_on(replica)
                };
                let stop = docket.cases().iter().find(stops_it).map(|case| case.cause.clone());
                match stop.or_else(|| docket.blocker(Activity::Merges, node, Some(table))) {
                    Some(root) if !overdue.is_unmeasured => {
                        docket.file_backlog(&root, "expired rows stay", node, table, text);
                    }
                    _ => drop(docket.file(&Cause::of_table(Kind::TtlOverdue, replica, text))),
                }
            }
        }
    }
}

impl Wording for Overdue {
    fn summary(&self, _: &Finding) -> String {
        "it holds rows that are long past its TTL".into()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let table = finding.table.as_ref().map(quote::table).unwrap_or_default();
        vec![
            "A part that came from another table, or is older than the TTL, has no date of expiry. One that has \
             waits for a merge with TTL, which needs room on its disk and a free place in the pool.".into(),
            format!("This deletes every expired row for good, and may rewrite the table: ALTER TABLE {table} MATERIALIZE TTL"),
        ]
    }
}
