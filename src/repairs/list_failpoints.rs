//! Reading the list of failpoints, where watching must not.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::Finding,
    history::Replica,
    model::{NodeId, Remedy, Statement, Step},
    sources::{Source, failpoints::WITHHELD},
};

pub struct ListFailpoints;

impl Repair for ListFailpoints {
    fn about(&self) -> About {
        About::new(
            "list-failpoints",
            Takes::Name("all"),
            "Read system.fail_points once, which before 26.5 disarms one-shot failpoints",
        )
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, _: &'a Finding) -> Option<Target<'a>> {
        None
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        if job.item() != "all" {
            return Err("the target of list-failpoints is `all`; choose nodes with --node".into());
        }
        let withholding = job
            .target
            .nodes
            .iter()
            .filter(|node| node.absence(&Source::Failpoints) == Some(WITHHELD));
        let remedy = Remedy::new("failpoints", "Read the list of failpoints once.").steps(
            withholding.map(|node| Step::new(&node.id, Statement::ListFailpoints, "list them")),
        );
        if remedy.steps.is_empty() {
            return Err("every server lists its failpoints already".into());
        }
        Ok(remedy)
    }
}
