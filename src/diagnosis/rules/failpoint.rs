//! A failpoint that was left enabled.

use super::Kind;
use crate::{
    diagnosis::{
        ExportReport,
        docket::{Case, Cause, Docket},
        inquiry::Inquiry,
        remedies,
    },
    model::{Finding, Severity},
};

pub fn detect<'a>(inquiry: &Inquiry<'a>, exports: &[ExportReport], docket: &mut Docket<'a>) {
    for node in inquiry.history.nodes() {
        for failpoint in
            node.failpoints().unwrap_or_default().iter().filter(|failpoint| failpoint.enabled)
        {
            let name = &failpoint.name;
            let holds_export = |export: &ExportReport| {
                export.failpoint.as_ref() == Some(name) && export.nodes.contains(&node.id)
            };
            if !exports.iter().any(holds_export) {
                let detail = format!("{name} ({}) is enabled on {}", failpoint.kind, node.id);
                let (kind, subject) = (Kind::FailpointEnabled, name.to_string());
                docket.file(
                    Cause { kind, subject, nodes: vec![&node.id], replica: None, detail },
                    None,
                );
            }
        }
    }
}

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    finding.severity = Severity::Warning;
    finding.summary = format!("failpoint {} is enabled", case.subject());
    finding.evidence = super::details(case);
    finding.advice.push(
        "A failpoint makes the server fail on purpose. Disable it, unless a test is using it."
            .into(),
    );
    finding.remedies.push(remedies::disable_failpoint(&case.subject().into(), &finding.nodes));
}
