//! Runs a confirmed plan step by step, and takes back what has to be, however it ends.

use tokio::sync::watch;

use super::{
    gate::GateOptions,
    guards::{export, release},
    journal::{Claim, JournalError, Record},
    plan::Plan,
    verify::{after, before, before::Decision, read_state, renames, renames::Landing},
};
use crate::{
    cluster::Writer,
    history::History,
    model::{
        Approach, Attempt, Outcome, Reply, RequestError, RequestErrorKind, Run, RunId, RunState,
        Statement, Step, TableName, code, text::list,
    },
    remedies,
    sources::{Reading, Source},
    sql::sql,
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

/// Why a step is sent.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    /// The plan has it. It can be interrupted, and needs the journal.
    Planned,
    /// It has to be done for the run to end safely.
    CleanUp,
    Undo(&'a Attempt),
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

    /// Carries out one step on its own table, and repairs any other that it may have hit.
    async fn perform(&mut self, planned: &Step, purpose: Purpose<'_>) -> bool {
        let (outcome, landing) = self.attempt(planned, purpose).await;
        let Landing::InDoubt(repair) = landing else { return outcome.is_success() };
        if let Some(repair) = repair {
            let (repaired, landing) = self.attempt(&repair, Purpose::CleanUp).await;
            if !repaired.is_success() || !matches!(landing, Landing::OnTarget) {
                let other = repair.statement.table().map(TableName::to_string).unwrap_or_default();
                self.note(Outcome::Failed(format!(
                    "{other} on {} may have been changed in its place. To repair it: {}",
                    repair.node,
                    sql(&repair.statement)
                )));
                self.attempt(planned, purpose).await;
                return false;
            }
        }
        self.attempt(planned, purpose).await.0.is_success()
    }

    async fn attempt(&mut self, planned: &Step, purpose: Purpose<'_>) -> (Outcome, Landing) {
        let objection = match purpose {
            Purpose::Planned | Purpose::CleanUp => self.newly_released(planned).await,
            Purpose::Undo(_) if matches!(planned.statement, Statement::Configure(..)) => {
                self.newly_released(planned).await
            }
            Purpose::Undo(_) => None,
        };
        let (before, mut step) = read_state(self.watch, planned).await;
        let decision = match (objection.or_else(|| self.export_objection(&before, &step)), purpose)
        {
            (Some(why), _) => before::refuse(why),
            (None, Purpose::Undo(done)) => {
                before::undo(&before, &self.plan.remedy.approach, done, &mut step)
            }
            (None, Purpose::Planned | Purpose::CleanUp) => before::step(&before, &step),
        };
        (self.supervision.report)(Progress::Sending(step.clone().into()));
        let server = before
            .node(&step.node)
            .and_then(|node| node.pulse().last_known())
            .cloned()
            .unwrap_or_default();
        let skipped = if let Decision::Skip(outcome) = decision { Some(outcome) } else { None };
        let intent = Attempt {
            step: step.clone(),
            sql: sql(&step.statement),
            server,
            outcome: skipped.clone(),
            settled: false,
        };
        let is_journaled = self.write(Record::Intended(intent.into()));
        let (outcome, landing) = match (skipped, purpose) {
            (Some(outcome), _) => (outcome, Landing::OnTarget),
            // What cleans up has been on disk since its step was, so a full disk does not stop it.
            (None, Purpose::Planned) if !is_journaled => (
                Outcome::Failed("not sent: the journal cannot be written".into()),
                Landing::OnTarget,
            ),
            (None, _) => self.send(&step, &before, purpose).await,
        };
        self.write(Record::Finished(outcome.clone()));
        (self.supervision.report)(Progress::Finished(outcome.clone()));
        (outcome, landing)
    }

    /// What the step would release now that the plan did not list. A run takes time, and a
    /// migration that it wakes may send anything.
    async fn newly_released(&self, step: &Step) -> Option<String> {
        if !release::may_release(&self.watch.history(), step) {
            return None;
        }
        let (_, step) = read_state(self.watch, step).await;
        let history = release::read(self.watch, &[&step], Vec::new()).await;
        let accepted = &self.plan.dangers;
        let accepts_unknowns = accepted.iter().any(|danger| danger.is_unknown());
        let mut dangers = release::check(&history, &self.plan.remedy, &step).dangers.into_iter();
        dangers
            .find(|danger| {
                !(danger.is_among(accepted) || (danger.is_unknown() && accepts_unknowns))
            })
            .map(|danger| danger.text)
    }

    /// An older build can commit after the kill, so the plan's check is not enough.
    fn export_objection(&self, history: &History, step: &Step) -> Option<String> {
        let Statement::Export { replaces, .. } = &step.statement else { return None };
        let replica = history.target_of(step)?;
        let doubt = export::commit_in_doubt(replica.node, replaces)
            .filter(|doubt| !doubt.is_among(&self.plan.dangers));
        export::refusal(replica, replaces).or(doubt.map(|doubt| doubt.text))
    }

    async fn send(
        &self,
        step: &Step,
        before: &History,
        purpose: Purpose<'_>,
    ) -> (Outcome, Landing) {
        // Only a sync is long, and only a sync is safe to walk away from.
        let may_leave =
            matches!((&step.statement, purpose), (Statement::Sync(..), Purpose::Planned));
        let reply = tokio::select! {
            reply = self.writer.execute(&step.node, &step.statement, self.options.wait) => reply,
            why = self.until_interrupted(), if may_leave => {
                return (Outcome::Failed(format!("{why}; the server ends the sync at its own timeout")), Landing::OnTarget);
            }
        };
        let landing = renames::landing(step, before, &read_state(self.watch, step).await.0);
        if matches!(landing, Landing::InDoubt(_)) {
            return (
                Outcome::Unknown(
                    "the table was renamed meanwhile, so it may have gone to another".into(),
                ),
                landing,
            );
        }
        // Any other statement has an effect to verify.
        if let (Landing::Unseen(why), Ok(_), Statement::Start(..) | Statement::Stop(..)) =
            (&landing, &reply, &step.statement)
        {
            return (
                Outcome::Unknown(format!("sent, but which table it reached is not known: {why}")),
                landing,
            );
        }
        (self.judge(step, before, reply).await, landing)
    }

    async fn judge(
        &self,
        step: &Step,
        before: &History,
        reply: Result<Reply, RequestError>,
    ) -> Outcome {
        let verified = after::outcome(self.watch, step, before, self.options.wait);
        match reply {
            Ok(Reply { failpoints, .. }) if step.statement == Statement::ListFailpoints => {
                let enabled = list(
                    failpoints
                        .iter()
                        .filter(|failpoint| failpoint.enabled)
                        .map(|failpoint| &failpoint.name),
                );
                self.watch.supply(
                    step.node.clone(),
                    Source::FailpointsOnRequest,
                    Reading::FailpointsOnRequest(failpoints),
                );
                Outcome::Done(if enabled.is_empty() {
                    "none is enabled".into()
                } else {
                    format!("enabled: {enabled}")
                })
            }
            Ok(reply) => match after::refusal_in(step, &reply) {
                Some(outcome) => outcome,
                None => verified.await,
            },
            Err(error) if may_have_run(&step.statement, &error) => match verified.await {
                Outcome::Done(seen) => Outcome::Done(format!("its reply was lost, but {seen}")),
                _ => Outcome::Unknown(format!("{error}; it was not sent again")),
            },
            Err(error) if after::has_changed_settings(self.watch, step).await => {
                Outcome::Unknown(format!("it applied here, but: {error}"))
            }
            Err(error) => Outcome::Failed(error.message),
        }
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

/// In a Replicated database an ALTER is queued first, and runs whatever its client is told.
fn may_have_run(statement: &Statement, error: &RequestError) -> bool {
    let is_queued = matches!(statement, Statement::Configure(..))
        && error.code() == Some(code::TIMEOUT_EXCEEDED);
    is_queued || matches!(error.kind, RequestErrorKind::Lost | RequestErrorKind::Garbled)
}
