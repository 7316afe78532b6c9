//! Mutations that fail on every try, or that no replica assigns.

use super::Wording;
use crate::{
    diagnosis::{
        docket::MOST_SHOWN,
        facts::Harm,
        finding::Finding,
        freezes::halting_settings,
        trace::{culprit, suspects},
    },
    history::Replica,
    model::{Engine, Mutation, NodeId},
    sources::Source,
    sql::retyped_columns,
};

pub struct Failing;

impl Wording for Failing {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let retyping = culprits(finding)
            .into_iter()
            .filter(|(_, mutation)| !retyped_columns(&mutation.command).is_empty());
        retyping
            .map(|(replica, _)| (replica.id().clone(), Source::Columns(replica.name().clone())))
            .collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        if let Some((_, mutation)) = culprits(finding).first() {
            return format!(
                "a mutation keeps failing: {} ({})",
                mutation.command_in_brief(80),
                mutation.id
            );
        }
        match finding.replicas().first().map_or(0, |&replica| suspects(replica).len()) {
            0 | 1 => "a mutation keeps failing, perhaps with the error of an earlier one".into(),
            several => format!("one of {several} mutations keeps failing, and holds up the others"),
        }
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        if !culprits(finding).is_empty() {
            return vec!["If the error can be fixed, fix it: the mutation is retried by itself. Otherwise kill it.".into()];
        }
        let kill = |replica: Replica<'_>| {
            let command = |mutation: &Mutation| {
                format!(
                    "To kill {}: chtriage act kill-mutation {}/{} --node {}",
                    mutation.command_in_brief(60),
                    replica.name(),
                    mutation.id,
                    replica.id()
                )
            };
            suspects(replica).into_iter().map(command).collect::<Vec<_>>()
        };
        let why = "Pending mutations run together and record the same error. Compare it with each command before you kill one.";
        [why.into()]
            .into_iter()
            .chain(one_of_each_shard(finding).into_iter().flat_map(kill).take(MOST_SHOWN))
            .collect()
    }
}

pub struct Unassigned;

impl Wording for Unassigned {
    fn summary(&self, finding: &Finding) -> String {
        let waiting = finding.victims().iter().find_map(|victim| {
            if let Harm::Mutation(mutation) = &victim.harm { Some(&*mutation.id) } else { None }
        });
        format!("mutation {} never starts: {}", waiting.unwrap_or_default(), finding.detail())
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let halted = finding.replicas().into_iter().filter(|replica| replica.has_freeze_settings());
        let settings = halted.map(|replica| {
            format!("{} has {}", replica.id(), halting_settings(replica).join(", "))
        });
        finding.details().into_iter().chain(settings).collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let mut advice = vec![format!(
            "If the mutation is wanted, let it be assigned. If it is a mistake, kill it first: chtriage act kill-mutation {}/MUTATION_ID",
            finding.title()
        )];
        if finding.replicas().iter().all(|replica| replica.table.engine == Engine::Plain) {
            advice.push(format!("A STOP MERGES that query_log does not show looks just like this. To rule it out: chtriage act start-merges {}", finding.title()));
        }
        advice
    }
}

/// Each shard numbers its mutations on its own, and one KILL serves a whole shard.
fn one_of_each_shard(finding: &Finding) -> Vec<Replica<'_>> {
    let replicas = finding.replicas();
    let sets = finding.history().replica_sets(&replicas);
    sets.iter()
        .filter_map(|set| set.iter().find(|&replica| replicas.contains(replica)).copied())
        .collect()
}

fn culprits(finding: &Finding) -> Vec<(Replica<'_>, &Mutation)> {
    one_of_each_shard(finding)
        .into_iter()
        .filter_map(|replica| Some((replica, culprit(replica)?)))
        .collect()
}
