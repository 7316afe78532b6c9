//! What real and simulated clusters have in common. Reading and writing are apart, so that
//! whoever holds only a `Cluster` cannot change one.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    model::{
        Moment, NodeId, Reply, RequestError, RequestErrorKind, Statement, Table, TableId, Topology,
        short_hash,
    },
    sources::{Answer, Source},
};

/// A read never outlasts its own deadline.
#[async_trait]
pub trait Cluster: Send + Sync {
    fn now(&self) -> Moment;

    fn topology(&self) -> watch::Receiver<Arc<Topology>>;

    /// One answer for each source, in their order. They share their requests, so one failure
    /// may be reported for all.
    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer>;

    /// Like `read`, but a cheap sign that a source is empty or unchanged may stand for its rows.
    async fn skim(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        self.read(node, sources).await
    }

    /// `None` where no SQL engine stands behind the sources.
    fn queries(&self) -> Option<&dyn Queries> {
        None
    }
}

/// For questions that a migration raises, and that no source could know of. They are read-only.
#[async_trait]
pub trait Queries: Send + Sync {
    /// The rows of one SELECT.
    async fn select(&self, node: &NodeId, sql: &str) -> Result<Vec<Value>, RequestError>;

    /// How long one may take.
    fn timeout(&self, node: &NodeId) -> Duration;
}

impl dyn Queries + '_ {
    /// 64-bit numbers have to be selected as `Float64`, as in a source.
    pub async fn rows<Row: DeserializeOwned>(
        &self,
        node: &NodeId,
        sql: &str,
    ) -> Result<Vec<Row>, RequestError> {
        serde_json::from_value(self.select(node, sql).await?.into()).map_err(|error| {
            RequestError::new(
                RequestErrorKind::Garbled,
                format!("the reply cannot be understood: {error}"),
            )
        })
    }

    /// The column `value` of each row.
    pub async fn values<T: DeserializeOwned>(
        &self,
        node: &NodeId,
        sql: &str,
    ) -> Result<Vec<T>, RequestError> {
        #[derive(Deserialize)]
        struct Row<T> {
            value: T,
        }
        Ok(self.rows::<Row<T>>(node, sql).await?.into_iter().map(|row| row.value).collect())
    }
}

/// Only the gate holds one.
#[async_trait]
pub trait Writer: Send + Sync {
    /// `wait` bounds a sync.
    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError>;

    /// Keeps every other chtriage off these tables of the node, whatever machine it runs on.
    async fn lease(
        &self,
        node: &NodeId,
        tables: &[TableKey],
        holder: &str,
    ) -> Result<Lease, LeaseError>;
}

/// A short name for a table that is the same for every operator, and survives a RENAME.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableKey(pub String);

impl TableKey {
    pub fn of(table: &Table) -> Self {
        let identity = match table.id() {
            Some(TableId::Uuid(uuid)) => uuid.to_string(),
            Some(TableId::Keeper(registration)) => registration.path.to_string(),
            None => table.name.to_string(),
        };
        Self(short_hash(&identity))
    }
}

/// It lasts for as long as it is polled, and ends, with the reason, if it is lost.
pub type Lease = BoxFuture<'static, String>;

#[derive(Debug)]
pub enum LeaseError {
    /// By this operator.
    Held(String),
    Failed(RequestError),
}

impl From<RequestError> for LeaseError {
    fn from(error: RequestError) -> Self {
        Self::Failed(error)
    }
}
