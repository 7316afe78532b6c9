//! An `ON CLUSTER` task that holds its host's only DDL thread, for no cause that a table shows.

use crate::{
    diagnosis::{docket::Case, inquiry::Inquiry},
    model::Finding,
};

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let detail = case.detail();
    finding.summary = format!("ON CLUSTER statements wait behind {}: {detail}", case.subject());
    finding.evidence = case
        .victims
        .iter()
        .take(super::MOST_SHOWN)
        .map(|victim| victim.path.join(", waiting for "))
        .collect();
    finding.advice.push(
        "A host runs its ON CLUSTER tasks one at a time. Bring the host back, or end the first task's \
         query there. Until then, send urgent statements to each node without ON CLUSTER."
            .into(),
    );
}
