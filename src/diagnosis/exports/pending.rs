//! What, if anything, is wrong with a task that has not ended.

use std::time::Duration;

use super::{ExportReport, Holding, Phase, wording};
use crate::{
    diagnosis::{inquiry::Inquiry, locks::stop_on, remedies},
    model::{
        Finding, Gauge, Kind, Lock, NodeId, Remedy, Replica, Severity, Source, TableName,
        TransactionId, Trend, Upload, seconds,
        text::{brief, list},
    },
};

/// A replica's copy of a task is refreshed this rarely, so no shorter pause means anything.
const ROW_LAG: Duration = Duration::from_secs(60);

pub fn judge(inquiry: &Inquiry<'_>, export: &ExportReport, subject: &str) -> Option<Finding> {
    let open =
        |kind, severity, problem: &str| wording::outline(export, kind, subject, severity, problem);
    let latest = export.task.latest_exception();
    let mut holders = export.nodes_with(Holding::Active);
    let only_outdated = holders.is_empty();
    holders.extend(export.nodes_with(Holding::Outdated));
    holders.sort();
    holders.dedup();
    let unread = export.nodes_with(Holding::Unread);
    let all_gone = holders.is_empty() && unread.is_empty() && !export.holdings.is_empty();

    if let Some(name) = &export.failpoint {
        let mut finding = open(
            Kind::ExportHeldByFailpoint,
            Severity::Warning,
            &format!("is held by failpoint {name}"),
        );
        let mut disable = remedies::disable_failpoint(name, &export.nodes);
        disable.risks.extend(
            all_gone.then(|| "This alone will not let it commit: its parts are gone too.".into()),
        );
        finding.remedies.push(disable);
        if all_gone {
            finding.severity = Severity::Critical;
            finding.advice.push("Its parts are gone too: once the failpoint is off, an Iceberg commit will fail for that.".into());
            wording::offer_way_out(export, &mut finding);
        } else if only_outdated && !holders.is_empty() {
            finding.advice.push(format!(
                "Act soon, and do not restart {}: its parts survive only as outdated ones.",
                list(&holders)
            ));
        }
        return Some(finding);
    }
    // G1 counts the commit's errors, and may hide their text.
    let is_mute = latest.is_none() && export.task.exception_count > 0 && all_gone;
    if is_mute || latest.is_some_and(|exception| misses_parts(&exception.message)) {
        if !holders.is_empty() {
            let mut finding = open(
                Kind::ExportPeerCanCommit,
                Severity::Warning,
                &format!("can still be committed by {}", list(&holders)),
            );
            finding.advice.push(format!(
                "Do not restart {}, and do not kill the task. Replicas take turns to commit, about every 30 s, \
                 and that one still holds a part.",
                list(&holders)
            ));
            return Some(finding);
        }
        if is_awaiting_parts(inquiry, export) {
            return None;
        }
        let problem = if unread.is_empty() && !is_mute {
            "cannot commit: its parts are gone"
        } else {
            "cannot commit: its parts seem gone (not certain)"
        };
        let mut finding = open(Kind::ExportPartsGone, Severity::Critical, problem);
        if !unread.is_empty() {
            finding.evidence.push(format!(
                "this is not certain: {} could not be read, and may still hold a part",
                list(&unread)
            ));
        }
        finding.advice.push("Waiting cannot help. Keep the source partition from DROP and TTL: the rows are only there.".into());
        wording::offer_way_out(export, &mut finding);
        return Some(finding);
    }
    if is_failing(inquiry, export) {
        let error = latest.map_or("this server hides the error's text".into(), |exception| {
            brief(&exception.message, 100)
        });
        let mut finding =
            open(Kind::ExportFailing, Severity::Warning, &format!("keeps failing: {error}"));
        finding
            .advice
            .push("Mend what the error names: the task is retried until its timeout.".into());
        finding.remedies.push(remedies::kill_export(export));
        return Some(finding);
    }
    if only_outdated && !holders.is_empty() {
        let mut finding = open(
            Kind::ExportAtRisk,
            Severity::Warning,
            "is at risk: its parts survive only as outdated ones",
        );
        finding.advice.push(format!(
            "Do not restart {} until it has committed: a restart or a clean-up would strand it.",
            list(&holders)
        ));
        return Some(finding);
    }
    stalled(inquiry, export, all_gone).map(|(problem, advice, remedy)| {
        let mut finding =
            open(Kind::ExportStalled, Severity::Warning, &format!("is stalled: {problem}"));
        finding.evidence.extend(
            replicas(inquiry, export)
                .filter_map(|replica| stop_on(replica, Lock::Moves))
                .flat_map(|stop| stop.evidence()),
        );
        finding.advice.push(advice.into());
        finding.remedies.push(remedy);
        finding
    })
}

