//! The way to one particular server: straight to it, or through another.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

use super::endpoint::{Endpoint, only, unique_id};
use crate::{
    model::{RequestError, RequestErrorKind, Route, ServerUuid},
    sources::{Branch, Limit},
    sql::quote,
};

const WRONG_SERVER: &str = "another server answered at this address";
/// Not for a relayed query: cancelling one resets its connection to the peer, which some builds do not survive.
pub const ENDS_WITH_CONNECTION: (&str, &str) =
    ("cancel_http_readonly_queries_on_client_close", "1");
pub const IDENTITY: &str = "toString(serverUUID()) AS uuid";

#[derive(Deserialize)]
pub struct Identity {
    pub uuid: ServerUuid,
}

#[derive(Clone)]
pub struct Link {
    pub endpoint: Arc<Endpoint>,
    pub uuid: ServerUuid,
    pub relay: Option<Relay>,
}

/// A node's place among all the replicas of a cluster, counted from 0.
#[derive(Clone, PartialEq)]
pub struct Relay {
    pub cluster: String,
    pub index: usize,
}

impl Link {
    pub fn route(&self) -> Route {
        match self.relay {
            Some(_) => Route::Through(self.endpoint.address()),
            None => Route::Direct,
        }
    }

    pub async fn select<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, RequestError> {
        let branch = Branch::Select(sql.into());
        let rows = only(self.select_all(&[branch], &unique_id(), Limit::Usual).await?)?;
        let garbled = |error| {
            RequestError::new(
                RequestErrorKind::Garbled,
                format!("the reply cannot be understood: {error}"),
            )
        };
        rows.iter().map(|row| serde_json::from_str(row).map_err(garbled)).collect()
    }

    pub async fn select_one<T: DeserializeOwned>(&self, sql: &str) -> Result<T, RequestError> {
        only(self.select(sql).await?)
    }

    /// The rows of each branch, as JSON. They come in one row, which no `limit` of a profile can cut.
    pub async fn select_all(
        &self,
        branches: &[Branch],
        query_id: &str,
        limit: Limit,
    ) -> Result<Vec<Vec<String>>, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            uuid: ServerUuid,
            results: BTreeMap<usize, Vec<String>>,
        }
        let select = |(index, branch): (usize, &Branch)| match branch {
            Branch::Select(sql) => format!(
                "SELECT {index} AS _query, groupArray(formatRowNoNewline('JSONEachRow', *)) AS _rows FROM ({sql})"
            ),
            Branch::Sign(from) => {
                format!("SELECT {index} AS _query, ['{{}}'] AS _rows FROM {from} LIMIT 1")
            }
        };
        let selects: Vec<_> = branches.iter().enumerate().map(select).collect();
        let sql = format!(
            "SELECT {IDENTITY}, mapFromArrays(groupArray(_query), groupArray(_rows)) AS results FROM ({})",
            selects.join(" UNION ALL ")
        );

        let deadline = self.endpoint.timeout() * if limit == Limit::Long { 4 } else { 1 };
        let seconds = whole_seconds(deadline);
        // A wait for a table's lock heeds neither the time limit nor a closed connection.
        let lock_wait = whole_seconds(self.endpoint.timeout());
        let mut settings = vec![("max_threads", "1"), ("lock_acquire_timeout", lock_wait.as_str())];
        if limit != Limit::None {
            settings.push(("max_execution_time", &seconds));
        }
        let rows = match &self.relay {
            None => {
                settings.push(ENDS_WITH_CONNECTION);
                self.endpoint.select(&sql, query_id, &settings, deadline).await?
            }
            Some(relay) => {
                settings.extend([
                    ("optimize_skip_unused_shards", "1"),
                    ("skip_unavailable_shards", "0"),
                    ("prefer_localhost_replica", "0"),
                    ("connections_with_failover_max_tries", "1"),
                    ("receive_timeout", &seconds),
                    ("send_timeout", &seconds),
                ]);
                let _slot = self.endpoint.budget.relayed.acquire().await;
                self.endpoint.select(&relay.wrap(&sql), query_id, &settings, deadline).await?
            }
        };
        let Row { uuid, mut results } = only(rows)?;
        // Behind a balancer even an empty answer could be another node's.
        if self.relay.is_none() && uuid != self.uuid {
            return Err(wrong_server());
        }
        let rows_of = |(index, branch): (usize, &Branch)| match (results.remove(&index), branch) {
            (Some(rows), _) => Ok(rows),
            (None, Branch::Sign(_)) => Ok(Vec::new()),
            (None, Branch::Select(_)) => {
                Err(RequestError::new(RequestErrorKind::Garbled, "the reply is short of a result"))
            }
        };
        branches.iter().enumerate().map(rows_of).collect()
    }
}

impl Relay {
    /// The sharding key prunes the fan-out to one replica, so a hung one holds up no other.
    /// Unlike remote(), this uses the cluster's own credentials and TLS.
    fn wrap(&self, sql: &str) -> String {
        let Self { cluster, index } = self;
        format!(
            "SELECT * EXCEPT _to FROM clusterAllReplicas({}, \
             view(SELECT *, toUInt32({index}) AS _to FROM ({sql})), _to) \
             WHERE _to = {index} AND _shard_num = {}",
            quote::literal(cluster),
            index + 1
        )
    }
}

pub fn wrong_server() -> RequestError {
    RequestError::new(RequestErrorKind::Unreachable, WRONG_SERVER)
}

pub fn whole_seconds(span: Duration) -> String {
    span.as_millis().div_ceil(1000).max(1).to_string()
}
