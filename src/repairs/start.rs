//! Ending a STOP.

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{freeze::Deadlock, steps::on_each},
};
use crate::{
    diagnosis::{Ends, Finding, Kind, Problem, Stall, freezes::is_blocked_by_stop, stop_on},
    history::Replica,
    model::{Lock, NodeId, Remedy, Setting, Statement},
    sources::Source,
};

pub struct Start(pub Lock);

impl Repair for Start {
    fn about(&self) -> About {
        let name = format!("start-{}", self.0).to_lowercase().replace(' ', "-");
        About::new(name, Takes::Table, format!("SYSTEM START {}", self.0))
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(self.0.applies_to(replica.table.engine), stop_on(replica, self.0).is_some())
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let history = finding.history();
        match (finding.kind, self.0) {
            (Kind::MergeFreezeDeadlock, Lock::Merges)
                if Deadlock::of(finding)? == Deadlock::BareStop =>
            {
                let all = history.replica_sets(&finding.replicas()).concat();
                Target::of(finding)
                    .on(all.into_iter().filter(|&replica| is_blocked_by_stop(replica)).collect())
            }
            // Settings have a part in these.
            (Kind::MergeFreezeDeadlock | Kind::TableFrozen | Kind::MutationUnassigned, _) => None,
            (Kind::QueueIdle, Lock::Queues) => Some(Target::of(finding)),
            (Kind::ExportStalled, Lock::Moves) => {
                let export = finding.export()?;
                let Some(Problem::Stalled(Stall::MovesStopped | Stall::Unexplained)) =
                    export.problem
                else {
                    return None;
                };
                let nodes = export.nodes.iter().filter_map(|id| history.node(id));
                Target::of(finding)
                    .on(nodes.filter_map(|node| node.replica(&export.task.key.source)).collect())
            }
            (kind, lock) if kind.traits().ends == Ends::Start(lock) => Some(Target::of(finding)),
            _ => None,
        }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let lock = self.0;
        let remedy = job
            .remedy(format!("End STOP {lock}, with SYSTEM START {lock}."))
            .steps(on_each(job.replicas(), |table| Statement::Start(table, lock), "end the STOP"))
            .risk("The STOP may be deliberate. Whatever it holds back runs at once.");
        if lock == Lock::Merges
            && job
                .replicas()
                .iter()
                .all(|replica| replica.is_halted_by(Setting::AlwaysFetchMergedPart))
        {
            return Ok(remedy.risk("With always_fetch_merged_part = 1 a queued merge still cannot finish, unless a peer has or makes its part."));
        }
        Ok(remedy)
    }
}
