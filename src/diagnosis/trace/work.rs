//! Whether running merges and fetches move.

use std::time::Duration;

use super::Trace;
use crate::{
    diagnosis::{docket::Cause, inquiry::Inquiry, kind::Kind},
    history::NodeHistory,
    model::{Hop, Setting, Trend, Work, WorkKind, seconds, text::span},
};

/// A merge counts its bytes a block at a time, and a healthy block can take this long.
const SLOWEST_BLOCK: Duration = Duration::from_secs(30);

pub fn hung<'a>(inquiry: &Inquiry<'a>, node: &'a NodeHistory, work: &Work) -> Option<Cause<'a>> {
    let progress = node.trend(crate::sources::work::progress(work));
    let quiet = progress.map(Trend::quiet)?;
    if quiet < throttled_pause(node, work)
        || !inquiry.is_stalled(node, seconds(work.elapsed), progress)
    {
        return None;
    }
    let has_stood = if work.bytes == 0 { seconds(work.elapsed) } else { quiet };
    if work.kind != WorkKind::Fetch && has_stood < SLOWEST_BLOCK {
        if progress.and_then(Trend::since_change).is_none() {
            inquiry.defer(node);
            inquiry.watch_longer();
        }
        return None;
    }
    let kind = if work.kind == WorkKind::Fetch { Kind::FetchHung } else { Kind::MergeHung };
    let from =
        if work.sender.is_empty() { String::new() } else { format!(" from {}", work.sender) };
    let detail = format!(
        "the {} of {}{from} stands at {:.0}% after {}",
        work.kind,
        work.part,
        work.progress * 100.0,
        span(seconds(work.elapsed)),
    );
    Some(Cause::of_node(kind, node.replica(&work.table)?, detail))
}

/// Under a bandwidth cap a fetch moves a buffer at a time, and sleeps for the rest.
fn throttled_pause(node: &NodeHistory, work: &Work) -> Duration {
    const FEW_BUFFERS: f64 = 4.0 * 1024.0 * 1024.0;
    let Some(replica) = node.replica(&work.table).filter(|_| work.kind == WorkKind::Fetch) else {
        return Duration::ZERO;
    };
    let cap =
        replica.setting(Setting::MaxReplicatedFetchesNetworkBandwidth).filter(|cap| cap.value > 0);
    cap.map_or(Duration::ZERO, |cap| {
        seconds(FEW_BUFFERS * replica.fresh_work().count() as f64 / cap.value as f64)
    })
}

/// The wait for a slot in a pool, which is a fault only if everything in the pool is hung.
/// `None` when the pool is idle.
pub fn pool<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    why: &'static str,
    uses_pool: impl Fn(&Work) -> bool,
) -> Option<Trace<'a>> {
    let mut running = node.work().fresh_rows().iter().filter(|work| uses_pool(work));
    let first = hung(inquiry, node, running.next()?);
    Some(match first.filter(|_| running.all(|work| hung(inquiry, node, work).is_some())) {
        Some(cause) => Trace::stuck(why, cause)
            .behind(Hop::on_node(format!("a free slot on {}", node.id), &node.id), why),
        None => Trace::passing(why),
    })
}
