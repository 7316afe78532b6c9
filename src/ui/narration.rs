//! What a demo tells its audience. It is drawn from the diagnosis and the journal alone, so it is
//! as true of real servers as of the simulator.

use super::scene::Scene;
use crate::{
    diagnosis::{Finding, Kind, Verdict, stop_on},
    model::{Lock, Run, RunState, Severity, Status},
    repairs,
};

#[derive(Clone, Copy)]
pub struct Demo {
    pub is_before_fault: bool,
    /// Its time can be sped up.
    pub is_simulated: bool,
}

/// What the audience is looking at.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// The latest run, while it is on screen.
    Run,
    /// A plan that has not been confirmed.
    Plan,
    Selection(Option<&'a Finding>),
}

struct Lesson {
    remedy: &'static str,
    running: Option<&'static str>,
    /// Once a deadlock or a stuck export is gone.
    cured: Option<&'static str>,
    /// Why one is still there. It is told only while the evidence shows that reason.
    missed: Option<&'static str>,
    is_the_reason: fn(&Run, &Finding) -> bool,
}

const SILENT: Lesson = Lesson {
    remedy: "",
    running: None,
    cured: None,
    missed: None,
    is_the_reason: |run, _| run.state == RunState::Succeeded,
};

const LESSONS: [Lesson; 11] = [
    Lesson {
        remedy: "restore-replica",
        running: Some(
            "Its rows are copied first. After the restore, those that the table lacks return.",
        ),
        cured: Some("The replica is back, and the table has every row that either had, once."),
        ..SILENT
    },
    Lesson {
        remedy: "drain-keep-freeze",
        running: Some("Merges are enabled just long enough for the queued one to run."),
        cured: Some("The merge ran, the sync returned, and merges are disabled again as before."),
        ..SILENT
    },
    Lesson {
        remedy: "lift-freeze",
        running: Some("Merges are being enabled on every replica, and will stay so."),
        cured: Some("It is cured, but parts merge again: a migration that reads by _part fails."),
        ..SILENT
    },
    Lesson {
        remedy: "start-merges",
        running: Some(
            "START MERGES lets a queued merge run, if a replica can make or has its part.",
        ),
        cured: Some("The merge ran. The settings are untouched, and the STOP is not sent again."),
        missed: Some(
            "START MERGES was not enough: with always_fetch_merged_part = 1, nobody makes the part.",
        ),
        is_the_reason: |_, finding| !is_stopped(finding),
    },
    Lesson {
        remedy: "reset-settings",
        running: Some("The settings go back to the server's own values. That does not end a STOP."),
        cured: Some("With no STOP in force, the reset was enough. The table now merges freely."),
        missed: Some("The settings are reset, but STOP MERGES still holds the queued merge."),
        is_the_reason: |run, finding| run.state == RunState::Succeeded && is_stopped(finding),
    },
    Lesson {
        remedy: "sync-lightweight",
        missed: Some("A LIGHTWEIGHT sync skips merges, so it returned. The merge is still queued."),
        ..SILENT
    },
    Lesson {
        remedy: "sync-strict",
        missed: Some("That sync waited for the same merge as the migration's, and gave up."),
        is_the_reason: |run, _| run.state == RunState::Failed,
        ..SILENT
    },
    Lesson {
        remedy: "restart-replica",
        missed: Some("RESTART REPLICA ends a STOP, but it keeps the settings and the queue."),
        ..SILENT
    },
    Lesson {
        remedy: "disable-failpoint",
        running: Some("The failpoint is being disabled. The commit still needs one of its parts."),
        cured: Some("The failpoint is off, and a part was still there, so the export can commit."),
        missed: Some(
            "The failpoint is off, but too late: the parts that the commit needs are gone.",
        ),
        is_the_reason: |_, finding| finding.kind == Kind::ExportPartsGone,
    },
    Lesson {
        remedy: "kill-then-re-export",
        running: Some("The task is killed, checked for a commit, and only then exported again."),
        cured: Some(
            "A new export has replaced it. The old files stay in the bucket: 7 lists them.",
        ),
        ..SILENT
    },
    Lesson {
        remedy: "kill-export",
        cured: Some("The task is dead, and its uploaded files belong to no snapshot."),
        ..SILENT
    },
];

