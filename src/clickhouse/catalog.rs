//! What a server offers, read from `system.columns`: backports make versions a poor guide.

use std::collections::HashMap;

use serde::Deserialize;

use super::{code, link::Link};
use crate::{
    model::{RequestError, RequestErrorKind},
    sql::quote,
};

const PROBED: [&str; 13] = [
    "query_log",
    "part_log",
    "fail_points",
    "distributed_ddl_queue",
    "mutations",
    "replicated_merge_tree_settings",
    "replicated_fetches",
    "zookeeper",
    "iceberg_history",
    "exports",
    "replicated_partition_exports",
    "partition_exports",
    "distributed_exports",
];

pub struct Catalog(HashMap<String, Vec<String>>);

impl Catalog {
    pub async fn probe(link: &Link) -> Result<Self, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            owner: String,
            names: Vec<String>,
        }
        let probed = quote::literals(PROBED);
        // A table that is listed without columns exists, but the login may not read it.
        let sql = format!(
            "SELECT owner, groupArrayIf(item, item != '') AS names FROM (
                SELECT table AS owner, name AS item FROM system.columns
                WHERE database = 'system' AND table IN ({probed})
                UNION ALL
                SELECT name, '' FROM system.tables WHERE database = 'system' AND name IN ({probed})
            ) GROUP BY owner"
        );
        let rows = link.select::<Row>(&sql).await?;
        Ok(Self(rows.into_iter().map(|row| (row.owner, row.names)).collect()))
    }

    /// Whether the server has the table. One that the login may not read is a fault.
    pub fn offers(&self, table: &str) -> Result<bool, RequestError> {
        match self.0.get(table) {
            Some(columns) if columns.is_empty() => Err(RequestError::new(
                RequestErrorKind::Refused(code::ACCESS_DENIED),
                format!("the login lacks the grant SELECT ON system.{table}"),
            )),
            columns => Ok(columns.is_some()),
        }
    }

    pub fn has(&self, table: &str, column: &str) -> bool {
        self.0.get(table).is_some_and(|columns| columns.iter().any(|name| name == column))
    }
}
