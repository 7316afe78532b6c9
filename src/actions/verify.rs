//! Ok proves nothing: what is checked on a fresh read before a statement, and after it.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Gate,
    guards::{export, replica_of},
};
use crate::{
    diagnosis::remedies,
    model::{
        Attempt, Entry, ExportKey, ExportStatus, ExportTask, FailpointName, History, Lock,
        MutationId, NodeHistory, Outcome, Reading, Reason, Remedy, Replica, Reply, Setting, Source,
        Statement, Step, SyncMode, WorkKind,
        text::{brief, list},
    },
};

const POLL: Duration = Duration::from_millis(200);
/// How long an effect that should be prompt is waited for.
const PROMPT: Duration = Duration::from_secs(10);

/// Reads what tells whether the step is needed, and whether it worked.
pub async fn look(gate: &Gate, step: &Step) -> History {
    let sources = match &step.statement {
        Statement::Start(table, Lock::LogPulling) => vec![Source::Peers(table.clone())],
        Statement::Start(..) | Statement::Stop(..) | Statement::Sync(..) => {
            vec![Source::Queue, Source::Work, Source::Crowding]
        }
        Statement::Configure(..) => vec![Source::Tables],
        Statement::KillMutation(..) => vec![Source::Mutations],
        Statement::RestartReplica(_) => vec![Source::Replicas],
        Statement::DisableFailpoint(_) => vec![Source::Failpoints],
        Statement::KillExport(_) => vec![Source::Exports],
        Statement::Export { replaces, .. } => export::sources(replaces).into(),
    };
    gate.watch
        .read(sources.into_iter().chain([Source::Pulse]).map(|source| (step.node.clone(), source)))
        .await
}

/// How the step ends if it is not to be sent.
pub fn before(history: &History, step: &Step) -> Option<Outcome> {
    let Some(node) = history.node(&step.node).filter(|node| node.is_up()) else {
        return Some(Outcome::Failed(format!("not sent: {} is down", step.node)));
    };
    let needless = |why: &str| Some(Outcome::Needless(why.into()));
    match &step.statement {
        Statement::Configure(..) if node.current(&Source::Tables).is_none() => {
            Some(Outcome::Failed("not sent: its settings cannot be read".into()))
        }
        Statement::Configure(_, changes) if has_values(replica_of(history, step)?, changes) => {
            needless("it has these values already")
        }
        Statement::KillMutation(_, id) if !has_mutation(history, step, id)? => {
            needless("the mutation has ended")
        }
        Statement::DisableFailpoint(name) if !is_enabled(node, name)? => {
            needless("it is not enabled")
        }
        Statement::KillExport(task) => {
            let status = status(node, task).filter(|&status| *status != ExportStatus::Pending)?;
            needless(&format!("the task is {status} already"))
        }
        _ => None,
    }
}

/// Like `before`, for the step that takes back `done`. It may narrow that step.
pub fn before_undo(history: &History, done: &Attempt, undo: &mut Step) -> Option<Outcome> {
    if let Some(outcome) = before(history, undo) {
        return Some(outcome);
    }
    let pulse = history.node(&undo.node)?.pulse()?;
    if pulse.uuid != done.server.uuid {
        return Some(Outcome::Failed("not sent: this is not the server that was changed".into()));
    }
    let Some(replica) = replica_of(history, undo) else {
        return Some(Outcome::Needless("the table is gone".into()));
    };
    match (&mut undo.statement, &done.step.statement) {
        (Statement::Stop(..), _) if pulse.restarted_since(&done.server) => {
            Some(Outcome::Needless("the server has restarted, which ends any STOP".into()))
        }
        (Statement::Stop(..), _) if replica.node.current(&Source::Queue).is_none() => {
            Some(Outcome::Failed("not sent: its queue cannot be read".into()))
        }
        (Statement::Stop(_, lock), _) => {
            let queued = replica.listed().find(|entry| lock.holds(entry))?;
            Some(Outcome::Failed(format!(
                "not sent: {queued} is queued, and a STOP would deadlock it"
            )))
        }
        (Statement::Configure(_, old), Statement::Configure(_, written)) => {
            old.retain(|(setting, _)| {
                written.iter().any(|ours| ours.0 == *setting && has_values(replica, &[*ours]))
            });
            old.is_empty().then(|| {
                Outcome::Needless(
                    "someone else has changed it since, so it is left as it is".into(),
                )
            })
        }
        _ => None,
    }
}

