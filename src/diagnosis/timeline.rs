//! Steadies findings from one refresh to the next, and remembers when each came and went.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use super::{episode::Episodes, finding::Finding};
use crate::{
    history::History,
    model::{FindingId, Moment, Severity},
};

/// A finding must last this long to appear, and be gone this long to clear. Sources are read
/// apart, so for one refresh they can disagree.
pub const DEBOUNCE: Duration = Duration::from_secs(3);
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
    changes: Arc<VecDeque<Change>>,
    episodes: Arc<Episodes>,
}

#[derive(Clone, Debug)]
struct Tracked {
    first_seen: Moment,
    missing_since: Option<Moment>,
    shown: Option<Finding>,
}

impl Timeline {
    #[cfg(any(test, feature = "harness"))]
    pub fn changes(&self) -> &VecDeque<Change> {
        &self.changes
    }

    pub fn opened(&self) -> Option<Moment> {
        self.opened
    }

    /// The incidents so far, with those of a diagnosis that may not have been steadied.
    pub fn episodes_up_to(&self, findings: &[Finding], history: &History) -> Episodes {
        let mut episodes = Episodes::clone(&self.episodes);
        episodes.follow(findings, history, |id| self.tracked.get(id)?.missing_since);
        episodes
    }

    pub fn has_lasted(&self, id: &FindingId, now: Moment) -> bool {
        self.tracked.get(id).is_some_and(|tracked| now.since(tracked.first_seen) >= DEBOUNCE)
    }

    /// Replaces the findings with the steady ones.
    pub fn steady(&mut self, findings: &mut Vec<Finding>, history: &History) {
        let now = history.now;
        let is_opening = now.since(*self.opened.get_or_insert(now)) <= DEBOUNCE;
        let mut missing = std::mem::take(&mut self.tracked);
        let mut tables_with_news = Vec::new();
        for finding in findings.drain(..) {
            let id = finding.id.clone();
            let mut tracked = missing.remove(&id).unwrap_or(Tracked {
                first_seen: now,
                missing_since: None,
                shown: None,
            });
            tracked.missing_since = None;
            let is_urgent = is_opening || finding.severity == Severity::Critical;
            if is_urgent || tracked.shown.is_some() || now.since(tracked.first_seen) >= DEBOUNCE {
                if tracked.shown.as_ref().map(|shown| shown.severity) != Some(finding.severity) {
                    self.note(now, &finding, Some(finding.severity));
                }
                tables_with_news.extend(finding.table.clone().filter(|_| tracked.shown.is_none()));
                tracked.shown = Some(finding);
            }
            self.tracked.insert(id, tracked);
        }
        for (id, mut tracked) in missing {
            let Some(shown) = &tracked.shown else { continue };
            if is_opening {
                // It was a guess from the first, partial answers.
                tracing::info!("withdrawn {id}: the first answers were partial");
                Arc::make_mut(&mut self.changes).retain(|change| change.id != id);
                Arc::make_mut(&mut self.episodes).forget_guess(&id, history);
                continue;
            }
            if cannot_see_it_clear(shown, history) {
                tracked.missing_since = None;
            }
            let since = *tracked.missing_since.get_or_insert(now);
            // A new finding on its table is the same fault under a better name.
            let is_replaced =
                shown.table.as_ref().is_some_and(|table| tables_with_news.contains(table));
            if now.since(since) < DEBOUNCE && !is_replaced {
                self.tracked.insert(id, tracked);
            } else {
                self.note(since, shown, None);
            }
        }
        findings.extend(self.tracked.values().filter_map(|tracked| tracked.shown.clone()));
        let ended_at =
            |id: &FindingId| Some(self.changes.iter().rfind(|change| change.id == *id)?.at);
        Arc::make_mut(&mut self.episodes).follow(findings, history, ended_at);
    }

    fn note(&mut self, at: Moment, finding: &Finding, severity: Option<Severity>) {
        let changes = Arc::make_mut(&mut self.changes);
        if changes.len() == MOST_CHANGES {
            changes.pop_front();
        }
        let text = format!("{}: {}", finding.title(), finding.summary());
        tracing::info!(
            "{} {} ({}): {text}",
            severity.map_or("cleared".into(), |severity| severity.to_string()),
            finding.id,
            finding.kind
        );
        changes.push_back(Change { at, severity, id: finding.id.clone(), text });
    }
}

/// Whether a source that could be read when the finding was last seen is failing now.
fn cannot_see_it_clear(finding: &Finding, history: &History) -> bool {
    let nodes = finding
        .nodes
        .iter()
        .filter_map(|id| Some((history.node(id)?, finding.history().node(id)?)));
    nodes.filter(|(now, _)| now.is_up()).any(|(now, then)| {
        now.failed_sources()
            .any(|(source, _)| !source.is_detail() && then.state_of(source).is_complete())
    })
}
