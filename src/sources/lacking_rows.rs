//! How many rows of a safety copy its table lacks.

use super::support::{
    declaration::{Declaration, Lane},
    server::{Limit, Read, Request, Server},
};
use crate::{
    model::{Comparison, CopyName, TableName},
    sql::quote,
};

/// `None` where more than `MOST_COMPARED` rows would have to be compared.
pub type Output = Option<u64>;

pub const SOURCE: Declaration<Output> =
    Declaration::value("the rows of the table and its safety copy").on_request().lane(Lane::Remote);

pub const MOST_COMPARED: u64 = 5_000_000;

pub async fn read(server: &Server<'_>, comparison: &Comparison) -> Read<Output> {
    let (table, copy) =
        (quote::is_table(&comparison.table), quote::is_table(&comparison.copy.table()));
    let size = format!(
        "{} SELECT toFloat64(sum(rows)) AS value FROM system.parts
         WHERE active AND (({table}) OR ({copy})) AND has(differing, partition_id)",
        differing_partitions(comparison)
    );
    if server.values::<u64>(&size).await?.pop() > Some(MOST_COMPARED) {
        return Ok(None);
    }
    let sql = format!(
        "{} SELECT toFloat64(count()) AS lacking FROM ({})",
        differing_partitions(comparison),
        places(comparison, None)
    );
    let mut rows = server.request::<Row>(Request::Select(sql, Limit::Long)).await?;
    Ok(rows.pop().map(|row| row.lacking))
}

#[derive(serde::Deserialize)]
struct Row {
    lacking: u64,
}

/// Defines `differing`. A partition is left out if the table has each of the copy's parts, byte for byte.
pub fn differing_partitions(Comparison { table, copy, .. }: &Comparison) -> String {
    let (table, copy) = (quote::is_table(table), quote::is_table(&copy.table()));
    format!(
        "WITH (SELECT groupUniqArray(partition_id) FROM (SELECT partition_id FROM system.parts WHERE active AND (({table}) OR ({copy})) \
         GROUP BY partition_id, hash_of_all_files HAVING countIf({copy}) > countIf({table}))) AS differing"
    )
}

/// Selects the part and offset in the copy of each row that is neither in the table nor in `collected`.
pub fn places(comparison: &Comparison, collected: Option<&CopyName>) -> String {
    let rows = |name: &TableName, is_kept: u8| {
        format!(
            "SELECT {is_kept} AS _is_kept, sipHash128(formatRow('RowBinary', {})) AS _hash, \
             (toString(_part), _part_offset) AS _place FROM {} WHERE has(differing, _partition_id)",
            comparison.identity,
            quote::table(name)
        )
    };
    let mut all = vec![rows(&comparison.copy.table(), 1), rows(&comparison.table, 0)];
    all.extend(collected.map(|name| rows(&name.table(), 0)));
    let surplus = if comparison.counts_repeats {
        "arraySlice(_kept, _present + 1)"
    } else {
        "if(_present > 0, [], _kept)"
    };
    format!(
        "SELECT _lacking.1, _lacking.2 FROM (SELECT groupArrayIf(_place, _is_kept) AS _kept, countIf(NOT _is_kept) AS _present \
         FROM ({}) GROUP BY _hash) ARRAY JOIN {surplus} AS _lacking",
        all.join(" UNION ALL ")
    )
}
