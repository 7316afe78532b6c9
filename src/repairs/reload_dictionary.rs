//! Loading a dictionary again.

use super::{About, Fit, Job, Repair, Takes, Target, support::steps::on_each};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{NodeId, Remedy, Statement},
    sources::Source,
};

pub struct ReloadDictionary;

impl Repair for ReloadDictionary {
    fn about(&self) -> About {
        About::new(
            "reload-dictionary",
            Takes::Table,
            "SYSTEM RELOAD DICTIONARY, verified by its rows",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        let has_failed = replica
            .node
            .dictionaries()
            .fresh_rows()
            .iter()
            .any(|failure| failure.table == *replica.name());
        Fit::new(&*replica.table.family == "Dictionary", has_failed)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        Target::of_named_table(Kind::DictionaryFailing, finding)
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let remedy = job.remedy("Load the dictionary again. That works once its source answers.");
        Ok(remedy.steps(on_each(job.replicas(), Statement::ReloadDictionary, "load it")))
    }
}
