//! STOP locks. No system table shows them, so each is inferred from the marks that it leaves.

use std::time::Duration;

use strum::IntoEnumIterator;

use crate::{
    history::Replica,
    model::{
        Engine, Entry, Lock, Logged, QueryKind, QueueGroup, Reason, ServerTime, WorkKind, seconds,
        text::span,
    },
};

/// DROP and REPLACE PARTITION cancel merges for a moment too, and leave the same reason.
const PASSING: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub enum LockState<'a> {
    Stopped(Stop<'a>),
    /// A merge is running, so there is no STOP.
    Merging,
    /// The latest word in `query_log` is this START.
    Started(&'a Logged),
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

/// Infers a STOP from either of two marks: it is the latest word in `query_log`, or an entry is
/// still being postponed for it. Work that has run since then overrules both.
pub fn stop_on(replica: Replica<'_>, lock: Lock) -> Option<Stop<'_>> {
    if replica.table.engine == Engine::Shared || !lock.applies_to(replica.table.engine) {
        return None;
    }
    let order = last_order(replica, lock);
    // No entry is ever postponed for the other locks, so only query_log can show them.
    if order.is_none() && !matches!(lock, Lock::Merges | Lock::TtlMerges | Lock::Fetches) {
        return None;
    }
    let (sent, lifted) = match order {
        Some(order) if order.query.kind == QueryKind::Stop(lock) => (Some(order), None),
        order => (None, order.map(|order| order.at)),
    };
    let is_postponed = |group: &&QueueGroup| {
        group.oldest().and_then(Entry::current_reason) == Some(Reason::Stopped(lock))
    };
    let mut postponed = replica.queue().fresh_rows().iter().filter(is_postponed).peekable();
    if sent.is_none() && postponed.peek().is_none() {
        return None;
    }

    // Times are whole seconds, and work that a STOP cancels began just before it.
    let ran = last_sign_of_running(replica, lock);
    let logged = sent.filter(|order| ran <= order.at);
    let is_after_lift = |at: ServerTime| match lifted {
        None => true,
        Some(lifted) if at == lifted => replica.node.age(lifted) > PASSING && ran < lifted,
        Some(lifted) => at > lifted,
    };
    let has_lasted = |entry: &&Entry| {
        lock != Lock::Merges
            || logged.is_some()
            || replica.node.age(entry.created) >= PASSING
            || replica.has_freeze_settings()
    };
    let witness = postponed
        .filter(|group| group.last_postponement >= ran && is_after_lift(group.last_postponement))
        .filter_map(QueueGroup::oldest)
        .find(has_lasted);
    (witness.is_some() || logged.is_some()).then_some(Stop { lock, replica, witness, logged })
}

pub fn stopped_locks(replica: Replica<'_>) -> Vec<Lock> {
    Lock::iter().filter(|&lock| stop_on(replica, lock).is_some()).collect()
}

pub fn merge_lock(replica: Replica<'_>) -> LockState<'_> {
    if let Some(stop) = stop_on(replica, Lock::Merges) {
        return LockState::Stopped(stop);
    }
    if replica.fresh_work().any(|work| work.kind != WorkKind::Fetch) {
        return LockState::Merging;
    }
    match last_order(replica, Lock::Merges) {
        Some(order) if order.query.kind == QueryKind::Start(Lock::Merges) => {
            LockState::Started(order)
        }
        _ => LockState::Unknown,
    }
}

/// The latest STOP or START that covers the table, or reload of it, since the server started.
pub fn last_order(replica: Replica<'_>, lock: Lock) -> Option<&Logged> {
    let log = Some(replica.node.query_log().fresh_rows()).filter(|log| !log.is_empty())?;
    let started = replica.node.pulse().last_known()?.started().minus(Duration::from_secs(1));
    let mut since_start = log.iter().rev().take_while(|logged| logged.at >= started);
    since_start.find(|Logged { query, .. }| {
        [QueryKind::Stop(lock), QueryKind::Start(lock), QueryKind::Reload, QueryKind::Drop]
            .contains(&query.kind)
            && query.table.as_ref().is_none_or(|table| table == replica.name())
    })
}

/// When something last got past the place where this lock would have stopped it.
fn last_sign_of_running(replica: Replica<'_>, lock: Lock) -> ServerTime {
    let queued = replica.queue().fresh_rows().iter().filter_map(|group| {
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
    let running = replica.fresh_work().filter(|work| match lock {
        Lock::Merges => work.kind != WorkKind::Fetch,
        Lock::TtlMerges => work.is_ttl,
        Lock::Fetches => work.kind == WorkKind::Fetch,
        Lock::Sends | Lock::Queues | Lock::LogPulling | Lock::Moves | Lock::DistributedSends => {
            false
        }
    });
    let pulled =
        replica.fresh_state().filter(|_| lock == Lock::LogPulling).map(|state| state.pulled);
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
                "{} sent {}STOP {lock} to {} at {} ({} ago{})",
                if logged.user.is_empty() {
                    "an ON CLUSTER task".into()
                } else {
                    format!("user {}", logged.user)
                },
                if self.is_server_wide() { "a server-wide " } else { "" },
                node.id,
                logged.at.date_and_time(),
                span(node.age(logged.at)),
                if logged.user.is_empty() {
                    String::new()
                } else {
                    format!(", from {}", logged.address)
                },
            ),
            None => format!("query_log on {} does not show who sent STOP {lock}", node.id),
        };
        witness.into_iter().chain([sender]).collect()
    }
}
