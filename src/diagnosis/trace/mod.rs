//! Follows each wait to its root: statement, task, entry, and what blocks the entry.

mod blame;
mod causes;
mod entry;
mod failure;
mod holder;
mod mutation;
mod statement;
mod task;
mod waiter;
mod work;

use std::{borrow::Cow, collections::HashMap, fmt};

pub use blame::{culprit, suspects};
pub use causes::{
    absence_cause, disk_cause, lock_cause, pulling_cause, read_only_cause, replica_subject,
    start_errors,
};
pub use holder::has_nothing_under_way;
pub use mutation::MutationReport;
pub use statement::WaitReport;
pub use task::{awaited_mutation, mutation_behind};
pub use waiter::statement_hop;

use super::{
    docket::{Cause, Docket},
    facts::Harm,
    inquiry::{Inquiry, RATE_WINDOW},
    kind::Kind,
};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        Entry, FindingId, Hop, NodeId, QueryKind, Referent, Seen, TableName, Trend, Work, seconds,
        text::span,
    },
    sources::{Source, queue},
};

/// A queue this long is worth a drain rate even when it is young.
pub const LONG_QUEUE: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Stuck,
    Slow(Pace),
    Harmless,
    /// What would tell could not be read.
    Unknown,
}

/// Kept small, because every queue entry has room for one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// Entries or parts finished per second, less those added.
    drain: Option<f32>,
    seconds_left: Option<f32>,
}

impl Pace {
    pub(super) fn of(backlog: Option<&Trend>) -> Self {
        let drain = backlog.and_then(|trend| trend.rate(RATE_WINDOW)).map(|rate| -rate as f32);
        let size = backlog.map_or(0, Trend::latest) as f32;
        Self { drain, seconds_left: drain.filter(|&drain| drain > 0.0).map(|drain| size / drain) }
    }
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.drain, self.seconds_left.map(|left| span(seconds(left.into())))) {
            (Some(drain), Some(left)) if drain > 0.0 => {
                write!(f, "shrinking by {drain:.1}/s, about {left} left")
            }
            (_, Some(left)) => write!(f, "about {left} left"),
            (Some(drain), None) if drain < 0.0 => write!(f, "growing by {:.1}/s", -drain),
            _ => f.write_str("its speed is not known yet"),
        }
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Slow(_) => "slow",
            Self::Harmless => "moving",
            Self::Unknown => "unknown",
        }
    }

    /// Worst first.
    pub fn rank(self) -> u8 {
        match self {
            Self::Stuck => 0,
            Self::Unknown => 1,
            Self::Slow(_) => 2,
            Self::Harmless => 3,
        }
    }
}

/// Where a wait leads.
#[derive(Clone, Debug)]
struct Trace<'a> {
    /// The wait's own reason, in plain words.
    why: Cow<'static, str>,
    /// What lies between the waiter and the cause.
    via: Vec<Hop>,
    /// `None` when the wait will end by itself.
    cause: Option<Cause<'a>>,
}

impl<'a> Trace<'a> {
    fn passing(why: impl Into<Cow<'static, str>>) -> Self {
        Self { why: why.into(), via: Vec::new(), cause: None }
    }

    fn stuck(why: impl Into<Cow<'static, str>>, cause: Cause<'a>) -> Self {
        Self { cause: Some(cause), ..Self::passing(why) }
    }

    /// This trace as seen by something that waits for `step`.
    fn behind(mut self, step: Hop, why: impl Into<Cow<'static, str>>) -> Self {
        self.via.insert(0, step);
        Self { why: why.into(), ..self }
    }

    /// The links down to the cause, which the docket adds.
    fn path_from(&self, waiter: Hop) -> Vec<Hop> {
        std::iter::once(waiter).chain(self.via.iter().cloned()).collect()
    }
}

#[derive(Clone, Debug)]
pub struct EntryReport {
    /// The positions of its node, its table and its group.
    positions: [u32; 3],
    /// Its group is in a list of its table's own, and not in the node's.
    is_in_own_list: bool,
    position_in_group: u16,
    /// More than 1 for the last listed entry of a longer group.
    pub stands_for: u64,
    pub verdict: Verdict,
    pub why: Cow<'static, str>,
    pub finding: Option<FindingId>,
}

