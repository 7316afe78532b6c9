//! Changes that a remedy meant to take back, and did not.

use super::Kind;
use crate::{
    diagnosis::remedies,
    model::{Attempt, Finding, History, Severity, text::count},
};

pub fn unfinished_remedies(history: &History) -> impl Iterator<Item = Finding> {
    history.runs.iter().filter_map(|run| {
        // One journal serves every cluster that its owner watches.
        let is_here = |attempt: &&Attempt| {
            let node = history.node(&attempt.step.node);
            node.is_some_and(|node| {
                node.pulse().is_none_or(|pulse| pulse.uuid == attempt.server.uuid)
            })
        };
        let left: Vec<_> = run.leftovers().map(|(_, attempt)| attempt).filter(is_here).collect();
        let mut finding = Finding::new(Kind::RemedyUnfinished, &run.id, Severity::Warning);
        finding.table = left.first()?.step.statement.table().cloned();
        finding.nodes = left.iter().map(|attempt| attempt.step.node.clone()).collect();
        finding.nodes.sort();
        finding.nodes.dedup();
        finding.summary = format!(
            "{} did not finish, and left {} in place",
            run.remedy,
            count(left.len(), "change")
        );
        finding.age = Some(history.now.since(run.began));
        finding.evidence.push(format!(
            "run {} was begun by {} at {}, and is {}",
            run.id,
            run.operator,
            run.began.date_and_time(),
            run.state
        ));
        finding
            .evidence
            .extend(left.iter().map(|attempt| {
                format!("still in force on {}: {}", attempt.step.node, attempt.sql)
            }));
        finding.remedies = vec![remedies::restore(history, run), remedies::keep(run)];
        Some(finding)
    })
}
