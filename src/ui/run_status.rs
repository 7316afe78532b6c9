//! How far a run has come: its step, its time, and the merges that it waits for.

use super::{cell::progress_bar, scene::Scene};
use crate::{
    actions::Progress,
    model::{Moment, Remedy, TableName, text::span},
};

const MOST_MERGES: usize = 3;

pub struct RunStatus {
    began: Moment,
    table: Option<TableName>,
    steps: usize,
    sent: usize,
    finished: usize,
    is_undoing: bool,
    /// Past the point of no return nothing is undone.
    is_committed: bool,
}

impl RunStatus {
    pub fn new(remedy: &Remedy, now: Moment) -> Self {
        let script = remedy.script();
        let table = script.iter().find_map(|step| step.statement.table()).cloned();
        Self {
            began: now,
            table,
            steps: script.len(),
            sent: 0,
            finished: 0,
            is_undoing: false,
            is_committed: false,
        }
    }

    pub fn follow(&mut self, progress: &Progress) {
        match progress {
            Progress::Committed => self.is_committed = true,
            Progress::Sending(_) => self.sent += 1,
            Progress::Finished(outcome) => {
                self.finished += 1;
                self.is_undoing |= !outcome.is_success();
            }
            Progress::Checked(outcome) => self.is_undoing |= !outcome.is_success(),
        }
    }

    pub fn question_to_stop(&self) -> &'static str {
        if self.is_committed {
            "Stop this run? It is past its point of no return, and would have to be resumed. Press y to stop it."
        } else {
            "Stop this run, and undo what it has changed? Press y to stop it."
        }
    }

    pub fn begin_undo(&mut self) {
        self.is_undoing = true;
    }

    pub fn headline(&self, scene: &Scene) -> String {
        let doing = match self.sent {
            _ if self.is_undoing && self.is_committed => {
                "Stopping, so that it can be resumed".into()
            }
            _ if self.is_undoing => "Undoing what it has changed".into(),
            0 => "Checking that the plan still holds".into(),
            sent if self.finished == sent && sent >= self.steps => {
                "Checking that the fault is gone".into()
            }
            sent => format!("Step {sent} of {}", self.steps.max(sent)),
        };
        format!("{doing}. Running for {}.", span(scene.history.now.since(self.began)))
    }

    pub fn merges(&self, scene: &Scene) -> Vec<String> {
        let replicas = self.table.iter().flat_map(|table| scene.history.tables_named(table));
        let mut all =
            replicas.flat_map(|replica| replica.fresh_work().map(move |work| (replica, work)));
        let shown = all.by_ref().take(MOST_MERGES).map(|(replica, work)| {
            format!(
                "{} {} of {} on {}",
                progress_bar(work.progress),
                work.kind,
                work.part,
                scene.short(replica.id())
            )
        });
        let mut lines: Vec<_> = shown.collect();
        lines
            .extend(Some(all.count()).filter(|&more| more > 0).map(|more| format!("+{more} more")));
        lines
    }
}
