//! A replica that is catching up. However many fetches wait, that is one finding.

use std::time::Duration;

use super::Wording;
use crate::{
    diagnosis::{
        finding::Finding,
        trace::{LONG_QUEUE, Pace},
    },
    model::{
        Severity,
        text::{count, span},
    },
    sources::queue,
};

/// So many fetches are worth a warning however young they are.
const FAR_BEHIND: u64 = 1000;
/// So is a long queue on a replica that lacks rows this old.
const LONG_DELAY: u32 = 60;

pub struct Backlog;

impl Wording for Backlog {
    fn severity(&self, finding: &Finding) -> Severity {
        let queued = finding.entry_count();
        let is_old = finding.age.is_some_and(|age| age >= finding.stuck_after)
            || delay(finding) >= LONG_DELAY;
        if queued >= FAR_BEHIND || (queued >= LONG_QUEUE && is_old) {
            Severity::Warning
        } else {
            Severity::Info
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        let trend = finding.sites().next().and_then(|(node, _)| node.trend(queue::fetches()));
        format!(
            "slow, not stuck: {} queued, {}",
            count(finding.entry_count(), "fetch"),
            Pace::of(trend)
        )
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let reasons = finding.entries().filter_map(|entry| entry.current_reason()?.plain_words());
        let delay = format!(
            "its absolute_delay is {}: reads there miss newer rows",
            span(Duration::from_secs(delay(finding).into()))
        );
        [delay]
            .into_iter()
            .chain(reasons.map(|reason| format!("the server says: {reason}")))
            .collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["If it drains, wait, and keep reads that need fresh data away from it. Do not restart its peers meanwhile. \
          If it grows, raise background_fetches_pool_size or insert in larger batches.".into()]
    }
}

fn delay(finding: &Finding) -> u32 {
    finding
        .sites()
        .take(1)
        .flat_map(|(node, _)| node.replicas().fresh_rows())
        .map(|state| state.delay)
        .max()
        .unwrap_or(0)
}
