//! Killing one client's statement.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{
        NodeId, QueryId, QueryKind, Remedy, Statement, Step,
        text::{brief, list},
    },
    sources::Source,
};

pub struct KillQuery;

impl Repair for KillQuery {
    fn about(&self) -> About {
        About::new("kill-query", Takes::Name("QUERY_ID"), "KILL QUERY")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let target = Target::of_kind(Kind::StatementBlocked, finding)?;
        // With several holders, which to give up is the operator's choice. A sync ignores KILL QUERY.
        let [(node, holder)] = finding.holders()[..] else { return None };
        if holder.cancelled || !matches!(holder.query.kind, QueryKind::Select | QueryKind::Insert) {
            return None;
        }
        Some(Target { nodes: vec![node], ..target.about(&holder.query_id) })
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let id = QueryId::from(job.item());
        let mut found = Vec::new();
        for node in &job.target.nodes {
            found.extend(
                node.processes()
                    .fresh_rows()
                    .iter()
                    .find(|process| process.query_id == id)
                    .map(|process| (node, process)),
            );
        }
        let (node, process) = match found[..] {
            [] => {
                job.target.require(&Source::Processes)?;
                return Err(format!(
                    "no query with the id {id} has been running for a second or more"
                ));
            }
            [only] => only,
            _ => {
                return Err(format!(
                    "a query with that id runs on {}; choose one with --node",
                    list(found.iter().map(|(node, _)| &node.id))
                ));
            }
        };
        if matches!(process.query.kind, QueryKind::Sync(_)) {
            return Err("that is a SYSTEM SYNC REPLICA, which ignores KILL QUERY. `chtriage check` names what it waits for".into());
        }
        let purpose = format!(
            "end this statement of {}: {}",
            process.sender(),
            brief(&process.query.text, 400)
        );
        Ok(Remedy::new(
            &id,
            format!("Kill query {id}. Its client gets an error, and may send it again."),
        )
        .steps([Step::new(&node.id, Statement::KillQuery(id.clone()), purpose)]))
    }
}
