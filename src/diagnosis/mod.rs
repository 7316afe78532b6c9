//! Pure functions from a history to findings. Nothing here reads a clock or does IO.
//!
//! Every queue entry, mutation and waiting statement is traced to its cause (`trace/`). Causes
//! that are the same are filed as one case (`docket`), and a rule words each case (`rules/`).

mod docket;
mod exports;
mod freezes;
mod gaps;
mod inquiry;
mod locks;
pub mod remedies;
mod rules;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

pub use exports::{ExportReport, Phase};
pub use freezes::merge_lock;
pub use locks::{LockState, stop_on};
pub use timeline::{Change, Timeline};
pub use trace::{EntryReport, MutationReport, Verdict, WaitReport, culprit};

use self::{docket::Docket, inquiry::Inquiry};
use crate::model::{Finding, FindingId, Gap, History, NodeId, Severity, Source, Status, TableName};

pub const DEFAULT_STUCK_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// Features that the servers lack. They leave the status alone.
    pub notes: BTreeSet<String>,
    pub entries: Vec<EntryReport>,
    pub mutations: Vec<MutationReport>,
    pub waits: Vec<WaitReport>,
    pub freezes: Vec<TableName>,
    pub exports: Vec<ExportReport>,
    /// The costly sources that this diagnosis used, or would have used.
    pub follow_ups: BTreeSet<(NodeId, Source)>,
}

impl Diagnosis {
    pub fn status(&self) -> Status {
        match self.findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Critical) => Status::Critical,
            Some(Severity::Warning) => Status::Warning,
            _ if self.gaps.is_empty() => Status::Ok,
            _ => Status::Unknown,
        }
    }

    pub fn finding(&self, id: &FindingId) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == *id)
    }

    fn sort(&mut self) {
        // Not by age: ages tick at different moments, and rows would swap under the cursor.
        self.findings.sort_by(|a, b| {
            (Reverse(a.severity), a.kind, &a.table, &a.id).cmp(&(
                Reverse(b.severity),
                b.kind,
                &b.table,
                &b.id,
            ))
        });
    }
}

/// `stuck_after` is how long without progress makes a fault of a wait that could clear by itself.
pub fn diagnose(history: &History, stuck_after: Duration) -> Diagnosis {
    let inquiry = Inquiry::new(history, stuck_after);
    let mut docket = Docket::default();
    let traced = trace::everything(&inquiry, &mut docket);
    let (exports, mut findings) = exports::examine(&inquiry);
    let freezes = freezes::survey(history);
    rules::detect(&inquiry, &freezes, &exports, &mut docket);
    findings.extend(docket.cases().map(|case| rules::describe(&inquiry, case)));
    findings.extend(rules::unfinished_remedies(history));
    let mut diagnosis = Diagnosis {
        findings,
        gaps: gaps::find(&inquiry),
        notes: gaps::notes(history),
        entries: traced.entries,
        mutations: traced.mutations,
        waits: traced.waits,
        freezes,
        exports,
        follow_ups: inquiry.into_follow_ups(),
    };
    diagnosis.sort();
    diagnosis
}