pub async fn after(gate: &Gate, step: &Step, before: &History, reply: &Reply) -> Outcome {
    match (&step.statement, reply.kill_status.as_deref()) {
        (Statement::KillExport(_), Some("cant_cancel")) => {
            return Outcome::Failed(
                "cant_cancel: the task has ended, or a commit is running; look again in a minute"
                    .into(),
            );
        }
        (Statement::KillExport(_), status) if status != Some("waiting") => {
            return Outcome::NoEffect(format!(
                "the server killed no task ({})",
                status.unwrap_or("nothing matched")
            ));
        }
        _ => {}
    }
    // Export rows are a mirror that may lag by a minute.
    let is_mirrored = matches!(step.statement, Statement::KillExport(_) | Statement::Export { .. });
    let deadline = Instant::now() + if is_mirrored { gate.wait } else { PROMPT.min(gate.wait) };
    loop {
        let now = look(gate, step).await;
        match effect(step, before, &now) {
            Ok(outcome) => return outcome,
            Err(so_far) if Instant::now() >= deadline => return so_far,
            Err(_) => tokio::time::sleep(if is_mirrored { 5 * POLL } else { POLL }).await,
        }
    }
}

/// `Err` is the outcome if nothing more happens.
fn effect(step: &Step, before: &History, now: &History) -> Result<Outcome, Outcome> {
    let unread =
        || Outcome::Unverifiable("the server accepted it, and then could not be read".into());
    let node = now.node(&step.node).filter(|node| node.is_up()).ok_or_else(unread)?;
    let replica = || replica_of(now, step).ok_or_else(unread);
    let judge = |holds: bool, done: &str, not_yet: &str| {
        if holds { Ok(Outcome::Done(done.into())) } else { Err(Outcome::NoEffect(not_yet.into())) }
    };
    match &step.statement {
        Statement::Start(_, lock) => {
            started(*lock, replica_of(before, step).ok_or_else(unread)?, replica()?)
        }
        Statement::Stop(..) => Ok(Outcome::Unverifiable("no system table shows a STOP".into())),
        Statement::Configure(_, changes) => judge(
            has_values(replica()?, changes),
            "the table has the new values",
            "the table has its old values",
        ),
        Statement::Sync(_, mode) => {
            node.current(&Source::Queue).ok_or_else(unread)?;
            let earlier = replica_of(before, step).ok_or_else(unread)?;
            let was_queued = |entry: &&Entry| {
                mode.waits_for(&entry.kind) && earlier.listed().any(|old| old.name == entry.name)
            };
            match replica()?.listed().find(was_queued) {
                Some(entry) => Err(Outcome::NoEffect(format!("{entry} is still queued"))),
                None if *mode == SyncMode::Lightweight => {
                    Ok(Outcome::Done("no fetch or drop is left; queued merges stay".into()))
                }
                None => Ok(Outcome::Done("its queue has drained".into())),
            }
        }
        Statement::KillMutation(_, id) => judge(
            !has_mutation(now, step, id).ok_or_else(unread)?,
            "the mutation is gone",
            "the mutation is still there",
        ),
        Statement::RestartReplica(_) => judge(
            !replica()?.is_read_only(),
            "the replica is back, and writable",
            "the replica is read-only",
        ),
        Statement::DisableFailpoint(name) => match is_enabled(node, name) {
            Some(enabled) => judge(!enabled, "it is disabled", "it is still enabled"),
            None => Ok(Outcome::Unverifiable(
                "this server's failpoints cannot be listed harmlessly".into(),
            )),
        },
        Statement::KillExport(task) => judge(
            status(node, task) == Some(&ExportStatus::Killed),
            "the task is KILLED",
            "the task does not show KILLED",
        ),
        Statement::Export { replaces: old, .. } => {
            let is_known = |row: &ExportTask| {
                before.node(&step.node).is_some_and(|node| status(node, &row.key).is_some())
            };
            let is_new = |row: &&ExportTask| {
                ExportKey { transaction: old.transaction.clone(), ..row.key.clone() } == *old
                    && !is_known(row)
            };
            let new = node.export_tasks().iter().find(is_new);
            new.map(|row| Outcome::Done(format!("transaction {} has begun", row.key.transaction)))
                .ok_or(Outcome::NoEffect("no new task has appeared".into()))
        }
    }
}

