//! A part that cannot be fetched: its holder is away, misaddressed, or does not exist.

use super::Kind;
use crate::{
    diagnosis::{docket::Case, inquiry::Inquiry},
    model::{Finding, text::list},
};

pub fn describe<'a>(_: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let (name, worst_effect) = (case.subject(), case.worst_effect());
    finding.evidence = super::details(case);
    let (summary, advice) = match case.kind {
        Kind::PartOnAbsentReplica => (
            format!("{worst_effect}: only the absent replica {name} has the parts"),
            format!(
                "Bring replica {name} back: the rows in these parts exist nowhere else. If it is gone for good, \
                 run by hand on a peer, and accept their loss: SYSTEM DROP REPLICA '{name}'"
            ),
        ),
        Kind::SenderUnreachable => (
            format!("{worst_effect}: the sender {name} has a wrong or closed address"),
            format!(
                "Look at the sender, {name}, and not at the replicas that report the error. Its \
                 interserver_http_host, port and credentials must lead to it from its peers."
            ),
        ),
        _ => (
            format!("{worst_effect}: no replica has {}", list(case.entries().take(1).map(|(_, entry)| &entry.part))),
            "Look for the part in system.detached_parts on every replica, and in backups. The server \
             replaces a part that it finds lost with an empty one. If it does not, the entry has to be \
             removed from the replica's queue in Keeper by hand, followed by SYSTEM RESTART REPLICA."
                .into(),
        ),
    };
    finding.summary = summary;
    finding.advice.push(advice);
}