/// The bug report has one wording, and the source another.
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
    gauge: fn(TableName, TransactionId) -> Gauge,
) -> Option<&'a Trend> {
    let key = &export.task.key;
    inquiry
        .history
        .node(&export.reporter)?
        .trend(&Source::Exports, &gauge(key.source.clone(), key.transaction.clone()))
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
        None => trend(inquiry, export, Gauge::ExportErrors).map_or(Duration::ZERO, Trend::quiet),
    };
    export.task.exception_count > 0
        && !is_overcome
        && (quiet < quiet_enough || export.uploads.is_empty())
}

/// What is wrong, what to do, and the remedy; `None` while the task moves or may yet.
fn stalled(
    inquiry: &Inquiry<'_>,
    export: &ExportReport,
    all_gone: bool,
) -> Option<(&'static str, &'static str, Remedy)> {
    let set: Vec<_> = replicas(inquiry, export).collect();
    let is_stopped =
        !set.is_empty() && set.iter().all(|&replica| stop_on(replica, Lock::Moves).is_some());
    if is_stopped && export.uploads.is_empty() && export.phase != Phase::Committing {
        let advice = "STOP MOVES halts uploads, while the task's timeout keeps running.";
        return Some(("STOP MOVES is in force", advice, remedies::start(Lock::Moves, &set)));
    }
    let patience = inquiry.stuck_after.max(ROW_LAG);
    let has_moved = |trend: Option<&Trend>| {
        trend.and_then(Trend::since_change).is_some_and(|quiet| quiet < patience)
    };
    let uploading =
        |replica: &Replica<'_>| has_moved(replica.node.trend(&Source::Uploads, &Gauge::Uploading));
    let is_unread = |replica: &Replica<'_>| {
        replica.node.is_up() && !replica.node.has_answered(&Source::Uploads)
    };
    let moves =
        has_moved(trend(inquiry, export, Gauge::ExportedParts)) || set.iter().any(uploading);
    if export.age < patience || moves || set.iter().any(is_unread) {
        return None;
    }
    let is_hung = |(id, upload): &(NodeId, Upload)| {
        inquiry.history.node(id).is_some_and(|node| {
            let progress = node
                .trend(&Source::Uploads, &Gauge::Work(upload.source.clone(), upload.part.clone()));
            inquiry.is_stalled(node, seconds(upload.elapsed), progress)
        })
    };
    let lacks_destination = |replica: &Replica<'_>| {
        replica
            .node
            .export_detail(&export.task.key)
            .is_some_and(|detail| detail.destination_exists == Some(false))
    };
    Some(if !export.uploads.is_empty() {
        export.uploads.iter().all(is_hung).then_some(())?;
        (
            "its uploads move no rows",
            "Check that the servers can reach the object store.",
            remedies::kill_export(export),
        )
    } else if !set.is_empty() && set.iter().all(lacks_destination) {
        (
            "its destination table does not exist",
            "Create the destination table again, or kill the task.",
            remedies::kill_export(export),
        )
    } else if all_gone {
        (
            "no replica has its parts any more",
            "A part that is detached or merged away cannot be uploaded.",
            remedies::re_export(export),
        )
    } else {
        let advice = "The server skips an export in silence when moves are stopped, the move pool is full, background \
            memory is at its limit, the destination is missing, a part is locked in Keeper, or the schema has \
            changed. START MOVES rules out the first; the server's log shows the others.";
        (
            "nothing is uploaded, and no error is recorded",
            advice,
            remedies::start(Lock::Moves, &set),
        )
    })
}
