//! Replicas that take no part: cut off from Keeper, read-only, or gone.

use super::Kind;
use crate::{
    diagnosis::{
        docket::{Case, Docket},
        inquiry::Inquiry,
        remedies,
        trace::{absence_cause, read_only_cause},
    },
    model::{
        Finding, NodeId, Replica, Severity, Source,
        text::{brief, count, list},
    },
};

pub fn detect<'a>(inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
    for node in inquiry.history.nodes().filter(|node| node.is_up()) {
        let troubled =
            node.replica_states().iter().filter(|state| state.read_only || state.session_expired);
        for cause in troubled.filter_map(|state| read_only_cause(node.replica(&state.table)?)) {
            docket.file(cause, None);
        }
        for state in node.keeper_states().iter().filter(|state| !state.inactive.is_empty()) {
            let Some(replica) = node.replica(&state.table) else { continue };
            for absentee in inquiry
                .absentees(replica)
                .iter()
                .filter(|absentee| state.inactive.contains(absentee.name))
            {
                // Keeper is read rarely. A replica that answers has a fresher word on itself.
                let speaks_for_itself = absentee.known.is_some_and(|peer| peer.node.is_up());
                if !speaks_for_itself && !docket.has(Kind::PartOnAbsentReplica, absentee.name) {
                    docket.file(absence_cause(Kind::ReplicaInactive, replica, absentee), None);
                }
            }
        }
    }
}

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let replicas = case.replicas();
    finding.evidence = super::details(case);
    match case.kind {
        Kind::KeeperLost => {
            finding.severity = Severity::Critical;
            finding.summary =
                format!("Keeper is lost: {} read-only", count(replicas.len(), "replica"));
            let everywhere =
                finding.nodes.len() == inquiry.history.nodes().filter(|node| node.is_up()).count();
            finding.advice.push(if everywhere {
                "Every node has lost it, so look at Keeper itself: its quorum, its disks, and `mntr` on each member.".into()
            } else {
                "Other nodes still have it, so look at the network between these nodes and Keeper.".into()
            });
            finding.advice.push("The replicas rejoin by themselves once Keeper answers.".into());
        }
        Kind::ReplicaReadOnly => read_only(inquiry, &replicas, finding),
        _ => {
            super::at_least(finding, Severity::Warning);
            let name = case.subject();
            let worst_effect = if case.victims.is_empty() {
                "its log keeps growing".into()
            } else {
                case.worst_effect()
            };
            finding.summary = format!("replica {name} is inactive: {worst_effect}");
            finding.evidence.push(format!(
                "Keeper lists it as inactive for {}",
                list(replicas.iter().map(|replica| replica.name()))
            ));
            let is_detached = |id: &&NodeId| {
                inquiry.history.node(id).is_some_and(|node| {
                    node.is_up()
                        && replicas.iter().any(|replica| node.replica(replica.name()).is_none())
                })
            };
            let detached = finding.nodes.iter().filter(is_detached);
            finding.advice.extend(detached.map(|node| {
                format!("{node} is up and lacks the table. If it was detached there, ATTACH it.")
            }));
            finding.advice.push(format!(
                "Bring it back. Only if it is gone for good, run by hand on a peer: SYSTEM DROP REPLICA '{name}'"
            ));
        }
    }
}

fn read_only<'a>(inquiry: &Inquiry<'a>, replicas: &[Replica<'a>], finding: &mut Finding) {
    finding.severity = Severity::Critical;
    let mut metadata_gone = false;
    for &replica in replicas.iter().take(super::MOST_SHOWN) {
        inquiry.need(replica.node, Source::Peers(replica.name().clone()));
        let Some(state) = replica.keeper_state() else { continue };
        let is_listed = replica
            .replica_name()
            .is_some_and(|name| state.active.contains(name) || state.inactive.contains(name));
        metadata_gone |=
            state.exception.contains("No node") || (!is_listed && !state.active.is_empty());
        if !state.exception.is_empty() {
            finding.evidence.push(format!(
                "Keeper answers {}: {}",
                replica.id(),
                brief(&state.exception, 300)
            ));
        }
    }
    let restore = format!("SYSTEM RESTORE REPLICA {}", finding.title());
    if metadata_gone {
        finding.summary = "read-only: its metadata is gone from Keeper".into();
        finding.advice.push(format!("Run by hand on {}: {restore}", list(&finding.nodes)));
    } else {
        finding.summary = "read-only: inserts and DDL fail on it".into();
        finding.advice.push(format!(
            "A replica is read-only while it starts. If this lasts, the server's log says why; \
             if its Keeper metadata is gone, run by hand: {restore}"
        ));
        finding.remedies.push(remedies::restart_replica(replicas));
    }
}
