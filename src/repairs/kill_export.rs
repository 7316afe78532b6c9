//! Giving up an export.

use super::{About, Fit, Job, Repair, Takes, Target};
use crate::{
    diagnosis::{ExportReport, Finding, Problem, Stall},
    history::Replica,
    model::{ExportStatus, NodeId, Remedy, Statement, Step},
    sources::Source,
};

pub struct KillExport;

impl Repair for KillExport {
    fn about(&self) -> About {
        About::new("kill-export", Takes::Name("TRANSACTION_ID"), "KILL EXPORT PARTITION")
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let export = finding.export()?;
        let is_hopeless = matches!(
            export.problem,
            Some(Problem::Failing | Problem::Stalled(Stall::UploadsHang | Stall::NoDestination))
        ) || (export.is_beyond_saving()
            && export.task.status == ExportStatus::Pending);
        if is_hopeless { target(finding, export) } else { None }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let export = job.export()?;
        let key = &export.task.key;
        Ok(Remedy::new(&key.source, format!("Kill the export of partition {}.", key.partition))
            .steps([kill(export)])
            .risk("Its uploaded files stay in the bucket. chtriage lists them, and never deletes any."))
    }
}

/// `None` where the server's statements for an export are not known.
pub fn target<'a>(finding: &'a Finding, export: &ExportReport) -> Option<Target<'a>> {
    if !export.generation.has_known_statements() {
        return None;
    }
    let nodes = vec![finding.history().node(&export.reporter)?];
    Some(Target { nodes, ..Target::of(finding).about(&export.task.key.transaction) })
}

pub fn kill(export: &ExportReport) -> Step {
    Step::new(
        &export.reporter,
        Statement::KillExport(export.task.key.clone()),
        "end the task, for the whole shard",
    )
}
