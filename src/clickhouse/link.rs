//! The way to one particular server: straight to it, or through another.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    code,
    endpoint::{Endpoint, Parameters, only, unique_id},
};
use crate::{
    model::{Reply, RequestError, RequestErrorKind, Route, ServerUuid, Statement},
    sql::{quote, sql},
};

const WRONG_SERVER: &str = "another server answered at this address";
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
        let limit = whole_seconds(self.endpoint.timeout());
        self.select_with(sql, &[("max_execution_time", &limit)]).await
    }

    /// With no limit on the server's side. Before 26.8, a read of the Keeper columns of
    /// `system.replicas` that times out there can pin a table and hang its DROP.
    pub async fn select_from_keeper<T: DeserializeOwned>(
        &self,
        sql: &str,
    ) -> Result<Vec<T>, RequestError> {
        self.select_with(sql, &[]).await
    }

    pub async fn select_one<T: DeserializeOwned>(&self, sql: &str) -> Result<T, RequestError> {
        only(self.select(sql).await?)
    }

    async fn select_with<T: DeserializeOwned>(
        &self,
        sql: &str,
        settings: Parameters<'_>,
    ) -> Result<Vec<T>, RequestError> {
        let Some(Relay { cluster, index }) = &self.relay else {
            // Behind a balancer even an empty answer could be another node's.
            let guarded = format!(
                "SELECT * FROM ({sql}) WHERE (SELECT throwIf(toString(serverUUID()) != {}, '{WRONG_SERVER}')) = 0",
                quote::literal(&self.uuid)
            );
            let answer = self.endpoint.select(&guarded, settings).await;
            return answer.map_err(|error| match error.code() {
                Some(code::THROW_IF) if error.message.contains(WRONG_SERVER) => wrong_server(),
                _ => error,
            });
        };
        // The sharding key prunes the fan-out to one replica, so a hung one holds up no other.
        // Unlike remote(), this uses the cluster's own credentials and TLS.
        let relayed = format!(
            "SELECT * EXCEPT _to FROM clusterAllReplicas({}, \
             view(SELECT *, toUInt32({index}) AS _to FROM ({sql})), _to) \
             WHERE _to = {index} AND _shard_num = {}",
            quote::literal(cluster),
            index + 1
        );
        let pruning = [
            ("optimize_skip_unused_shards", "1"),
            ("skip_unavailable_shards", "0"),
            ("prefer_localhost_replica", "0"),
        ];
        self.endpoint.select(&relayed, &[settings, &pruning].concat()).await
    }

    /// Sends a statement inside a session that the right server has just opened. Any other
    /// server lacks that session and refuses, so nothing can run on the wrong node.
    pub async fn execute(
        &self,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            kill_status: String,
        }
        let (endpoint, session) = (&self.endpoint, unique_id());
        let (opening, timeout) = (format!("SELECT {IDENTITY}"), endpoint.timeout());
        let opened =
            endpoint.send::<Identity>(&opening, &[("session_id", &session)], timeout).await;
        let unsent =
            |error| RequestError::new(RequestErrorKind::Unreachable, format!("not sent: {error}"));
        if self.relay.is_some() || opened.and_then(only).map_err(unsent)?.uuid != self.uuid {
            return Err(unsent(wrong_server()));
        }

        let limit = whole_seconds(wait);
        let mut parameters = vec![("session_id", session.as_str()), ("session_check", "1")];
        let deadline = if matches!(statement, Statement::Sync(..)) {
            // Nothing else ends a hung sync: not KILL QUERY, nor a closed connection.
            parameters.push(("receive_timeout", &limit));
            wait + timeout + Duration::from_secs(1)
        } else {
            wait.min(Duration::from_secs(30)).max(timeout)
        };
        let (text, mut tries_left) = (sql(statement), 20);
        loop {
            match endpoint.send::<Row>(&text, &parameters, deadline).await {
                Ok(rows) => {
                    return Ok(Reply {
                        kill_status: rows.into_iter().next().map(|row| row.kill_status),
                    });
                }
                // The opening request has not let go of the session yet. Nothing ran.
                Err(error) if error.code() == Some(code::SESSION_IS_LOCKED) && tries_left > 0 => {
                    tries_left -= 1;
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(error) if error.code() == Some(code::SESSION_NOT_FOUND) => {
                    return Err(unsent(wrong_server()));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

pub fn wrong_server() -> RequestError {
    RequestError::new(RequestErrorKind::Unreachable, WRONG_SERVER)
}

fn whole_seconds(span: Duration) -> String {
    span.as_millis().div_ceil(1000).max(1).to_string()
}
