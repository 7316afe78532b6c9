//! For a shard whose replicas all wait for another to merge.

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{
        freeze::{Deadlock, maker},
        steps::{configure, once_where_shared, sync},
    },
};
use crate::{
    diagnosis::{Finding, freezes::has_merges_queued},
    history::Replica,
    model::{NodeId, Remedy, Setting, SyncMode},
    sources::Source,
};

pub struct LetOneReplicaMerge;

impl Repair for LetOneReplicaMerge {
    fn about(&self) -> About {
        About::new(
            "let-one-replica-merge",
            Takes::Finding,
            "Sets `always_fetch_merged_part = 0` on one replica of each shard, for good",
        )
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        match Deadlock::of(finding)? {
            Deadlock::AllOnlyFetch => Some(Target::of(finding)),
            Deadlock::Freeze | Deadlock::BareStop => None,
        }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let sets = job.sets();
        let change = |maker| {
            configure(
                maker,
                vec![(Setting::AlwaysFetchMergedPart, Some(0))],
                "let this replica make merged parts",
            )
        };
        let queued = sets.concat().into_iter().filter(|&replica| has_merges_queued(replica));
        Ok(job
            .remedy("Let one replica of each shard merge from now on; the others go on fetching.")
            .steps(
                once_where_shared(sets.iter().filter_map(|set| maker(set))).into_iter().map(change),
            )
            .steps(queued.map(|replica| sync(replica, SyncMode::Default)))
            .risk("The setting may be deliberate. That replica takes on the work of merging."))
    }
}
