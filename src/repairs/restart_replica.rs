//! Reloading a replica's state from Keeper.

use super::{About, Fit, Job, Repair, Takes, Target, support::steps::on_each};
use crate::{
    diagnosis::{Finding, Kind, start_errors},
    history::Replica,
    model::{NodeId, Remedy, Statement, code, text::error_code},
    sources::Source,
};

pub struct RestartReplica;

impl Repair for RestartReplica {
    fn about(&self) -> About {
        About::new(
            "restart-replica",
            Takes::Table,
            "SYSTEM RESTART REPLICA: the table, not the server",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine.is_replicated(), may_start_again(replica))
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let helps = match finding.kind {
            Kind::QueueIdle
            | Kind::AlterOrphaned
            | Kind::LogPullingFailing
            | Kind::EntryStuck
            | Kind::FetchHung
            | Kind::MergeHung => true,
            Kind::EntryFailing => error_code(&finding.detail()) == Some(code::FAULT_INJECTED),
            Kind::ReplicaReadOnly => finding.replicas().into_iter().all(may_start_again),
            _ => false,
        };
        if !helps {
            return None;
        }
        Target::of(finding).on(finding
            .replicas()
            .into_iter()
            .filter(|replica| replica.table.registration.is_some())
            .collect())
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        Ok(job
            .remedy("Run SYSTEM RESTART REPLICA, which reloads the table's state from Keeper. The server keeps running.")
            .steps(on_each(job.replicas(), Statement::RestartReplica, "reload its state"))
            .risk("It drops every STOP lock on the table, and cancels its running merges and fetches.")
            .risk("The table is unavailable on that node for a moment."))
    }
}

/// With an error on record, starting again would only meet it again.
fn may_start_again(replica: Replica<'_>) -> bool {
    replica.is_seen_read_only()
        && !replica.is_seen_unregistered()
        && start_errors(replica).next().is_none()
}
