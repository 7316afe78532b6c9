//! How a number moved while it was watched. Progress, not size, tells stuck from slow.

use std::{collections::VecDeque, time::Duration};

use super::{
    EntryName, EntryType, Moment, MutationId, PartName, Reading, TableName, TransactionId,
};

/// A number that is followed from one reading of a source to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gauge {
    /// How many entries of a type are queued.
    Backlog(TableName, EntryType),
    /// Which entry of a type is first in line.
    Head(TableName, EntryType),
    Postponements(TableName, EntryName),
    /// How far a merge, fetch or upload has come.
    Work(TableName, PartName),
    PartsToMutate(TableName, MutationId),
    /// Moves while the server uploads anything, and so bridges the pause between two parts.
    Uploading,
    ExportErrors(TableName, TransactionId),
    /// How many of an export's parts are uploaded.
    ExportedParts(TableName, TransactionId),
}

impl Reading {
    /// Calls `note` once for each gauge in this reading.
    pub(super) fn gauges(&self, mut note: impl FnMut(Gauge, u64)) {
        match self {
            Self::Queue(groups) => {
                for groups in groups.chunk_by(|a, b| a.table == b.table) {
                    let table = || groups[0].table.clone();
                    let mut by_type = std::collections::BTreeMap::new();
                    for group in groups {
                        let Some(oldest) = group.oldest() else { continue };
                        let (size, head) = by_type.entry(&oldest.kind).or_insert((0, u64::MAX));
                        *size = group.count.saturating_add(*size);
                        *head = oldest.sequence().min(*head);
                        for entry in &group.entries {
                            let gauge = Gauge::Postponements(table(), entry.name.clone());
                            note(gauge, entry.postponements.into());
                        }
                    }
                    for (kind, (size, head)) in by_type {
                        note(Gauge::Backlog(table(), kind.clone()), size);
                        note(Gauge::Head(table(), kind.clone()), head);
                    }
                }
            }
            Self::Work(all) => {
                for work in all {
                    note(Gauge::Work(work.table.clone(), work.part.clone()), work.bytes);
                }
            }
            Self::Uploads(all) => {
                note(
                    Gauge::Uploading,
                    all.iter().fold(0, |sum, upload| upload.rows_read.wrapping_add(sum)),
                );
                for upload in all {
                    note(Gauge::Work(upload.source.clone(), upload.part.clone()), upload.rows_read);
                }
            }
            Self::Mutations(all) => {
                for each in all {
                    let gauge = Gauge::PartsToMutate(each.table.clone(), each.id.clone());
                    note(gauge, each.parts_to_do);
                }
            }
            Self::Exports(exports) => {
                for task in &exports.tasks {
                    let (table, id) = (&task.key.source, &task.key.transaction);
                    let done = task.parts_count.saturating_sub(task.parts_to_do);
                    note(Gauge::ExportErrors(table.clone(), id.clone()), task.exception_count);
                    let exported = done.max(task.files.len() as u64);
                    note(Gauge::ExportedParts(table.clone(), id.clone()), exported);
                }
            }
            _ => {}
        }
    }
}

/// The last few changes of a gauge. A flat one costs a single point.
#[derive(Clone, Debug)]
pub struct Trend {
    first_seen: Moment,
    last_seen: Moment,
    changes: VecDeque<(Moment, u64)>,
}

impl Trend {
    const KEPT: usize = 24;

    pub(super) fn new(at: Moment, value: u64) -> Self {
        Self { first_seen: at, last_seen: at, changes: [(at, value)].into() }
    }

    pub(super) fn push(&mut self, at: Moment, value: u64) {
        self.last_seen = at;
        if value != self.latest() {
            if self.changes.len() == Self::KEPT {
                self.changes.pop_front();
            }
            self.changes.push_back((at, value));
        }
    }

    pub fn latest(&self) -> u64 {
        self.changes.back().map_or(0, |&(_, value)| value)
    }

    pub fn watched(&self) -> Duration {
        self.last_seen.since(self.first_seen)
    }

    /// How long ago it last changed; `None` if it has never been seen to.
    pub fn since_change(&self) -> Option<Duration> {
        let &(at, _) = self.changes.back()?;
        (self.changes.len() > 1).then(|| self.last_seen.since(at))
    }

    /// How long it has been seen to stand still.
    pub fn quiet(&self) -> Duration {
        self.since_change().unwrap_or(self.watched())
    }

    /// Change per second over the last `window`, or as much of it as is known.
    pub fn rate(&self, window: Duration) -> Option<f64> {
        let from = self.start_of(window);
        let span = self.last_seen.since(from).as_secs_f64();
        (span >= 1.0).then(|| (self.latest() as f64 - self.value_at(from) as f64) / span)
    }

    /// `count` evenly spaced values over the last `window`.
    pub fn values(&self, window: Duration, count: u32) -> Vec<u64> {
        let from = self.start_of(window);
        let step = self.last_seen.since(from) / count.saturating_sub(1).max(1);
        let earlier = (1..count).rev().map(|back| self.value_at(self.last_seen.minus(step * back)));
        earlier.chain([self.latest()]).collect()
    }

    fn start_of(&self, window: Duration) -> Moment {
        let oldest = self.changes.front().map_or(self.last_seen, |&(at, _)| at);
        oldest.max(self.last_seen.minus(window))
    }

    fn value_at(&self, moment: Moment) -> u64 {
        let before = self.changes.iter().rev().find(|&&(at, _)| at <= moment);
        before.or(self.changes.front()).map_or(0, |&(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_rate_covers_only_its_window() {
        let mut trend = Trend::new(Moment(0), 0);
        assert_eq!(trend.rate(MINUTE), None);
        trend.push(Moment(10_000), 20);
        assert_eq!(trend.rate(MINUTE), Some(2.0));
        trend.push(Moment(100_000), 20);
        assert_eq!(trend.rate(MINUTE), Some(0.0));
        assert_eq!(trend.since_change(), Some(Duration::from_secs(90)));
    }

    #[test]
    fn memory_is_bounded() {
        let mut trend = Trend::new(Moment(0), 0);
        (1..1000).for_each(|n| trend.push(Moment(n * 1000), n as u64));
        assert_eq!(trend.changes.len(), Trend::KEPT);
        assert_eq!(trend.watched(), Duration::from_secs(999));
    }
}
