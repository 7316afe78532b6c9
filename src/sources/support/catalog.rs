//! What a server offers, read from `system.columns`: backports make versions a poor guide.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use tokio::time::Instant;

use super::server::Server;
use crate::{
    model::{RequestError, RequestErrorKind, code},
    sources::Source,
    sql::quote,
};

/// System tables that a source reads beside the one that it declares.
const ALSO_PROBED: [&str; 6] = [
    "part_log",
    "parts_columns",
    "replicated_partition_exports",
    "partition_exports",
    "distributed_exports",
    "zookeeper",
];

pub struct Catalog(HashMap<String, Vec<String>>);

/// The last catalog, and when it expires.
#[derive(Default)]
struct Cached(Option<(Instant, Arc<Catalog>)>);

impl Catalog {
    pub async fn of(server: &Server<'_>) -> Result<Arc<Self>, RequestError> {
        let cached = server.remembered(|cached: &mut Cached| cached.0.clone());
        if let Some((_, catalog)) = cached.filter(|(expires, _)| Instant::now() < *expires) {
            return Ok(catalog);
        }
        let catalog = Arc::new(Self::probe(server).await?);
        // Log tables appear while a server runs, at their first flush.
        let has_logs = ["query_log", "part_log"].iter().all(|log| catalog.0.contains_key(*log));
        let expires = Instant::now() + Duration::from_secs(if has_logs { 120 } else { 15 });
        server.remembered(|cached: &mut Cached| cached.0 = Some((expires, catalog.clone())));
        Ok(catalog)
    }

    pub fn forget(server: &Server<'_>) {
        server.remembered(|cached: &mut Cached| cached.0 = None);
    }

    async fn probe(server: &Server<'_>) -> Result<Self, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            owner: String,
            names: Vec<String>,
        }
        let probed = quote::literals(
            Source::TERMS
                .iter()
                .filter_map(|terms| terms.system_table())
                .chain(ALSO_PROBED)
                .collect::<BTreeSet<_>>(),
        );
        // A table that is listed without columns exists, but the login may not read it.
        let sql = format!(
            "SELECT owner, groupArrayIf(item, item != '') AS names FROM (
                SELECT table AS owner, name AS item FROM system.columns
                WHERE database = 'system' AND table IN ({probed})
                UNION ALL
                SELECT name, '' FROM system.tables WHERE database = 'system' AND name IN ({probed})
            ) GROUP BY owner"
        );
        let rows = server.select::<Row>(&sql).await?;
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
