//! The checks that a plan faces, on fresh and complete readings. They go by what its steps do, and
//! never by its name. What a guard cannot read is a danger too.

mod copies;
mod freeze;
mod hang;
mod obstacles;
pub mod release;
mod waiters;

use itertools::Itertools;

use super::evidence::gather_where_up;
use crate::{
    diagnosis::Snapshot,
    history::{History, NodeHistory, Replica},
    model::{Danger, NodeId, Remedy, Step, TableName},
    operations,
    operations::{At, Effect, Waiting},
    repairs::{Terms, safety_copy},
    sources::Source,
    watch::Watch,
};

/// What the guards have to say, and what they need in order to say it.
#[derive(Default)]
pub struct Verdict {
    pub refusals: Vec<String>,
    pub dangers: Vec<Danger>,
    pub risks: Vec<String>,
    /// The tables that are to be copied first, danger or not.
    stakes: Vec<(NodeId, TableName)>,
    pub wanted: Vec<(NodeId, Source)>,
}

impl Verdict {
    /// Asks for a source, and makes a danger of it if it is not whole. What it does hold still counts.
    fn needs(
        &mut self,
        node: &NodeHistory,
        source: Source,
        question: &str,
        staked: Option<Replica<'_>>,
    ) {
        if let Err(unknown) = node.state_of(&source).complete() {
            let danger = Danger::unknown(question, &node.id, unknown);
            self.dangers.push(
                staked
                    .into_iter()
                    .fold(danger, |danger, replica| danger.staking(replica.id(), replica.name())),
            );
        }
        self.wanted.push((node.id.clone(), source));
    }
}

/// Adds what the guards say to the remedy, and its safety copies.
pub async fn check(watch: &Watch, snapshot: &Snapshot, remedy: &mut Remedy, terms: &Terms<'_>) {
    let history = gather_where_up(watch, |history| of_plan(history, remedy, terms).0.wanted).await;
    let (mut verdict, mut copies) = of_plan(&history, remedy, terms);
    verdict.dangers.extend(hang::predict(snapshot, remedy));
    let script = remedy.script();
    for finding in &snapshot.diagnosis.findings {
        if let Some(advice) = script.iter().find_map(|step| finding.advice_against(step)) {
            verdict.dangers.push(Danger::new(format!(
                "It goes against the advice of finding {}: {advice}",
                finding.id
            )));
        }
    }

    copies.append(&mut remedy.steps);
    remedy.steps = safety_copy::without_repeats(copies);
    remedy.dangers = Danger::merged(verdict.dangers);
    remedy.refusals = remedy.refusals.drain(..).chain(verdict.refusals).unique().collect();
    remedy.risks = remedy.risks.drain(..).chain(verdict.risks).unique().collect();
}

/// With the steps of the safety copies that it calls for.
fn of_plan(history: &History, remedy: &Remedy, terms: &Terms<'_>) -> (Verdict, Vec<Step>) {
    let mut verdict = Verdict { dangers: remedy.dangers.clone(), ..Verdict::default() };
    obstacles::check(history, remedy, &mut verdict);
    for step in &remedy.forward() {
        let at = At { history, step, remedy, undoing: None };
        of_step(at, &mut verdict);
        freeze::check(at, &mut verdict);
    }
    let copies = copies::arrange(history, remedy, terms, &mut verdict);
    (verdict, copies)
}

/// What one step does. This is asked again just before it is sent.
pub fn of_step(at: At<'_>, verdict: &mut Verdict) {
    for effect in effects(at) {
        match effect {
            Effect::Needs(reading) => verdict.wanted.push(reading),
            Effect::Releases(replica, work) => {
                release::check(at, replica, work, verdict);
                waiters::behind_table(at.history, replica, verdict);
            }
            Effect::RunsMutation(replica, mutation) => {
                release::mutation(replica, mutation, verdict)
            }
            Effect::Ends(node, process) => {
                waiters::behind_statement(at.history, node, process, verdict)
            }
            Effect::Stakes(replica) => {
                verdict.stakes.push((replica.id().clone(), replica.name().clone()))
            }
            Effect::Risk(risk) => verdict.risks.push(risk),
            Effect::Danger(danger) => verdict.dangers.push(danger),
            Effect::Refusal(refusal) => verdict.refusals.push(refusal),
            // These mean something only beside the plan's other steps: see `freeze` and `hang`.
            Effect::LiftsFreeze(_) | Effect::Awaits(..) => {}
        }
    }
}

fn effects(at: At<'_>) -> Vec<Effect<'_>> {
    operations::of(&at.step.statement).effects(at)
}

/// The replicas on which the step lets merges be assigned, if no setting forbids it.
fn lets_merge(at: At<'_>) -> Vec<Replica<'_>> {
    let merging = |effect| match effect {
        Effect::Releases(replica, work) if work.contains(&Waiting::NewMerges) => Some(replica),
        _ => None,
    };
    effects(at).into_iter().filter_map(merging).collect()
}
