//! Inserts of the last hour that returned Ok and wrote nothing, because they were taken for a retry.
//! Only `part_log` tells of them.

use serde::{Deserialize, Serialize};

use super::{
    logs::{
        cursor::{Digest, Microseconds, advance},
        parts::{Event, Parts},
        queries::PERIOD_SECONDS,
    },
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
};
use crate::model::{PartitionId, ServerTime, TableName};

pub type Output = Vec<DroppedInserts>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.part_log").every(PERIOD_SECONDS).lane(Lane::Slow);

/// For one partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DroppedInserts {
    #[serde(flatten)]
    pub table: TableName,
    pub partition: PartitionId,
    /// How many blocks were dropped.
    pub count: u64,
    pub first: ServerTime,
    pub last: ServerTime,
    /// How many of them came after the last insert that wrote a part here, on this node.
    pub in_a_row: u64,
    /// When that was, if it was seen. An earlier one may not have been.
    pub written: Option<ServerTime>,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let covered = advance::<Parts>(server).await?;
    covered.admit_if_short_of(Parts::SPAN, server);
    let mut dropped = Vec::new();
    server.remembered(|Parts(known): &mut Parts| {
        known.trim(covered.now, Parts::SPAN);
        known.admit_if_overflowed(server);
        for group in known.groups().filter(|group| group.about.event == Event::NewPart) {
            let Some(all) = group.failures_after(Microseconds::default()) else { continue };
            dropped.push(DroppedInserts {
                table: group.about.table(),
                partition: group.about.in_partition.clone(),
                count: all.count,
                first: all.first,
                last: all.last,
                in_a_row: group.failures_after(group.succeeded).map_or(0, |run| run.count),
                written: Some(group.succeeded.time()).filter(|at| at.is_set()),
            });
        }
    });
    Ok(dropped)
}
