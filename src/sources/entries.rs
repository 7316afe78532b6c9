//! One table's queue, entry by entry.

use serde::Deserialize;

use super::{
    queue,
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
};
use crate::{
    model::{Entry, TableName},
    sql::quote,
};

pub type Output = Vec<Entry>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.replication_queue").detail(4);

const MOST_FETCHES: usize = 2000;

/// Past the oldest fetches, only the other types are listed: only they can change data.
pub async fn read(server: &Server<'_>, table: &TableName) -> Read<Output> {
    #[derive(Deserialize)]
    struct Row {
        entry: Entry,
    }
    let sql = format!(
        "SELECT {} AS entry FROM system.replication_queue WHERE {} ORDER BY node_name
        LIMIT {MOST_FETCHES} BY if(type IN ('GET_PART', 'ATTACH_PART') AND NOT startsWith(new_part_name, 'patch-'), '', node_name)",
        queue::entry_tuple(),
        quote::is_table(table),
    );
    let mut entries: Vec<_> = server
        .select_at_most::<Row>(20_000, &sql)
        .await?
        .into_iter()
        .map(|row| row.entry)
        .collect();
    queue::prepare(&mut entries);
    Ok(entries)
}
