//! What one node is asked next. It has one request in flight in each lane, and so three in all.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::sources::{Answer, Depth, Lane, Readings, Scope, Source};

/// How many sources share a request.
const MOST_TOGETHER: usize = 24;
/// How long a detail is kept after the last time that something wanted it.
const DETAIL_KEPT: Duration = Duration::from_secs(10);
const SUPPLIED_KEPT: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(120);
/// A slow read rests this many times as long as it took.
const REST_FACTOR: u32 = 4;

/// Later requests have higher numbers.
pub type RequestNumber = u64;

#[derive(Default)]
struct Item {
    is_due: bool,
    /// Someone waits for a reading that is newer than any in flight.
    is_urgent: bool,
    /// Of its next read.
    depth: Depth,
    in_flight: Option<RequestNumber>,
    sent: Option<Instant>,
    /// Its second read comes this much sooner.
    head_start: Duration,
    took: Duration,
    failures: u32,
    /// It failed, or was in a request that did, so it travels alone.
    is_alone: bool,
    /// `None` for a source that is always watched.
    expires: Option<Instant>,
}

pub struct Schedule {
    items: BTreeMap<Source, Item>,
    busy: Vec<(Lane, RequestNumber)>,
    /// Some servers answer every source, and refuse them together.
    shared_failures: u32,
    apart_until: Instant,
}

impl Schedule {
    /// Nodes with different head starts take turns, so that their long replies do not all come at once.
    pub fn new(head_start: Duration) -> Self {
        let items = Source::standing()
            .map(|source| (source, Item { is_due: true, head_start, ..Item::default() }));
        Self {
            items: items.collect(),
            busy: Vec::new(),
            shared_failures: 0,
            apart_until: Instant::now(),
        }
    }

    pub fn watches(&self, source: &Source) -> bool {
        self.items.contains_key(source)
    }

    /// Starts or extends the watch of a source.
    pub fn want(&mut self, source: &Source) {
        let scope = source.terms().scope;
        let new = || Item { is_due: scope != Scope::Supplied, ..Item::default() };
        self.items.entry(source.clone()).or_insert_with(new).expires = match scope {
            Scope::EveryNode | Scope::OneNode => None,
            Scope::Detail => Some(Instant::now() + DETAIL_KEPT),
            Scope::Supplied => Some(Instant::now() + SUPPLIED_KEPT),
        };
    }

    pub fn hurry(&mut self, source: &Source) {
        self.want(source);
        let item = self.items.entry(source.clone()).or_default();
        (item.is_urgent, item.depth) = (true, Depth::Full);
    }

    pub fn forget(&mut self, source: &Source) {
        self.items.remove(source);
    }

    /// Makes every standing source due in full, whatever its period or its past.
    pub fn start_over(&mut self) {
        for (_, item) in self.items.iter_mut().filter(|(source, _)| !source.is_detail()) {
            (item.is_due, item.failures, item.is_alone, item.depth) = (true, 0, false, Depth::Full);
        }
    }

    /// Nothing more can be read from a node that is down, so nobody should wait for it.
    pub fn give_up_hurrying(&mut self) {
        for (_, item) in self.items.iter_mut().filter(|(source, _)| **source != Source::Pulse) {
            item.is_urgent = false;
        }
    }

    /// Marks what has come due, and returns the details that nobody wants any more.
    pub fn tick(&mut self, node: &Readings, refresh: Duration) -> Vec<Source> {
        let now = Instant::now();
        for (source, item) in &mut self.items {
            let Some(sent) = item.sent else { continue };
            if item.in_flight.is_none() {
                // Ticks jitter, and a read that missed its own by a hair would wait for the next.
                let soon = now + refresh / 2 + item.head_start;
                if item.rest(source, node, refresh).is_some_and(|rest| soon >= sent + rest) {
                    (item.is_due, item.head_start) = (true, Duration::ZERO);
                }
            } else if *source == Source::Pulse && !item.is_alone && now >= sent + refresh / 2 {
                // Either the node hangs, or a source beside the pulse does. Alone, the pulse tells which.
                (item.in_flight, item.is_alone, item.is_due) = (None, true, true);
            }
        }
        let is_expired = |_: &Source, item: &mut Item| {
            item.expires.is_some_and(|at| at < now) && item.in_flight.is_none() && !item.is_urgent
        };
        self.items.extract_if(.., is_expired).map(|(source, _)| source).collect()
    }

