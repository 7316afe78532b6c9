//! What a demo tells its audience. It is drawn from the diagnosis and the journal alone, so it is
//! as true of real servers as of the simulator.

use super::scene::Scene;
use crate::{
    diagnosis::{Finding, Kind, Verdict, stop_on},
    model::{Lock, Run, RunState, Severity},
};

#[derive(Clone, Copy)]
pub struct Demo {
    pub is_before_fault: bool,
    /// Its time can be sped up.
    pub is_simulated: bool,
}

/// What the audience is looking at.
pub enum Topic<'a> {
    /// The latest run, while it is on screen.
    Run,
    /// A plan that has not been confirmed.
    Plan,
    Selection(Option<&'a Finding>),
}

/// By remedy: while it runs, and once the fault is gone.
const CURES: [(&str, &str, &str); 6] = [
    (
        "drain-keep-freeze",
        "Merges are enabled just long enough for the queued one to run.",
        "The merge ran, the sync returned, and merges are disabled again as before.",
    ),
    (
        "lift-freeze",
        "Merges are being enabled for good, on every replica.",
        "The sync returned, but parts merge again: a migration that reads by _part fails.",
    ),
    (
        "start-merges",
        "START MERGES lets a queued merge run, if a replica can make or has its part.",
        "The merge ran. Settings that disable merges are untouched, and the STOP is gone.",
    ),
    (
        "reset-settings",
        "The settings go back to the server's own values. That does not end a STOP.",
        "With no STOP in force, the reset was enough. The table now merges freely.",
    ),
    (
        "disable-failpoint",
        "The failpoint is being disabled. The commit still needs one of its parts.",
        "The failpoint is off, and a part was still there, so the export can commit.",
    ),
    (
        "kill-then-re-export",
        "The task is killed, checked for a commit, and only then exported again.",
        "A new export has replaced it. The old files stay in the bucket: 7 lists them.",
    ),
];

/// By remedy: why it has left a deadlock or an export as it was.
const MISSES: [(&str, &str); 7] = [
    (
        "start-merges",
        "START MERGES was not enough: with always_fetch_merged_part = 1, nobody makes the part.",
    ),
    ("reset-settings", "The settings are reset, but STOP MERGES still holds the queued merge."),
    (
        "sync-lightweight",
        "A LIGHTWEIGHT sync skips merges, so it returned. The merge is still queued.",
    ),
    ("sync-strict", "That sync waited for the same merge as the migration's, and gave up."),
    ("restart-replica", "RESTART REPLICA ends a STOP, but it keeps the settings and the queue."),
    (
        "disable-failpoint",
        "The failpoint is off, but too late: the parts that the commit needs are gone.",
    ),
    ("kill-export", "The task is dead, and its uploaded files belong to no snapshot."),
];

const FAULTS: [(Kind, &str); 6] = [
    (Kind::TableFrozen, "Merges are disabled here, and nothing waits for one. That is no fault."),
    (
        Kind::ExportPartsGone,
        "This export can never commit: the parts that it needs were merged away.",
    ),
    (
        Kind::ExportHeldByFailpoint,
        "A failpoint holds the commit. Clean-up takes its parts 8 minutes after a merge.",
    ),
    (
        Kind::ExportAtRisk,
        "The export's parts were merged away, and clean-up will soon remove them.",
    ),
    (
        Kind::ExportPeerCanCommit,
        "One replica still has a part, and will commit. Do not restart it.",
    ),
    (Kind::ExportFailed, "The export is dead, and its uploaded files belong to no snapshot."),
];

impl Demo {
    pub fn narrate(self, scene: &Scene, topic: Topic<'_>) -> String {
        let last_run = scene.history.runs.last();
        match (topic, last_run) {
            (Topic::Plan, _) => {
                "A plan names each statement and its node. Nothing is sent until you confirm."
                    .into()
            }
            (Topic::Run, Some(run)) => of_run(scene, run),
            (Topic::Selection(Some(finding)), Some(run))
                if concerns(run, finding) && !is_export_over(run, finding) =>
            {
                of_run(scene, run)
            }
            (Topic::Selection(Some(finding)), _) => self.of_finding(scene, finding),
            (_, run) => match (scene.alarms().next(), run) {
                (Some(worst), _) => self.of_finding(scene, worst),
                (None, Some(run)) => of_run(scene, run),
                (None, None)
                    if self.is_before_fault
                        && scene
                            .timeline
                            .opened()
                            .is_some_and(|at| scene.history.now.since(at).as_secs() < 60) =>
                {
                    "Nothing is wrong yet. Watch: the fault forms in a few seconds.".into()
                }
                (None, None) => {
                    "Nothing is wrong. `chtriage demo --list` names the incidents.".into()
                }
            },
        }
    }