const FAULTS: [(Kind, &str); 7] = [
    (
        Kind::ReplicaReadOnly,
        "Keeper has lost this replica. Restored by hand, it would detach its own rows.",
    ),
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
    /// `fixable` is the finding whose remedy `f` would plan just now.
    pub fn narrate(self, scene: &Scene, topic: Topic<'_>, fixable: Option<&Finding>) -> String {
        let run = scene.history.runs.last();
        let subject = match topic {
            Topic::Plan => return "A plan names each statement and its node. Nothing is sent until you confirm.".into(),
            Topic::Run => None,
            Topic::Selection(selected) => selected.or(scene.alarms().next()),
        };
        let story = match (subject, run) {
            (Some(finding), Some(run))
                if concerns(run, finding) && !is_export_over(run, finding) =>
            {
                of_run(scene, run)
            }
            (Some(finding), _) => self.of_finding(scene, finding),
            (None, Some(run)) => of_run(scene, run),
            (None, None) => self.of_calm(scene).into(),
        };
        let cure = fixable.filter(|finding| finding.is_alarm()).and_then(repairs::recommended);
        story + &cure.map(|cure| format!(" Press f for {cure}.")).unwrap_or_default()
    }

    fn of_calm(self, scene: &Scene) -> &'static str {
        let has_seen_a_fault = !scene.timeline.episodes_up_to(&[], &scene.history).all.is_empty();
        match scene.diagnosis.status() {
            Status::Ok if has_seen_a_fault => "The fault has passed by itself.",
            Status::Ok if self.is_before_fault => {
                "Nothing is wrong yet. Watch: the fault forms in a few seconds."
            }
            Status::Ok => "Nothing is wrong. `chtriage demo --list` names the incidents.",
            Status::Unknown | Status::Warning | Status::Critical => {
                "Not everything has been seen, so nothing is called healthy."
            }
        }
    }

    fn of_finding(self, scene: &Scene, finding: &Finding) -> String {
        let what = match FAULTS.iter().find(|(kind, _)| *kind == finding.kind) {
            _ if finding.kind == Kind::MergeFreezeDeadlock => deadlock(scene, finding),
            Some(&(_, words)) => words,
            None => "A finding's page has its evidence, and says what to do.",
        };
        let is_timed = [Kind::ExportPartsGone, Kind::ExportHeldByFailpoint].contains(&finding.kind);
        format!(
            "{what}{}",
            if is_timed && self.is_simulated { " Press + to speed up time." } else { "" }
        )
    }
}

fn of_run(scene: &Scene, run: &Run) -> String {
    let episodes = scene.timeline.episodes_up_to(&scene.diagnosis.findings, &scene.history).all;
    let is_taught = |kind: &Kind| {
        *kind == Kind::MergeFreezeDeadlock || FAULTS.iter().any(|(told, _)| told == kind)
    };
    let has_a_lesson = episodes
        .iter()
        .any(|episode| episode.is_concerned_by(run) && episode.kinds.iter().any(is_taught));
    let lesson = LESSONS
        .iter()
        .find(|lesson| has_a_lesson && lesson.remedy == run.remedy)
        .unwrap_or(&SILENT);
    match (run.state, scene.alarms().find(|finding| concerns(run, finding))) {
        (RunState::Running, _) => lesson
            .running
            .unwrap_or("Each statement is written to the journal, sent, and then verified.")
            .into(),
        (_, Some(finding)) => {
            match lesson.missed.filter(|_| (lesson.is_the_reason)(run, finding)) {
                Some(words) => words.into(),
                None => format!("{} has {}, and a fault still shows.", run.remedy, run.state),
            }
        }
        (RunState::Succeeded, None) => {
            lesson.cured.unwrap_or("No fault shows on its target. 7 shows what was sent.").into()
        }
        (RunState::Failed | RunState::Abandoned, None) => {
            format!("{} did not finish. 7 shows what was sent and undone.", run.remedy)
        }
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
