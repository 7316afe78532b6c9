//! The most crowded partition of the tables that are nearest to "too many parts".

use serde::Deserialize;

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, Lane},
        server::{Read, Server},
    },
};
use crate::model::{Crowding, PartitionId, TableName};

pub type Output = Vec<Crowding>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.parts").every(10).lane(Lane::Slow).gauges(|tables, note| {
        tables.iter().for_each(|row| note(part_count(&row.table), row.parts_in_table))
    });

/// A table with fewer parts than this is near no limit that anyone would set.
const FEW_PARTS: u64 = 10;

pub fn part_count(table: &TableName) -> Gauge {
    Gauge::new(&Source::Crowding, table)
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    table: TableName,
    fullest: Partition,
    parts_in_table: u64,
    partitions: u64,
}

#[derive(Deserialize)]
struct Partition {
    n: u64,
    partition_id: PartitionId,
    size: u64,
    /// The bytes and the disk of its smallest part.
    smallest: (u64, String),
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = format!(
        "SELECT database, table, max((n, partition_id, size, smallest)) AS fullest,
            sum(n) AS parts_in_table, toFloat64(count()) AS partitions
        FROM (
            SELECT database, table, partition_id, toFloat64(count()) AS n, toFloat64(sum(bytes_on_disk)) AS size,
                min((toFloat64(bytes_on_disk), disk_name)) AS smallest
            FROM system.parts WHERE active GROUP BY database, table, partition_id
        )
        GROUP BY database, table HAVING parts_in_table >= 3 AND (database != 'system' OR fullest.1 > 100)
        ORDER BY fullest.1 DESC, parts_in_table DESC, database, table
        LIMIT 200 BY if(fullest.1 < {FEW_PARTS} AND parts_in_table < {}, ('', ''), (database, table))",
        10 * FEW_PARTS
    );
    let crowding = |Row { table, fullest, parts_in_table, partitions }| {
        let Partition { n: parts, partition_id: partition, size, smallest: (smallest_bytes, disk) } =
            fullest;
        let average_bytes = size / parts.max(1);
        Crowding {
            table,
            partition,
            parts,
            parts_in_table,
            average_bytes,
            smallest_bytes,
            disk,
            partitions,
        }
    };
    Ok(server.select_at_most(5000, &sql).await?.into_iter().map(crowding).collect())
}
