//! A failpoint that was left enabled.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        exports::ExportReport,
        finding::Finding,
        inquiry::Inquiry,
    },
    model::Failpoint,
};

pub struct Enabled;

impl Rule for Enabled {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for Failpoint { name, kind, .. } in
                node.enabled_failpoints().fresh().into_iter().flatten()
            {
                let holds_export = |export: &ExportReport| {
                    export.failpoint.as_ref() == Some(name) && export.nodes.contains(&node.id)
                };
                if !inquiry.exports.iter().any(holds_export) {
                    let detail = format!("{name} ({kind}) is enabled on {}", node.id);
                    docket
                        .file(&Cause::on_node(Kind::FailpointEnabled, node, detail).about(&**name));
                }
            }
        }
    }
}

impl Wording for Enabled {
    fn summary(&self, finding: &Finding) -> String {
        format!("failpoint {} is enabled", finding.facts.subject)
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "A failpoint makes the server fail on purpose. Disable it, unless a test is using it."
                .into(),
        ]
    }
}
