//! Giving back the space that a run's safety copies hold.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{
        Danger, NodeId, Remedy, RunState, Statement, Step,
        text::{bytes, count},
    },
    operations,
    sources::Source,
};

pub struct DropSafetyCopy;

impl Repair for DropSafetyCopy {
    fn about(&self) -> About {
        About::new("drop-safety-copy", Takes::Name("RUN"), "DROP the safety copies that a run made")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        Some(Target::of_kind(Kind::SafetyCopy, finding)?.about(finding.subject()))
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_node(&Source::SafetyCopies)
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let id = job.item();
        job.target.require(&Source::SafetyCopies)?;
        let mut remedy = Remedy::new(id, format!("Drop the safety copies of run {id}."));
        for node in &job.target.nodes {
            for copy in
                node.safety_copies().fresh_rows().iter().filter(|copy| *copy.name.run() == *id)
            {
                let purpose = format!(
                    "drop {}, of which it alone holds {}",
                    count(copy.rows, "row"),
                    bytes(copy.own_bytes)
                );
                remedy.steps.push(Step::new(
                    &node.id,
                    Statement::DropCopy(copy.name.clone()),
                    purpose,
                ));
            }
        }
        if remedy.steps.is_empty() {
            return Err(format!(
                "no node has a safety copy of run {id}; `chtriage check` lists those that there are"
            ));
        }
        // A run that resumes another goes on with that one's copies.
        let mark = format!("run_{id}_");
        for run in job.terms.earlier_runs {
            let is_unfinished = run.is_stranded() || run.state == RunState::Running;
            if is_unfinished
                && run.plan.iter().any(|step| operations::sql(&step.statement).contains(&mark))
            {
                return Err(format!(
                    "run {0} has not finished, and needs these copies. `chtriage act resume {0}` finishes it",
                    run.id
                ));
            }
            for shortfall in run.shortfalls.iter().filter(|shortfall| shortfall.contains(&mark)) {
                remedy.dangers.push(
                    Danger::new(format!(
                        "The copy may have rows that the table lacks. {shortfall}"
                    ))
                    .removing_data(),
                );
            }
        }
        Ok(remedy)
    }
}
