//! Runs a confirmed plan step by step, and takes back what has to be, however it ends.

mod step;

use tokio::sync::watch;

use self::step::Purpose;
use super::{
    gate::GateOptions,
    journal::{Claim, JournalError, Record},
    plan::Plan,
    verify::{after, renames},
};
use crate::{
    cluster::Writer,
    model::{Approach, Attempt, Outcome, Run, RunId, RunState, Statement, Step, text::list},
    remedies,
    watch::Watch,
};

#[derive(Clone, Debug)]
pub enum Progress {
    Sending(Box<Step>),
    Finished(Outcome),
    /// About the run as a whole.
    Checked(Outcome),
}

/// How a run is followed and stopped.
pub struct Supervision {
    pub report: Box<dyn Fn(Progress) + Send + Sync>,
    /// Turns true to stop the run. Its undo still runs.
    pub interrupt: watch::Receiver<bool>,
}

pub struct Runner<'a> {
    watch: &'a Watch,
    options: &'a GateOptions,
    writer: &'a dyn Writer,
    plan: &'a Plan,
    supervision: &'a Supervision,
    lease_lost: watch::Receiver<Option<String>>,
    run: Run,
    journal_error: Option<String>,
    /// Another client's sync was waiting, and may go on to rename the table.
    migration_waits: bool,
}

impl<'a> Runner<'a> {
    pub fn begin(
        watch: &'a Watch,
        options: &'a GateOptions,
        writer: &'a dyn Writer,
        plan: &'a Plan,
        claim: &Claim,
        supervision: &'a Supervision,
        lease_lost: watch::Receiver<Option<String>>,
    ) -> Result<Self, JournalError> {
        let overridden = plan.dangers.iter().map(|danger| format!("forced past: {}", danger.text));
        let run = Run {
            id: claim.run.clone(),
            began: watch.now(),
            operator: options.operator.clone(),
            remedy: plan.remedy.name.clone(),
            target: plan.remedy.target.clone(),
            state: RunState::Running,
            attempts: Vec::new(),
            notes: overridden.chain(plan.journal_notes.iter().cloned()).collect(),
        };
        options.journal.append(&run.id, Record::Began(run.clone()))?;
        Ok(Self {
            watch,
            options,
            writer,
            plan,
            supervision,
            lease_lost,
            run,
            journal_error: None,
            migration_waits: false,
        })
    }

    /// The run as it ended, and why the journal lacks some of it, if it does.
    pub async fn run(mut self) -> (Run, Option<String>) {
        let remedy = &self.plan.remedy;
        self.migration_waits = renames::is_awaited(self.watch, &remedy.steps).await;
        let mut succeeded = self.advance().await;
        if succeeded {
            succeeded = match &remedy.approach {
                Approach::Restore(earlier) => self.restore(earlier).await,
                Approach::Keep(earlier) => self.keep(earlier),
                // Before the undo, while a peer that lags can still catch up.
                Approach::Drain => {
                    self.note(after::same_parts(self.watch, remedy, self.options.wait).await)
                }
                Approach::Plain | Approach::Lift => true,
            };
        }
        if !succeeded {
            self.drain_before_freezing().await;
            self.report_starts_that_stay();
        }
        // The client of an `ON CLUSTER` sync is still seen to wait after the last host is done.
        if self.migration_waits && self.run.standing().next().is_some() {
            renames::until_names_hold_still(self.watch, &remedy.steps).await;
        }
        let own = self.run.clone();
        let to_undo: Vec<_> = own
            .standing()
            .filter(|(_, attempt)| !succeeded || attempt.step.is_temporary())
            .collect();
        for (index, attempt) in to_undo {
            succeeded &= self.take_back(&own.id, index, attempt).await;
        }
        self.write(Record::Ended(if succeeded { RunState::Succeeded } else { RunState::Failed }));
        (self.run, self.journal_error)
    }

    async fn advance(&mut self) -> bool {
        let steps = &self.plan.remedy.steps;
        for step in steps {
            if let Some(why) = self.interruption() {
                return self
                    .note(Outcome::Failed(format!("{why}, so the remaining steps were not sent")));
            }
            if !self.perform(step, Purpose::Planned).await {
                return false;
            }
            if self.migration_waits
                && matches!(step.statement, Statement::Sync(..))
                && !self.plan.only_syncs()
                && !renames::is_awaited(self.watch, steps).await
            {
                self.migration_waits = false;
                renames::until_names_hold_still(self.watch, steps).await;
            }
        }
        true
    }

