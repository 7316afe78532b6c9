//! How a number moved while it was watched. Progress, not size, tells stuck from slow.

use std::{sync::Arc, time::Duration};

use super::time::Moment;

/// The last few changes of a gauge.
#[derive(Clone, Debug)]
pub struct Trend {
    first_seen: Moment,
    last_seen: Moment,
    latest: (Moment, u64),
    /// Oldest first. Most gauges never change, and so need no allocation.
    earlier: Option<Arc<[(Moment, u64)]>>,
}

impl Trend {
    pub fn new(at: Moment, value: u64) -> Self {
        Self { first_seen: at, last_seen: at, latest: (at, value), earlier: None }
    }

    /// This trend after one more reading, keeping the last `kept` changes.
    pub fn extended(&self, at: Moment, value: u64, kept: usize) -> Self {
        if value == self.latest() {
            return Self { last_seen: at, ..self.clone() };
        }
        let dropped = (self.earlier().len() + 2).saturating_sub(kept);
        let earlier = Some(self.changes().skip(dropped).collect());
        Self { first_seen: self.first_seen, last_seen: at, latest: (at, value), earlier }
    }

    pub fn latest(&self) -> u64 {
        self.latest.1
    }

    pub fn watched(&self) -> Duration {
        self.last_seen.since(self.first_seen)
    }

    /// How long ago it last changed; `None` if it has never been seen to.
    pub fn since_change(&self) -> Option<Duration> {
        self.earlier.is_some().then(|| self.last_seen.since(self.latest.0))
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

    fn earlier(&self) -> &[(Moment, u64)] {
        self.earlier.as_deref().unwrap_or_default()
    }

    fn changes(&self) -> impl DoubleEndedIterator<Item = (Moment, u64)> {
        self.earlier().iter().copied().chain([self.latest])
    }

    fn oldest(&self) -> (Moment, u64) {
        self.earlier().first().copied().unwrap_or(self.latest)
    }

    fn start_of(&self, window: Duration) -> Moment {
        self.oldest().0.max(self.last_seen.minus(window))
    }

    fn value_at(&self, moment: Moment) -> u64 {
        self.changes().rfind(|&(at, _)| at <= moment).unwrap_or(self.oldest()).1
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
        trend = trend.extended(Moment(10_000), 20, 24);
        assert_eq!(trend.rate(MINUTE), Some(2.0));
        trend = trend.extended(Moment(100_000), 20, 24);
        assert_eq!(trend.rate(MINUTE), Some(0.0));
        assert_eq!(trend.since_change(), Some(Duration::from_secs(90)));
    }

    #[test]
    fn memory_is_bounded() {
        let mut trend = Trend::new(Moment(0), 0);
        (1..1000).for_each(|n| trend = trend.extended(Moment(n * 1000), n as u64, 24));
        assert_eq!(trend.changes().count(), 24);
        assert_eq!(trend.watched(), Duration::from_secs(999));
    }
}
