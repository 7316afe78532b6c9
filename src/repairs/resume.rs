//! Finishing a run that stopped, from the plan that the journal has.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::Finding,
    history::Replica,
    model::{Finish, NodeId, Remedy, RunState, Stage},
    sources::Source,
};

pub struct Resume;

impl Repair for Resume {
    fn about(&self) -> About {
        About::new("resume", Takes::Name("RUN"), "Send the remaining steps of the run")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let run = finding.unfinished_run()?;
        if run.is_stranded() { Some(Target::of(finding).about(&run.id)) } else { None }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let run = job.ended_run()?;
        let id = &run.id;
        match run.stage {
            _ if run.state == RunState::Succeeded => return Err(format!("run {id} has succeeded")),
            Stage::HandedOver => {
                return Err(format!(
                    "a later run has resumed or accepted run {id}; `chtriage check` names any that is unfinished"
                ));
            }
            // Its temporary changes may have been taken back, and its later steps rest on them.
            Stage::Reversible
                if run.plan.is_empty() || run.plan.iter().any(|step| step.undo.is_some()) =>
            {
                return Err(format!(
                    "run {id} goes back, and not on. Take back what it left with `chtriage act restore {id}`, and plan anew"
                ));
            }
            Stage::Reversible | Stage::Committed => {}
        }
        let mut remedy = Remedy::new(
            &run.target,
            format!("Send the steps of {} that run {id} did not get through.", run.remedy),
        )
        .steps(run.remaining().iter().cloned())
        .finish(Finish::CarryOn(id.clone()))
        .risk("Each step is checked first, and left out if it has taken effect.");
        remedy.shortfalls.clone_from(&run.shortfalls);
        // One journal serves every cluster that its owner watches.
        for attempt in &run.attempts {
            let server =
                job.history.node(&attempt.step.node).and_then(|node| node.pulse().last_known());
            if server.is_some_and(|now| now.uuid != attempt.server.uuid)
                && !attempt.server.uuid.is_empty()
            {
                return Err(format!(
                    "{} is not the server that run {id} has changed",
                    attempt.step.node
                ));
            }
        }
        Ok(remedy)
    }
}
