//! How often each source is read. Nothing on the refresh's own cadence asks Keeper.

use std::time::Duration;

use crate::model::{Generation, NodeHistory, Source};

/// What a verdict or a plan rests on, and so what is read anew just before one.
pub const CORE: [Source; 11] = [
    Source::Pulse,
    Source::Tables,
    Source::Replicas,
    Source::Queue,
    Source::Work,
    Source::Processes,
    Source::Mutations,
    Source::Crowding,
    Source::QueryLog,
    Source::Failpoints,
    Source::Exports,
];

/// What every node is asked for as long as it is up. One node is also asked for the DDL queue.
pub fn standing() -> impl Iterator<Item = Source> {
    CORE.into_iter().chain([Source::Access, Source::Defaults, Source::Keeper, Source::Disks])
}

/// `None` for a source that is read only when asked for.
pub fn period(source: &Source, node: &NodeHistory, refresh: Duration) -> Option<Duration> {
    let seconds = match source {
        Source::Pulse
        | Source::Replicas
        | Source::Queue
        | Source::Work
        | Source::Processes
        | Source::Mutations
        | Source::Uploads => 0,
        // The one reply that grows with the server. Shards drift apart, so that few are in flight at once.
        Source::Tables => (node.tables().len() as u64 / 50).min(16 + u64::from(node.shard % 15)),
        Source::Parts(..) | Source::Entries(_) => 4,
        Source::Exports
            if node.exports().is_some_and(|exports| exports.generation == Generation::G0G1) =>
        {
            30
        }
        Source::Crowding
        | Source::Disks
        | Source::QueryLog
        | Source::Failpoints
        | Source::Exports
        | Source::Peers(_) => 10,
        Source::Keeper => 30,
        Source::Access
        | Source::Defaults
        | Source::DdlQueue
        | Source::ExportDetail(_)
        | Source::ExportCommit(_) => 60,
        Source::FailpointsOnRequest
        | Source::PartReads(_)
        | Source::ExpiredParts(_)
        | Source::Grant(_) => return None,
    };
    let period = Duration::from_secs(seconds);
    // A source that failed is worth another try soon.
    Some(
        if node.error(source).is_some() { period.min(Duration::from_secs(10)) } else { period }
            .max(refresh),
    )
}

/// How long a detail is kept after the last time that something needed it.
pub fn lease(source: &Source) -> Duration {
    Duration::from_secs(if *source == Source::FailpointsOnRequest { 120 } else { 10 })
}
