//! Follows each wait to its root: statement, task, entry, and what blocks the entry.

mod blame;
mod causes;
mod entry;
mod failure;
mod mutation;
mod statement;
mod work;

use std::{borrow::Cow, collections::HashMap, fmt, time::Duration};

pub use blame::{culprit, suspects};
pub use causes::{absence_cause, disk_cause, lock_cause, pulling_cause, read_only_cause};
pub use mutation::MutationReport;
pub use statement::WaitReport;

use super::{
    docket::{Cause, Docket, Harm, Victim},
    inquiry::{Inquiry, RATE_WINDOW},
};
use crate::model::{
    Entry, FindingId, Gauge, History, Kind, NodeHistory, NodeId, Replica, Source, TableName, Trend,
    seconds, text::span,
};

/// A queue this long is worth a drain rate even when it is young.
pub const LONG_QUEUE: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Stuck,
    Slow(Pace),
    Harmless,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// Entries or parts finished per second, less those added.
    pub drain: Option<f64>,
    pub left: Option<Duration>,
}

impl Pace {
    /// The pace of these backlogs taken together.
    pub(super) fn of<'a>(backlogs: impl IntoIterator<Item = &'a Trend>) -> Self {
        let (mut drain, mut size) = (None, 0.0);
        for trend in backlogs {
            size += trend.latest() as f64;
            drain = trend.rate(RATE_WINDOW).map(|rate| drain.unwrap_or(0.0) - rate).or(drain);
        }
        Self { drain, left: drain.filter(|&drain| drain > 0.0).map(|drain| seconds(size / drain)) }
    }
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.drain, self.left) {
            (Some(drain), Some(left)) if drain > 0.0 => {
                write!(f, "draining {drain:.1}/s, about {} left", span(left))
            }
            (_, Some(left)) => write!(f, "about {} left", span(left)),
            (Some(drain), None) if drain < 0.0 => write!(f, "growing by {:.1}/s", -drain),
            _ => f.write_str("no drain rate yet"),
        }
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Slow(_) => "slow",
            Self::Harmless => "harmless",
        }
    }

    /// Worst first.
    pub fn rank(self) -> u8 {
        match self {
            Self::Stuck => 0,
            Self::Slow(_) => 1,
            Self::Harmless => 2,
        }
    }
}

/// Where a wait leads.
#[derive(Clone, Debug)]
struct Trace<'a> {
    /// The wait's own reason, in plain words.
    why: Cow<'a, str>,
    /// What lies between the waiter and the cause.
    via: Vec<String>,
    /// `None` when the wait will end by itself.
    cause: Option<Cause<'a>>,
}

impl<'a> Trace<'a> {
    fn passing(why: impl Into<Cow<'a, str>>) -> Self {
        Self { why: why.into(), via: Vec::new(), cause: None }
    }

    fn stuck(why: impl Into<Cow<'a, str>>, cause: Cause<'a>) -> Self {
        Self { cause: Some(cause), ..Self::passing(why) }
    }

    /// This trace as seen by something that waits for `step`.
    fn behind(mut self, step: String, why: impl Into<Cow<'a, str>>) -> Self {
        self.via.insert(0, step);
        Self { why: why.into(), ..self }
    }

    fn path_from(&self, waiter: String) -> Vec<String> {
        let root = self.cause.iter().map(|cause| cause.detail.clone());
        std::iter::once(waiter).chain(self.via.iter().cloned()).chain(root).collect()
    }
}

#[derive(Clone, Debug)]
pub struct EntryReport {
    pub node: NodeId,
    /// The entry's group in the node's queue, and its place in the group.
    index: (usize, usize),
    /// More than 1 for the last listed entry of a longer group.
    pub stands_for: u64,
    pub verdict: Verdict,
    pub why: String,
    pub cause: Option<(Kind, FindingId)>,
}

