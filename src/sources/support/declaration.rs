//! What a source says about itself: where it reads, how often, and which numbers to follow.

use std::{
    fmt,
    hash::{BuildHasher, Hash},
    time::Duration,
};

use crate::sources::{Readings, Source};

pub struct Declaration<Output> {
    pub terms: Terms,
    pub rows: fn(&Output) -> usize,
    pub nothing: fn() -> Option<Output>,
    pub gauges: fn(&Output, &mut dyn FnMut(Gauge, u64)),
}

/// What the scheduler needs to know of a source.
pub struct Terms {
    /// What it reads, as users know it. For a system table, that is also the SELECT grant it needs.
    pub reads: &'static str,
    pub scope: Scope,
    pub lane: Lane,
    /// `None` for a source that is read only when something asks for a fresh reading.
    period: Option<Duration>,
    /// How much longer than `period` to wait on a node where the read costs more.
    pub stretch: fn(&Readings) -> Duration,
    /// True when a cheaper source proves that this one has nothing to show.
    summary: Option<fn(&Readings) -> bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Read on every node, for as long as it is up.
    EveryNode,
    /// The same from every node, so one reads it.
    OneNode,
    /// Read for as long as a diagnosis or a plan wants it.
    Detail,
    /// Never read: the gate supplies it.
    Supplied,
}

/// A node has one request in flight in each lane, so that a slow kind of read holds up no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Lane {
    /// Answered from the server's memory.
    Routine,
    /// Scans of parts and logs, details, and every source that has been failing.
    Slow,
    /// Waits for Keeper or an object store, and may hang with them.
    Remote,
}

impl Terms {
    pub fn period(&self, node: &Readings) -> Option<Duration> {
        Some(self.period? + (self.stretch)(node))
    }

    pub fn has_summary(&self) -> bool {
        self.summary.is_some()
    }

    pub fn is_known_empty(&self, node: &Readings) -> bool {
        self.summary.is_some_and(|is_empty| is_empty(node))
    }

    /// Whether a plan or a check reads it anew. The rest changes slowly, or costs too much.
    pub fn is_read_before_a_verdict(&self) -> bool {
        self.period.is_some_and(|period| period <= Duration::from_secs(10))
    }

    /// A log that is cut short still has its latest rows, and so allows a verdict, with a note.
    pub fn is_log(&self) -> bool {
        self.reads.ends_with("_log")
    }

    pub fn system_table(&self) -> Option<&'static str> {
        self.reads.strip_prefix("system.")?.split(' ').next()
    }
}

impl Source {
    pub fn terms(&self) -> &'static Terms {
        Self::TERMS[self.number()]
    }

    /// What every node is asked for, for as long as it is up.
    pub fn standing() -> impl Iterator<Item = Self> {
        Self::plain().filter(|source| source.terms().scope == Scope::EveryNode)
    }

    pub fn is_detail(&self) -> bool {
        matches!(self.terms().scope, Scope::Detail | Scope::Supplied)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.terms().reads)
    }
}

impl<Row> Declaration<Vec<Row>> {
    /// A list, read on every node at every refresh.
    pub const fn list(reads: &'static str) -> Self {
        Self { rows: Vec::len, nothing: || Some(Vec::new()), ..Self::value(reads) }
    }
}

impl<Output> Declaration<Output> {
    /// One value, read on every node at every refresh.
    pub const fn value(reads: &'static str) -> Self {
        let terms = Terms {
            reads,
            scope: Scope::EveryNode,
            lane: Lane::Routine,
            period: Some(Duration::ZERO),
            stretch: |_| Duration::ZERO,
            summary: None,
        };
        Self { terms, rows: |_| 1, nothing: || None, gauges: |_, _| {} }
    }

    pub const fn every(mut self, seconds: u64) -> Self {
        self.terms.period = Some(Duration::from_secs(seconds));
        self
    }

    pub const fn stretched(mut self, stretch: fn(&Readings) -> Duration) -> Self {
        self.terms.stretch = stretch;
        self
    }

    pub const fn lane(mut self, lane: Lane) -> Self {
        self.terms.lane = lane;
        self
    }

    pub const fn scope(mut self, scope: Scope) -> Self {
        self.terms.scope = scope;
        self
    }

    /// Read at this period for as long as a diagnosis wants it.
    pub const fn detail(self, seconds: u64) -> Self {
        self.scope(Scope::Detail).lane(Lane::Slow).every(seconds)
    }

    /// Read once, each time that a plan asks.
    pub const fn on_request(mut self) -> Self {
        self.terms.period = None;
        self.scope(Scope::Detail).lane(Lane::Slow)
    }

    pub const fn known_empty_when(mut self, is_known_empty: fn(&Readings) -> bool) -> Self {
        self.terms.summary = Some(is_known_empty);
        self
    }

    pub const fn gauges(mut self, gauges: fn(&Output, &mut dyn FnMut(Gauge, u64))) -> Self {
        self.gauges = gauges;
        self
    }
}

/// For a read that visits every table: a second more for each `per_second` tables, up to `most`.
pub fn by_tables(node: &Readings, per_second: usize, most: u64) -> Duration {
    let tables = node.tables().last_rows().len();
    Duration::from_secs(((tables / per_second) as u64).min(most))
}

/// Names a number that is followed from one reading of a source to the next.
#[derive(Clone, Copy, Debug)]
pub struct Gauge {
    pub(super) source: usize,
    pub(super) key: u64,
    /// How many changes its trend keeps.
    pub(super) kept: usize,
}

impl Gauge {
    /// `key` tells it from the source's other gauges.
    pub fn new(source: &Source, key: impl Hash) -> Self {
        let key = foldhash::quality::FixedState::default().hash_one(key);
        Self { source: source.number(), key, kept: 24 }
    }

    /// For a gauge of which only the time of its last change matters.
    pub fn without_rate(self) -> Self {
        Self { kept: 2, ..self }
    }
}
