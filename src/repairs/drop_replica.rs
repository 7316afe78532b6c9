//! Removing a replica that will never return from Keeper.

use std::collections::BTreeSet;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{repair::whole, steps::step},
};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{Engine, NodeId, Remedy, ReplicaName, Statement, text::list},
    sources::Source,
};

pub struct DropReplica;

impl Repair for DropReplica {
    fn about(&self) -> About {
        About::new(
            "drop-replica",
            Takes::Replica,
            "SYSTEM DROP REPLICA, for one that is retired or orphaned in Keeper",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine == Engine::Replicated, false)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let (Kind::ReplicaInactive | Kind::PartOnAbsentReplica, Some(name)) =
            (finding.kind, finding.absent_replica())
        else {
            return None;
        };
        let mut replicas = finding.replicas();
        let node = replicas.first()?.node;
        let also_listing =
            node.keeper().fresh_rows().iter().filter(|state| state.inactive.contains(name));
        replicas.extend(also_listing.filter_map(|state| node.replica(&state.table)));
        // It is retired only if no node of the shard can be it.
        let is_retired = |replica: &Replica<'_>| {
            finding.history().shard_of(node).all(|peer| {
                peer.is_up()
                    && peer
                        .replica(replica.name())
                        .is_some_and(|own| own.replica_name() != Some(name))
            })
        };
        replicas.retain(is_retired);
        Target::of(finding).about(name).on(replicas)
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_replica(&[Source::Peers])
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let name = ReplicaName::from(job.item());
        let mut remedy = job.remedy(format!("Remove replica {name} from Keeper, for good."));
        let mut others = BTreeSet::new();
        for set in job.sets() {
            let can_send =
                |peer: &Replica<'_>| job.replicas().contains(peer) && !peer.is_seen_read_only();
            let Some(sender) = set.into_iter().find(can_send) else { continue };
            for keeper in whole(sender.id(), sender.node.peers(sender.name().clone()))? {
                if keeper.active.contains(&name) {
                    return Err(format!(
                        "replica {name} of {} is active, so it is in use",
                        sender.name()
                    ));
                }
                if keeper.inactive.contains(&name) {
                    let drop = Statement::DropReplica(sender.name().clone(), name.clone());
                    remedy.steps.push(step(
                        sender,
                        drop,
                        format!("remove replica {name} of {}", sender.name()),
                    ));
                }
                others.extend(&keeper.inactive);
            }
        }
        if remedy.steps.is_empty() {
            let inactive = if others.is_empty() { "none".into() } else { list(others) };
            return Err(format!(
                "no writable replica sees one called {name} in Keeper; the inactive ones are: {inactive}"
            ));
        }
        Ok(remedy.risk("Rows that it took and never announced are lost with it. If it does return, it is read-only until restore-replica."))
    }
}
