//! Merges and moves that failed several times lately, with no success in their partition since.

use super::{
    errors,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server, exception_of},
    },
};
use crate::model::{Failure, code};

pub type Output = Vec<Failure>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.part_log")
    .every(8)
    .lane(Lane::Slow)
    .known_empty_when(errors::has_none_lately);

const REPEATS: u32 = 3;
/// Cancelled work, a part that another replica has yet to make, and one that is locked for a moment.
const PASSING: [u32; 3] = [code::ABORTED, code::NO_REPLICA_HAS_PART, 384];

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("part_log").await?;
    let recent = format!(
        "system.part_log WHERE event_date >= yesterday() AND event_time > now() - {}
            AND toString(event_type) IN ('MergeParts', 'MovePart') AND error NOT IN {PASSING:?}",
        errors::RECENT_SECONDS
    );
    let failed = format!("{recent} AND error != 0");
    server.unless_empty(&[&failed]).await?;
    let sql = format!(
        "SELECT database, table, concat(if(kind = 'MovePart', 'move ', 'merge '), part) AS what, code, message,
            toUInt32(length(since)) AS count, toUInt32(intDiv(arrayMin(since), 1000000)) AS first,
            toUInt32(intDiv(arrayMax(since), 1000000)) AS last
        FROM (
            SELECT database, table, toString(event_type) AS kind,
                toUnixTimestamp64Micro(maxIf(event_time_microseconds, error = 0)) AS succeeded,
                groupArrayIf(100000)(toUnixTimestamp64Micro(event_time_microseconds), error != 0) AS failed,
                arrayFilter(at -> at > succeeded, failed) AS since, argMax(part_name, event_time_microseconds) AS part,
                toUInt32(argMax(error, event_time_microseconds)) AS code, argMax({}, event_time_microseconds) AS message
            FROM {recent} AND (database, table) IN (SELECT database, table FROM {failed})
            GROUP BY database, table, kind, partition_id
        ) WHERE length(since) >= {REPEATS} ORDER BY count DESC LIMIT 1 BY database, table, kind",
        exception_of("exception"),
    );
    Ok(server.failures(&sql).await?)
}
