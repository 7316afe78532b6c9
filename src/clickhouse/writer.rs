//! The only code that sends a server anything but a read.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;

use super::{
    discovery::Discovery,
    endpoint::unique_id,
    lease,
    link::{IDENTITY, Identity, Link, whole_seconds, wrong_server},
};
use crate::{
    cluster::{Lease, LeaseError, TableKey, Writer},
    model::{NodeId, Reply, RequestError, RequestErrorKind, Statement, code},
    operations,
    operations::Pace,
};

const LONGEST_STATEMENT: Duration = Duration::from_secs(30);

pub struct ClickHouseWriter(pub(super) Arc<Discovery>);

#[async_trait]
impl Writer for ClickHouseWriter {
    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        let rows = execute(&self.0.reader(node)?.link, statement, wait).await?;
        // Other statements answer with rows too, such as an ALTER in a Replicated database.
        let kill_status = rows.first().and_then(|row| row["kill_status"].as_str()).map(Into::into);
        let has_passed =
            rows.first().and_then(|row| row["is_passed"].as_u64()).map(|flag| flag == 1);
        let failpoints = rows.into_iter().filter_map(|row| serde_json::from_value(row).ok());
        Ok(Reply { kill_status, has_passed, failpoints: failpoints.collect() })
    }

    async fn lease(
        &self,
        node: &NodeId,
        tables: &[TableKey],
        holder: &str,
    ) -> Result<Lease, LeaseError> {
        lease::take(&self.0.reader(node)?.link, tables, holder).await
    }
}

/// Sends a statement inside a session that the right server has just opened. Any other server
/// lacks that session and refuses, so nothing can run on the wrong node.
async fn execute(
    link: &Link,
    statement: &Statement,
    wait: Duration,
) -> Result<Vec<Value>, RequestError> {
    let (endpoint, session, timeout) = (&link.endpoint, unique_id(), link.endpoint.timeout());
    let unsent =
        |error| RequestError::new(RequestErrorKind::Unreachable, format!("not sent: {error}"));
    let opened = endpoint.ask_even_if_full::<Identity>(IDENTITY, &[("session_id", &session)]).await;
    if link.relay.is_some() || opened.map_err(unsent)?.uuid != link.uuid {
        return Err(unsent(wrong_server()));
    }

    let wire = operations::of(statement).request();
    let limit = match wire.pace {
        Pace::Long | Pace::Waits => wait,
        Pace::Prompt | Pace::Lagging => wait.min(LONGEST_STATEMENT).max(timeout),
    };
    let seconds = whole_seconds(limit);
    let mut parameters = vec![("session_id", session.as_str()), ("session_check", "1")];
    parameters.extend(wire.bound_by.map(|setting| (setting, seconds.as_str())));
    let mut tries_left = 20;
    loop {
        match endpoint.send(&wire.sql, &parameters, limit + timeout + Duration::from_secs(1)).await
        {
            // The opening request has not let go of the session yet. Nothing ran.
            Err(error) if error.code() == Some(code::SESSION_IS_LOCKED) && tries_left > 0 => {
                tries_left -= 1;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Err(error) if error.code() == Some(code::SESSION_NOT_FOUND) => {
                return Err(unsent(wrong_server()));
            }
            answer => return answer,
        }
    }
}
