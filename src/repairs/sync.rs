//! Waiting for a replica's queue.

use super::{About, Fit, Job, Repair, Takes, Target, support::steps};
use crate::{
    diagnosis::Finding,
    history::Replica,
    model::{NodeId, Remedy, SyncMode},
    sources::Source,
};

pub struct SyncReplica(pub SyncMode);

impl Repair for SyncReplica {
    fn about(&self) -> About {
        let what = if self.0 == SyncMode::Lightweight { "fetches only" } else { "the queue" };
        let help =
            format!("SYSTEM SYNC REPLICA {}: wait for {what}", self.0.to_string().to_uppercase());
        About::new(format!("sync-{}", self.0), Takes::Table, help)
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        let has_queue = replica.fresh_entries().next().is_some();
        Fit::new(replica.table.engine.is_replicated(), self.0 == SyncMode::Lightweight && has_queue)
    }

    fn aim<'a>(&self, _: &'a Finding) -> Option<Target<'a>> {
        None
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let remedy =
            job.remedy(format!("Run a {} sync, with a time limit. It cures nothing.", self.0));
        Ok(remedy.steps(job.replicas().iter().map(|&replica| steps::sync(replica, self.0))))
    }
}
