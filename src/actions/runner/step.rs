//! One step of a run: checked, journaled, sent, and judged by its effect.

use tokio::time::{Instant, sleep};

use super::{
    Progress, Runner, Stopped,
    renames::{self, Landing},
};
use crate::{
    actions::{
        evidence::{POLL, PROMPT, gather, gather_where_up},
        guards::{self, Verdict},
        journal::Record,
    },
    history::History,
    model::{
        Attempt, Danger, Outcome, Remedy, Reply, RequestError, RequestErrorKind, Stage, Statement,
        Step, TableName, Unknown, code,
    },
    operations,
    operations::{At, Needs, Pace, Reached, Ready},
    sources::{Reading, Source},
    watch::Watch,
};

/// Why a step is sent.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// The plan has it. It can be interrupted, and needs the journal.
    Planned {
        /// It lies at or past the point of no return.
        commits: bool,
    },
    /// It has to be done for the run to end safely.
    CleanUp,
    Undo(&'a Attempt),
}

/// A step under the name that its table has now, and the cluster as it was read for it.
struct Look<'a> {
    history: History,
    step: Step,
    remedy: &'a Remedy,
    undoing: Option<&'a Attempt>,
}

impl Look<'_> {
    fn at(&self) -> At<'_> {
        At { history: &self.history, step: &self.step, remedy: self.remedy, undoing: self.undoing }
    }
}

impl<'a> Runner<'a> {
    /// Carries out one step on its own table, and repairs any other that it may have hit.
    pub(super) async fn perform(
        &mut self,
        planned: &Step,
        purpose: Purpose<'_>,
    ) -> Result<(), Stopped> {
        let (mut outcome, landing) = self.attempt(planned, purpose).await;
        if let Landing::InDoubt(repair) = landing {
            let mut repaired = Ok(());
            if let Some(repair) = repair {
                repaired = self.repair_other_table(&repair).await;
            }
            outcome = self.attempt(planned, purpose).await.0;
            repaired?;
        }
        if outcome.is_success() { Ok(()) } else { Err(Stopped) }
    }

    async fn repair_other_table(&mut self, repair: &Step) -> Result<(), Stopped> {
        let (outcome, landing) = self.attempt(repair, Purpose::CleanUp).await;
        if outcome.is_success() && matches!(landing, Landing::OnTarget) {
            return Ok(());
        }
        let (other, sql) = (
            repair.statement.table().map(TableName::to_string).unwrap_or_default(),
            operations::sql(&repair.statement),
        );
        self.conclude(Outcome::Failed(format!(
            "{other} on {} may have been changed in its place. To repair it: {sql}",
            repair.node
        )))
    }

    async fn attempt(&mut self, planned: &Step, purpose: Purpose<'_>) -> (Outcome, Landing) {
        let undoing = if let Purpose::Undo(done) = purpose { Some(done) } else { None };
        let objection = self.objection(planned).await;
        let mut before = look(self.watch, planned, self.remedy, undoing).await;
        let skipped = match (readiness(before.at()), objection) {
            (Ok(Ready::Needless(why)), _) => Some(Outcome::Needless(why)),
            (Ok(Ready::LeftUndone(why)), _) => {
                let _ = self.write(Record::LeftUndone(why.clone()));
                Some(Outcome::Needless(why))
            }
            (_, Some(why)) | (Ok(Ready::Refused(why)), None) => {
                Some(Outcome::Failed(format!("not sent: {why}")))
            }
            (Err(unknown), None) => {
                Some(Outcome::Failed(format!("not sent: cannot read {unknown}")))
            }
            (Ok(Ready::Instead(statement)), None) => {
                before.step.statement = statement;
                None
            }
            (Ok(Ready::Send), None) => None,
        };

        let mut journaled = Ok(());
        let may_go_on = skipped.as_ref().is_none_or(Outcome::is_success);
        if matches!(purpose, Purpose::Planned { commits: true })
            && may_go_on
            && self.run.stage == Stage::Reversible
        {
            journaled = self.write(Record::Committed);
            (self.supervision.report)(Progress::Committed);
        }
        let step = before.step.clone();
        (self.supervision.report)(Progress::Sending(step.clone().into()));
        let server = before
            .history
            .node(&step.node)
            .and_then(|node| node.pulse().last_known())
            .cloned()
            .unwrap_or_default();
        let intent = Attempt {
            sql: operations::sql(&step.statement),
            step,
            server,
            outcome: skipped.clone(),
            settled: false,
        };
        journaled = self.write(Record::Intended(intent.into())).and(journaled);

        let (outcome, landing) = match (skipped, purpose, journaled) {
            (Some(outcome), ..) => (outcome, Landing::OnTarget),
            // What cleans up has been on disk since its step was, so a full disk does not stop it.
            (None, Purpose::Planned { .. }, Err(Stopped)) => (
                Outcome::Failed("not sent: the journal cannot be written".into()),
                Landing::OnTarget,
            ),
            (None, ..) => self.send_unless_interrupted(&before, purpose).await,
        };
        let _ = self.write(Record::Finished(outcome.clone()));
        (self.supervision.report)(Progress::Finished(outcome.clone()));
        (outcome, landing)
    }

