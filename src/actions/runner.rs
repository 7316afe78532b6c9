//! Runs a confirmed plan step by step, and takes back what has to be, however it ends.

use super::{
    Gate, JournalError, Plan, Progress, Supervision,
    guards::{export, replica_of},
    journal::{Claim, Record},
    verify,
};
use crate::{
    model::{
        Approach, Attempt, History, NodeHistory, Outcome, Remedy, RequestError, RequestErrorKind,
        Run, RunId, RunState, Statement, Step,
    },
    sql::sql,
};

pub async fn run(
    gate: &Gate,
    plan: &Plan,
    claim: Claim,
    supervision: Supervision,
) -> Result<Run, JournalError> {
    let remedy = &plan.remedy;
    let overridden = plan.dangers.iter().map(|danger| format!("forced past: {danger}"));
    let run = Run {
        id: claim.run.clone(),
        began: gate.cluster.now(),
        operator: gate.operator.clone(),
        remedy: remedy.name.clone(),
        target: remedy.target.clone(),
        state: RunState::Running,
        attempts: Vec::new(),
        notes: overridden.chain(plan.journal_notes.iter().cloned()).collect(),
    };
    gate.journal.append(&run.id, Record::Began(run.clone()))?;
    let mut runner = Runner { gate, run, supervision };

    let mut succeeded = match &remedy.approach {
        Approach::Restore(earlier) | Approach::Keep(earlier) => {
            runner.settle(earlier, remedy).await
        }
        _ => runner.advance(&remedy.steps).await,
    };
    // Before the undo, while a peer that lags can still catch up.
    if succeeded && remedy.approach == Approach::Drain {
        let outcome = verify::same_parts(gate, remedy).await;
        succeeded = outcome.is_success();
        runner.write(Record::Noted(outcome.to_string()));
        (runner.supervision.report)(Progress::Checked(outcome));
    }
    let own = runner.run.clone();
    for (index, attempt) in own
        .standing()
        .filter(|(_, attempt)| !succeeded || attempt.step.is_temporary())
        .collect::<Vec<_>>()
    {
        succeeded &= runner.take_back(&own.id, index, attempt).await;
    }
    runner.write(Record::Ended(if succeeded { RunState::Succeeded } else { RunState::Failed }));
    drop(claim);
    if succeeded {
        remaining(gate, remedy)
            .await
            .into_iter()
            .for_each(|summary| (runner.supervision.report)(Progress::Remaining(summary)));
    }
    Ok(runner.run)
}

/// Every step can do what it says, and still be the wrong cure.
async fn remaining(gate: &Gate, remedy: &Remedy) -> Vec<String> {
    let Some(table) = remedy.steps.first().and_then(|step| step.statement.table()) else {
        return Vec::new();
    };
    let nodes: Vec<_> = gate
        .watch
        .latest()
        .history
        .tables_named(table)
        .iter()
        .map(|replica| replica.id().clone())
        .collect();
    let findings = gate.watch.examine(&gate.reachable(&nodes)).await.diagnosis.findings.into_iter();
    let errors =
        findings.filter(|finding| finding.is_alarm() && finding.table.as_ref() == Some(table));
    errors.map(|finding| finding.summary).collect()
}

struct Runner<'a> {
    gate: &'a Gate,
    run: Run,
    supervision: Supervision,
}

