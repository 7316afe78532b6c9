//! Export tasks that are in trouble, or ended badly. `exports` finds them; this words them.

use super::Wording;
use crate::{
    diagnosis::{
        docket::MOST_SHOWN,
        exports::{ExportReport, Holding, Problem, Stall},
        finding::Finding,
        locks::stop_on,
    },
    history::Replica,
    model::{
        ChainLink, Commit, ExportKey, ExportStatus, ExportTask, Generation, Hop, Lock, PartName,
        Referent, Severity, Statement, Step,
        text::{brief, count, list, span},
    },
};

const TIMED_OUT: &str = "Export partition task timed out";

pub struct Export;

impl Wording for Export {
    fn severity(&self, finding: &Finding) -> Severity {
        let Some((export, problem)) = facts(finding) else { return Severity::Warning };
        match problem {
            Problem::Failed if was_killed_by_hand(export) => Severity::Info,
            Problem::PartsGone { .. } | Problem::HeldByFailpoint(_)
                if export.is_beyond_saving() =>
            {
                Severity::Critical
            }
            Problem::HeldByFailpoint(_)
            | Problem::PeerCanCommit
            | Problem::PartsGone { .. }
            | Problem::Failing
            | Problem::AtRisk
            | Problem::Stalled(_)
            | Problem::Failed => Severity::Warning,
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        facts(finding)
            .map(|(export, problem)| {
                format!("export of {} {}", export.task.key.partition, in_words(export, problem))
            })
            .unwrap_or_default()
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let Some((export, _)) = facts(finding) else { return Vec::new() };
        let ExportTask { key, status, exception_count, exceptions, parts_count, .. } = &export.task;
        let mut lines = vec![format!(
            "transaction {} to {} is {status} (phase: {}) after {}, with {} and {}",
            key.transaction,
            key.destination,
            export.phase,
            span(export.age),
            count(*parts_count, "part"),
            count(*exception_count, "exception"),
        )];
        lines.extend(exceptions.iter().take(MOST_SHOWN).map(|error| {
            format!("last error on replica {}: {}", error.replica, brief(&error.message, 400))
        }));
        let mut note = |names: String, before: &str, after: &str| {
            lines.extend((!names.is_empty()).then(|| format!("{before}{names}{after}")))
        };
        note(list(export.nodes_with(Holding::Active)), "an active exported part is still on ", "");
        note(
            list(export.nodes_with(Holding::Outdated)),
            "an outdated exported part is still on ",
            "",
        );
        let is_gone = |(_, holdings): &&(PartName, Vec<Holding>)| {
            holdings.contains(&Holding::Gone)
                && holdings.iter().all(|holding| matches!(holding, Holding::Gone | Holding::Unread))
        };
        note(
            list(export.holdings.iter().filter(is_gone).map(|(part, _)| part)),
            "no replica that was read holds ",
            "",
        );
        note(
            list(export.nodes_with(Holding::Unread)),
            "this is not certain: ",
            " could not be read, and may still hold a part",
        );
        if let (Some(left), Some(timeout)) = (export.time_left(), export.timeout) {
            lines.push(format!("its timeout ({}) ends it in {}", timeout.origin, span(left)));
        }
        if export.commit == Some(Commit::Landed) {
            lines.push("it has committed: an Iceberg snapshot carries its transaction id".into());
        }
        lines.extend(
            replicas(finding, export)
                .into_iter()
                .filter_map(|replica| stop_on(replica, Lock::Moves))
                .flat_map(|stop| stop.evidence()),
        );
        lines
    }

    fn chain(&self, finding: &Finding) -> Vec<ChainLink> {
        let mut chain = Vec::new();
        if let Some((export, problem)) = facts(finding) {
            let ExportKey { partition, destination, transaction, .. } = &export.task.key;
            let texts = [
                format!("export of {partition} to {destination}"),
                format!("it {}", in_words(export, problem)),
            ];
            ChainLink::graft(
                &mut chain,
                &texts.map(|text| {
                    Hop::new(text, Referent::Export(export.shard, transaction.clone()))
                }),
            );
        }
        chain
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let Some((export, problem)) = facts(finding) else { return Vec::new() };
        let way_out = export.is_beyond_saving().then(|| match export.commit {
        Some(Commit::Landed) => "The rows are in the destination. Do not export again, and do not delete its files.".into(),
        _ => "Delete its files and their metadata files only once no task is pending, and no snapshot refers to them.".into(),
    });
        let mut advice: Vec<_> = first_advice(export, problem).into_iter().chain(way_out).collect();
        if !export.generation.has_known_statements() {
            advice.push(Generation::BY_HAND.into());
        }
        advice
    }

    fn advice_against(&self, finding: &Finding, step: &Step) -> Option<String> {
        let (export, problem) = facts(finding)?;
        let (key, is_last_chance) = (&export.task.key, *problem == Problem::PeerCanCommit);
        let restarts_holder = step.statement == Statement::RestartReplica(key.source.clone())
            && export.holders().contains(&&step.node);
        let kills = step.statement == Statement::KillExport(key.clone());
        let contradicts = (restarts_holder && (is_last_chance || export.has_only_outdated_parts()))
            || (kills && is_last_chance);
        first_advice(export, problem).filter(|_| contradicts)
    }
}

fn facts(finding: &Finding) -> Option<(&ExportReport, &Problem)> {
    let export = finding.export()?;
    Some((export, export.problem.as_ref()?))
}

fn replicas<'a>(finding: &'a Finding, export: &ExportReport) -> Vec<Replica<'a>> {
    export
        .nodes
        .iter()
        .filter_map(|node| finding.history().node(node)?.replica(&export.task.key.source))
        .collect()
}