impl EntryReport {
    /// `history` must be the one that was diagnosed.
    pub fn resolve<'a>(
        &self,
        history: &'a History,
    ) -> Option<(&'a NodeHistory, &'a TableName, &'a Entry)> {
        let node = history.node(&self.node)?;
        let group = node.queue().get(self.index.0)?;
        Some((node, &group.table, group.entries.get(self.index.1)?))
    }
}

pub struct Traced {
    pub entries: Vec<EntryReport>,
    pub mutations: Vec<MutationReport>,
    pub waits: Vec<WaitReport>,
}

/// What is stuck on each replica, for those further up the chain to look up.
#[derive(Default)]
struct Blockers<'a>(HashMap<(&'a NodeId, &'a TableName), Vec<Blocker<'a>>>);

struct Blocker<'a> {
    /// `None` for a mutation.
    entry: Option<&'a Entry>,
    label: String,
    trace: Trace<'a>,
}

impl<'a> Blockers<'a> {
    fn on(&self, replica: Replica<'a>) -> &[Blocker<'a>] {
        self.0.get(&(replica.id(), replica.name())).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, replica: Replica<'a>, blocker: Blocker<'a>) {
        self.0.entry((replica.id(), replica.name())).or_default().push(blocker);
    }
}

impl<'a> Blocker<'a> {
    fn seen_from(&self, why: &'a str) -> Trace<'a> {
        self.trace.clone().behind(self.label.clone(), why)
    }
}

pub fn everything<'a>(inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) -> Traced {
    let mut blockers = Blockers::default();
    let mut entries = Vec::new();
    for node in inquiry.history.nodes() {
        for (group_index, group) in node.queue().iter().enumerate() {
            let Some(replica) = node.replica(&group.table) else { continue };
            for (index, (entry, stands_for)) in group.weighted().enumerate() {
                let trace = entry::trace(inquiry, replica, entry);
                let verdict = verdict(inquiry, replica, entry, &trace);
                let cause = match (&trace.cause, verdict) {
                    (None, Verdict::Slow(_)) if entry.kind.is_fetch() => {
                        Some(causes::backlog(replica))
                    }
                    (cause, _) => cause.clone(),
                };
                entries.push(EntryReport {
                    node: node.id.clone(),
                    index: (group_index, index),
                    stands_for,
                    verdict,
                    why: trace.why.to_string(),
                    cause: cause.as_ref().map(|cause| (cause.kind, cause.finding_id())),
                });
                let Some(cause) = cause else { continue };
                let label = label(replica, entry);
                let (what, age) = (Harm::Entries(entry, stands_for), Some(node.age(entry.created)));
                docket.file(
                    cause,
                    Some(Victim { what, node, age, path: trace.path_from(label.clone()) }),
                );
                if verdict == Verdict::Stuck {
                    blockers.add(replica, Blocker { entry: Some(entry), label, trace });
                }
            }
        }
    }
    entries.sort_by_key(|report| report.verdict.rank());
    let mutations = mutation::trace_all(inquiry, &mut blockers, docket);
    let waits = statement::trace_all(inquiry, &blockers, docket);
    Traced { entries, mutations, waits }
}

fn verdict<'a>(
    inquiry: &Inquiry<'a>,
    replica: Replica<'a>,
    entry: &Entry,
    trace: &Trace<'a>,
) -> Verdict {
    if trace.cause.is_some() {
        return Verdict::Stuck;
    }
    let backlog = backlog(replica, entry);
    let size = backlog.map_or(0, Trend::latest);
    if size < LONG_QUEUE && replica.node.age(entry.created) < inquiry.stuck_after {
        return Verdict::Harmless;
    }
    let mut pace = Pace::of(backlog);
    if pace.left.is_none() && size < LONG_QUEUE {
        pace.left = replica.work().filter_map(work::time_left).max();
    }
    Verdict::Slow(pace)
}

fn backlog<'a>(replica: Replica<'a>, entry: &Entry) -> Option<&'a Trend> {
    replica.node.trend(&Source::Queue, &Gauge::Backlog(replica.name().clone(), entry.kind.clone()))
}

fn label(replica: Replica<'_>, entry: &Entry) -> String {
    format!("{entry} on {}", replica.id())
}
