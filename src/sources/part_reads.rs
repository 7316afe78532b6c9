//! Running and recent queries that read a table by `_part`, as a migration does.

use std::time::Duration;

use super::{
    logs::{
        cursor::rows_since,
        orders::{Row, statements},
    },
    pulse,
    support::{
        declaration::Declaration,
        server::{Read, Server, TAG},
    },
};
use crate::{
    model::{Logged, TableName},
    sql::quote,
};

pub type Output = Vec<Logged>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.query_log").on_request();

const RECENT: Duration = Duration::from_secs(15 * 60);

pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    let by_part = format!(
        "NOT startsWith(initial_query_id, '{TAG}') AND match(query, '\\\\b_part\\\\b')
                AND query_kind IN ('Select', 'Insert', 'Create')"
    );
    let running = format!(
        "SELECT toUInt32(now()) AS at, 0 AS microseconds, substring(query, 1, 4000) AS text,
                current_database, user, toString(address) AS client,
                round(elapsed * 1000) AS milliseconds, '' AS failure
            FROM system.processes WHERE {by_part} AND position(query, {}) > 0 LIMIT 20",
        quote::literal(&table.table)
    );
    let mut rows = server.select::<Row>(&running).await?;
    if server.offers("query_log").await? {
        let names = [table.to_string(), quote::table(table)];
        let condition = format!(
            "{by_part} AND (hasAny(tables, [{}]) OR match(query, concat('\\\\b', regexpQuoteMeta({}), '\\\\b')))",
            quote::literals(names.iter().map(String::as_str)),
            quote::literal(&table.table),
        );
        let recent = rows_since("query_log", pulse::recent(server).await?.now.minus(RECENT));
        rows.extend(statements(server, &format!("{recent} AND {condition}")).await?);
    }
    rows.sort_by_key(|row| row.at);
    Ok(rows.iter().map(Row::logged).collect())
}
