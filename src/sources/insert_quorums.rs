//! Each `insert_quorum` that an insert of the last hour asked for, with the tables that it touched.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    logs::cursor::look_back,
    support::{
        declaration::Declaration,
        server::{Read, Server},
    },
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
    look_back(server, "query_log", Duration::from_secs(3600), |rows| async move {
        let sql = format!(
            "SELECT DISTINCT toString(arrayJoin(tables)) AS table, toString(Settings['insert_quorum']) AS quorum
            FROM {rows} AND query_kind = 'Insert' AND quorum NOT IN ('', '0', '1')"
        );
        server.select_at_most(2000, &sql).await
    })
    .await
}
