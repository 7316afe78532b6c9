//! STOP locks. No system table shows them, so each is inferred from the marks that it leaves.

use std::time::Duration;

use crate::model::{
    Engine, Entry, Lock, Logged, QueryKind, QueueGroup, Reason, Replica, ServerTime, WorkKind,
    seconds, text::span,
};

/// DROP and REPLACE PARTITION cancel merges for a moment too, and leave the same reason.
const PASSING: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum LockState {
    Stopped(Vec<String>),
    Running(String),
    Unknown,
}

/// The evidence that a lock is held.
#[derive(Clone, Copy, Debug)]
pub struct Stop<'a> {
    pub lock: Lock,
    pub replica: Replica<'a>,
    /// An entry that was postponed for it.
    pub witness: Option<&'a Entry>,
    pub logged: Option<&'a Logged>,
}

pub fn stop_on(replica: Replica<'_>, lock: Lock) -> Option<Stop<'_>> {
    if replica.table.engine == Engine::Shared
        || (lock.needs_replication() && replica.table.registration.is_none())
    {
        return None;
    }
    let order = last_order(replica, lock);
    let ran = last_sign_of_running(replica, lock);
    // Times are whole seconds, and work that a STOP cancels began just before it.
    let logged = order.filter(|order| order.query.kind == QueryKind::Stop(lock) && ran <= order.at);
    let lifted =
        order.filter(|order| order.query.kind != QueryKind::Stop(lock)).map(|order| order.at);
    let postponing = replica.queue().iter().filter(|group| {
        group.oldest().and_then(Entry::current_reason) == Some(Reason::Stopped(lock))
            && group.last_postponement >= ran
            && lifted.is_none_or(|lifted| {
                group.last_postponement > lifted
                    || (group.last_postponement == lifted
                        && replica.node.age(lifted) > PASSING
                        && ran < lifted)
            })
    });
    let witness = postponing.filter_map(QueueGroup::oldest).find(|entry| {
        logged.is_some()
            || replica.has_freeze_settings()
            || lock != Lock::Merges
            || replica.node.age(entry.created) >= PASSING
    });
    (witness.is_some() || logged.is_some()).then_some(Stop { lock, replica, witness, logged })
}

/// The latest STOP or START that covers the table, or reload of it, since the server started.
pub fn last_order(replica: Replica<'_>, lock: Lock) -> Option<&Logged> {
    let started = replica.node.pulse()?.started().minus(Duration::from_secs(1));
    let mut since_start = replica.node.log().iter().rev().take_while(|logged| logged.at >= started);
    since_start.find(|Logged { query, .. }| {
        [QueryKind::Stop(lock), QueryKind::Start(lock), QueryKind::Reload].contains(&query.kind)
            && query.table.as_ref().is_none_or(|table| table == replica.name())
    })
}

/// When something last got past the place where this lock would have stopped it.
fn last_sign_of_running(replica: Replica<'_>, lock: Lock) -> ServerTime {
    let queued = replica.queue().iter().filter_map(|group| {
        let entry = group.oldest().filter(|entry| lock.holds(entry))?;
        let checked_after_the_lock = matches!(
            entry.current_reason(),
            Some(
                Reason::FetchPoolFull
                    | Reason::FetchThrottled
                    | Reason::TooLarge
                    | Reason::TtlPoolFull
            )
        );
        let postponed =
            (lock == Lock::Queues || checked_after_the_lock).then_some(group.last_postponement);
        Some(group.last_attempt.max(postponed.unwrap_or_default()))
    });
    let running = replica.work().filter(|work| match lock {
        Lock::Merges => work.kind != WorkKind::Fetch,
        Lock::TtlMerges => work.is_ttl,
        Lock::Fetches => work.kind == WorkKind::Fetch,
        _ => false,
    });
    let pulled = replica.state().filter(|_| lock == Lock::LogPulling).map(|state| state.pulled);
    let began = running.map(|work| replica.node.clock().minus(seconds(work.elapsed + 1.0)));
    queued.chain(began).chain(pulled).max().unwrap_or_default()
}

impl Stop<'_> {
    pub fn is_server_wide(&self) -> bool {
        self.logged.is_some_and(|logged| logged.query.table.is_none())
    }

    pub fn evidence(&self) -> Vec<String> {
        let (node, lock) = (self.replica.node, self.lock);
        let witness = self
            .witness
            .map(|entry| format!("{} postpones {entry}: \"{}\"", node.id, &*entry.reason));
        let sender = match self.logged {
            Some(logged) => format!(
                "{} sent {}STOP {lock} to {} at {} ({} ago, from {})",
                if logged.user.is_empty() { "an ON CLUSTER task" } else { &logged.user },
                if self.is_server_wide() { "a server-wide " } else { "" },
                node.id,
                logged.at.date_and_time(),
                span(node.age(logged.at)),
                logged.address,
            ),
            None => format!("query_log on {} does not show who sent STOP {lock}", node.id),
        };
        witness.into_iter().chain([sender]).collect()
    }
}
