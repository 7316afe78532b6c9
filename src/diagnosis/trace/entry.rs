//! Why one queue entry has not finished.

use std::borrow::Cow;

use super::{Trace, backlog, causes, failure, label, work};
use crate::{
    diagnosis::{
        docket::Cause,
        inquiry::{Inquiry, RATE_WINDOW},
        kind::Kind,
        locks::stop_on,
    },
    history::Replica,
    model::{
        Entry, EntryType, Lock, PartName, Reason, ReplicaName, Setting, Trend, Work, WorkKind,
        text::brief,
    },
    sources::{Source, queue},
};

/// Longer chains are cycles.
const LONGEST_CHAIN: u8 = 8;

pub fn trace<'a>(inquiry: &Inquiry<'a>, replica: Replica<'a>, entry: &'a Entry) -> Trace<'a> {
    Suspect { inquiry, replica, entry, depth: 0 }.trace()
}

#[derive(Clone, Copy)]
pub struct Suspect<'i, 'a> {
    pub inquiry: &'i Inquiry<'a>,
    pub replica: Replica<'a>,
    pub entry: &'a Entry,
    depth: u8,
}

impl<'a> Suspect<'_, 'a> {
    fn trace(self) -> Trace<'a> {
        if let Some(cause) = causes::read_only_cause(self.replica) {
            return Trace::stuck("the replica is read-only", cause);
        }
        if self.entry.executing {
            return self.executing();
        }
        let reason = self.entry.current_reason();
        if let Some(stopped) = self.stopped(reason) {
            return stopped;
        }
        match reason {
            None | Some(Reason::Backoff) if !self.entry.exception.is_empty() => {
                failure::trace(self)
            }
            None | Some(Reason::Backoff | Reason::Stopped(_)) => self.silent(),
            Some(reason) => match reason.plain_words() {
                Some(why) => self.postponed(reason, why).unwrap_or_else(|| self.by_progress(why)),
                None => self.by_progress(self.entry.reason.to_string()),
            },
        }
    }

    /// The trace of an entry that this one waits for.
    pub fn through(self, replica: Replica<'a>, entry: &'a Entry, why: &'static str) -> Trace<'a> {
        if self.depth == LONGEST_CHAIN {
            return self.by_progress(why);
        }
        Self { replica, entry, depth: self.depth + 1, ..self }
            .trace()
            .behind(label(replica, entry), why)
    }

    pub fn age(self) -> std::time::Duration {
        self.replica.node.age(self.entry.created)
    }

    fn executing(self) -> Trace<'a> {
        let running = self.replica.fresh_work().find(|work| work.part == self.entry.part);
        if let Some(cause) =
            running.and_then(|work| work::hung(self.inquiry, self.replica.node, work))
        {
            return Trace::stuck("running, with no progress", cause);
        }
        // A merge that dies and restarts is always "executing". Errors of fetching say
        // nothing of an attempt that has got as far as moving data.
        if !self.entry.exception.is_empty()
            && (running.is_none() || !failure::is_about_fetching(self.entry))
        {
            return failure::trace(self);
        }
        let running_for = self.replica.node.age(self.entry.attempted);
        if running.is_none()
            && self.replica.work().is_complete()
            && running_for >= self.inquiry.stuck_after
            && self.is_stalled()
        {
            let kind = if self.entry.kind.is_fetch() { Kind::FetchHung } else { Kind::MergeHung };
            let detail = format!("{} is executing, yet moves no data", self.entry);
            let holders =
                |work: &Work| (work.kind == WorkKind::Fetch) == self.entry.kind.is_fetch();
            let queued_in_pool =
                work::pool(self.inquiry, self.replica.node, "waits for a thread", holders);
            let hung = || {
                Trace::stuck(
                    "running, with no progress",
                    Cause::of_node(kind, self.replica, detail),
                )
            };
            return queued_in_pool.unwrap_or_else(hung);
        }
        Trace::passing("running")
    }

    fn stopped(self, reason: Option<Reason>) -> Option<Trace<'a>> {
        let locks = [Lock::Queues, Lock::Merges, Lock::TtlMerges, Lock::Fetches];
        let mut stops = locks
            .into_iter()
            .filter(|lock| lock.holds(self.entry))
            .filter_map(|lock| stop_on(self.replica, lock));
        // query_log lags, so on its word alone a new entry gets a moment to run.
        let stop = stops.find(|stop| {
            stop.witness.is_some()
                || reason == Some(Reason::Stopped(stop.lock))
                || self.age().as_secs() >= 2
        })?;
        let why = if stop.lock == Lock::Queues {
            Some("the queue is stopped")
        } else {
            Reason::Stopped(stop.lock).plain_words()
        };
        Some(Trace::stuck(why?, causes::lock_cause(stop)))
    }

    /// `None` when the reason leads nowhere, so that only progress can tell.
    fn postponed(self, reason: Reason, why: &'static str) -> Option<Trace<'a>> {
        let pool = |uses: fn(&Work) -> bool| work::pool(self.inquiry, self.replica.node, why, uses);
        let here = |blocker: Option<&'a Entry>| Some(self.through(self.replica, blocker?, why));
        match reason {
            Reason::AwaitsPart | Reason::AwaitsPatch => here(self.named_blocker()),
            Reason::AwaitsDrop => {
                here(self.named_blocker().or_else(|| self.find(|other| other.kind.is_drop())))
            }
            Reason::AwaitsAlter | Reason::AwaitsMetadata => self.earlier_alter(why),
            Reason::AwaitsPeer => self.chosen_peer(why),
            Reason::FetchPoolFull | Reason::FetchThrottled => {
                // Between two short fetches the pool looks idle, while the node's queue drains.
                pool(|work| work.kind == WorkKind::Fetch)
                    .or_else(|| self.is_node_draining().then(|| Trace::passing(why)))
            }
            Reason::TtlPoolFull
                if self.entry.reason.trim_end_matches('.').ends_with("maximum 0") =>
            {
                Some(self.limited(why, "max_number_of_merges_with_ttl_in_pool is 0"))
            }
            Reason::TtlPoolFull => pool(|work| work.is_ttl),
            Reason::TooLarge => pool(|work| work.kind != WorkKind::Fetch)
                .or_else(|| self.too_large_for_idle_pool(why)),
            _ => None,
        }
    }

    /// Another entry on this replica, asking for the whole queue if the sample has none.
    fn find(self, wanted: impl Fn(&Entry) -> bool) -> Option<&'a Entry> {
        let is_it = |other: &&Entry| other.name != self.entry.name && wanted(other);
        self.replica.fresh_entries().filter(is_it).min_by_key(|other| other.sequence()).or_else(
            || {
                // Young waits are the normal state of a busy table, and not worth the read.
                if self.replica.has_unlisted_entries() && self.age() >= self.inquiry.grace() {
                    self.inquiry
                        .need(self.replica.node, Source::Entries(self.replica.name().clone()));
                }
                self.replica.all_fresh_entries().find(is_it)
            },
        )
    }

    /// The entry that the reason names, by its own name or by its part's.
    fn named_blocker(self) -> Option<&'a Entry> {
        let words: Vec<_> =
            self.entry.reason.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
        self.find(|other| {
            let makes_named_part =
                words.contains(&&*other.part) && (other.executing || other.part != self.entry.part);
            words.contains(&&*other.name) || (!other.part.is_empty() && makes_named_part)
        })
        .or_else(|| {
            // A source may be on its way as part of a larger one.
            let mut named = words.iter().map(|&word| PartName::from(word));
            let source = named.find(|part| part.is_well_formed() && *part != self.entry.part)?;
            self.find(|other| {
                other.sequence() < self.entry.sequence() && other.part.covers(&source)
            })
        })
    }

    fn earlier_alter(self, why: &'static str) -> Option<Trace<'a>> {
        let earlier = |kind: EntryType| {
            self.find(|other| other.kind == kind && other.sequence() < self.entry.sequence())
        };
        let rewriting = || {
            self.find(|other| {
                other.kind == EntryType::MutatePart && !other.reason.contains("alter")
            })
        };
        if let Some(blocker) = earlier(EntryType::AlterMetadata)
            .or_else(|| earlier(EntryType::MutatePart))
            .or_else(rewriting)
        {
            return Some(self.through(self.replica, blocker, why));
        }
        // An ALTER's own mutation is made with it; one that is older belongs to an earlier ALTER.
        if self
            .replica
            .mutations()
            .fresh_rows()
            .iter()
            .any(|mutation| mutation.created < self.entry.created)
        {
            return Some(Trace::passing("waits for an earlier ALTER's mutation"));
        }
        if !self.replica.mutations().is_complete() {
            return None;
        }
        let detail =
            format!("the earlier ALTER is in no queue and no mutation on {}", self.replica.id());
        self.is_stalled()
            .then(|| Trace::stuck(why, Cause::of_table(Kind::AlterOrphaned, self.replica, detail)))
    }

    fn chosen_peer(self, why: &'static str) -> Option<Trace<'a>> {
        let is_named = |name: &ReplicaName| {
            self.entry.reason.split(' ').any(|word| word.trim_matches(['\'', '.', ',']) == &**name)
        };
        let absentees = self.inquiry.absentees(self.replica);
        if let Some(absentee) = absentees.iter().find(|absentee| is_named(absentee.name)) {
            return Some(Trace::stuck(
                why,
                causes::absence_cause(Kind::ReplicaInactive, self.replica, absentee),
            ));
        }
        let peers = self.inquiry.history.replica_set(self.replica);
        let peer = peers
            .into_iter()
            .find(|&peer| peer != self.replica && peer.replica_name().is_some_and(is_named))?;
        Some(self.through(
            peer,
            peer.all_fresh_entries().find(|other| other.part == self.entry.part)?,
            why,
        ))
    }

    /// With nothing running, the limit comes from the disk or from a setting.
    fn too_large_for_idle_pool(self, why: &'static str) -> Option<Trace<'a>> {
        let node = self.replica.node;
        // Between two short merges the pool looks idle too.
        let head = self
            .head()
            .filter(|head| head.since_change().is_none_or(|quiet| quiet >= self.inquiry.grace()));
        if head.is_none() || self.age() < self.inquiry.grace() {
            return None;
        }
        let needed = size_in(&self.entry.reason);
        let setting =
            self.replica.setting(Setting::MaxBytesToMergeAtMaxSpaceInPool).map(|set| set.value);
        let short_of_space = node
            .disks()
            .fresh_rows()
            .iter()
            .any(|disk| needed.is_some_and(|needed| disk.unreserved / 2 < needed));
        Some(match setting {
            _ if short_of_space => Trace::stuck(why, causes::disk_cause(self.replica)),
            Some(limit)
                if self.entry.kind == EntryType::MergeParts
                    && needed.is_some_and(|needed| limit < needed) =>
            {
                self.limited(
                    why,
                    &format!("{} is {limit}", Setting::MaxBytesToMergeAtMaxSpaceInPool),
                )
            }
            _ if self.entry.kind == EntryType::MutatePart
                && !node.disks().fresh_rows().is_empty() =>
            {
                self.limited(why, "the pool has fewer slots than a mutation needs free")
            }
            _ => Trace::stuck(why, causes::disk_cause(self.replica)),
        })
    }

    fn limited(self, why: &'static str, limit: &str) -> Trace<'a> {
        Trace::stuck(
            why,
            Cause::of_table(
                Kind::MergeLimit,
                self.replica,
                format!("{limit} on {}", self.replica.id()),
            ),
        )
    }

    /// No reason and no exception.
    fn silent(self) -> Trace<'a> {
        let retries = self.entry.tries >= failure::REPEATS;
        // Until 2025, a merge that nobody could serve recorded no exception.
        if retries
            && self.entry.kind == EntryType::MergeParts
            && self.replica.is_halted_by(Setting::AlwaysFetchMergedPart)
        {
            return failure::missing_part(self);
        }
        let why = if retries { "retried, with no error recorded" } else { "waits its turn" };
        let turn = self.replica.fresh_entries().find(|other| other.executing);
        let slot = || {
            let uses_pool =
                |work: &Work| (work.kind == WorkKind::Fetch) == self.entry.kind.is_fetch();
            work::pool(self.inquiry, self.replica.node, why, uses_pool)
                .filter(|_| self.entry.tries > 0)
        };
        turn.map(|other| self.through(self.replica, other, why))
            .or_else(slot)
            .unwrap_or_else(|| self.by_progress(why))
    }

    pub fn by_progress(self, why: impl Into<Cow<'static, str>>) -> Trace<'a> {
        if !self.is_stalled() {
            return Trace::passing(why);
        }
        let (replica, entry) = (self.replica, self.entry);
        let looked_at = replica
            .queue()
            .fresh_rows()
            .iter()
            .map(|group| group.last_attempt.max(group.last_postponement))
            .max();
        let neglected = looked_at
            .is_none_or(|at| !at.is_set() || replica.node.age(at) >= self.inquiry.stuck_after);
        if neglected
            && entry.current_reason().is_none_or(|reason| matches!(reason, Reason::Stopped(_)))
        {
            let detail = format!("nothing works on the queue of {}", replica.id());
            return Trace::stuck(
                "never tried, with no reason",
                Cause::of_table(Kind::QueueIdle, replica, detail),
            );
        }
        let why = why.into();
        let said = if entry.current_reason().is_some() { &entry.reason } else { &*why };
        let cause = Cause::of_table(
            Kind::EntryStuck,
            replica,
            format!("no progress: {}", brief(said, 300)),
        );
        Trace::stuck(why, cause)
    }

    fn is_node_draining(self) -> bool {
        let trend = self.replica.node.trend(queue::first_fetches());
        match trend.map(|trend| (trend.since_change(), trend.watched())) {
            Some((Some(quiet), _)) => quiet < self.inquiry.stuck_after,
            _ => false,
        }
    }

    fn head(self) -> Option<&'a Trend> {
        self.replica.node.trend(queue::head(self.replica.name(), &self.entry.kind))
    }

    pub fn is_stalled(self) -> bool {
        if self.age() < self.inquiry.stuck_after {
            return false;
        }
        // In a short queue the size says little: other entries come and go past a stuck one.
        let long = backlog(self.replica, self.entry).filter(|trend| trend.latest() >= 10);
        let draining =
            long.and_then(|trend| trend.rate(RATE_WINDOW)).is_some_and(|rate| rate < 0.0);
        !draining && self.inquiry.is_stalled(self.replica.node, self.age(), self.head())
    }
}

/// The first size in a reason such as `source parts size (1.50 GiB) is greater than …`.
fn size_in(reason: &str) -> Option<u64> {
    let (_, rest) = reason.split_once("size (")?;
    let (number, unit) = rest.split_once(')')?.0.split_once(' ')?;
    let power =
        ["B", "KiB", "MiB", "GiB", "TiB"].iter().zip(0..).find(|(name, _)| **name == unit)?.1;
    Some((number.parse::<f64>().ok()? * 1024_f64.powi(power)) as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_size_in_a_reason_is_read(mib in 0..1024u64, noise in "[^(]*") {
            let reason = format!("{noise} source parts size ({mib}.00 MiB) is greater (1.00 B)");
            prop_assert_eq!(super::size_in(&reason), Some(mib << 20));
            prop_assert_eq!(super::size_in(&noise), None);
        }
    }
}
