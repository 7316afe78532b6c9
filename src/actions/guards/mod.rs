//! The checks that a plan faces, on fresh and complete readings of its own target.
//!
//! A guard returns `Ok` with the dangers that it found, which is none when all is clear, or `Err`
//! with what it could not read. That is a danger too.

mod danger;
pub mod export;
mod freeze;
mod hang;
mod obstacles;
pub mod release;

use std::collections::HashSet;

pub use danger::Danger;

use super::plan::Plan;
use crate::{diagnosis::Snapshot, watch::Watch};

pub async fn check(watch: &Watch, snapshot: &Snapshot, plan: &mut Plan) {
    let (remedy, script) = (&plan.remedy, plan.remedy.script());
    let mut needs = obstacles::needs(&snapshot.history, remedy);
    needs.extend(freeze::needs(&snapshot.history, remedy));
    needs.extend(export::needs(remedy));
    // The undo of a temporary step puts a brake back on, and releases nothing.
    let releasing: Vec<_> = remedy.steps.iter().chain(&remedy.reverts).collect();
    let history = release::read(watch, &releasing, needs).await;

    let (mut refusals, mut dangers, mut risks) = (Vec::new(), Vec::new(), Vec::new());
    obstacles::check(&history, remedy, &mut refusals, &mut dangers);
    for step in releasing {
        let released = release::check(&history, remedy, step);
        dangers.extend(released.dangers);
        risks.extend(released.risks);
    }
    dangers.extend(freeze::check(&history, remedy, &mut risks));
    dangers.extend(remedy.steps.iter().filter_map(|step| hang::predict(snapshot, remedy, step)));
    for finding in &snapshot.diagnosis.findings {
        let advice = script.iter().find_map(|step| finding.advice_against(step));
        dangers.extend(advice.map(|advice| {
            Danger::new(format!("It goes against the advice of finding {}: {advice}", finding.id))
        }));
    }
    export::check(&history, remedy, &mut refusals, &mut dangers);

    plan.journal_notes = export::erased_by(snapshot, remedy);
    dangers.sort_by_key(Danger::rank);
    plan.dangers = distinct(dangers, |danger| danger.key.clone());
    plan.refusals = distinct(refusals, String::clone);
    plan.remedy.risks.extend(distinct(risks, String::clone));
}

fn distinct<T>(mut items: Vec<T>, key: impl Fn(&T) -> String) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
    items
}
