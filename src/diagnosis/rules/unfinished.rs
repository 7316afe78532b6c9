//! Runs that left something changed, or stopped past their point of no return, and the safety copies that runs have made.

use super::rule::Rule;
use crate::{
    diagnosis::{
        docket::{Cause, Docket},
        finding::{Finding, Wording},
        inquiry::Inquiry,
        kind::Kind,
    },
    history::{History, NodeHistory, Replica},
    model::{
        Attempt, Step,
        text::{bytes, count},
    },
};

pub struct Unfinished;

impl Rule for Unfinished {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let history = inquiry.history;
        for run in history.runs.iter() {
            let mut file = |node: &'a NodeHistory, step: &'a Step, detail: String| {
                let table = node.target_of(step).map(Replica::name).or(step.statement.table());
                let cause = Cause { table, ..Cause::on_node(Kind::RemedyUnfinished, node, detail) };
                docket.file(&cause.about(&*run.id).aged(history.now.since(run.began)));
            };
            for (_, attempt) in run.leftovers() {
                if let Some(node) = server_of(history, attempt) {
                    file(
                        node,
                        &attempt.step,
                        format!("still in force on {}: {}", node.id, attempt.sql),
                    );
                }
            }
            let is_of_this_cluster =
                run.attempts.last().is_none_or(|last| server_of(history, last).is_some());
            if run.is_stranded() && is_of_this_cluster {
                for step in run.remaining() {
                    if let Some(node) = history.node(&step.node) {
                        file(node, step, format!("not done on {}: {}", node.id, step.purpose));
                    }
                }
            }
        }
    }
}

impl Wording for Unfinished {
    fn summary(&self, finding: &Finding) -> String {
        match finding.unfinished_run() {
            Some(run) if run.is_stranded() => {
                format!(
                    "{} stopped past its point of no return, with {} to go",
                    run.remedy,
                    count(run.remaining().len(), "step")
                )
            }
            run => format!(
                "{} did not finish, and left {} in place",
                run.map_or("a run", |run| &run.remedy),
                count(finding.facts.sites.len(), "change")
            ),
        }
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let opening = finding.unfinished_run().map(|run| {
            format!(
                "run {} was begun by {} at {}, and is {}",
                run.id,
                run.operator,
                run.began.date_and_time(),
                run.state
            )
        });
        opening.into_iter().chain(finding.details()).collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        match finding.unfinished_run() {
            Some(run) if run.is_stranded() => {
                vec![format!("Finish it: chtriage act resume {}", run.id)]
            }
            _ => Vec::new(),
        }
    }
}

/// One journal serves every cluster that its owner watches, and a node's id can change.
fn server_of<'a>(history: &'a History, attempt: &Attempt) -> Option<&'a NodeHistory> {
    let node = history.node_of(attempt)?;
    let is_another =
        node.pulse().last_known().is_some_and(|pulse| pulse.uuid != attempt.server.uuid);
    if is_another { None } else { Some(node) }
}

pub struct SafetyCopies;

impl Rule for SafetyCopies {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for copy in node.safety_copies().fresh_rows() {
                let detail = format!(
                    "{} on {} has {}, and alone holds {}",
                    copy.name.table(),
                    node.id,
                    count(copy.rows, "row"),
                    bytes(copy.own_bytes)
                );
                docket.file(
                    &Cause::on_node(Kind::SafetyCopy, node, detail)
                        .about(copy.name.run().to_string())
                        .aged(node.age(copy.created)),
                );
            }
        }
    }
}

impl Wording for SafetyCopies {
    fn summary(&self, finding: &Finding) -> String {
        let nodes = finding.nodes.iter().filter_map(|id| finding.history().node(id));
        let copies = nodes
            .flat_map(|node| node.safety_copies().fresh_rows())
            .filter(|copy| *copy.name.run() == *finding.subject());
        format!(
            "run {} has kept a safety copy, which alone holds {}",
            finding.subject(),
            bytes(copies.map(|copy| copy.own_bytes).sum())
        )
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "It takes more room as the table's own parts are replaced. Once the table is right: chtriage act drop-safety-copy {}",
            finding.subject()
        )]
    }
}
