//! Replacing one replica's damaged copy of a part with a peer's.

use itertools::Itertools;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{repair::whole, steps::step},
};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{Engine, NodeId, PartName, Remedy, Statement},
    sources::Source,
};

pub struct CheckPart;

impl Repair for CheckPart {
    fn about(&self) -> About {
        About::new(
            "check-part",
            Takes::TableAnd("PART"),
            "CHECK TABLE … PART on one replica at a time, which then fetches a peer's copy",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine == Engine::Replicated, false)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let (target, table) =
            (Target::of_kind(Kind::PartDamaged, finding)?, finding.table.as_ref()?);
        let (_, part) = finding.damaged_parts().next()?;
        let damaged = finding
            .damaged_parts()
            .filter(|(_, own)| *own == part)
            .filter_map(|(node, _)| finding.history().node(&node)?.replica(table));
        let damaged = damaged.collect_vec();
        // Only a peer's copy can take its place.
        let has_a_sound_peer = |replica: &Replica<'_>| {
            finding.history().replica_set(*replica).iter().any(|peer| !damaged.contains(peer))
        };
        target.about(&part).on(damaged.iter().copied().filter(has_a_sound_peer).collect())
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_replica(&[|table| Source::Parts(table, None)])
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let part = PartName::from(job.item());
        let mut remedy = job.remedy(format!(
            "Check part {part}. A damaged copy is set aside, and a peer's is fetched."
        ));
        for &replica in job.replicas() {
            if whole(replica.id(), replica.parts(None))?.iter().any(|held| held.name == part) {
                let check = Statement::CheckPart(replica.name().clone(), part.clone());
                remedy.steps.push(step(
                    replica,
                    check,
                    "check its copy, and wait for the fetch if it is damaged",
                ));
            }
        }
        if remedy.steps.is_empty() {
            return Err(format!(
                "{} has no active part {part} there; it may have been merged, or fetched again",
                remedy.target
            ));
        }
        Ok(remedy.risk("A peer's copy is read first, and this one whole. Until the fetch ends, reads here miss the part's rows."))
    }
}
