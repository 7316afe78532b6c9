//! Replacing an export that will never commit.

use super::{About, Fit, Job, Repair, Takes, Target, kill_export};
use crate::{
    diagnosis::{Finding, Problem, Stall},
    history::Replica,
    model::{Commit, Danger, NodeId, Remedy, Statement, Step},
    sources::Source,
};

pub struct ReExport;

impl Repair for ReExport {
    fn about(&self) -> About {
        let help = "Checks that the commit has not happened, journals the file list, kills the task, sees it KILLED, checks again, and \
            exports by force. It carries over the 13 settings of the task's manifest, and any other that shapes the files and is in some node's `query_log`";
        About::new("kill-then-re-export", Takes::Finding, help)
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let export = finding.export()?;
        let needs_another = export.problem == Some(Problem::Stalled(Stall::NoParts))
            || (export.is_beyond_saving() && export.commit != Some(Commit::Landed));
        if needs_another { kill_export::target(finding, export) } else { None }
    }

    fn reads(&self, _: &Job<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let export = job.export()?;
        let key = &export.task.key;
        let again = Statement::Export {
            replaces: key.clone(),
            experimental_iceberg: export.experimental_iceberg,
            settings: export.settings.clone().unwrap_or_default(),
        };
        let summary = format!(
            "Kill the export, make sure that it never committed, and export partition {} again.",
            key.partition
        );
        let mut remedy = Remedy::new(&key.source, summary)
            .steps([
                kill_export::kill(export),
                Step::new(&export.reporter, again, "export the partition again"),
            ])
            .risk("Today's rows of the partition are exported, not those of the first attempt.")
            .risk("The old task's file list is erased on the server. The journal keeps it.");
        remedy.notes.extend(
            export
                .files
                .iter()
                .map(|path| format!("file of transaction {}: {path}", key.transaction)),
        );
        if export.settings.is_none() {
            remedy.dangers.push(Danger::new(
                "Neither Keeper nor query_log shows the first export's settings, so they cannot be carried over. \
                 Without write_full_path_in_iceberg_metadata = 1, a Glue table can become unreadable.",
            ));
        }
        Ok(remedy)
    }
}