    fn of_finding(self, scene: &Scene, finding: &Finding) -> String {
        let told = FAULTS.iter().find(|(kind, _)| *kind == finding.kind).map(|&(_, words)| words);
        let what = match told {
            _ if finding.kind == Kind::MergeFreezeDeadlock => deadlock(scene, finding),
            Some(words) => words,
            None => "Enter shows the evidence for this finding, and what to do.",
        };
        let cure = finding
            .cures()
            .first()
            .filter(|_| finding.is_alarm())
            .map(|cure| format!(" Press f for {}.", cure.name()));
        let is_timed = [Kind::ExportPartsGone, Kind::ExportHeldByFailpoint].contains(&finding.kind);
        let wait = if is_timed && self.is_simulated { " Press + to speed up time." } else { "" };
        format!("{what}{}{wait}", cure.unwrap_or_default())
    }
}

fn deadlock(scene: &Scene, finding: &Finding) -> &'static str {
    let hangs = finding.severity == Severity::Critical
        && scene.diagnosis.waits.iter().any(|wait| wait.verdict == Verdict::Stuck);
    match (hangs, is_stopped(finding)) {
        (true, true) => "A migration stopped merges, and now waits for a merge.",
        (true, false) => {
            "No STOP is in force, but the settings let no replica make the merged part."
        }
        (false, _) => "Merges were disabled while one was queued. A strict sync would now hang.",
    }
}

fn of_run(scene: &Scene, run: &Run) -> String {
    let cure = CURES.iter().find(|(remedy, ..)| *remedy == run.remedy);
    let miss = MISSES.iter().find(|(remedy, _)| *remedy == run.remedy).map(|&(_, words)| words);
    let standing = scene.alarms().find(|finding| concerns(run, finding));
    let next = standing
        .and_then(|finding| Some(format!(" Press f for {}.", finding.cures().first()?.name())))
        .unwrap_or_default();
    match (run.state, standing) {
        (RunState::Running, _) => cure
            .map_or("Each statement is journaled, sent, and then verified.", |&(_, words, _)| words)
            .into(),
        (_, Some(finding)) => match miss
            .filter(|_| finding.kind == Kind::MergeFreezeDeadlock || finding.export().is_some())
        {
            Some(words) if is_true_of(run, finding) => format!("{words}{next}"),
            _ => format!("{} has {}, and the fault still shows.{next}", run.remedy, run.state),
        },
        (RunState::Succeeded, None) => cure
            .map_or("No fault shows on its target now. 7 shows what was sent.", |&(.., words)| {
                words
            })
            .into(),
        (RunState::Failed | RunState::Abandoned, None) => {
            format!("{} did not finish. 7 shows what was sent and undone.", run.remedy)
        }
    }
}

/// A sentence of `MISSES` names a reason, and is told only while the evidence shows that reason.
fn is_true_of(run: &Run, finding: &Finding) -> bool {
    match &*run.remedy {
        "sync-strict" => run.state == RunState::Failed,
        _ if run.state != RunState::Succeeded => false,
        "start-merges" => !is_stopped(finding),
        "reset-settings" => is_stopped(finding),
        "disable-failpoint" => finding.kind == Kind::ExportPartsGone,
        _ => true,
    }
}

fn concerns(run: &Run, finding: &Finding) -> bool {
    run.attempts.iter().any(|attempt| match attempt.step.statement.table() {
        Some(table) => finding.table.as_ref() == Some(table),
        None => finding.nodes.contains(&attempt.step.node),
    })
}

/// An export that has timed out since the run has a story of its own.
fn is_export_over(run: &Run, finding: &Finding) -> bool {
    finding.kind == Kind::ExportFailed && !run.remedy.starts_with("kill")
}

fn is_stopped(finding: &Finding) -> bool {
    finding.replicas().into_iter().any(|replica| stop_on(replica, Lock::Merges).is_some())
}
