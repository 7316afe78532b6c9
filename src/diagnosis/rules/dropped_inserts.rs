//! Rows that were deleted and loaded again, where the server took the load for a retry.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    model::text::count,
    sources::{Source, removals::Removal},
};

const MOST_CHECKED: usize = 20;

pub struct Deduplicated;

impl Rule for Deduplicated {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let unanswered =
                node.dropped_inserts().fresh_rows().iter().filter(|own| own.in_a_row > 0);
            for dropped in unanswered.take(MOST_CHECKED) {
                let Some(replica) = node.replica(&dropped.table) else { continue };
                inquiry.need(node, Source::Removals(dropped.table.clone()));
                // With no DELETE between the first write and this one, it is a retry, and its rows are there.
                let came_between = |removal: &&Removal| {
                    removal.at <= dropped.last
                        && (removal.in_partition.is_empty()
                            || removal.in_partition == dropped.partition)
                };
                let removals = node.removals(dropped.table.clone()).fresh_rows();
                let Some(removal) = removals.iter().find(came_between) else { continue };
                let detail = format!(
                    "{} dropped {} for partition {} as duplicates, the last at {}, after this had run at {}: {}",
                    node.id,
                    count(dropped.in_a_row, "block"),
                    dropped.partition,
                    dropped.last.date_and_time(),
                    removal.at.date_and_time(),
                    removal.text
                );
                docket.file(
                    &Cause::of_table(Kind::InsertDeduplicated, replica, detail)
                        .aged(node.age(dropped.last)),
                );
            }
        }
    }
}

impl Wording for Deduplicated {
    fn summary(&self, _: &Finding) -> String {
        "an INSERT returned Ok and wrote nothing: it was taken for a retry of one from before a DELETE".into()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["If its rows are missing, send it again with an insert_deduplication_token that has not been used.".into()]
    }
}