    /// What the guards say of the step now that the plan did not show. A run takes time, and a
    /// migration that it wakes may send anything.
    async fn objection(&self, planned: &Step) -> Option<String> {
        let ask = |history: &History| {
            let mut verdict = Verdict::default();
            guards::of_step(
                At {
                    history,
                    step: &located(history, planned),
                    remedy: self.remedy,
                    undoing: None,
                },
                &mut verdict,
            );
            verdict
        };
        let wanted = |history: &History| {
            [ask(history).wanted, vec![(planned.node.clone(), Source::Tables)]].concat()
        };
        let history = gather_where_up(self.watch, wanted).await;
        if history.node(&planned.node).is_none() {
            return Some(format!("what it would release on {} cannot be read", planned.node));
        }
        let Verdict { refusals, dangers, .. } = ask(&history);
        let new = Danger::merged(dangers)
            .into_iter()
            .filter(|danger| !danger.is_among(&self.remedy.dangers));
        refusals.into_iter().chain(new.map(|danger| danger.text)).next()
    }

    async fn send_unless_interrupted(
        &self,
        before: &Look<'_>,
        purpose: Purpose<'_>,
    ) -> (Outcome, Landing) {
        let pace = operations::of(&before.step.statement).request().pace;
        let may_leave =
            matches!((purpose, pace), (Purpose::Planned { .. }, Pace::Long | Pace::Waits));
        let why = tokio::select! {
            sent = self.send(before) => return sent,
            why = self.until_interrupted(), if may_leave => why,
        };
        let outcome = match pace {
            Pace::Waits => {
                Outcome::Failed(format!("{why}; the server ends the sync at its own timeout"))
            }
            _ => Outcome::Unknown(format!("{why}; the server may go on with it")),
        };
        (outcome, Landing::OnTarget)
    }

    async fn send(&self, before: &Look<'_>) -> (Outcome, Landing) {
        let step = &before.step;
        let reply = self.writer.execute(&step.node, &step.statement, self.options.wait).await;
        if let (Statement::ListFailpoints, Ok(reply)) = (&step.statement, &reply) {
            self.watch.supply(
                step.node.clone(),
                Source::FailpointsOnRequest,
                Reading::FailpointsOnRequest(reply.failpoints.clone()),
            );
        }
        let now = look(self.watch, step, self.remedy, before.undoing).await;
        let landing = renames::landing(before.at(), now.at());
        if let Landing::InDoubt(_) = landing {
            return (
                Outcome::Unknown(
                    "the table was renamed meanwhile, so it may have gone to another".into(),
                ),
                landing,
            );
        }
        let outcome = match (reply, &landing) {
            (Ok(reply), Landing::Unseen(why)) => match self.verify(before, now, Some(&reply)).await
            {
                Outcome::Unverifiable(_) => Outcome::Unknown(format!(
                    "sent, but which table it reached is not known: {why}"
                )),
                outcome => outcome,
            },
            (Ok(reply), _) => self.verify(before, now, Some(&reply)).await,
            (Err(error), _) => self.judge_failure(before, now, error).await,
        };
        (outcome, landing)
    }

