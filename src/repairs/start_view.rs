//! Letting a refreshable view refresh again.

use super::{About, Fit, Job, Repair, Takes, Target, support::steps::on_each};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{NodeId, Remedy, Statement},
    sources::Source,
};

pub struct StartView;

impl Repair for StartView {
    fn about(&self) -> About {
        About::new(
            "start-view",
            Takes::Table,
            "SYSTEM START VIEW, verified by the rows of its refresh",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        let refresh = replica
            .node
            .refreshes()
            .last_rows()
            .iter()
            .find(|refresh| refresh.view == *replica.name());
        Fit::new(refresh.is_some(), refresh.is_some_and(|refresh| refresh.is_stopped()))
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        Target::of_named_table(Kind::ViewStopped, finding)
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        Ok(job
            .remedy("Let the view refresh again.")
            .steps(on_each(job.replicas(), Statement::StartView, "end the STOP VIEW"))
            .risk("The STOP may be deliberate. A refresh replaces the view's rows with what its source has now."))
    }
}
