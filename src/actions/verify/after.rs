//! Whether a statement did what it was sent for.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    POLL, PROMPT, read_state, state,
    state::{export_status, has_mutation, has_values, is_enabled, is_running, queued},
};
use crate::{
    history::{History, Replica},
    model::{
        ExportKey, ExportStatus, ExportTask, Lock, Outcome, Reason, Remedy, Reply, Statement, Step,
        SyncMode, Unknown, WorkKind,
        text::{brief, list},
    },
    sources::Source,
    watch::Watch,
};

enum Effect {
    /// Nothing more is to be learnt.
    Final(Outcome),
    /// The outcome if nothing more happens.
    SoFar(Outcome),
}

fn done_if(holds: bool, done: &str, not_yet: &str) -> Effect {
    if holds {
        Effect::Final(Outcome::Done(done.into()))
    } else {
        Effect::SoFar(Outcome::NoEffect(not_yet.into()))
    }
}

fn done(what: String) -> Effect {
    Effect::Final(Outcome::Done(what))
}

/// What the reply alone says of a KILL EXPORT that killed nothing.
pub fn refusal_in(step: &Step, reply: &Reply) -> Option<Outcome> {
    if !matches!(step.statement, Statement::KillExport(_)) {
        return None;
    }
    match reply.kill_status.as_deref() {
        Some("waiting") => None,
        Some("cant_cancel") => Some(Outcome::Failed(
            "cant_cancel: the task has ended, or a commit is running; try again in a minute".into(),
        )),
        status => Some(Outcome::NoEffect(format!(
            "the server killed no task ({})",
            status.unwrap_or("nothing matched")
        ))),
    }
}

/// Reads the server until the effect shows, or time is up.
pub async fn outcome(watch: &Watch, step: &Step, before: &History, wait: Duration) -> Outcome {
    // Export rows are a mirror that may lag by a minute.
    let is_mirrored = matches!(step.statement, Statement::KillExport(_) | Statement::Export { .. });
    let deadline = Instant::now() + if is_mirrored { wait } else { PROMPT.min(wait) };
    loop {
        let (now, _) = read_state(watch, step).await;
        let unread = |unknown| {
            Effect::SoFar(Outcome::Unverifiable(format!("its effect cannot be read: {unknown}")))
        };
        match effect(step, before, &now).unwrap_or_else(unread) {
            Effect::Final(outcome) => return outcome,
            Effect::SoFar(outcome) if Instant::now() >= deadline => return outcome,
            Effect::SoFar(_) => sleep(if is_mirrored { 5 * POLL } else { POLL }).await,
        }
    }
}

fn effect<'a>(step: &Step, before: &'a History, now: &'a History) -> Result<Effect, Unknown<'a>> {
    let node = state::node(now, step)?;
    let (earlier, replica) = (|| state::existing(before, step), || state::existing(now, step));
    Ok(match &step.statement {
        Statement::Start(_, Lock::LogPulling) => pulls_again(earlier()?, replica()?)?,
        Statement::Start(_, Lock::DistributedSends) => {
            let table = replica()?.name();
            let is_blocked = node
                .distribution()
                .complete()?
                .iter()
                .any(|queue| queue.table == *table && queue.is_blocked);
            done_if(!is_blocked, "is_blocked is 0", "is_blocked is still 1")
        }
        Statement::Start(_, lock) => started(*lock, earlier()?, replica()?)?,
        Statement::Stop(..) => Effect::Final(Outcome::Unverifiable(
            "ClickHouse does not show whether a STOP is in force".into(),
        )),
        Statement::Configure(_, changes) => done_if(
            has_values(replica()?, changes),
            "the table has the new values",
            "the table has its old values",
        ),
        Statement::Sync(_, mode) => {
            let awaited: Vec<_> = queued(earlier()?)?
                .filter(|entry| mode.waits_for(&entry.kind))
                .map(|entry| &entry.name)
                .collect();
            match queued(replica()?)?.find(|entry| awaited.contains(&&entry.name)) {
                Some(entry) => Effect::SoFar(Outcome::NoEffect(format!("{entry} is still queued"))),
                None if *mode == SyncMode::Lightweight => {
                    done("no fetch or drop is left; queued merges stay".into())
                }
                None => done("its queue has drained".into()),
            }
        }
        Statement::KillMutation(_, id) => done_if(
            !has_mutation(replica()?, id)?,
            "the mutation is gone",
            "the mutation is still there",
        ),
        Statement::KillQuery(id) => done_if(
            !is_running(node, id)?,
            "the query has ended",
            "it is marked as cancelled, and still runs",
        ),
        Statement::RestartReplica(_) => {
            let is_read_only = replica()?.state().complete()?.is_some_and(|state| state.read_only);
            done_if(!is_read_only, "the replica is back, and writable", "the replica is read-only")
        }
        Statement::DisableFailpoint(_) if node.absence(&Source::Failpoints).is_some() => {
            Effect::Final(Outcome::Unverifiable(
                "this server's failpoints cannot be listed without disarming some".into(),
            ))
        }
        Statement::DisableFailpoint(name) => {
            done_if(!is_enabled(node, name)?, "it is disabled", "it is still enabled")
        }
        Statement::ListFailpoints => {
            Effect::Final(Outcome::Unverifiable("its answer is the list itself".into()))
        }
        Statement::KillExport(task) => done_if(
            export_status(node, task)? == Some(&ExportStatus::Killed),
            "the task is KILLED",
            "the task does not show KILLED",
        ),
        Statement::Export { replaces: old, .. } => {
            let known = state::node(before, step)?.export_tasks().complete()?;
            let is_new = |row: &&ExportTask| {
                ExportKey { transaction: old.transaction.clone(), ..row.key.clone() } == *old
                    && known.iter().all(|known| known.key != row.key)
            };
            match node.export_tasks().complete()?.iter().find(is_new) {
                Some(row) => done(format!("transaction {} has begun", row.key.transaction)),
                None => Effect::SoFar(Outcome::NoEffect("no new task has appeared".into())),
            }
        }
    })
}

