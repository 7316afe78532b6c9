//! Resetting the settings of a freeze, and nothing else of it.

use super::{About, Fit, Job, Repair, Takes, Target, support::freeze::with_resets};
use crate::{
    diagnosis::{Finding, freezes::own_freeze},
    history::Replica,
    model::{NodeId, Remedy},
    sources::Source,
};

pub struct ResetSettings;

impl Repair for ResetSettings {
    fn about(&self) -> About {
        About::new(
            "reset-settings",
            Takes::Table,
            "RESET the table's own settings that disable merges",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine.is_merge_tree(), !own_freeze(replica).is_empty())
    }

    fn aim<'a>(&self, _: &'a Finding) -> Option<Target<'a>> {
        None
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        Ok(with_resets(
            job.remedy("Reset the table's own settings that disable merges."),
            job.replicas(),
        ))
    }
}
