//! What all export findings say, and the finding for a task that ended badly.

use super::{ExportReport, Holding};
use crate::{
    diagnosis::remedies,
    model::{
        ChainLink, Commit, ExportStatus, ExportTask, Finding, Kind, PartName, Severity,
        text::{brief, count, list, span},
    },
};

const TIMED_OUT: &str = "Export partition task timed out";

pub fn outline(
    export: &ExportReport,
    kind: Kind,
    subject: &str,
    severity: Severity,
    problem: &str,
) -> Finding {
    let ExportTask { key, status, exception_count, exceptions, parts_count, .. } = &export.task;
    let mut finding = Finding::new(kind, subject, severity);
    finding.table = Some(key.source.clone());
    finding.nodes = export.nodes.clone();
    finding.summary = format!("export of {} {problem}", key.partition);
    finding.age = Some(export.age);
    finding.evidence.push(format!(
        "transaction {} to {} is {status} (phase: {}) after {}, with {} and {}",
        key.transaction,
        key.destination,
        export.phase,
        span(export.age),
        count(*parts_count, "part"),
        count(*exception_count, "exception"),
    ));
    let errors = exceptions.iter().take(8).map(|error| {
        format!("last error on replica {}: {}", error.replica, brief(&error.message, 400))
    });
    finding.evidence.extend(errors);
    for (holding, what) in [(Holding::Active, "an active"), (Holding::Outdated, "an outdated")] {
        let nodes = list(export.nodes_with(holding));
        finding.evidence.extend(
            (!nodes.is_empty()).then(|| format!("{what} exported part is still on {nodes}")),
        );
    }
    let is_gone = |(_, holdings): &&(PartName, Vec<Holding>)| {
        holdings.contains(&Holding::Gone)
            && holdings.iter().all(|holding| matches!(holding, Holding::Gone | Holding::Unread))
    };
    let gone = list(export.holdings.iter().filter(is_gone).map(|(part, _)| part));
    finding
        .evidence
        .extend((!gone.is_empty()).then(|| format!("no replica that was read holds {gone}")));
    if let (Some(left), Some(timeout)) = (export.time_left(), export.timeout) {
        finding.evidence.push(format!(
            "its timeout ({}) kills it in {}",
            timeout.origin,
            span(left)
        ));
    }
    let waiter = format!("export of {} to {}", key.partition, key.destination);
    ChainLink::graft(&mut finding.chain, &[waiter, format!("it {problem}")]);
    finding
}

pub fn failed(export: &ExportReport, subject: &str) -> Finding {
    let task = &export.task;
    let (severity, problem) = match task.latest_exception() {
        _ if task.exceptions.iter().any(|exception| exception.message.contains(TIMED_OUT)) => {
            (Severity::Warning, "was killed by its timeout".into())
        }
        _ if task.status == ExportStatus::Killed => {
            (Severity::Info, "was killed by someone".into())
        }
        Some(exception) => {
            (Severity::Warning, format!("failed: {}", brief(&exception.message, 100)))
        }
        None => (Severity::Warning, "failed".into()),
    };
    let mut finding = outline(export, Kind::ExportFailed, subject, severity, &problem);
    offer_way_out(export, &mut finding);
    finding
}

/// A task can show an error, or end killed, with its rows in the lake.
pub fn offer_way_out(export: &ExportReport, finding: &mut Finding) {
    let is_pending = export.task.status == ExportStatus::Pending;
    if export.commit == Some(Commit::Landed) {
        finding
            .evidence
            .push("its commit has landed: an Iceberg snapshot carries its transaction id".into());
        finding.advice.push(
            "The rows are in the lake. Do not export again, and do not delete its files.".into(),
        );
    } else {
        finding.remedies.push(remedies::re_export(export));
        finding.orphaned_files = export.files.clone();
        finding.advice.push(
            "Delete its files and their sidecars only once no task is pending, and no snapshot refers to them.".into(),
        );
    }
    finding.remedies.extend(is_pending.then(|| remedies::kill_export(export)));
}
