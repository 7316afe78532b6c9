//! What, if anything, is wrong with a task that has not ended.

use std::time::Duration;

use super::report::{ExportReport, Holding, Phase, Problem, Stall};
use crate::{
    diagnosis::{inquiry::Inquiry, locks::stop_on},
    history::Replica,
    model::{ExportKey, Lock, NodeId, Trend, Upload, seconds},
    sources::{Gauge, Source, exports, uploads},
};

/// A replica's copy of a task is refreshed this rarely, so no shorter pause means anything.
const ROW_LAG: Duration = Duration::from_secs(60);

pub fn judge(inquiry: &Inquiry<'_>, export: &ExportReport) -> Option<Problem> {
    if let Some(name) = &export.failpoint {
        return Some(Problem::HeldByFailpoint(name.clone()));
    }
    let latest = export.task.latest_exception();
    // G1 counts the commit's errors, and may hide their text.
    let is_mute =
        latest.is_none() && export.task.exception_count > 0 && export.has_lost_all_parts();
    if is_mute || latest.is_some_and(|exception| misses_parts(&exception.message)) {
        if !export.holders().is_empty() {
            return Some(Problem::PeerCanCommit);
        }
        let is_certain = !is_mute && export.nodes_with(Holding::Unread).is_empty();
        return (!is_awaiting_parts(inquiry, export)).then_some(Problem::PartsGone { is_certain });
    }
    if is_failing(inquiry, export) {
        return Some(Problem::Failing);
    }
    if export.has_only_outdated_parts() {
        return Some(Problem::AtRisk);
    }
    stall(inquiry, export).map(Problem::Stalled)
}

/// Releases word this error differently.
fn misses_parts(message: &str) -> bool {
    message.contains("to derive Iceberg partition values")
        || message.contains("NO_SUCH_DATA_PART")
        || (message.contains("No part ") && message.contains("in committed state"))
}

fn replicas<'a>(inquiry: &Inquiry<'a>, export: &ExportReport) -> impl Iterator<Item = Replica<'a>> {
    export
        .nodes
        .iter()
        .filter_map(|node| inquiry.history.node(node)?.replica(&export.task.key.source))
}

fn is_awaiting_parts(inquiry: &Inquiry<'_>, export: &ExportReport) -> bool {
    let mut unanswered = replicas(inquiry, export).filter(|replica| {
        replica.node.is_up()
            && !replica
                .node
                .has_answered(&replica.parts_source(Some(export.task.key.partition.clone())))
    });
    unanswered.next().inspect(|replica| inquiry.defer(replica.node)).is_some()
}

fn trend<'a>(
    inquiry: &Inquiry<'a>,
    export: &ExportReport,
    gauge: fn(&ExportKey) -> Gauge,
) -> Option<&'a Trend> {
    inquiry.history.node(&export.reporter)?.trend(gauge(&export.task.key))
}

/// An error is history once its part is uploaded, or the task has gone on without another.
fn is_failing(inquiry: &Inquiry<'_>, export: &ExportReport) -> bool {
    /// A failed part is retried at least this often.
    const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
    let quiet_enough = LONGEST_BACKOFF + ROW_LAG;
    let Some(node) = inquiry.history.node(&export.reporter) else { return false };
    let latest = export.task.latest_exception();
    let is_overcome = latest.is_some_and(|exception| {
        !exception.part.is_empty()
            && (export.phase == Phase::Committing
                || export.task.files.contains_key(&exception.part))
    });
    let quiet = match latest.filter(|exception| exception.at.is_set()) {
        Some(exception) => node.age(exception.at),
        None => {
            trend(inquiry, export, exports::exception_count).map_or(Duration::ZERO, Trend::quiet)
        }
    };
    export.task.exception_count > 0
        && !is_overcome
        && (quiet < quiet_enough || export.uploads.is_empty())
}

/// `None` while the task moves, or may yet.
fn stall(inquiry: &Inquiry<'_>, export: &ExportReport) -> Option<Stall> {
    let set: Vec<_> = replicas(inquiry, export).collect();
    let is_stopped =
        !set.is_empty() && set.iter().all(|&replica| stop_on(replica, Lock::Moves).is_some());
    if is_stopped && export.uploads.is_empty() && export.phase != Phase::Committing {
        return Some(Stall::MovesStopped);
    }
    let patience = inquiry.stuck_after.max(ROW_LAG);
    let has_moved = |trend: Option<&Trend>| {
        trend.and_then(Trend::since_change).is_some_and(|quiet| quiet < patience)
    };
    let uploading = |replica: &Replica<'_>| has_moved(replica.node.trend(uploads::any_progress()));
    let is_unread = |replica: &Replica<'_>| {
        replica.node.is_up() && !replica.node.has_answered(&Source::Uploads)
    };
    let moves =
        has_moved(trend(inquiry, export, exports::uploaded_parts)) || set.iter().any(uploading);
    if export.age < patience || moves || set.iter().any(is_unread) {
        return None;
    }
    let is_hung = |(id, upload): &(NodeId, Upload)| {
        inquiry.history.node(id).is_some_and(|node| {
            let progress = node.trend(uploads::progress(upload));
            inquiry.is_stalled(node, seconds(upload.elapsed), progress)
        })
    };
    let lacks_destination = |replica: &Replica<'_>| {
        replica
            .node
            .export_detail(export.task.key.clone().into())
            .fresh()
            .is_some_and(|detail| detail.destination_exists == Some(false))
    };
    if !export.uploads.is_empty() {
        export.uploads.iter().all(is_hung).then_some(Stall::UploadsHang)
    } else if !set.is_empty() && set.iter().all(lacks_destination) {
        Some(Stall::NoDestination)
    } else if export.has_lost_all_parts() {
        Some(Stall::NoParts)
    } else {
        Some(Stall::Unexplained)
    }
}
