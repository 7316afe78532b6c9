//! SYSTEM START. No table shows a lock, so it is verified by what it held back.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    diagnosis::stop_on,
    history::Replica,
    model::{
        Lock, NodeId, Outcome, Reason, Reply, Statement, TableName, Unknown, WorkKind, text::brief,
    },
    sources::Source,
    sql::quote,
};

pub struct Start<'s>(pub &'s TableName, pub Lock);

impl Operation for Start<'_> {
    fn request(&self) -> Wire {
        let Self(table, lock) = self;
        Wire::new(
            format!("SYSTEM START {lock} {}", quote::table(table)),
            Pace::Prompt,
            Needs::Table,
        )
        .granted(&format!("SYSTEM {lock}"), table)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        let work = match self.1 {
            Lock::Merges => Waiting::MERGES,
            Lock::TtlMerges => &[Waiting::QueuedMerges, Waiting::NewMerges],
            Lock::Fetches => Waiting::QUEUE,
            Lock::Queues | Lock::LogPulling => Waiting::EVERYTHING,
            Lock::Moves | Lock::DistributedSends => &[],
            Lock::Sends => {
                return at
                    .peers()
                    .into_iter()
                    .map(|peer| Effect::Releases(peer, Waiting::QUEUE))
                    .collect();
            }
        };
        vec![Effect::Releases(replica, work)]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let table = || self.0.clone();
        match self.1 {
            Lock::LogPulling => at.here([Source::Peers(table())]),
            Lock::DistributedSends => at.here([Source::Distribution]),
            _ => at.here([Source::TableQueue(table()), Source::Work, Source::Parts(table(), None)]),
        }
    }

    fn precondition<'a>(&self, _: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        match self.1 {
            Lock::LogPulling => pulls_again(before.replica()?, now.replica()?),
            Lock::DistributedSends => {
                let (table, queues) =
                    (now.replica()?.name(), now.node()?.distribution().complete()?);
                let is_blocked =
                    queues.iter().any(|queue| queue.table == *table && queue.is_blocked);
                Ok(Reached::done_if(!is_blocked, "is_blocked is 0", "is_blocked is still 1"))
            }
            lock => queue_moves(lock, before, now),
        }
    }

    fn recovery(&self, before: Option<Replica<'_>>) -> Recovery {
        match before.and_then(|replica| stop_on(replica, self.1)) {
            Some(_) => Recovery::Undo(Statement::Stop(self.0.clone(), self.1)),
            None => Recovery::NothingToUndo,
        }
    }
}

const NOTHING_WAS_HELD: &str =
    "nothing was queued behind the STOP, and ClickHouse does not show whether one is in force";

fn pulls_again<'a>(before: Replica<'a>, now: Replica<'a>) -> Result<Reached, Unknown<'a>> {
    now.node.peers(now.name().clone()).complete()?;
    Ok(match before.unpulled() {
        0 => Reached::unverifiable(NOTHING_WAS_HELD),
        behind => Reached::done_if(
            now.unpulled() < behind,
            "it pulls the log again",
            "it has pulled nothing",
        ),
    })
}

fn queue_moves<'a>(lock: Lock, before: At<'a>, now: At<'a>) -> Result<Reached, Unknown<'a>> {
    let Some(held) = before.queued()?.find(|entry| lock.holds(entry) && !entry.executing) else {
        let (before, now) = (before.replica()?, now.replica()?);
        let has_merged = now.parts(None).complete()?.len() < before.parts(None).complete()?.len();
        let is_merging = now.fresh_work().any(|work| work.kind != WorkKind::Fetch);
        if lock == Lock::Merges && (has_merged || is_merging) {
            return Ok(Reached::done("it merges again"));
        }
        return Ok(Reached::unverifiable(NOTHING_WAS_HELD));
    };
    let Some(entry) = now.queued()?.find(|entry| entry.name == held.name) else {
        return Ok(Reached::done(format!("{held} has run")));
    };
    // A few postponements may have come between the read and the statement.
    let is_still_postponed = entry.current_reason() == Some(Reason::Stopped(lock))
        && entry.postponed.since(before.node()?.clock()).as_secs() > 2;
    Ok(if entry.executing {
        Reached::done(format!("{held} is running"))
    } else if entry.tries > held.tries && !entry.exception.is_empty() {
        Reached::done(format!(
            "the STOP has ended, but {held} now fails: {}",
            brief(&entry.exception, 120)
        ))
    } else if entry.tries > held.tries {
        Reached::done(format!("{held} is being tried"))
    } else if is_still_postponed {
        Reached::not_yet(format!("{held} is still postponed for it"))
    } else if lock == Lock::Queues && entry.postponements == held.postponements {
        Reached::not_yet("the queue has not moved")
    } else {
        Reached::SoFar(Outcome::Unverifiable(format!("{held} has not been tried again yet")))
    })
}
