//! Replicas that take no part: cut off from Keeper, read-only, or gone.

use std::collections::{BTreeSet, HashMap};

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Docket, Subject},
        finding::Finding,
        inquiry::Inquiry,
        trace::{absence_cause, replica_subject},
    },
    history::{NodeHistory, Replica},
    model::{
        NodeId,
        text::{count, list},
    },
    sources::Source,
};

/// Keeper is asked about this many of a node's tables when a peer goes. They all tell the same.
const MOST_ASKED: usize = 8;

pub struct KeeperLost;

impl Wording for KeeperLost {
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

        for node in inquiry.history.nodes() {
            let remarked =
                node.keeper().fresh_rows().iter().filter(|state| !state.inactive.is_empty());
            suspected.extend(remarked.filter_map(|state| node.replica(&state.table)));
        }
        let mut asked = HashMap::<&NodeId, usize>::new();
        for replica in suspected {
            // The rotation's word may be minutes old, so only a fresh one counts.
            let asked = asked.entry(replica.id()).or_default();
            *asked += 1;
            if *asked > 2 * MOST_ASKED
                || !inquiry.need(replica.node, Source::Peers(replica.name().clone()))
            {
                continue;
            }
            let Some(state) = replica.fresh_keeper_state() else { continue };
            for absentee in inquiry
                .absentees(replica)
                .iter()
                .filter(|absentee| state.inactive.contains(absentee.name))
            {
                // A replica that answers has a fresher word on itself than Keeper's.
                let speaks_for_itself = absentee.known.is_some_and(|peer| peer.node.is_up());
                let subject = Subject::Other(replica_subject(replica, absentee.name).into());
                let is_missing =
                    docket.on_table(Kind::TableMissing, replica.name()).is_some_and(|case| {
                        !absentee.nodes.is_empty()
                            && absentee.nodes.iter().all(|node| case.sits_on(node))
                    });
                if !speaks_for_itself
                    && !is_missing
                    && !inquiry.is_being_dropped(replica.name(), absentee)
                    && docket.case(Kind::PartOnAbsentReplica, subject).is_none()
                {
                    docket.file(&absence_cause(Kind::ReplicaInactive, replica, absentee));
                }
            }
        }
    }
}

impl Wording for Inactive {
    fn summary(&self, finding: &Finding) -> String {
        let effect = if finding.victims().is_empty() {
            "the replication log keeps growing".into()
        } else {
            finding.worst_effect()
        };
        let node = finding.nodes.first().filter(|_| finding.nodes.len() == 1);
        let state = match node.and_then(|id| finding.history().node(id)) {
            Some(node) if node.is_up() => format!(" (its table is missing on {})", node.id),
            Some(node) => format!(" ({} is down)", node.id),
            None => String::new(),
        };
        format!("replica {} is inactive{state}, so {effect}", replica_name(finding))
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
        advice
            .push(format!("Bring it back. Only if it will never return, {}", how_to_drop(finding)));
        advice
    }
}

/// For the findings that are filed by `replica_subject`.
pub fn replica_name(finding: &Finding) -> &str {
    finding.facts.subject.split('\0').next().unwrap_or_default()
}

pub fn how_to_drop(finding: &Finding) -> String {
    let replicas = finding.replicas();
    let Some(first) = replicas.first() else { return String::new() };
    let others = if replicas.iter().all(|replica| replica.name() == first.name()) {
        ""
    } else {
        ", here and for each of its other tables"
    };
    format!(
        "remove it with SYSTEM DROP REPLICA{others}: chtriage act drop-replica {}/{}",
        first.name(),
        replica_name(finding)
    )
}
