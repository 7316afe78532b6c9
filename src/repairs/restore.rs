//! Taking back what an earlier run left changed.

use itertools::Itertools;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::steps::{on_each, once_where_shared, step, undoable},
};
use crate::{
    diagnosis::{Finding, stop_on},
    history::{History, Replica},
    model::{ASSIGN_NO_MERGES, Attempt, Finish, Lock, NodeId, Remedy, Statement, Step, SyncMode},
    sources::Source,
};

pub struct Restore;

impl Repair for Restore {
    fn about(&self) -> About {
        About::new("restore", Takes::Name("RUN"), "Take back the changes of the run")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let run = finding.unfinished_run()?;
        if run.is_stranded() { None } else { Some(Target::of(finding).about(&run.id)) }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let run = job.ended_run()?;
        if run.is_stranded() {
            return Err(format!(
                "run {0} is past its point of no return. Finish it with `chtriage act resume {0}`",
                run.id
            ));
        }
        let restorable: Vec<_> = run.restorable().into_iter().map(|(_, attempt)| attempt).collect();
        let mut remedy =
            Remedy::new(&run.target, format!("Take back what {} left changed.", run.remedy))
                .finish(Finish::TakeBack(run.id.clone()))
                .steps(drain_before_freezing(job.history, &restorable))
                .risk("A value that someone has changed since is left as it is.");
        remedy.reverts.extend(restorable.iter().filter_map(|attempt| job.history.undo_of(attempt)));
        Ok(remedy)
    }
}

/// What has to come before these attempts are undone. While a freeze was lifted, merges were
/// assigned, and a freeze that lands on a queued merge is the deadlock. So first no more are
/// assigned, and then every queue drains.
pub fn drain_before_freezing(history: &History, attempts: &[&Attempt]) -> Vec<Step> {
    let undos: Vec<_> = attempts.iter().filter_map(|attempt| history.undo_of(attempt)).collect();
    let unfrozen: Vec<_> = undos
        .iter()
        .filter(|undo| undo.stops_assigning_merges())
        .filter_map(|undo| history.target_of(undo))
        .filter(|replica| {
            replica.node.is_up() && !replica.table.overrides.contains_key(&ASSIGN_NO_MERGES.0)
        })
        .collect();
    let mut steps = Vec::new();
    for replica in once_where_shared(unfrozen.iter().copied()) {
        let change = Statement::Configure(replica.name().clone(), vec![ASSIGN_NO_MERGES]);
        steps.push(step(replica, change, "stop it assigning merges"));
    }

    let reached = unfrozen.iter().flat_map(|&replica| history.reached_by_alter(replica));
    let draining: Vec<_> = reached
        .filter(|peer| peer.node.is_up())
        .unique_by(|peer| (peer.id(), peer.name()))
        .collect();
    for &replica in &draining {
        let stop = Statement::Stop(replica.name().clone(), Lock::Merges);
        let was_started =
            undos.iter().any(|undo| undo.node == *replica.id() && undo.statement == stop);
        if !was_started && stop_on(replica, Lock::Merges).is_some() {
            let start = Statement::Start(replica.name().clone(), Lock::Merges);
            steps.push(
                undoable(replica, start, "let the merges that were assigned meanwhile run")
                    .for_now(),
            );
        }
    }
    // Not a strict sync, which steady inserts would starve.
    steps.extend(on_each(
        &draining,
        |table| Statement::Sync(table, SyncMode::Default),
        "wait for its queued merges",
    ));
    steps
}
