//! A materialized view that selects a column which its target lacks.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    sources::schemas::Mismatch,
};

pub struct Misfit;

impl Rule for Misfit {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for &node in &inquiry.inventory.nodes {
            let Some(schemas) = node.schemas().fresh() else { continue };
            for columns in schemas.mismatches.chunk_by(|one, next| one.table == next.table) {
                let Some(view) = node.replica(&columns[0].table) else { continue };
                let (Some(_), Some(target)) = (view.table.trigger(), view.table.target()) else {
                    continue;
                };
                for dropped in columns.iter().filter(|own| own.target_type.is_empty()) {
                    let text = format!(
                        "it selects {}, which {target} lacks on {}",
                        dropped.column, node.id
                    );
                    let cause = Cause::of_table(Kind::ViewMismatch, view, text);
                    docket.file(&cause);
                    // Without such a twin, it may be only a name that the query uses itself.
                    let is_meant_for_it = |other: &&Mismatch| {
                        other.own_type.is_empty()
                            && other.target_type == dropped.own_type
                            && !other.target_has_default
                    };
                    if let Some(unfed) = columns.iter().find(is_meant_for_it) {
                        let text = format!("it leaves {} of {target} empty", unfed.column);
                        docket.file_backlog(&cause, "values are lost", node, target, text);
                    }
                }
            }
        }
    }
}

impl Wording for Misfit {
    fn summary(&self, finding: &Finding) -> String {
        finding.because(finding.detail())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "A view fills its target's columns by name, and drops the rest with no error. Give the column the same name in both. The values that were dropped have to be inserted again from its source.".into(),
        ]
    }
}
