//! Killing a mutation. One KILL serves a whole shard, and each shard numbers its own.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{freeze::frozen_by_itself, repair::whole, steps::step},
};
use crate::{
    diagnosis::{Finding, Kind, culprit},
    history::Replica,
    model::{Mutation, NodeId, Remedy, Statement, Step, text::list},
    sources::Source,
};

pub struct KillMutation;

impl Repair for KillMutation {
    fn about(&self) -> About {
        About::new("kill-mutation", Takes::TableAndMaybe("MUTATION_ID"), "KILL MUTATION")
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine.is_merge_tree(), false)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        match finding.kind {
            Kind::MutationFailing => Target::of(finding).on(finding
                .replicas()
                .into_iter()
                .filter(|&replica| culprit(replica).is_some())
                .collect()),
            // Never the only way out that is offered: this mutation has done nothing wrong.
            Kind::MutationUnassigned => {
                frozen_by_itself(finding)?;
                Some(Target::of(finding).about(OLDEST))
            }
            _ => None,
        }
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_replica(&[Source::TableMutations])
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let mut unfinished = BTreeSet::new();
        for replica in job.replicas() {
            unfinished.extend(
                whole(replica.id(), replica.mutations())?.iter().map(|mutation| &mutation.id),
            );
        }
        let mut chosen = Vec::new();
        for set in job.sets() {
            let mut named = set.into_iter().filter(|replica| job.replicas().contains(replica));
            chosen.extend(named.find_map(|replica| Some((replica, pick(replica, job.item())?))));
        }
        if chosen.is_empty() {
            let others = if unfinished.is_empty() {
                "none is unfinished".into()
            } else {
                format!("give one of {} as DATABASE.TABLE/ID", list(unfinished))
            };
            return Err(format!("that names no failing or unfinished mutation; {others}"));
        }
        if !["", OLDEST].contains(&job.item())
            && !chosen.iter().map(|(_, mutation)| &mutation.command).all_equal()
        {
            return Err(
                "that id is a different mutation in each shard; choose one with --node".into()
            );
        }
        Ok(job
            .remedy("Kill the mutation, on every replica of its shard.")
            .steps(chosen.into_iter().map(|(replica, mutation)| kill(replica, mutation)))
            .risk("It stays half applied: the parts that it has rewritten keep the change, and the others never get it."))
    }
}

/// In place of an id.
const OLDEST: &str = "oldest";

fn pick<'a>(replica: Replica<'a>, id: &str) -> Option<&'a Mutation> {
    let all = replica.mutations().fresh_rows();
    match id {
        "" => culprit(replica),
        OLDEST => all.first(),
        id => all.iter().find(|mutation| *mutation.id == *id),
    }
}

pub fn kill(replica: Replica<'_>, mutation: &Mutation) -> Step {
    let purpose = format!("kill mutation {}: {}", mutation.id, mutation.command_in_brief(200));
    step(replica, Statement::KillMutation(replica.name().clone(), mutation.id.clone()), purpose)
}
