//! Ending a freeze for good.

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{
        freeze::{Deadlock, frozen_by_itself, with_resets},
        steps::{sync, undoable},
    },
};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{Lock, NodeId, Remedy, Statement, SyncMode},
    sources::Source,
};

pub struct LiftFreeze;

impl Repair for LiftFreeze {
    fn about(&self) -> About {
        let help = "RESET SETTING and START MERGES on every replica, then a sync. `restore` disables merges again, after letting the queues drain";
        About::new("lift-freeze", Takes::Finding, help)
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let everywhere = match finding.kind {
            Kind::MergeFreezeDeadlock if Deadlock::of(finding)? != Deadlock::BareStop => {
                finding.history().tables_named(finding.replicas().first()?.name())
            }
            Kind::TableFrozen | Kind::MutationUnassigned => frozen_by_itself(finding)?,
            _ => return None,
        };
        Target::of(finding).on(everywhere)
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let summary =
            "Enable merges on every replica, and leave them enabled. `act restore` can undo it.";
        let mut remedy = with_resets(job.remedy(summary), job.replicas());
        // ClickHouse Cloud has no such lock.
        for &replica in
            job.replicas().iter().filter(|replica| Lock::Merges.applies_to(replica.table.engine))
        {
            remedy.steps.push(undoable(
                replica,
                Statement::Start(replica.name().clone(), Lock::Merges),
                "let it merge",
            ));
        }
        let replicated =
            job.replicas().iter().filter(|replica| replica.table.engine.is_replicated());
        Ok(remedy.steps(replicated.map(|&replica| sync(replica, SyncMode::Default))))
    }
}