    /// The sources of the lane's next request, if it is free and has any. The longest wait goes first.
    pub fn next(
        &mut self,
        lane: Lane,
        node: &Readings,
        number: RequestNumber,
    ) -> Option<(Vec<Source>, Depth)> {
        if self.busy.iter().any(|&(busy, _)| busy == lane) {
            return None;
        }
        let mut ready: Vec<_> = self
            .items
            .iter_mut()
            .filter(|(source, item)| item.is_ready(source, node) && item.fits(source, lane))
            .collect();
        ready.sort_by_key(|(source, item)| (**source != Source::Pulse, !item.is_urgent, item.sent));
        let now = Instant::now();
        if ready.first()?.1.is_alone || now < self.apart_until || node.is_down() {
            ready.truncate(1);
        } else {
            ready.retain(|(_, item)| !item.is_alone);
            ready.truncate(MOST_TOGETHER);
        }
        self.busy.push((lane, number));
        let is_full = ready.iter().any(|(_, item)| item.depth == Depth::Full);
        let send = |(source, item): (&Source, &mut Item)| {
            (item.in_flight, item.sent, item.is_due) = (Some(number), Some(now), false);
            (item.is_urgent, item.depth) = (false, Depth::Skim);
            source.clone()
        };
        Some((
            ready.into_iter().map(send).collect(),
            if is_full { Depth::Full } else { Depth::Skim },
        ))
    }

    /// The due sources that need no query, once the summary that says so is not being read.
    pub fn take_known_empty(&mut self, node: &Readings) -> Vec<Source> {
        let mut empty = Vec::new();
        for (source, item) in &mut self.items {
            let terms = source.terms();
            let is_lane_free = self.busy.iter().all(|&(lane, _)| lane != terms.lane);
            if item.is_due && item.in_flight.is_none() && is_lane_free && terms.is_known_empty(node)
            {
                (item.is_due, item.sent) = (false, Some(Instant::now()));
                empty.push(source.clone());
            }
        }
        empty
    }

    /// The answers that count. A source that failed beside others is asked again alone.
    pub fn land(
        &mut self,
        number: RequestNumber,
        answers: Vec<(Source, Answer)>,
        refresh: Duration,
    ) -> Vec<(Source, Answer)> {
        self.busy.retain(|&(_, busy)| busy != number);
        let was_shared = answers.len() > 1;
        if was_shared {
            let all_failed = answers.iter().all(|(_, answer)| matches!(answer, Answer::Failed(_)));
            self.shared_failures = if all_failed { self.shared_failures + 1 } else { 0 };
            if self.shared_failures > 3 {
                self.apart_until = Instant::now() + doubled(refresh, self.shared_failures);
            }
        }
        let mut counted = Vec::new();
        for (source, answer) in answers {
            let Some(item) =
                self.items.get_mut(&source).filter(|item| item.in_flight == Some(number))
            else {
                continue;
            };
            item.in_flight = None;
            item.is_alone = matches!(answer, Answer::Failed(_));
            if item.is_alone && was_shared {
                (item.is_urgent, item.depth) = (true, Depth::Full);
                continue;
            }
            item.failures = if item.is_alone { item.failures + 1 } else { 0 };
            item.took = item.sent.map(|sent| sent.elapsed()).unwrap_or_default();
            counted.push((source, answer));
        }
        counted
    }
}

impl Item {
    fn is_ready(&self, source: &Source, node: &Readings) -> bool {
        // A node that is down is only asked whether it is back. A new one is asked for the routine
        // first, less what its answer may prove empty.
        let (is_new, terms) = (!node.has_answered(&Source::Pulse), source.terms());
        let is_askable = self.in_flight.is_none()
            && (*source == Source::Pulse
                || node.is_up()
                || (is_new && terms.lane == Lane::Routine && !terms.has_summary()));
        is_askable && (self.is_urgent || (self.is_due && !terms.is_known_empty(node)))
    }

    fn fits(&self, source: &Source, lane: Lane) -> bool {
        match source.terms().lane {
            _ if *source == Source::Pulse && self.is_alone => true,
            Lane::Routine if self.failures > 0 => lane == Lane::Slow,
            own => lane == own,
        }
    }

    /// The time from one read to the next. `None` for a source that is read only on request.
    fn rest(&self, source: &Source, node: &Readings, refresh: Duration) -> Option<Duration> {
        let period = source.terms().period(node)?.max(refresh);
        if *source == Source::Pulse {
            return Some(period);
        }
        let period = match self.failures {
            0 => period,
            failures => doubled(period.min(FIRST_RETRY), failures - 1).max(refresh),
        };
        Some(period.max((self.took * REST_FACTOR).min(LONGEST_BACK_OFF)))
    }
}

fn doubled(span: Duration, times: u32) -> Duration {
    span.saturating_mul(1 << times.min(16)).min(LONGEST_BACK_OFF / 2)
}
