//! The schedule of every refreshable materialized view. Sorted by view.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::{Declaration, Lane},
    server::{Read, Server, exception_of, tidy},
};
use crate::model::{ServerTime, TableName};

pub type Output = Vec<Refresh>;

pub const SOURCE: Declaration<Output> = Declaration::list("system.view_refreshes")
    .every(10)
    .lane(Lane::Slow)
    .known_empty_when(|node| node.has_no_table_of(&["MaterializedView"]));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refresh {
    #[serde(flatten)]
    pub view: TableName,
    /// Such as `Scheduled`, `Running` or `Disabled`.
    pub state: String,
    pub succeeded: ServerTime,
    pub due: ServerTime,
    pub error: String,
}

impl Refresh {
    pub fn is_stopped(&self) -> bool {
        self.state == "Disabled"
    }

    pub fn is_running(&self) -> bool {
        self.state.starts_with("Running")
    }
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    server.require("view_refreshes").await?;
    let sql = format!(
        "SELECT database, view AS table, toString(status) AS state, ifNull(toUInt32(last_success_time), 0) AS succeeded,
             ifNull(toUInt32(next_refresh_time), 0) AS due, {} AS error
         FROM system.view_refreshes ORDER BY database, table",
        exception_of("exception"),
    );
    let mut all = server.select_at_most::<Refresh>(5000, &sql).await?;
    for refresh in &mut all {
        tidy(&mut refresh.error);
    }
    Ok(all)
}
