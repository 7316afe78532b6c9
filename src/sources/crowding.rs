//! The most crowded partition of the tables that are nearest to "too many parts".

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, Lane},
        server::{Read, Server},
    },
};
use crate::model::{Crowding, TableName};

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

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let sql = format!(
        "SELECT database, table, argMax(partition_id, (n, partition_id)) AS partition,
            toFloat64(max(n)) AS parts, toFloat64(sum(n)) AS parts_in_table, toFloat64(count()) AS partitions,
            toFloat64(argMax(intDiv(size, n), (n, partition_id))) AS average_bytes,
            toFloat64(argMax(smallest, (n, partition_id))) AS smallest_bytes,
            argMax(on_disk, (n, partition_id)) AS disk
        FROM (
            SELECT database, table, partition_id, count() AS n, sum(bytes_on_disk) AS size,
                min(bytes_on_disk) AS smallest, argMin(disk_name, bytes_on_disk) AS on_disk
            FROM system.parts WHERE active GROUP BY database, table, partition_id
        )
        GROUP BY database, table HAVING parts_in_table >= 3 AND (database != 'system' OR parts > 100)
        ORDER BY parts DESC, parts_in_table DESC, database, table
        LIMIT 200 BY if(parts < {FEW_PARTS} AND parts_in_table < {}, ('', ''), (database, table))",
        10 * FEW_PARTS
    );
    Ok(server.select_at_most(5000, &sql).await?)
}