    /// The same steps that a restore begins with. If one fails, the undo sees what is still queued.
    async fn drain_before_freezing(&mut self) {
        let own = self.run.clone();
        let standing: Vec<_> = own.standing().map(|(_, attempt)| attempt).collect();
        let nodes: Vec<_> = self.plan.remedy.steps.iter().map(|step| step.node.clone()).collect();
        if standing
            .iter()
            .filter_map(|attempt| attempt.step.reversed())
            .any(|undo| undo.stops_assigning_merges())
        {
            let history = self.watch.examine(&nodes).await.history;
            for step in remedies::drain_before_freezing(&history, &standing) {
                self.perform(&step, Purpose::CleanUp).await;
            }
        }
    }

    /// A START has no undo where no STOP was inferred, though there may have been one.
    fn report_starts_that_stay(&mut self) {
        let stays = |attempt: &&Attempt| {
            matches!(attempt.step.statement, Statement::Start(..))
                && attempt.step.reversed().is_none()
                && attempt.outcome.as_ref().is_some_and(Outcome::is_success)
        };
        let nodes = list(self.run.attempts.iter().filter(stays).map(|attempt| &attempt.step.node));
        if !nodes.is_empty() {
            self.note(Outcome::Unknown(format!(
                "the START on {nodes} was not taken back, because no STOP is known there; if there was one, send it again"
            )));
        }
    }

    fn earlier_run(&self, id: &RunId) -> Option<Run> {
        self.options.journal.runs().ok()?.into_iter().find(|run| run.id == *id)
    }

    async fn restore(&mut self, earlier: &RunId) -> bool {
        let Some(earlier) = self.earlier_run(earlier) else { return false };
        let mut restored = true;
        for (index, attempt) in earlier.restorable() {
            restored &= self.take_back(&earlier.id, index, attempt).await;
        }
        restored
    }

    fn keep(&mut self, earlier: &RunId) -> bool {
        let Some(earlier) = self.earlier_run(earlier) else { return false };
        earlier
            .restorable()
            .into_iter()
            .all(|(index, _)| self.write_for(&earlier.id, Record::Settled(index)))
    }

    async fn take_back(&mut self, owner: &RunId, index: usize, attempt: &Attempt) -> bool {
        let Some(undo) = self.watch.history().undo_of(attempt) else { return true };
        let is_undone = self.perform(&undo, Purpose::Undo(attempt)).await;
        if is_undone {
            self.write_for(owner, Record::Settled(index));
        }
        is_undone
    }

    fn interruption(&self) -> Option<String> {
        let lost = self
            .lease_lost
            .borrow()
            .as_ref()
            .map(|why| format!("other operators can no longer be kept off the table ({why})"));
        self.supervision.interrupt.borrow().then(|| "interrupted".into()).or(lost)
    }

    async fn until_interrupted(&self) -> String {
        let (mut interrupt, mut lease_lost) =
            (self.supervision.interrupt.clone(), self.lease_lost.clone());
        loop {
            if let Some(why) = self.interruption() {
                return why;
            }
            tokio::select! {
                Ok(()) = interrupt.changed() => {}
                Ok(()) = lease_lost.changed() => {}
                else => std::future::pending().await,
            }
        }
    }

    /// Records an outcome of the run as a whole, and says whether it is a good one.
    fn note(&mut self, outcome: Outcome) -> bool {
        self.write(Record::Noted(outcome.to_string()));
        (self.supervision.report)(Progress::Checked(outcome.clone()));
        outcome.is_success()
    }

    fn write(&mut self, record: Record) -> bool {
        self.write_for(&self.run.id.clone(), record)
    }

    /// Says whether the journal has the record.
    fn write_for(&mut self, owner: &RunId, record: Record) -> bool {
        if *owner == self.run.id {
            record.apply(&mut self.run);
        }
        let written = self.options.journal.append(owner, record);
        written.map_err(|error| self.journal_error = Some(error.to_string())).is_ok()
    }
}
