//! Steadies findings from one refresh to the next, and remembers when each came and went.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::Diagnosis;
use crate::model::{Finding, FindingId, Moment, Severity};

/// A finding must last this long to appear, and be gone this long to clear. Sources are read
/// apart, so for one refresh they can disagree.
const DEBOUNCE: Duration = Duration::from_secs(3);
const MOST_CHANGES: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub at: Moment,
    /// `None` when the finding cleared.
    pub severity: Option<Severity>,
    pub id: FindingId,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// The first diagnosis. What is found within `DEBOUNCE` of it shows at once.
    opened: Option<Moment>,
    tracked: BTreeMap<FindingId, Tracked>,
    changes: VecDeque<Change>,
}

#[derive(Clone, Debug)]
struct Tracked {
    first_seen: Moment,
    missing_since: Option<Moment>,
    shown: Option<Finding>,
}

impl Timeline {
    pub fn changes(&self) -> &VecDeque<Change> {
        &self.changes
    }

    /// Replaces the diagnosis's findings with the steady ones.
    pub fn steady(&mut self, diagnosis: &mut Diagnosis, now: Moment) {
        let opening = now.since(*self.opened.get_or_insert(now)) <= DEBOUNCE;
        let mut missing = std::mem::take(&mut self.tracked);
        let mut newly_told = Vec::new();
        for finding in std::mem::take(&mut diagnosis.findings) {
            let new = Tracked { first_seen: now, missing_since: None, shown: None };
            let (id, mut tracked) =
                missing.remove_entry(&finding.id).unwrap_or((finding.id.clone(), new));
            tracked.missing_since = None;
            let urgent = opening || finding.severity == Severity::Critical;
            if urgent || tracked.shown.is_some() || now.since(tracked.first_seen) >= DEBOUNCE {
                if tracked.shown.as_ref().map(|shown| shown.severity) != Some(finding.severity) {
                    self.note(now, &finding, Some(finding.severity));
                }
                newly_told.extend(finding.table.clone().filter(|_| tracked.shown.is_none()));
                tracked.shown = Some(finding);
            }
            self.tracked.insert(id, tracked);
        }
        for (id, mut tracked) in missing {
            let since = *tracked.missing_since.get_or_insert(now);
            // A cause that has turned into another must not stand beside it.
            let is_replaced = |shown: &Finding| {
                shown.table.as_ref().is_some_and(|table| newly_told.contains(table))
            };
            match &tracked.shown {
                Some(shown) if !opening && now.since(since) < DEBOUNCE && !is_replaced(shown) => {
                    drop(self.tracked.insert(id, tracked))
                }
                // A guess from the first, partial answers never happened.
                Some(_) if opening => self.changes.retain(|change| change.id != id),
                Some(shown) => self.note(since, shown, None),
                None => {}
            }
        }
        diagnosis.findings =
            self.tracked.values().filter_map(|tracked| tracked.shown.clone()).collect();
        diagnosis.sort();
    }

    fn note(&mut self, at: Moment, finding: &Finding, severity: Option<Severity>) {
        if self.changes.len() == MOST_CHANGES {
            self.changes.pop_front();
        }
        let text = format!("{}: {}", finding.title(), finding.summary);
        self.changes.push_back(Change { at, severity, id: finding.id.clone(), text });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn neither_a_blip_nor_a_dropout_is_shown() {
        let mut timeline = Timeline::default();
        let present = [0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 0, 0, 0];
        let shown = (0..).zip(present).map(|(refresh, present)| {
            let findings = vec![Finding::new(Kind::EntryStuck, "t", Severity::Warning); present];
            let mut diagnosis = Diagnosis { findings, ..Diagnosis::default() };
            timeline.steady(&mut diagnosis, Moment(refresh * 2000));
            diagnosis.findings.len()
        });
        assert_eq!(shown.collect::<Vec<_>>(), [0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0]);
        let changes: Vec<_> =
            timeline.changes.iter().map(|change| (change.at.0, change.severity)).collect();
        assert_eq!(changes, [(14_000, Some(Severity::Warning)), (20_000, None)]);
    }
}
