//! Ways out of an export that will not commit.

use crate::{
    diagnosis::ExportReport,
    model::{Remedy, Statement, Step},
};

pub fn kill_export(export: &ExportReport) -> Remedy {
    let key = &export.task.key;
    Remedy::new(&key.source, format!("Kill the export of partition {}.", key.partition))
        .steps([kill(export)])
        .risk("Its uploaded files stay in the bucket. chtriage lists them, and never deletes any.")
}

pub fn re_export(export: &ExportReport) -> Remedy {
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
    Remedy::new(&key.source, summary)
        .steps([kill(export), Step::new(&export.reporter, again, "export the partition again")])
        .risk("Today's rows of the partition are exported, not those of the first attempt.")
        .risk("The old task's file list is erased on the server. The journal keeps it.")
}

fn kill(export: &ExportReport) -> Step {
    Step::new(
        &export.reporter,
        Statement::KillExport(export.task.key.clone()),
        "end the task, for the whole shard",
    )
}