/// A lock shows only in what it held back.
fn started(lock: Lock, before: Replica<'_>, now: Replica<'_>) -> Result<Outcome, Outcome> {
    let unverifiable = |why: &str| Outcome::Unverifiable(why.into());

    let parts = |replica: Replica<'_>| {
        replica
            .node
            .crowding()
            .iter()
            .find(|row| row.table == *replica.name())
            .map_or(0, |row| row.parts_in_table)
    };
    if lock == Lock::LogPulling && before.unpulled() > 0 {
        let moved = now.unpulled() < before.unpulled();
        return if moved {
            Ok(Outcome::Done("it pulls the log again".into()))
        } else {
            Err(Outcome::NoEffect("it has pulled nothing".into()))
        };
    }
    let Some(held) = before.listed().find(|entry| lock.holds(entry) && !entry.executing) else {
        let merges = lock == Lock::Merges
            && (parts(now) < parts(before) || now.work().any(|work| work.kind != WorkKind::Fetch));
        return Ok(if merges {
            Outcome::Done("it merges again".into())
        } else {
            unverifiable("nothing was queued behind the lock, and no table shows one")
        });
    };
    now.node.current(&Source::Queue).ok_or_else(|| unverifiable("its queue cannot be read"))?;
    match now.listed().find(|entry| entry.name == held.name) {
        None => Ok(Outcome::Done(format!("{held} has run"))),
        Some(entry) if entry.executing => Ok(Outcome::Done(format!("{held} is running"))),
        Some(entry) if entry.tries > held.tries && !entry.exception.is_empty() => {
            Ok(Outcome::Done(format!(
                "the lock is lifted, but {held} now fails: {}",
                brief(&entry.exception, 120)
            )))
        }
        Some(entry) if entry.tries > held.tries => {
            Ok(Outcome::Done(format!("{held} is being tried")))
        }
        // A few postponements may have come between the read and the statement.
        Some(entry)
            if entry.current_reason() == Some(Reason::Stopped(lock))
                && entry.postponed.since(before.node.clock()).as_secs() > 2 =>
        {
            Err(Outcome::NoEffect(format!("{held} is still postponed for it")))
        }
        Some(entry) if lock == Lock::Queues && entry.postponements == held.postponements => {
            Err(Outcome::NoEffect("the queue has not moved".into()))
        }
        Some(_) => Err(unverifiable(&format!("{held} has not been tried again yet"))),
    }
}

/// A migration goes on to copy parts by name, so every replica has to have the same ones.
pub async fn same_parts(gate: &Gate, remedy: &Remedy) -> Outcome {
    let deadline = Instant::now() + PROMPT.min(gate.wait);
    loop {
        let known = gate.watch.latest();
        let touched: Vec<_> =
            remedy.steps.iter().filter_map(|step| replica_of(&known.history, step)).collect();
        let sets = remedies::replica_sets(&known.history, &touched);
        let wanted: Vec<_> = sets
            .iter()
            .flatten()
            .map(|replica| (replica.id().clone(), replica.parts_source(None)))
            .collect();
        let history = gate.watch.read(wanted).await;
        let parts = |replica: &Replica<'_>| {
            history.node(replica.id())?.replica(replica.name())?.parts(None)
        };
        let differs =
            |set: &&Vec<Replica<'_>>| set.windows(2).any(|two| parts(&two[0]) != parts(&two[1]));
        let outcome = match (
            sets.iter().flatten().find(|replica| parts(replica).is_none()),
            sets.iter().find(differs),
        ) {
            (Some(unread), _) => {
                Outcome::Unverifiable(format!("the parts of {} cannot be read", unread.id()))
            }
            (None, Some(set)) => Outcome::NoEffect(format!(
                "part names differ between {}",
                list(set.iter().map(|replica| replica.id()))
            )),
            (None, None) => {
                return Outcome::Done("every replica of the shard has the same part names".into());
            }
        };
        if Instant::now() >= deadline {
            return outcome;
        }
        tokio::time::sleep(POLL).await;
    }
}

fn has_values(replica: Replica<'_>, values: &[(Setting, Option<u64>)]) -> bool {
    values.iter().all(|(setting, value)| replica.table.overrides.get(setting) == value.as_ref())
}

fn has_mutation(history: &History, step: &Step, id: &MutationId) -> Option<bool> {
    let replica = replica_of(history, step)?;
    replica
        .node
        .current(&Source::Mutations)
        .map(|_| replica.mutations().iter().any(|mutation| mutation.id == *id))
}

fn is_enabled(node: &NodeHistory, name: &FailpointName) -> Option<bool> {
    match node.current(&Source::Failpoints)? {
        Reading::Failpoints(all) => {
            Some(all.iter().any(|failpoint| failpoint.name == *name && failpoint.enabled))
        }
        _ => None,
    }
}

fn status<'a>(node: &'a NodeHistory, task: &ExportKey) -> Option<&'a ExportStatus> {
    node.export_tasks().iter().find(|row| row.key == *task).map(|row| &row.status)
}