fn has_timed_out(export: &ExportReport) -> bool {
    export.task.exceptions.iter().any(|exception| exception.message.contains(TIMED_OUT))
}

fn was_killed_by_hand(export: &ExportReport) -> bool {
    export.task.status == ExportStatus::Killed && !has_timed_out(export)
}

fn in_words(export: &ExportReport, problem: &Problem) -> String {
    let error = export.task.latest_exception().map(|exception| brief(&exception.message, 100));
    match problem {
        Problem::HeldByFailpoint(name) => format!("is held by failpoint {name}"),
        Problem::PeerCanCommit => format!("can still be committed by {}", list(export.holders())),
        Problem::PartsGone { is_certain: true } => "cannot commit: its parts are gone".into(),
        Problem::PartsGone { is_certain: false } => {
            "cannot commit: its parts seem gone (not certain)".into()
        }
        Problem::Failing => format!(
            "keeps failing: {}",
            error.as_deref().unwrap_or("this server hides the error's text")
        ),
        Problem::AtRisk => "is at risk: its parts survive only as outdated ones".into(),
        Problem::Stalled(Stall::MovesStopped) => "is stalled: STOP MOVES is in force".into(),
        Problem::Stalled(Stall::UploadsHang) => "is stalled: its uploads move no rows".into(),
        Problem::Stalled(Stall::NoDestination) => {
            "is stalled: its destination table does not exist".into()
        }
        Problem::Stalled(Stall::NoParts) => "is stalled: no replica has its parts any more".into(),
        Problem::Stalled(Stall::Unexplained) => {
            "is stalled: nothing is uploaded, and no error is recorded".into()
        }
        Problem::Failed if has_timed_out(export) => "was killed by its timeout".into(),
        Problem::Failed if was_killed_by_hand(export) => "was killed by someone".into(),
        Problem::Failed => error.map_or("failed".into(), |error| format!("failed: {error}")),
    }
}

fn first_advice(export: &ExportReport, problem: &Problem) -> Option<String> {
    let holders = list(export.holders());
    Some(match problem {
        Problem::HeldByFailpoint(_) if export.has_lost_all_parts() => "Its parts are gone too: disabling the failpoint alone will not let it commit.".into(),
        Problem::HeldByFailpoint(_) if export.has_only_outdated_parts() => format!("Act soon, and do not restart {holders}: its parts survive only as outdated ones."),
        Problem::HeldByFailpoint(_) | Problem::Failed => return None,
        Problem::PeerCanCommit => format!("Do not restart {holders}, and do not kill the task. Replicas take turns to commit, about every 30 s, \
             and that one still holds a part."),
        Problem::PartsGone { .. } => "Waiting cannot help. Keep the source partition from DROP and TTL: the rows are only there.".into(),
        Problem::Failing => "Fix what the error names: the task is retried until its timeout.".into(),
        Problem::AtRisk => format!("Do not restart {holders} until it has committed: a restart or a clean-up would keep it from ever committing."),
        Problem::Stalled(Stall::MovesStopped) => "STOP MOVES halts uploads, while the task's timeout keeps running.".into(),
        Problem::Stalled(Stall::UploadsHang) => "Check that the servers can reach the object store.".into(),
        Problem::Stalled(Stall::NoDestination) => "Create the destination table again, or kill the task.".into(),
        Problem::Stalled(Stall::NoParts) => "A part that is detached or merged away cannot be uploaded.".into(),
        Problem::Stalled(Stall::Unexplained) => "The server skips an export in silence when moves are stopped, the move pool is full, background \
             memory is at its limit, the destination is missing, a part is locked in Keeper, or the schema has \
             changed. START MOVES rules out the first; the server's log shows the others.".into(),
    })
}
