//! Disabling a failpoint.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::{Finding, Kind, Problem},
    history::Replica,
    model::{FailpointName, NodeId, Remedy, Statement, Step},
    sources::Source,
};

pub struct DisableFailpoint;

impl Repair for DisableFailpoint {
    fn about(&self) -> About {
        About::new("disable-failpoint", Takes::Name("NAME"), "SYSTEM DISABLE FAILPOINT")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        if finding.kind == Kind::FailpointEnabled {
            return Some(Target::of(finding).about(finding.subject()));
        }
        let export = finding.export()?;
        let Some(Problem::HeldByFailpoint(name)) = &export.problem else { return None };
        let nodes = export.nodes.iter().filter_map(|id| finding.history().node(id)).collect();
        Some(Target { nodes, ..Target::of(finding).about(name) })
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_node(&Source::FailpointNames)
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let name = FailpointName::from(job.item());
        job.target.require(&Source::Pulse)?;
        let mut remedy = Remedy::new(&name, "Disable the failpoint.");
        // A name from the server's own error cannot be misspelt.
        let holding = Some(Problem::HeldByFailpoint(name.clone()));
        let is_from_an_export = job.exports.iter().any(|export| export.problem == holding);
        for node in &job.target.nodes {
            if is_from_an_export
                || node.failpoint_names().complete().ok().is_none_or(|all| all.contains(&name))
            {
                remedy.steps.push(Step::new(
                    &node.id,
                    Statement::DisableFailpoint(name.clone()),
                    "stop it from firing",
                ));
            }
        }
        if remedy.steps.is_empty() || name.is_empty() {
            return Err(format!("no node has a failpoint called {name}; check the spelling"));
        }
        Ok(remedy.risk("A test may be relying on it. One that the server's config sets comes back at a restart."))
    }
}