impl EntryReport {
    /// `history` must be the one that was diagnosed.
    pub fn replica<'a>(&self, history: &'a History) -> Option<Replica<'a>> {
        history.node_at(self.positions[0] as usize)?.replica_at(self.positions[1] as usize)
    }

    /// Like `replica`, with the entry.
    pub fn resolve<'a>(&self, history: &'a History) -> Option<(Replica<'a>, &'a Entry)> {
        let replica = self.replica(history)?;
        let groups = if self.is_in_own_list {
            replica.queue().last_rows()
        } else {
            replica.node.queue().last_rows()
        };
        let group = groups.get(self.positions[2] as usize)?;
        Some((replica, group.entries.get(usize::from(self.position_in_group))?))
    }

    /// Its node, and a text with the lines of its table and its entry among others, if that is at hand.
    #[inline]
    pub fn to_search<'a>(&self, history: &'a History) -> Option<(&'a NodeId, &'a str)> {
        let node = history.node_at(self.positions[0] as usize).filter(|_| !self.is_in_own_list)?;
        Some((&node.id, node.queue_text().of_group(self.positions[2] as usize)?))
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
    label: Hop,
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
    fn seen_from(&self, why: &'static str) -> Trace<'a> {
        self.trace.clone().behind(self.label.clone(), why)
    }
}

pub fn everything<'a>(inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) -> Traced {
    let mut blockers = Blockers::default();
    let waited_on = tables_waited_on(inquiry);
    // Worst first, without sorting what may be a hundred thousand.
    let mut by_rank: [Vec<EntryReport>; 4] = Default::default();
    let groups = inquiry.history.nodes().flat_map(|node| node.queue().last_rows());
    by_rank[0].reserve_exact(groups.map(|group| group.entries.len()).sum());
    for replica in inquiry.history.nodes().flat_map(NodeHistory::queued_replicas) {
        let (keeps_blockers, queue) = (waited_on.contains(replica.name()), replica.queue());
        for (group_index, group) in queue.last_rows().iter().enumerate() {
            let on_node = replica.node.queue().last_rows().element_offset(group);
            let positions = [replica.node.position, replica.index, on_node.unwrap_or(group_index)];
            for ((entry, stands_for), position_in_group) in group.weighted().zip(0..=u16::MAX) {
                let mut report = EntryReport {
                    positions: positions.map(|position| position as u32),
                    is_in_own_list: on_node.is_none(),
                    position_in_group,
                    stands_for,
                    verdict: Verdict::Unknown,
                    why: "it cannot be read now".into(),
                    finding: None,
                };
                if queue.fresh().is_some() {
                    let trace = judge_entry(inquiry, docket, replica, entry, &mut report);
                    if keeps_blockers && report.verdict == Verdict::Stuck {
                        blockers.add(
                            replica,
                            Blocker { entry: Some(entry), label: label(replica, entry), trace },
                        );
                    }
                }
                by_rank[usize::from(report.verdict.rank())].push(report);
            }
        }
    }
    let mutations = mutation::trace_all(inquiry, &mut blockers, docket);
    let waits = statement::trace_all(inquiry, &blockers, docket);
    let [mut entries, others @ ..] = by_rank;
    others.into_iter().for_each(|mut reports| entries.append(&mut reports));
    Traced { entries, mutations, waits }
}

/// The tables of statements and mutations. No cap may hide what those wait for, so where a node's
/// lists are cut short, these tables are read on their own.
fn tables_waited_on<'a>(inquiry: &Inquiry<'a>) -> foldhash::HashSet<&'a TableName> {
    let mut tables = foldhash::HashSet::default();
    for node in inquiry.history.nodes() {
        let running = node.processes().fresh_rows().iter().map(|process| &process.query);
        let queued = node.ddl_queue().fresh_rows().iter().map(|head| &head.query);
        tables.extend(
            running
                .chain(queued)
                .filter(|query| query.kind != QueryKind::Insert)
                .filter_map(|query| query.table.as_ref()),
        );
    }
    for node in inquiry.history.nodes() {
        for &table in tables.iter().filter(|table| node.replica(table).is_some()) {
            if matches!(node.queue(), Seen::Cut(..))
                && !inquiry.need(node, Source::TableQueue(table.clone()))
            {
                inquiry.defer(node);
            }
            if matches!(node.mutations(), Seen::Cut(..)) {
                inquiry.need(node, Source::TableMutations(table.clone()));
            }
        }
    }
    tables.extend(
        inquiry
            .history
            .nodes()
            .flat_map(|node| node.mutations().fresh_rows())
            .map(|mutation| &mutation.table),
    );
    tables
}

/// Fills in the report, and files the entry under its cause.
fn judge_entry<'a>(
    inquiry: &Inquiry<'a>,
    docket: &mut Docket<'a>,
    replica: Replica<'a>,
    entry: &'a Entry,
    report: &mut EntryReport,
) -> Trace<'a> {
    let trace = entry::trace(inquiry, replica, entry);
    report.verdict = verdict(inquiry, replica, entry, &trace);
    report.why = trace.why.clone();
    let is_backlog = matches!(report.verdict, Verdict::Slow(_)) && entry.kind.is_fetch();
    let backlog = is_backlog.then(|| causes::backlog(replica));
    if let Some(cause) = trace.cause.as_ref().or(backlog.as_ref()) {
        let (harm, age) = (
            Harm::Entries(Cow::Borrowed(entry), report.stands_for),
            replica.node.age(entry.created),
        );
        let case = docket.file_victim(cause, harm, replica.node, Some(age), || {
            trace.path_from(label(replica, entry))
        });
        // A deadlock sits on every replica that holds the blocked entry.
        if cause.kind == Kind::MergeFreezeDeadlock {
            case.also_sits_on(replica.id());
        }
        report.finding = Some(case.id.clone());
    }
    trace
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
    if pace.seconds_left.is_none() && size < LONG_QUEUE {
        pace.seconds_left =
            replica.fresh_work().filter_map(Work::time_left).max().map(|left| left.as_secs_f32());
    }
    Verdict::Slow(pace)
}

fn backlog<'a>(replica: Replica<'a>, entry: &Entry) -> Option<&'a Trend> {
    replica.node.trend(queue::backlog(replica.name(), &entry.kind))
}

fn label(replica: Replica<'_>, entry: &Entry) -> Hop {
    let referent =
        Referent::Entry(replica.id().clone(), replica.name().clone(), entry.name.clone());
    Hop::new(format!("{entry} on {}", replica.id()), referent)
}
