//! Runs a confirmed plan step by step. Up to its point of no return a failure takes back what was
//! changed; past it, a failure stops the run, and the journal has the rest.

mod parts;
mod renames;
mod step;

use itertools::Itertools;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use self::step::Purpose;
use super::{
    evidence::POLL,
    gate::GateOptions,
    journal::{JournalError, Record},
    plan::Plan,
    tally,
};
use crate::{
    cluster::Writer,
    model::{
        Attempt, Finish, Outcome, Process, QueryKind, Remedy, Run, RunId, RunState, Stage,
        Statement, Step,
        text::{brief, list},
    },
    operations,
    operations::Pace,
    repairs,
    sources::Source,
    watch::Watch,
};

/// Begins the journal's note of each danger that `--force` waived.
pub const FORCED: &str = "forced past: ";

#[derive(Clone, Debug)]
pub enum Progress {
    Sending(Box<Step>),
    Finished(Outcome),
    /// From here on nothing is taken back.
    Committed,
    /// About the run as a whole.
    Checked(Outcome),
}

/// How a run is followed and stopped.
pub struct Supervision {
    pub report: Box<dyn Fn(Progress) + Send + Sync>,
    /// Turns true to stop the run. Its undo still runs.
    pub interrupt: watch::Receiver<bool>,
}

/// The run cannot go on. Its attempts and notes say why.
struct Stopped;

pub struct Runner<'a> {
    watch: &'a Watch,
    options: &'a GateOptions,
    writer: &'a dyn Writer,
    remedy: &'a Remedy,
    supervision: &'a Supervision,
    lease_lost: watch::Receiver<Option<String>>,
    run: Run,
    journal_error: Option<String>,
    /// Another client's sync was waiting, and may go on to rename the table.
    migration_waits: bool,
}

impl<'a> Runner<'a> {
    pub async fn begin(
        watch: &'a Watch,
        options: &'a GateOptions,
        writer: &'a dyn Writer,
        plan: &'a Plan,
        supervision: &'a Supervision,
        lease_lost: watch::Receiver<Option<String>>,
    ) -> Result<Self, JournalError> {
        let remedy = &plan.remedy;
        let forced = remedy.dangers.iter().map(|danger| format!("{FORCED}{}", danger.text));
        let mut run = Run {
            id: plan.run.clone(),
            began: watch.now(),
            operator: options.operator.clone(),
            remedy: remedy.name.clone(),
            target: remedy.target.clone(),
            state: RunState::Running,
            attempts: Vec::new(),
            notes: forced.chain(remedy.notes.iter().cloned()).collect(),
            plan: remedy.steps.clone(),
            stage: Stage::Reversible,
            tallies: tally::before(watch, remedy).await,
            shortfalls: remedy.shortfalls.clone(),
        };
        let mut resumed = None;
        if let Finish::CarryOn(id) = &remedy.finish {
            resumed = options.journal.runs()?.into_iter().find(|earlier| earlier.id == *id);
        }
        if let Some(earlier) = &resumed {
            (run.stage, run.remedy) = (earlier.stage, earlier.remedy.clone());
            run.notes.push(format!("it resumes run {}", earlier.id));
            run.tallies.clone_from(&earlier.tallies);
        }
        options.journal.append(&run.id, Record::Began(run.clone().into()))?;
        if let Some(earlier) = resumed {
            options.journal.append(&earlier.id, Record::HandedOver)?;
        }
        Ok(Self {
            watch,
            options,
            writer,
            remedy,
            supervision,
            lease_lost,
            run,
            journal_error: None,
            migration_waits: false,
        })
    }

    /// The run as it ended, and why the journal lacks some of it, if it does.
    pub async fn run(mut self) -> (Run, Option<String>) {
        let steps = &self.remedy.steps;
        self.migration_waits = renames::is_awaited(self.watch, steps).await;
        let mut result = self.advance().await;
        let goes_back = result.is_err() && self.run.stage == Stage::Reversible;
        if goes_back {
            self.drain_before_freezing().await;
            self.report_starts_that_stay();
        }
        // The client of an `ON CLUSTER` sync is still seen to wait after the last host is done.
        if self.migration_waits && self.run.standing().next().is_some() {
            renames::until_names_hold_still(self.watch, steps).await;
        }
        let own = self.run.clone();
        for (index, attempt) in
            own.standing().filter(|(_, attempt)| goes_back || attempt.step.is_temporary())
        {
            result = self.take_back(&own.id, index, attempt).await.and(result);
        }
        let _ = self.write(Record::Ended(if result.is_ok() {
            RunState::Succeeded
        } else {
            RunState::Failed
        }));
        (self.run, self.journal_error)
    }

