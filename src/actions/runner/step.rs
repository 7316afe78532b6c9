//! One step of a run: checked, journaled, sent, and judged by its effect.

use super::{Progress, Runner};
use crate::{
    actions::{
        guards::{export, release},
        journal::Record,
        verify::{
            after,
            before::{self, Decision},
            read_state,
            renames::{self, Landing},
        },
    },
    history::History,
    model::{
        Attempt, Outcome, Reply, RequestError, RequestErrorKind, Statement, Step, TableName, code,
        text::list,
    },
    sources::{Reading, Source},
    sql::sql,
};

/// Why a step is sent.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// The plan has it. It can be interrupted, and needs the journal.
    Planned,
    /// It has to be done for the run to end safely.
    CleanUp,
    Undo(&'a Attempt),
}

impl Runner<'_> {
    /// Carries out one step on its own table, and repairs any other that it may have hit.
    pub(super) async fn perform(&mut self, planned: &Step, purpose: Purpose<'_>) -> bool {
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
}

/// In a Replicated database an ALTER is queued first, and runs whatever its client is told.
fn may_have_run(statement: &Statement, error: &RequestError) -> bool {
    let is_queued = matches!(statement, Statement::Configure(..))
        && error.code() == Some(code::TIMEOUT_EXCEEDED);
    is_queued || matches!(error.kind, RequestErrorKind::Lost | RequestErrorKind::Garbled)
}
