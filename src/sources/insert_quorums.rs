//! Each `insert_quorum` that an insert of the last hour asked for, with the tables that it touched.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};

pub type Output = Vec<InsertQuorum>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.query_log").on_request();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InsertQuorum {
    /// As SQL spells it.
    pub table: String,
    /// A number, or `auto` for a majority.
    pub quorum: String,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("query_log").await?;
    let sql = "SELECT DISTINCT toString(arrayJoin(tables)) AS table, toString(Settings['insert_quorum']) AS quorum FROM system.query_log
        WHERE event_date >= yesterday() AND event_time > now() - 3600 AND query_kind = 'Insert' AND quorum NOT IN ('', '0', '1')";
    Ok(server.select_at_most(2000, sql).await?)
}
