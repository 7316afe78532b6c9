//! The tables that hold parts in which every row is long past its TTL.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    pulse,
    support::{
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
    tables,
};
use crate::{
    model::{ServerTime, TableName},
    sql::quote,
};

pub type Output = Vec<Overdue>;
pub const SOURCE: Declaration<Output> =
    Declaration::list("system.parts").every(120).lane(Lane::Slow).known_empty_when(|node| {
        node.tables()
            .complete()
            .is_ok_and(|all| all.iter().all(|own| !own.expires || own.name.is_system()))
    });

const DAY: u32 = 86_400;
const USUAL_TIMEOUT: u32 = 4 * 3600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overdue {
    #[serde(flatten)]
    pub table: TableName,
    pub rows: u64,
    pub bytes: u64,
    /// When the first of them expired.
    pub expired: ServerTime,
    /// When the oldest of their parts was written.
    pub written: ServerTime,
    /// The server never worked the TTL out for them, so their partitions' dates stand in.
    pub is_unmeasured: bool,
    /// The table's `merge_with_ttl_timeout`.
    pub timeout: u32,
}

#[derive(Deserialize)]
struct Row {
    #[serde(flatten)]
    table: TableName,
    is_unmeasured: bool,
    /// For each partition: its expiry or else its newest date, and its rows, bytes and oldest part.
    partitions: Vec<(u32, u64, u64, ServerTime)>,
}

#[derive(Deserialize)]
struct Clauses {
    #[serde(flatten)]
    table: TableName,
    engine_full: String,
    partition_key: String,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let known = tables::known(server).await?;
    let expiring: BTreeSet<_> = known
        .iter()
        .filter(|own| own.expires && !own.name.is_system())
        .map(|own| &own.name)
        .collect();
    if expiring.is_empty() {
        return Ok(Vec::new());
    }
    let long_ago = pulse::recent(server).await?.now.0.saturating_sub(DAY);
    // A part with a row that has yet to expire may be waiting for it, as with ttl_only_drop_parts.
    let sql = format!(
        "SELECT database, table, is_unmeasured, groupArray((at, n, size, written)) AS partitions FROM (
            SELECT database, table, toBool(delete_ttl_info_max = 0) AS is_unmeasured,
                max(if(is_unmeasured, greatest(toUInt32(max_time), toUInt32(max_date) * {DAY}), toUInt32(delete_ttl_info_max))) AS at,
                toFloat64(sum(rows)) AS n, toFloat64(sum(bytes_on_disk)) AS size, toUInt32(min(modification_time)) AS written
            FROM system.parts WHERE {} AND active AND rows > 0 AND delete_ttl_info_max < {long_ago}
                AND (NOT is_unmeasured OR (empty(rows_where_ttl_info.min) AND empty(group_by_ttl_info.min)))
            GROUP BY database, table, is_unmeasured, partition_id HAVING at BETWEEN 1 AND {long_ago}
        ) GROUP BY database, table, is_unmeasured ORDER BY database, table, is_unmeasured",
        among(expiring.iter().copied())
    );
    let mut rows = server.select_at_most::<Row>(2000, &sql).await?;
    rows.retain(|row| expiring.contains(&row.table));
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT database, table, engine_full, partition_key FROM system.tables WHERE {}",
        among(rows.iter().map(|row| &row.table))
    );
    let all_clauses = server.select::<Clauses>(&sql).await?;
    let judge =
        |row: &Row| overdue(row, all_clauses.iter().find(|own| own.table == row.table)?, long_ago);
    Ok(rows.iter().filter_map(judge).collect())
}

/// A condition that these tables meet, and that a few others may.
fn among<'a>(names: impl Iterator<Item = &'a TableName>) -> String {
    let (databases, tables): (BTreeSet<_>, BTreeSet<_>) =
        names.map(|name| (&*name.database, &*name.table)).unzip();
    if tables.len() + databases.len() > 2000 {
        return tables::LOCAL_DATABASES.into();
    }
    format!(
        "database IN ({}) AND table IN ({})",
        quote::literals(databases),
        quote::literals(tables)
    )
}

fn overdue(row: &Row, clauses: &Clauses, long_ago: u32) -> Option<Overdue> {
    let lifetime = if row.is_unmeasured { lifetime(clauses)? } else { 0 };
    let past = || row.partitions.iter().filter(|own| own.0.saturating_add(lifetime) <= long_ago);
    let timeout = clauses.engine_full.split_once("merge_with_ttl_timeout = ");
    Some(Overdue {
        table: row.table.clone(),
        rows: past().map(|own| own.1).sum(),
        bytes: past().map(|own| own.2).sum(),
        expired: ServerTime(past().map(|own| own.0).min()? + lifetime),
        written: past().map(|own| own.3).min()?,
        is_unmeasured: row.is_unmeasured,
        timeout: timeout
            .and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok())
            .unwrap_or(USUAL_TIMEOUT),
    })
}

/// How long a row lives at most, in seconds, where the TTL counts from the date in the partition key.
fn lifetime(clauses: &Clauses) -> Option<u32> {
    static RULE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?:TTL|,) (?:\w+\()?(\w+)\)? \+ toInterval(\w+)\((\d+)\)(?:,| SETTINGS|$)")
            .ok()
    });
    let (_, [column, unit, number]) = RULE.as_ref()?.captures(&clauses.engine_full)?.extract();
    let mut words = clauses.partition_key.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| *word == column)?;
    let units = [
        ("Second", 1),
        ("Minute", 60),
        ("Hour", 3600),
        ("Day", DAY),
        ("Week", 7 * DAY),
        ("Month", 31 * DAY),
        ("Quarter", 92 * DAY),
        ("Year", 366 * DAY),
    ];
    let (_, seconds) = units.into_iter().find(|(name, _)| *name == unit)?;
    number.parse::<u32>().ok()?.checked_mul(seconds)
}