    async fn advance(&mut self) -> Result<(), Stopped> {
        let Remedy { steps, finish, .. } = self.remedy;
        if matches!(finish, Finish::CarryOn(_)) {
            self.outwait_earlier_statements().await?;
        }
        let point_of_no_return = operations::point_of_no_return(steps);
        for (index, step) in steps.iter().enumerate() {
            if let Some(why) = self.interruption() {
                return self.conclude(Outcome::Failed(format!(
                    "{why}, so the remaining steps were not sent"
                )));
            }
            let commits = point_of_no_return.is_some_and(|point| index >= point);
            self.perform(step, Purpose::Planned { commits }).await?;

            let has_waited = operations::of(&step.statement).request().pace == Pace::Waits;
            if self.migration_waits
                && has_waited
                && !self.remedy.only_syncs()
                && !renames::is_awaited(self.watch, steps).await
            {
                self.migration_waits = false;
                renames::until_names_hold_still(self.watch, steps).await;
            }
        }
        match finish {
            Finish::Nothing | Finish::CarryOn(_) => Ok(()),
            // Before the undo, while a peer that lags can still catch up.
            Finish::CompareParts => {
                self.conclude(parts::compare(self.watch, self.remedy, self.options.wait).await)
            }
            Finish::TakeBack(earlier) => self.restore(earlier).await,
            Finish::Accept(earlier) => self.keep(earlier),
        }
    }

    /// A server goes on with a statement whose sender has died, and no step may run twice at once.
    async fn outwait_earlier_statements(&mut self) -> Result<(), Stopped> {
        let deadline = Instant::now() + self.options.wait;
        let nodes = self
            .remedy
            .steps
            .iter()
            .map(|step| (step.node.clone(), Source::Processes))
            .collect_vec();
        let changes_a_table = |process: &&Process| {
            process.ours && !matches!(process.query.kind, QueryKind::Select | QueryKind::Sync(_))
        };
        loop {
            let history = self.watch.read(nodes.clone()).await;
            let mut processes = nodes
                .iter()
                .filter_map(|(id, _)| history.node(id))
                .flat_map(|node| node.processes().last_rows());
            let Some(running) = processes.find(changes_a_table) else { return Ok(()) };
            if Instant::now() >= deadline || self.interruption().is_some() {
                return self.conclude(Outcome::Running(format!(
                    "a statement of an earlier run: {}",
                    brief(&running.query.text, 200)
                )));
            }
            sleep(POLL).await;
        }
    }

    /// The same steps that a restore begins with. If one fails, the undo sees what is still queued.
    async fn drain_before_freezing(&mut self) {
        let own = self.run.clone();
        let standing = own.standing().map(|(_, attempt)| attempt).collect_vec();
        if !standing
            .iter()
            .filter_map(|attempt| attempt.step.reversed())
            .any(|undo| undo.stops_assigning_merges())
        {
            return;
        }
        let nodes = self.remedy.steps.iter().map(|step| step.node.clone()).collect_vec();
        let history = self.watch.examine(&nodes).await.history;
        for step in repairs::drain_before_freezing(&history, &standing) {
            let _ = self.perform(&step, Purpose::CleanUp).await;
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
            let _ = self.conclude(Outcome::Unknown(format!(
                "the START on {nodes} was not taken back, because no STOP is known there; if there was one, send it again"
            )));
        }
    }

    fn earlier_run(&mut self, id: &RunId) -> Result<Run, Stopped> {
        let runs = self.options.journal.runs().map_err(|error| self.lose_journal(&error))?;
        runs.into_iter().find(|run| run.id == *id).ok_or(Stopped)
    }

    async fn restore(&mut self, earlier: &RunId) -> Result<(), Stopped> {
        let (earlier, mut result) = (self.earlier_run(earlier)?, Ok(()));
        for (index, attempt) in earlier.restorable() {
            result = self.take_back(&earlier.id, index, attempt).await.and(result);
        }
        result
    }

    fn keep(&mut self, earlier: &RunId) -> Result<(), Stopped> {
        let earlier = self.earlier_run(earlier)?;
        for (index, _) in earlier.restorable() {
            self.write_for(&earlier.id, Record::Settled(index))?;
        }
        if earlier.is_stranded() {
            self.write_for(&earlier.id, Record::HandedOver)?;
        }
        Ok(())
    }

    async fn take_back(
        &mut self,
        owner: &RunId,
        index: usize,
        attempt: &Attempt,
    ) -> Result<(), Stopped> {
        let Some(undo) = self.watch.history().undo_of(attempt) else { return Ok(()) };
        self.perform(&undo, Purpose::Undo(attempt)).await?;
        let _ = self.write_for(owner, Record::Settled(index));
        Ok(())
    }

    fn interruption(&self) -> Option<String> {
        if *self.supervision.interrupt.borrow() {
            return Some("interrupted".into());
        }
        self.lease_lost
            .borrow()
            .as_ref()
            .map(|why| format!("other operators can no longer be kept off the table ({why})"))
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

    /// Records an outcome of the run as a whole. A bad one stops it.
    fn conclude(&mut self, outcome: Outcome) -> Result<(), Stopped> {
        let _ = self.write(Record::Noted(outcome.to_string()));
        (self.supervision.report)(Progress::Checked(outcome.clone()));
        if outcome.is_success() { Ok(()) } else { Err(Stopped) }
    }

    fn write(&mut self, record: Record) -> Result<(), Stopped> {
        self.write_for(&self.run.id.clone(), record)
    }

    fn write_for(&mut self, owner: &RunId, record: Record) -> Result<(), Stopped> {
        if *owner == self.run.id {
            record.apply(&mut self.run);
        }
        self.options.journal.append(owner, record).map_err(|error| self.lose_journal(&error))
    }

    fn lose_journal(&mut self, error: &JournalError) -> Stopped {
        self.journal_error = Some(error.to_string());
        Stopped
    }
}
