//! Whether an export's commit reached its destination. Only its transaction id in a snapshot's summary proves that.

use super::{
    exports,
    support::{
        catalog::Catalog,
        declaration::{Declaration, Lane},
        server::{Read, Server},
    },
};
use crate::{
    model::{Commit, ExportKey, TableName},
    sql::quote,
};

pub type Output = Commit;
pub const SOURCE: Declaration<Output> =
    Declaration::value("system.iceberg_history").detail(60).lane(Lane::Remote);

pub const SNAPSHOT_KEY: &str = "clickhouse.export-partition-transaction-id";

pub async fn read(server: &Server<'_>, task: &ExportKey) -> Read<Output> {
    let unknown = |why: &str| Ok(Commit::Unknown(why.into()));
    if !Catalog::of(server).await?.has("iceberg_history", "summary") {
        return unknown("this server does not show snapshot summaries");
    }
    let tasks = exports::read(server).await.map(|all| all.tasks).unwrap_or_default();
    let began = tasks.iter().find(|row| row.key == *task).map(|row| row.created);
    // A snapshot since the task began whose parent has expired: that parent may have been the commit.
    // A table's first snapshot has the parent -1, which the server shows without its sign.
    let sql = format!(
        "SELECT (toFloat64(count()), toFloat64(countIf(summary['{SNAPSHOT_KEY}'] = {})),
            toFloat64(countIf(length(summary) = 0)),
            toFloat64(countIf(parent_id NOT IN (0, {}) AND ifNull(toUInt32(toDateTime(made_current_at)) >= {}, 1)
                AND parent_id NOT IN (SELECT snapshot_id {history})))) AS value {history}",
        quote::literal(&task.transaction),
        u64::MAX,
        began.unwrap_or_default().0,
        history = format!("FROM system.iceberg_history WHERE {}", quote::is_table(&task.destination)),
    );
    let (snapshots, marked, blank, orphans): (u64, u64, u64, u64) =
        server.values(&sql).await?.pop().unwrap_or_default();
    match snapshots {
        _ if marked > 0 => Ok(Commit::Landed),
        // No rows may also mean that the metadata could not be read.
        0 if !is_empty_iceberg(server, &task.destination).await => {
            unknown("the destination shows no Iceberg snapshots")
        }
        _ if blank > 0 => unknown("some snapshots have no readable summary"),
        _ if orphans > 0 => unknown("snapshots from the time of the export may have expired"),
        _ => Ok(Commit::NotLanded),
    }
}

async fn is_empty_iceberg(server: &Server<'_>, table: &TableName) -> bool {
    let sql = format!(
        "SELECT toBool(count() = 0 AND (SELECT count() FROM system.tables
                WHERE {} AND engine LIKE 'Iceberg%') = 1) AS value FROM (SELECT 1 FROM {} LIMIT 1)",
        quote::is_table(table),
        quote::table(table),
    );
    server.values::<bool>(&sql).await.is_ok_and(|answers| answers == [true])
}
