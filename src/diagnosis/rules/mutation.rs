//! Mutations that fail on every try, or that no replica assigns.

use super::Kind;
use crate::{
    diagnosis::{
        docket::{Case, Harm},
        freezes::halting_settings,
        inquiry::Inquiry,
        remedies,
        trace::{culprit, suspects},
    },
    model::{Engine, Finding, Lock, Replica, text::brief},
};

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let replicas = case.replicas();
    // Each shard numbers its mutations on its own, and one KILL serves a whole shard.
    let sets = remedies::replica_sets(inquiry.history, &replicas);
    let one_of_each = sets
        .iter()
        .filter_map(|set| set.iter().find(|&replica| replicas.contains(replica)).copied());
    finding.evidence = super::details(case);
    if case.kind == Kind::MutationFailing {
        let culprits: Vec<_> =
            one_of_each.filter_map(|replica| Some((replica, culprit(replica)?))).collect();
        let Some((_, first)) = culprits.first() else { return undecided(&replicas, finding) };
        finding.summary =
            format!("mutation {} keeps failing: {}", first.id, brief(&first.command, 80));
        finding.advice.push("If the error can be mended, mend it: the mutation is retried by itself. Otherwise kill it.".into());
        finding.remedies.push(remedies::kill_mutations(&culprits));
        return;
    }
    let waiting = case.victims.iter().find_map(|victim| match victim.what {
        Harm::Mutation(mutation) => Some(mutation),
        _ => None,
    });
    let detail = case.detail();
    finding.summary =
        format!("mutation {} never starts: {detail}", waiting.map_or("", |mutation| &mutation.id));
    let halted = replicas.iter().filter(|replica| replica.has_freeze_settings());
    finding.evidence.extend(
        halted.map(|&replica| {
            format!("{} has {}", replica.id(), halting_settings(replica).join(", "))
        }),
    );
    finding.advice.push(
        "If the mutation is wanted, let it be assigned. If it is a mistake, kill it first.".into(),
    );
    if let Some(table) = &finding.table {
        finding.remedies.extend(remedies::lift_own_freeze(inquiry.history, table));
    }
    if replicas.iter().all(|replica| replica.table.engine == Engine::Plain) {
        finding.advice.push(
            "A STOP MERGES that query_log does not show looks just like this. START MERGES tells."
                .into(),
        );
        finding.remedies.push(remedies::start(Lock::Merges, &replicas));
    }
    let firsts: Vec<_> =
        one_of_each.filter_map(|replica| Some((replica, replica.mutations().first()?))).collect();
    finding.remedies.push(remedies::kill_mutations(&firsts));
}

/// Killing the wrong one cannot be undone, so none is recommended.
fn undecided(replicas: &[Replica<'_>], finding: &mut Finding) {
    let suspects = replicas.first().map(|&replica| suspects(replica)).unwrap_or_default();
    finding.summary =
        format!("one of {} mutations keeps failing, and holds up the others", suspects.len());
    finding.advice.push(format!(
        "They run together and record the same error, which names none of them. Hold it against their \
         commands, oldest first, then: chtriage act kill-mutation {}/MUTATION_ID",
        finding.title()
    ));
}
