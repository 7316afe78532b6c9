//! One pass over a history, and its result.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use super::{
    docket::Docket,
    exports,
    exports::ExportReport,
    finding::Finding,
    freezes, gaps,
    inquiry::Inquiry,
    kind::Activity,
    rules,
    timeline::Timeline,
    trace,
    trace::{EntryReport, MutationReport, Verdict, WaitReport},
};
use crate::{
    history::{History, Replica},
    model::{
        Entry, FindingId, Gap, Mutation, NodeId, Severity, Status, SyncMode, TableName, Unknown,
    },
    sources::Source,
};

pub const DEFAULT_STUCK_AFTER: Duration = Duration::from_secs(300);
/// Details that only add evidence are read for this many findings, worst first.
const MOST_DETAILED: usize = 10;

/// Everything that a screen or a report is made from.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub history: History,
    pub diagnosis: Diagnosis,
    pub timeline: Timeline,
}

impl Snapshot {
    /// The history as it stands, with findings that nothing has steadied.
    pub fn judge(history: History, stuck_after: Duration) -> Self {
        Self { diagnosis: diagnose(&history, stuck_after), history, timeline: Timeline::default() }
    }

    /// The stuck entries of a replica, each with the finding that explains it.
    pub fn stuck_entries<'a>(
        &'a self,
        replica: Replica<'_>,
    ) -> impl Iterator<Item = (&'a Entry, &'a Finding)> {
        let stuck =
            self.diagnosis.entries.iter().take_while(|report| report.verdict == Verdict::Stuck);
        stuck.filter_map(move |report| {
            let (_, entry) =
                report.resolve(&self.history).filter(|(holder, _)| *holder == replica)?;
            Some((entry, self.diagnosis.finding(report.finding.as_ref()?)?))
        })
    }

    /// The stuck mutations of a replica, each with the finding that explains it.
    pub fn stuck_mutations<'a>(
        &'a self,
        replica: Replica<'_>,
    ) -> impl Iterator<Item = (&'a Mutation, &'a Finding)> {
        let stuck =
            self.diagnosis.mutations.iter().take_while(|report| report.verdict == Verdict::Stuck);
        stuck
            .filter(move |report| {
                report.node == *replica.id() && report.mutation.table == *replica.name()
            })
            .filter_map(|report| {
                Some((&report.mutation, self.diagnosis.finding(report.finding.as_ref()?)?))
            })
    }

    /// What a sync in this mode would wait for without end, in words and as a finding.
    pub fn sync_blockers<'a>(
        &'a self,
        replica: Replica<'a>,
        mode: SyncMode,
    ) -> Result<Vec<(String, &'a Finding)>, Unknown<'a>> {
        let awaited = self.stuck_entries(replica).filter(|(entry, _)| mode.waits_for(&entry.kind));
        let mut blockers: Vec<_> = awaited
            .map(|(entry, finding)| {
                (format!("{} ({entry}) is stuck, as {}", entry.name, finding.kind), finding)
            })
            .collect();
        let not_pulling = self.diagnosis.findings.iter().find(|finding| {
            finding.kind.blocks(Activity::Pulling) && finding.replicas().contains(&replica)
        });
        blockers.extend(not_pulling.map(|finding| ("it does not pull the log".into(), finding)));
        if blockers.is_empty() {
            replica.queue().complete()?;
        }
        Ok(blockers)
    }

    /// Makes it the next in a series: `timeline` steadies its findings, and moves on.
    pub fn steady(&mut self, timeline: &mut Timeline) {
        timeline.steady(&mut self.diagnosis.findings, &self.history);
        sort(&mut self.diagnosis.findings);
        self.timeline = timeline.clone();
    }
}

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// Those that a `Filter` has set aside.
    pub ignored: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// Features that the servers lack. They leave the status alone.
    pub notes: BTreeSet<String>,
    /// Whether any node could be read.
    pub sees_a_node: bool,
    /// Whether a few more seconds of watching may change it.
    pub is_unsure: bool,
    pub entries: Vec<EntryReport>,
    pub mutations: Vec<MutationReport>,
    pub waits: Vec<WaitReport>,
    pub freezes: Vec<TableName>,
    pub exports: Vec<ExportReport>,
    /// The details that this diagnosis used, or would have used.
    pub wanted: BTreeSet<(NodeId, Source)>,
}

impl Diagnosis {
    pub fn status(&self) -> Status {
        match self.findings.iter().map(|finding| finding.severity).max() {
            _ if !self.sees_a_node => Status::Unknown,
            Some(Severity::Critical) => Status::Critical,
            Some(Severity::Warning) => Status::Warning,
            _ if self.gaps.is_empty() => Status::Ok,
            _ => Status::Unknown,
        }
    }

    pub fn finding(&self, id: &FindingId) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == *id)
    }

    /// Drops the faults that have only just appeared, unless one has taken an earlier fault's place.
    pub fn keep_those_also_in(&mut self, earlier: &Self) {
        let has_lasted = |finding: &Finding| {
            let same_place = |old: &Finding| {
                old.is_alarm() && old.table == finding.table && old.nodes == finding.nodes
            };
            earlier.finding(&finding.id).is_some() || earlier.findings.iter().any(same_place)
        };
        self.findings.retain(|finding| !finding.is_alarm() || has_lasted(finding));
    }
}

/// `stuck_after` is how long without progress makes a fault of a wait that could clear by itself.
pub fn diagnose(history: &History, stuck_after: Duration) -> Diagnosis {
    let (mut inquiry, mut docket) = (Inquiry::new(history, stuck_after), Docket::default());
    let traced = trace::everything(&inquiry, &mut docket);
    inquiry.exports = exports::examine(&inquiry, &mut docket);
    inquiry.freezes = freezes::survey(history);
    inquiry.waits = traced.waits;
    for rule in rules::RULES {
        rule.detect(&inquiry, &mut docket);
    }
    let mut findings = docket.into_findings(history, stuck_after, rules::wording);
    sort(&mut findings);
    let gaps = gaps::find(&inquiry);
    let mut wanted = inquiry.take_wanted();
    for finding in findings.iter().take(MOST_DETAILED) {
        wanted.extend(finding.details_wanted());
    }
    Diagnosis {
        findings,
        ignored: Vec::new(),
        gaps,
        notes: gaps::notes(history),
        sees_a_node: history.nodes().any(|node| node.is_up()),
        is_unsure: inquiry.is_unsure.get(),
        entries: traced.entries,
        mutations: traced.mutations,
        waits: inquiry.waits,
        freezes: inquiry.freezes,
        exports: inquiry.exports,
        wanted,
    }
}

/// Not by age: ages tick at different moments, and rows would swap under the cursor.
fn sort(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|finding| {
        (
            Reverse(finding.severity),
            finding.export().is_some(),
            Reverse(finding.felt_severity()),
            finding.table.clone(),
            finding.id.clone(),
        )
    });
}
