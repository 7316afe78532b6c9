//! Whether a step is to be sent, on a fresh read.

use std::fmt;

use super::{
    state,
    state::{export_status, has_mutation, has_values, is_enabled, is_running, queued},
};
use crate::{
    history::History,
    model::{
        ASSIGN_NO_MERGES, Approach, Attempt, EntryType, ExportStatus, Outcome, Statement, Step,
        Unknown,
    },
};

pub enum Decision {
    Send,
    /// It is not sent, and ends like this.
    Skip(Outcome),
}

fn needless(why: &str) -> Decision {
    Decision::Skip(Outcome::Needless(why.into()))
}

pub fn refuse(why: impl fmt::Display) -> Decision {
    Decision::Skip(Outcome::Failed(format!("not sent: {why}")))
}

fn unless_unknown(decision: Result<Decision, Unknown<'_>>) -> Decision {
    decision.unwrap_or_else(|unknown| refuse(format!("cannot read {unknown}")))
}

pub fn step(history: &History, step: &Step) -> Decision {
    unless_unknown(is_needed(history, step))
}

/// For the step that takes back `done`. It may narrow that step.
pub fn undo(history: &History, approach: &Approach, done: &Attempt, undo: &mut Step) -> Decision {
    unless_unknown(is_safe_to_undo(history, approach, done, undo))
}

fn is_needed<'a>(history: &'a History, step: &Step) -> Result<Decision, Unknown<'a>> {
    let node = state::node(history, step)?;
    if step.statement.table().is_some() && state::target(history, step)?.is_none() {
        return Ok(refuse("the table is gone"));
    }
    let (is_done, why) = match &step.statement {
        Statement::Configure(_, changes) => {
            (has_values(state::existing(history, step)?, changes), "it has these values already")
        }
        Statement::KillMutation(_, id) => {
            (!has_mutation(state::existing(history, step)?, id)?, "the mutation has ended")
        }
        // These two are harmless to send when it cannot be told.
        Statement::KillQuery(id) => {
            (is_running(node, id).is_ok_and(|runs| !runs), "the query has ended")
        }
        Statement::DisableFailpoint(name) => {
            (is_enabled(node, name).is_ok_and(|enabled| !enabled), "it is not enabled")
        }
        Statement::KillExport(task) => (
            export_status(node, task)?.is_some_and(|status| *status != ExportStatus::Pending),
            "the task has ended already",
        ),
        Statement::Start(..)
        | Statement::Stop(..)
        | Statement::Sync(..)
        | Statement::RestartReplica(_)
        | Statement::ListFailpoints
        | Statement::Export { .. } => (false, ""),
    };
    Ok(if is_done { needless(why) } else { Decision::Send })
}

fn is_safe_to_undo<'a>(
    history: &'a History,
    approach: &Approach,
    done: &Attempt,
    undo: &mut Step,
) -> Result<Decision, Unknown<'a>> {
    let pulse = state::node(history, undo)?.pulse().complete()?;
    if pulse.uuid != done.server.uuid {
        return Ok(refuse("this is not the server that was changed"));
    }
    let Some(replica) = state::target(history, undo)? else {
        return Ok(needless("the table is gone"));
    };
    let ends_a_lift = undo.stops_assigning_merges();
    if let Statement::Stop(_, lock) = undo.statement {
        if pulse.restarted_since(&done.server) {
            return Ok(needless("the server has restarted, which ends any STOP"));
        }
        if *approach == Approach::Drain && !replica.is_halted_by(ASSIGN_NO_MERGES.0) {
            return Ok(needless(
                "someone else has reset the merge settings, and a STOP would deadlock the next merge",
            ));
        }
        if let Some(entry) = queued(replica)?.find(|entry| lock.holds(entry)) {
            return Ok(refuse(format!("{entry} is queued, and a STOP would deadlock it")));
        }
    }
    if let (Statement::Configure(_, old), Statement::Configure(_, written)) =
        (&mut undo.statement, &done.step.statement)
    {
        if has_values(replica, old) {
            // In a Replicated database the change may still be queued, and its undo queues behind it.
            let may_yet_run = replica.table.shares_settings()
                && matches!(done.outcome, None | Some(Outcome::Unknown(_)));
            return Ok(if may_yet_run {
                Decision::Send
            } else {
                needless("it has these values already")
            });
        }
        // A value goes back only if it is still the one that was written.
        old.retain(|(setting, _)| {
            written.iter().any(|ours| ours.0 == *setting && has_values(replica, &[*ours]))
        });
        if old.is_empty() {
            return Ok(needless("someone else has changed it since, so it is left as it is"));
        }
        if ends_a_lift
            && let Some(entry) = queued(replica)?.find(|entry| entry.kind == EntryType::MergeParts)
        {
            return Ok(refuse(format!("{entry} is queued, and these settings would deadlock it")));
        }
    }
    Ok(Decision::Send)
}