impl Runner<'_> {
    async fn advance(&mut self, steps: &[Step]) -> bool {
        for step in steps {
            if *self.supervision.interrupt.borrow() {
                let outcome =
                    Outcome::Failed("interrupted, so the remaining steps were not sent".into());
                self.write(Record::Noted(outcome.to_string()));
                (self.supervision.report)(Progress::Checked(outcome));
                return false;
            }
            let before = self.look_before(step).await;
            let verdict =
                verify::before(&before, step).or_else(|| self.second_thoughts(&before, step));
            if !self.attempt(step, &before, verdict, false).await {
                return false;
            }
        }
        true
    }

    /// An older build can commit after the kill, so the first check is not enough.
    fn second_thoughts(&self, history: &History, step: &Step) -> Option<Outcome> {
        let Statement::Export { replaces, .. } = &step.statement else { return None };
        let replica = replica_of(history, step)?;
        let doubt = export::doubt(replica.node, replaces).filter(|_| !self.supervision.force);
        export::refusal(replica, replaces)
            .or(doubt)
            .map(|why| Outcome::Failed(format!("not sent. {why}")))
    }

    async fn settle(&mut self, earlier: &RunId, remedy: &Remedy) -> bool {
        let Some(earlier) =
            self.gate.journal.runs().unwrap_or_default().into_iter().find(|run| run.id == *earlier)
        else {
            return false;
        };
        let restorable = earlier.restorable();
        if !self.advance(&remedy.steps[..remedy.steps.len().saturating_sub(restorable.len())]).await
        {
            return false;
        }
        let mut settled = true;
        for (index, attempt) in restorable {
            settled &= match remedy.approach {
                Approach::Keep(_) => {
                    self.gate.journal.append(&earlier.id, Record::Settled(index)).is_ok()
                }
                _ => self.take_back(&earlier.id, index, attempt).await,
            };
        }
        settled
    }

    async fn take_back(&mut self, owner: &RunId, index: usize, attempt: &Attempt) -> bool {
        let Some(mut step) = attempt.step.reversed() else { return true };
        let before = self.look_before(&step).await;
        let verdict = verify::before_undo(&before, attempt, &mut step);
        let undone = self.attempt(&step, &before, verdict, true).await;
        if undone && *owner == self.run.id {
            self.write(Record::Settled(index));
        } else if undone {
            let _ = self.gate.journal.append(owner, Record::Settled(index));
        }
        undone
    }

    async fn look_before(&self, step: &Step) -> History {
        (self.supervision.report)(Progress::Sending(step.clone().into()));
        verify::look(self.gate, step).await
    }

    /// Sends the step, unless `verdict` already says how it ends.
    async fn attempt(
        &mut self,
        step: &Step,
        before: &History,
        verdict: Option<Outcome>,
        is_undo: bool,
    ) -> bool {
        let server =
            before.node(&step.node).and_then(NodeHistory::pulse).cloned().unwrap_or_default();
        let intent = Attempt {
            step: step.clone(),
            sql: sql(&step.statement),
            server,
            outcome: verdict.clone(),
            settled: false,
        };
        let is_journaled = self.write(Record::Intended(intent.into()));
        let outcome = match verdict {
            Some(outcome) => outcome,
            // An undo's intent has been on disk since its step's, so a full disk does not stop it.
            None if is_journaled || is_undo => self.send(step, before).await,
            None => Outcome::Failed("not sent: the journal cannot be written".into()),
        };
        self.write(Record::Finished(outcome.clone()));
        (self.supervision.report)(Progress::Finished(outcome.clone()));
        outcome.is_success()
    }

    async fn send(&mut self, step: &Step, before: &History) -> Outcome {
        let gate = self.gate;
        // Only a sync is long, and only a sync is safe to walk away from.
        let is_sync = matches!(step.statement, Statement::Sync(..));
        let reply = tokio::select! {
            reply = gate.cluster.execute(&step.node, &step.statement, gate.wait) => reply,
            true = async { self.supervision.interrupt.wait_for(|&stop| stop).await.is_ok() }, if is_sync => {
                return Outcome::Failed("interrupted; the server ends the sync at its own timeout".into());
            }
        };
        match reply {
            Ok(reply) => verify::after(gate, step, before, &reply).await,
            Err(RequestError {
                kind: RequestErrorKind::Lost | RequestErrorKind::Garbled,
                message,
            }) => Outcome::Unknown(format!("{message}; it was not sent again")),
            Err(error) => Outcome::Failed(error.message),
        }
    }

    /// Applies a record to this run, and says whether the journal has it too.
    fn write(&mut self, record: Record) -> bool {
        record.apply(&mut self.run);
        self.gate.journal.append(&self.run.id, record).is_ok()
    }
}
