//! Changes that a remedy meant to take back, and did not.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        cure::Cure,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    history::{History, NodeHistory, Replica},
    model::{Attempt, Run, text::count},
};

pub struct Unfinished;

impl Rule for Unfinished {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for run in inquiry.history.runs.iter() {
            for (_, attempt) in run.leftovers() {
                let Some(node) = server_of(inquiry.history, attempt) else { continue };
                let detail = format!("still in force on {}: {}", node.id, attempt.sql);
                let table = node
                    .target_of(&attempt.step)
                    .map(Replica::name)
                    .or(attempt.step.statement.table());
                let cause = Cause { table, ..Cause::on_node(Kind::RemedyUnfinished, node, detail) };
                docket.file(&cause.about(&*run.id).aged(inquiry.history.now.since(run.began)));
            }
        }
    }
}

impl Wording for Unfinished {
    fn summary(&self, finding: &Finding) -> String {
        format!(
            "{} did not finish, and left {} in place",
            run(finding).map_or("a run", |run| &run.remedy),
            count(finding.facts.sites.len(), "change")
        )
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let opening = run(finding).map(|run| {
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

    fn advice(&self, _: &Finding) -> Vec<String> {
        Vec::new()
    }

    fn cures<'a>(&self, finding: &'a Finding) -> Vec<Cure<'a>> {
        run(finding).into_iter().flat_map(|run| [Cure::Restore(run), Cure::Keep(run)]).collect()
    }
}

/// One journal serves every cluster that its owner watches, and a node's id can change.
fn server_of<'a>(history: &'a History, attempt: &Attempt) -> Option<&'a NodeHistory> {
    let node = history.node_of(attempt)?;
    node.pulse().last_known().is_none_or(|pulse| pulse.uuid == attempt.server.uuid).then_some(node)
}

fn run(finding: &Finding) -> Option<&Run> {
    finding.history().runs.iter().find(|run| *run.id == *finding.facts.subject)
}