    /// A state that held before proves nothing of a statement that did not say Ok.
    async fn judge_failure(
        &self,
        before: &Look<'_>,
        now: Look<'_>,
        error: RequestError,
    ) -> Outcome {
        let operation = operations::of(&before.step.statement);
        let held_before = matches!(
            operation.postcondition(before.at(), before.at(), None),
            Ok(Reached::Final(Outcome::Done(_)))
        );
        let is_queued =
            operation.request().is_queued_as_ddl() && error.code() == Some(code::TIMEOUT_EXCEEDED);
        if is_queued || matches!(error.kind, RequestErrorKind::Lost | RequestErrorKind::Garbled) {
            if !held_before && let Outcome::Done(seen) = self.verify(before, now, None).await {
                return Outcome::Done(format!("its reply was lost, but {seen}"));
            }
            return Outcome::Unknown(format!("{error}; it was not sent again"));
        }
        match operation.postcondition(before.at(), now.at(), None) {
            // In a Replicated database, an ALTER that applied here still reports the error of a peer.
            Ok(Reached::Final(Outcome::Done(_)))
                if !held_before && operation.request().pace != Pace::Waits =>
            {
                Outcome::Unknown(format!("it applied here, but: {error}"))
            }
            Ok(Reached::Final(Outcome::Failed(seen))) => {
                Outcome::Failed(format!("{seen}: {error}"))
            }
            _ => Outcome::Failed(error.message),
        }
    }

    /// Reads the server until the effect shows, or time is up.
    async fn verify<'m>(
        &self,
        before: &Look<'m>,
        mut now: Look<'m>,
        reply: Option<&Reply>,
    ) -> Outcome {
        let operation = operations::of(&before.step.statement);
        let (patience, pause) = match operation.request().pace {
            Pace::Prompt | Pace::Waits => (PROMPT.min(self.options.wait), POLL),
            Pace::Long => (self.options.wait, 2 * POLL),
            Pace::Lagging => (self.options.wait, 5 * POLL),
        };
        let deadline = Instant::now() + patience;
        // What cannot be taken back rests on each step before it, and on its safety copy.
        let steps = &self.remedy.steps;
        let needs_proof = self.run.stage == Stage::Committed
            || operations::point_of_no_return(steps).is_some()
            || steps.iter().any(|step| matches!(step.statement, Statement::FillCopy(..)));
        loop {
            let so_far = match operation.postcondition(before.at(), now.at(), reply) {
                Ok(Reached::Final(outcome)) => return outcome,
                Ok(Reached::SoFar(outcome)) => outcome,
                Err(unknown) if needs_proof => {
                    Outcome::Unknown(format!("its effect cannot be read: {unknown}"))
                }
                Err(unknown) => {
                    Outcome::Unverifiable(format!("its effect cannot be read: {unknown}"))
                }
            };
            if Instant::now() >= deadline {
                return so_far;
            }
            sleep(pause).await;
            now = look(self.watch, &before.step, before.remedy, before.undoing).await;
        }
    }
}

/// Reads what tells whether the step is needed, and whether it has worked.
async fn look<'a>(
    watch: &Watch,
    step: &Step,
    remedy: &'a Remedy,
    undoing: Option<&'a Attempt>,
) -> Look<'a> {
    let wanted = |history: &History| {
        let step = &located(history, step);
        let at = At { history, step, remedy, undoing };
        let tables = step.statement.table().map(|_| Source::Tables);
        [
            operations::of(&step.statement).reads(at),
            at.here([Source::Pulse].into_iter().chain(tables)),
        ]
        .concat()
    };
    let history = gather(watch, wanted).await;
    Look { step: located(&history, step), history, remedy, undoing }
}

fn located(history: &History, step: &Step) -> Step {
    history.target_of(step).map_or_else(|| step.clone(), |replica| step.renamed(replica.name()))
}

fn readiness(at: At<'_>) -> Result<Ready, Unknown<'_>> {
    let (operation, server) = (operations::of(&at.step.statement), at.node()?.pulse().complete()?);
    if at.undoing.is_some_and(|done| done.server.uuid != server.uuid) {
        return Ok(Ready::Refused("this is not the server that was changed".into()));
    }
    if operation.request().needs != Needs::Nothing && at.target()?.is_none() {
        let gone = "the table is gone".into();
        return Ok(if at.undoing.is_some() { Ready::Needless(gone) } else { Ready::Refused(gone) });
    }
    operation.precondition(at)
}
