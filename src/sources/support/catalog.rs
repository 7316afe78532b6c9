//! What a server offers, as its own system tables list it: backports make versions a poor guide.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use tokio::time::Instant;

use super::server::{Read, Server, absent};
use crate::{
    model::{RequestError, RequestErrorKind, code},
    sources::Source,
    sql::quote,
};

/// System tables that a source reads beside the one that it declares.
const ALSO_PROBED: &[&str] = &[
    "dropped_tables_parts",
    "filesystem_cache_settings",
    "asynchronous_insert_log",
    "kafka_consumers",
    "query_views_log",
    "s3queue",
    "s3queue_metadata_cache",
    "zookeeper_connection",
    "zookeeper_connection_log",
    "metrics",
    "part_log",
    "parts_columns",
    "replicated_fetches",
    "replicated_partition_exports",
    "partition_exports",
    "distributed_exports",
    "zookeeper",
];

/// The columns of each system table that a source may read.
pub struct Catalog(HashMap<String, Vec<String>>);

#[derive(Clone)]
struct Listing {
    expires: Instant,
    tables: Arc<[String]>,
    /// Read only once a source needs a column, which none does for a healthy node's first verdict.
    catalog: Option<Arc<Catalog>>,
}

impl Server<'_> {
    /// Whether the server has the system table. It is listed even if the login may not read it.
    pub async fn offers(&self, table: &str) -> Result<bool, RequestError> {
        Ok(self.listing().await?.tables.iter().any(|name| name == table))
    }

    /// For a table that nearly every server has. It costs no request: a read that finds it missing
    /// has the tables listed, and is tried again.
    pub fn is_known_to_lack(&self, table: &str) -> bool {
        self.remembered(|known: &mut Option<Listing>| {
            known.as_ref().is_some_and(|listing| listing.tables.iter().all(|name| name != table))
        })
    }

    /// Ends the read as an absence if the server has no such system table.
    pub async fn require(&self, table: &str) -> Read<()> {
        if self.offers(table).await? {
            Ok(())
        } else {
            absent(&format!("this server has no system.{table}"))
        }
    }

    async fn listing(&self) -> Result<Listing, RequestError> {
        let known = self.remembered(|known: &mut Option<Listing>| known.clone());
        if let Some(listing) = known.filter(|listing| Instant::now() < listing.expires) {
            return Ok(listing);
        }
        let probed: BTreeSet<_> = Source::TERMS
            .iter()
            .filter_map(|terms| terms.system_table())
            .chain(ALSO_PROBED.iter().copied())
            .collect();
        let sql = format!(
            "SELECT name AS value FROM system.tables WHERE database = 'system' AND name IN ({})",
            quote::literals(probed)
        );
        let tables = self.values::<String>(&sql).await?;
        // Log tables appear while a server runs, at their first flush.
        let has_logs =
            ["query_log", "part_log"].iter().all(|log| tables.iter().any(|name| name == log));
        let expires = Instant::now() + Duration::from_secs(if has_logs { 120 } else { 15 });
        let listing = Listing { expires, tables: tables.into(), catalog: None };
        self.remembered(|known: &mut Option<Listing>| *known = Some(listing.clone()));
        Ok(listing)
    }
}

impl Catalog {
    pub async fn of(server: &Server<'_>) -> Result<Arc<Self>, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            table: String,
            names: Vec<String>,
        }
        let listing = server.listing().await?;
        if let Some(catalog) = listing.catalog {
            return Ok(catalog);
        }
        // `one` keeps the list from being empty.
        let sql = format!(
            "SELECT table, groupArray(name) AS names FROM system.columns
            WHERE database = 'system' AND table IN ({}) GROUP BY table",
            quote::literals(listing.tables.iter().map(String::as_str).chain(["one"]))
        );
        let mut columns: HashMap<_, _> =
            listing.tables.iter().map(|table| (table.clone(), Vec::new())).collect();
        columns.extend(
            server.select::<Row>(&sql).await?.into_iter().map(|row| (row.table, row.names)),
        );
        let catalog = Arc::new(Self(columns));
        let listing = Listing { catalog: Some(catalog.clone()), ..listing };
        server.remembered(|known: &mut Option<Listing>| *known = Some(listing));
        Ok(catalog)
    }

    /// If that fails, so does the read that needs it next.
    pub async fn renew(server: &Server<'_>) {
        server.remembered(|known: &mut Option<Listing>| *known = None);
        let _ = server.listing().await;
    }

    /// False if the server lacks the table. One that the login may not read has no columns, and is a fault.
    pub fn lets_read(&self, table: &str) -> Result<bool, RequestError> {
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
