//! Keeps two operators off one table, through the server.
//!
//! The holder keeps a sleeping query running, whose text names its tables. A newcomer starts its
//! own, and only then looks for others in `system.processes`: of two that come at once, at least
//! one sees the other. The query ends with its connection, or at the latest after `TERM`.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use tokio::time::sleep;

use super::{
    endpoint::{unique_id, within},
    link::{ENDS_WITH_CONNECTION, Link},
};
use crate::{
    cluster::{Lease, LeaseError, TableKey},
    model::{RequestError, RequestErrorKind},
    sources::TAG,
    sql::quote,
};

const TERM: Duration = Duration::from_secs(10);
/// The next query starts this long before the last one would end.
const RENEW_EARLY: Duration = Duration::from_secs(4);
const OVERLAP: Duration = Duration::from_millis(700);
const TRIES: u32 = 4;

#[derive(Deserialize)]
struct Running {
    query_id: String,
    query: String,
}

pub async fn take(link: &Link, tables: &[TableKey], holder: &str) -> Result<Lease, LeaseError> {
    let keys: Vec<_> = tables.iter().map(|key| key.0.as_str()).collect();
    let sql = format!(
        "SELECT {} AS tables, {} AS holder, max(sleepEachRow(0.1)) FROM numbers({}) SETTINGS max_block_size = 1",
        quote::literal(&keys.join(" ")),
        quote::literal(&holder.replace('\'', "")),
        TERM.as_millis() / 100
    );
    let mut rival = String::new();
    for _ in 0..TRIES {
        let id = format!("{}-lease-", unique_id());
        let mut lease = Box::pin(hold(link.clone(), id.clone(), sql.clone()));
        let others = tokio::select! {
            why = &mut lease => return Err(RequestError::new(RequestErrorKind::Lost, why).into()),
            others = within(2 * link.endpoint.timeout(), others_once_running(link, &id)) => others?,
        };
        match others.iter().find_map(|other| other.holder_of(&keys)) {
            Some(holder) => rival = holder.into(),
            None => return Ok(lease),
        }
        drop(lease);
        // Of two that came at once, one is back first. One that has just ended is gone by then.
        sleep(Duration::from_millis(
            150 + u64::from(chrono::Utc::now().timestamp_subsec_micros() % 300),
        ))
        .await;
    }
    Err(LeaseError::Held(rival))
}

/// Returns only when the lease is lost.
async fn hold(link: Link, id: String, sql: String) -> String {
    // A renewal that waited for a slot would come too late.
    let (_slot, endpoint) = link.endpoint.reserve().await;
    let settings = [("max_execution_time", "0"), ENDS_WITH_CONNECTION];
    let term = async |number: u64| match endpoint
        .select::<IgnoredAny>(&sql, &format!("{id}{number}"), &settings, 2 * TERM)
        .await
    {
        Ok(_) => "it could not be renewed in time".to_string(),
        Err(error) => error.message,
    };
    let (mut number, mut current) = (0, Box::pin(term(0)));
    loop {
        number += 1;
        tokio::select! {
            why = &mut current => return why,
            () = sleep(TERM - RENEW_EARLY) => {}
        }
        let mut next = Box::pin(term(number));
        tokio::select! {
            why = &mut current => return why,
            why = &mut next => return why,
            () = sleep(OVERLAP) => current = next,
        }
    }
}

async fn others_once_running(link: &Link, id: &str) -> Result<Vec<Running>, RequestError> {
    let sql = format!(
        "SELECT query_id, query FROM system.processes WHERE query_id LIKE '{TAG}%-lease-%' AND NOT is_cancelled"
    );
    loop {
        let (own, others): (Vec<_>, _) = link
            .select::<Running>(&sql)
            .await?
            .into_iter()
            .partition(|query| query.query_id.starts_with(id));
        if !own.is_empty() {
            return Ok(others);
        }
        sleep(Duration::from_millis(20)).await;
    }
}

impl Running {
    fn holder_of(&self, wanted: &[&str]) -> Option<&str> {
        let mut literals = self.query.split('\'').skip(1).step_by(2);
        let shares_a_table = literals.next()?.split(' ').any(|key| wanted.contains(&key));
        shares_a_table.then(|| literals.next().unwrap_or_default())
    }
}