fn nothing_was_held() -> Effect {
    Effect::Final(Outcome::Unverifiable(
        "nothing was queued behind the STOP, and ClickHouse does not show whether one is in force"
            .into(),
    ))
}

fn pulls_again<'a>(before: Replica<'a>, now: Replica<'a>) -> Result<Effect, Unknown<'a>> {
    now.node.peers(now.name().clone()).complete()?;
    Ok(match before.unpulled() {
        0 => nothing_was_held(),
        behind => {
            done_if(now.unpulled() < behind, "it pulls the log again", "it has pulled nothing")
        }
    })
}

/// A lock shows only in what it held back.
fn started<'a>(lock: Lock, before: Replica<'a>, now: Replica<'a>) -> Result<Effect, Unknown<'a>> {
    let Some(held) = queued(before)?.find(|entry| lock.holds(entry) && !entry.executing) else {
        let has_merged = now.parts(None).complete()?.len() < before.parts(None).complete()?.len();
        let merges = lock == Lock::Merges
            && (has_merged || now.fresh_work().any(|work| work.kind != WorkKind::Fetch));
        return Ok(if merges { done("it merges again".into()) } else { nothing_was_held() });
    };
    let Some(entry) = queued(now)?.find(|entry| entry.name == held.name) else {
        return Ok(done(format!("{held} has run")));
    };
    // A few postponements may have come between the read and the statement.
    let is_still_postponed = entry.current_reason() == Some(Reason::Stopped(lock))
        && entry.postponed.since(before.node.clock()).as_secs() > 2;
    Ok(if entry.executing {
        done(format!("{held} is running"))
    } else if entry.tries > held.tries && !entry.exception.is_empty() {
        done(format!("the STOP has ended, but {held} now fails: {}", brief(&entry.exception, 120)))
    } else if entry.tries > held.tries {
        done(format!("{held} is being tried"))
    } else if is_still_postponed {
        Effect::SoFar(Outcome::NoEffect(format!("{held} is still postponed for it")))
    } else if lock == Lock::Queues && entry.postponements == held.postponements {
        Effect::SoFar(Outcome::NoEffect("the queue has not moved".into()))
    } else {
        Effect::SoFar(Outcome::Unverifiable(format!("{held} has not been tried again yet")))
    })
}

/// A migration goes on to copy parts by name, so every replica has to have the same ones.
pub async fn same_parts(watch: &Watch, remedy: &Remedy, wait: Duration) -> Outcome {
    let deadline = Instant::now() + PROMPT.min(wait);
    loop {
        let known = watch.history();
        let reads = |replica: &Replica<'_>| {
            [Source::Tables, replica.parts_source(None)]
                .map(|source| (replica.id().clone(), source))
        };
        let wanted: Vec<_> = sets(&known, remedy).iter().flatten().flat_map(reads).collect();
        let history = watch.read(wanted).await;
        let outcome = match sets(&history, remedy)
            .iter()
            .map(|set| differing(set))
            .find_map(Result::transpose)
        {
            None => {
                return Outcome::Done("every replica of the shard has the same part names".into());
            }
            Some(Ok(nodes)) => Outcome::NoEffect(format!("part names differ between {nodes}")),
            Some(Err(unknown)) => {
                Outcome::Unverifiable(format!("part names cannot be compared: {unknown}"))
            }
        };
        if Instant::now() >= deadline {
            return outcome;
        }
        sleep(POLL).await;
    }
}

fn sets<'a>(history: &'a History, remedy: &Remedy) -> Vec<Vec<Replica<'a>>> {
    history.replica_sets(
        &remedy.steps.iter().filter_map(|step| history.target_of(step)).collect::<Vec<_>>(),
    )
}

/// The set's nodes, if their part names differ.
fn differing<'a>(set: &[Replica<'a>]) -> Result<Option<String>, Unknown<'a>> {
    let mut lists = BTreeSet::new();
    for replica in set {
        lists.insert(
            replica.parts(None).complete()?.iter().map(|part| &part.name).collect::<Vec<_>>(),
        );
    }
    Ok((lists.len() > 1).then(|| list(set.iter().map(|replica| replica.id()))))
}

/// In a Replicated database, an ALTER that applied here still reports the error of a peer.
pub async fn has_changed_settings(watch: &Watch, step: &Step) -> bool {
    let Statement::Configure(_, changes) = &step.statement else { return false };
    let (now, _) = read_state(watch, step).await;
    now.target_of(step).is_some_and(|replica| has_values(replica, changes))
}
