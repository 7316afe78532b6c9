//! A fetch or merge that is running and moves no data.

use super::Kind;
use crate::{
    diagnosis::{docket::Case, inquiry::Inquiry, remedies},
    model::Finding,
};

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let (noun, advice) = if case.kind == Kind::FetchHung {
        (
            "fetch",
            "Look at the sender, at the network between the two, and at max_replicated_fetches_network_bandwidth.",
        )
    } else {
        (
            "merge",
            "Look at the disk or object store under it, and at its thread in system.stack_trace.",
        )
    };
    finding.summary = format!("a {noun} is hung: it runs, and moves no data");
    finding.evidence = super::details(case);
    finding
        .advice
        .push(format!("{advice} If restarting the replica hangs too, restart the server."));
    let replicated: Vec<_> = case
        .replicas()
        .into_iter()
        .filter(|replica| replica.table.registration.is_some())
        .collect();
    if !replicated.is_empty() {
        finding.remedies.push(remedies::restart_replica(&replicated));
    }
}
