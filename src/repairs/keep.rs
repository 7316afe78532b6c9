//! Accepting what an earlier run left.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::Finding,
    history::Replica,
    model::{Finish, NodeId, Remedy, text::count},
    sources::Source,
};

pub struct Keep;

impl Repair for Keep {
    fn about(&self) -> About {
        About::new("keep", Takes::Name("RUN"), "Accept what a run left changed or undone")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let run = finding.unfinished_run()?;
        Some(Target::of(finding).about(&run.id))
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let run = job.ended_run()?;
        let mut remedy = Remedy::new(
            &run.target,
            format!("Accept what {} left changed. Nothing is sent.", run.remedy),
        );
        if run.is_stranded() {
            remedy = remedy.risk(format!(
                "Its last {} can then no longer be resumed.",
                count(run.remaining().len(), "step")
            ));
        }
        Ok(remedy.finish(Finish::Accept(run.id.clone())))
    }
}
