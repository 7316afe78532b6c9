//! A replica that is catching up. However many fetches wait, that is one finding.

use crate::{
    diagnosis::{
        docket::Case,
        inquiry::Inquiry,
        trace::{LONG_QUEUE, Pace},
    },
    model::{EntryType, Finding, Gauge, Severity, Source, text::count},
};

/// So many fetches are worth a warning however young they are.
const FAR_BEHIND: u64 = 1000;

pub fn describe<'a>(inquiry: &Inquiry<'a>, case: &Case<'a>, finding: &mut Finding) {
    let queued = case.entry_count();
    let is_old = finding.age.is_some_and(|age| age >= inquiry.stuck_after);
    let is_far = queued >= FAR_BEHIND || (queued >= LONG_QUEUE && is_old);
    finding.severity = if is_far { Severity::Warning } else { Severity::Info };
    let trends = case.replicas().into_iter().filter_map(|replica| {
        replica
            .node
            .trend(&Source::Queue, &Gauge::Backlog(replica.name().clone(), EntryType::GetPart))
    });
    finding.summary =
        format!("slow, not stuck: {} queued, {}", count(queued, "fetch"), Pace::of(trends));
    let reasons = case.entries().filter_map(|(_, entry)| entry.current_reason()?.plain_words());
    finding
        .evidence
        .extend(reasons.take(super::MOST_SHOWN).map(|reason| format!("the server says: {reason}")));
    finding.advice.push(
        "If it drains, wait, and keep reads that need fresh data away from it. If it grows, raise \
         background_fetches_pool_size or insert in larger batches."
            .into(),
    );
}
