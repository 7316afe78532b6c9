//! When a table last took an INSERT on this node, directly or through a view. Unset if not in the last hour.

use std::{collections::HashMap, time::Duration};

use super::{
    pulse,
    support::{
        declaration::Declaration,
        server::{Read, Server, absent},
    },
};
use crate::{
    model::{ServerTime, TableName},
    sql::quote,
};

pub type Output = ServerTime;
pub const SOURCE: Declaration<Output> = Declaration::value("system.query_log").detail(30);

const LOOK_BACK: Duration = Duration::from_secs(3600);
/// Rows reach the log a while after their time.
const OVERLAP: Duration = Duration::from_secs(30);

/// For each table, how far the log has been read, and its latest INSERT.
#[derive(Default)]
struct Known(HashMap<TableName, (ServerTime, ServerTime)>);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    if !server.offers("query_log").await? {
        return absent("this server keeps no query_log");
    }
    let now = pulse::recent(server).await?.now;
    let oldest = now.minus(LOOK_BACK);
    let (read_to, known) =
        server.remembered(|known: &mut Known| known.0.get(table).copied()).unwrap_or_default();
    let sql = format!(
        "SELECT toUInt32(max(event_time)) AS value FROM system.query_log
        WHERE event_date >= yesterday() AND event_time >= {} AND type = 'QueryFinish'
            AND query_kind IN ('Insert', 'AsyncInsertFlush') AND has(tables, {})",
        read_to.minus(OVERLAP).max(oldest).0,
        quote::literal(&format!("{}.{}", quote::word(&table.database), quote::word(&table.table))),
    );
    let latest = server.values(&sql).await?.into_iter().fold(known, ServerTime::max);
    server.remembered(|known: &mut Known| {
        known.0.retain(|_, (read_to, _)| *read_to > oldest);
        known.0.insert(table.clone(), (now, latest));
    });
    Ok(if latest > oldest { latest } else { ServerTime::default() })
}
