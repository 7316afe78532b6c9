//! A refreshable materialized view that was told not to refresh.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    sql::quote,
};

pub struct ViewStopped;

impl Rule for ViewStopped {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for refresh in node.refreshes().fresh_rows().iter().filter(|own| own.is_stopped()) {
                let view = &refresh.view;
                let detail = format!("system.view_refreshes has it as Disabled on {}", node.id);
                let cause = Cause::of_name(Kind::ViewStopped, node, view, detail);
                if refresh.due > node.clock() {
                    docket.file(&cause);
                    continue;
                }
                let text = if refresh.succeeded.is_set() {
                    format!(
                        "{} last refreshed it at {}",
                        node.id,
                        refresh.succeeded.date_and_time()
                    )
                } else {
                    format!("{} has not refreshed it since it started", node.id)
                };
                let cause = cause.aged(node.age(refresh.due));
                docket.file_backlog(&cause, "its rows are out of date", node, view, text);
            }
        }
    }
}

impl Wording for ViewStopped {
    fn summary(&self, finding: &Finding) -> String {
        finding.because("its refreshes are stopped")
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let view = finding.table.as_ref().map(quote::table).unwrap_or_default();
        vec![format!(
            "Unless it was stopped for a reason that still holds: SYSTEM START VIEW {view}"
        )]
    }
}
