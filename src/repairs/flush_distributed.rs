//! Sending the files of a Distributed table past the limit that its shard holds against one.

use super::{About, Fit, Job, Repair, Takes, Target, support::steps::step};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{
        Engine, NodeId, Remedy, Statement,
        text::{count, list},
    },
    sources::{Source, distribution::SendQueue},
};

pub struct FlushDistributed;

/// Limits that protect no data, and that the server's error names.
const LIMITS: [&str; 2] = ["max_partitions_per_insert_block", "max_execution_time"];

impl Repair for FlushDistributed {
    fn about(&self) -> About {
        About::new(
            "flush-distributed",
            Takes::Table,
            "SYSTEM FLUSH DISTRIBUTED, without the limit that the shard's error names",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine == Engine::Distributed, !named_limits(replica).is_empty())
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let target = Target::of_named_table(Kind::DistributedSendsFailing, finding)?;
        let limited = target
            .replicas
            .iter()
            .copied()
            .filter(|&replica| self.fit(replica) == Fit::CalledFor)
            .collect();
        target.on(limited)
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let mut remedy = job.remedy("Send the files that wait, now.");
        for &replica in job.replicas() {
            let lifted = named_limits(replica);
            if !lifted.is_empty() {
                remedy.risks.push(format!(
                    "{} is lifted for these files only. The next such insert is rejected again.",
                    list(&lifted)
                ));
            }
            let broken: u64 = queues(replica).map(|queue| queue.broken_files).sum();
            if broken > 0 {
                remedy.shortfalls.push(format!(
                    "{} has set {} aside in the table's `broken` folder. No flush sends those: insert their rows again.",
                    replica.id(), count(broken, "file")
                ));
            }
            remedy.steps.push(step(
                replica,
                Statement::FlushDistributed(replica.name().clone(), lifted),
                "send its files",
            ));
        }
        Ok(remedy)
    }
}

fn queues(replica: Replica<'_>) -> impl Iterator<Item = &SendQueue> {
    replica
        .node
        .distribution()
        .fresh_rows()
        .iter()
        .filter(move |queue| queue.table == *replica.name())
}

fn named_limits(replica: Replica<'_>) -> Vec<String> {
    let is_named = |limit: &&str| {
        queues(replica).any(|queue| queue.files > 0 && queue.exception.contains(limit))
    };
    LIMITS.into_iter().filter(is_named).map(Into::into).collect()
}
