//! Replicas that take no part: cut off from Keeper, read-only, or gone.

use std::collections::BTreeSet;

use super::{Kind, rule::Rule};
use crate::{
    diagnosis::{
        cure::Cure,
        docket::{Docket, MOST_SHOWN, Subject},
        finding::Finding,
        inquiry::Inquiry,
        trace::{absence_cause, read_only_cause, replica_subject},
    },
    history::{NodeHistory, Replica},
    model::{
        NodeId, Severity,
        text::{brief, count, list},
    },
    sources::Source,
    sql::quote,
};

/// Keeper is asked about this many of a node's tables when a peer goes. They all tell the same.
const MOST_ASKED: usize = 8;

pub struct KeeperLost;

impl Rule for KeeperLost {
    fn severity(&self, _: &Finding) -> Severity {
        Severity::Critical
    }

    fn summary(&self, finding: &Finding) -> String {
        format!("Keeper is lost: {} read-only", count(finding.replicas().len(), "replica"))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let is_everywhere =
            finding.nodes.len() == finding.history().nodes().filter(|node| node.is_up()).count();
        let first = if is_everywhere {
            "Every node has lost it, so look at Keeper itself: its quorum, its disks, and `mntr` on each member."
        } else {
            "Other nodes still have it, so look at the network between these nodes and Keeper."
        };
        vec![first.into(), "The replicas rejoin by themselves once Keeper answers.".into()]
    }
}

pub struct ReadOnly;

impl Rule for ReadOnly {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let troubled = node
                .replicas()
                .fresh_rows()
                .iter()
                .filter(|state| state.read_only || state.session_expired);
            for cause in troubled.filter_map(|state| read_only_cause(node.replica(&state.table)?)) {
                docket.file(&cause);
            }
        }
    }

    fn severity(&self, _: &Finding) -> Severity {
        Severity::Critical
    }

    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let peers =
            |replica: Replica<'_>| (replica.id().clone(), Source::Peers(replica.name().clone()));
        finding.replicas().into_iter().take(MOST_SHOWN).map(peers).collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        if has_lost_metadata(finding) {
            "read-only: its metadata is gone from Keeper"
        } else {
            "read-only: inserts and DDL fail on it"
        }
        .into()
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let answer = |replica: Replica<'_>| {
            let state = replica.fresh_keeper_state().filter(|state| !state.exception.is_empty())?;
            Some(format!("Keeper answers {}: {}", replica.id(), brief(&state.exception, 300)))
        };
        finding
            .details()
            .into_iter()
            .chain(finding.replicas().into_iter().take(MOST_SHOWN).filter_map(answer))
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let restore = format!(
            "SYSTEM RESTORE REPLICA {}",
            finding.table.as_ref().map(quote::table).unwrap_or_default()
        );
        vec![if has_lost_metadata(finding) {
            format!("Run by hand on {}: {restore}", list(finding.nodes.iter()))
        } else {
            format!(
                "A replica is read-only while it starts. If this lasts, the server's log says why; \
             if its Keeper metadata is gone, run by hand: {restore}"
            )
        }]
    }

    fn cures<'a>(&self, finding: &'a Finding) -> Vec<Cure<'a>> {
        if has_lost_metadata(finding) {
            Vec::new()
        } else {
            vec![Cure::RestartReplica(finding.replicas())]
        }
    }
}

fn has_lost_metadata(finding: &Finding) -> bool {
    finding.replicas().into_iter().any(|replica| {
        let Some(state) = replica.fresh_keeper_state() else { return false };
        let is_listed = replica
            .replica_name()
            .is_some_and(|name| state.active.contains(name) || state.inactive.contains(name));
        state.exception.contains("No node") || (!is_listed && !state.active.is_empty())
    })
}

pub struct Inactive;

impl Rule for Inactive {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let mut suspected: Vec<_> =
            inquiry.history.replicas_left_behind().take(MOST_ASKED).collect();
        for node in inquiry.history.nodes().filter(|node| node.is_up()) {
            // Keeper is asked about healthy tables only in turn. A silent peer is a reason to ask now.
            if inquiry.history.nodes().any(|other| other.shard == node.shard && other.is_down()) {
                suspected.extend(
                    node.all_tables()
                        .filter(|replica| replica.table.registration.is_some())
                        .take(MOST_ASKED),
                );
            }
        }
        for replica in &suspected {
            inquiry.need(replica.node, Source::Peers(replica.name().clone()));
        }
        for node in inquiry.history.nodes() {
            let remarked =
                node.keeper().fresh_rows().iter().filter(|state| !state.inactive.is_empty());
            suspected.extend(remarked.filter_map(|state| node.replica(&state.table)));
        }
        for replica in suspected {
            let Some(state) = replica.fresh_keeper_state() else { continue };
            for absentee in inquiry
                .absentees(replica)
                .iter()
                .filter(|absentee| state.inactive.contains(absentee.name))
            {
                // A replica that answers has a fresher word on itself than Keeper's.
                let speaks_for_itself = absentee.known.is_some_and(|peer| peer.node.is_up());
                let subject = Subject::Other(replica_subject(replica, absentee.name).into());
                if !speaks_for_itself && docket.case(Kind::PartOnAbsentReplica, subject).is_none() {
                    docket.file(&absence_cause(Kind::ReplicaInactive, replica, absentee));
                }
            }
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        let effect = if finding.victims().is_empty() {
            "the replication log keeps growing".into()
        } else {
            finding.worst_effect()
        };
        format!("replica {} is inactive: {effect}", replica_name(finding))
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let tables: BTreeSet<_> = finding.replicas().into_iter().map(Replica::name).collect();
        vec![format!(
            "Keeper lists replica {} as inactive for {}",
            replica_name(finding),
            list(tables)
        )]
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let replicas = finding.replicas();
        let lacks_table = |node: &&NodeHistory| {
            node.is_up() && replicas.iter().any(|replica| node.replica(replica.name()).is_none())
        };
        let detached =
            finding.nodes.iter().filter_map(|id| finding.history().node(id)).filter(lacks_table);
        let mut advice: Vec<_> = detached
            .map(|node| {
                format!(
                    "{} is up and lacks the table. If it was detached there, ATTACH it.",
                    node.id
                )
            })
            .collect();
        advice.push(format!(
            "Bring it back. Only if it is gone for good, {}",
            drop_replica_sql(finding)
        ));
        advice
    }
}

/// For the findings that are filed by `replica_subject`.
pub fn replica_name(finding: &Finding) -> &str {
    finding.facts.subject.split('\0').next().unwrap_or_default()
}

pub fn drop_replica_sql(finding: &Finding) -> String {
    let replicas = finding.replicas();
    let Some(first) = replicas.first() else { return String::new() };
    let others = if replicas.iter().all(|replica| replica.name() == first.name()) {
        ""
    } else {
        ", and the same for each of its other tables"
    };
    format!(
        "run by hand on {}{others}: SYSTEM DROP REPLICA {} FROM TABLE {}",
        first.id(),
        quote::literal(replica_name(finding)),
        quote::table(first.name())
    )
}
