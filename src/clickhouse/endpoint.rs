//! One URL: requests with a deadline, tagged as ours, within the server's budget.

use std::{
    collections::HashMap,
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use secrecy::SecretString;
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};
use url::Url;

use super::{code, echo::hide_password, explain, profile::Profile};
use crate::{
    model::{RequestError, RequestErrorKind, text::span},
    sources::TAG,
    sql::mask_secrets,
};

/// How many of our queries run on one server at once, whoever sends them.
const QUERIES_AT_ONCE: usize = 3;
const PROFILE_LIFETIME: Duration = Duration::from_secs(120);
/// Our reads are small, so compiling them, and logging each of their steps, costs more than it gives.
const SAVINGS: Parameters<'_> = &[
    ("compile_expressions", "0"),
    ("compile_aggregate_expressions", "0"),
    ("compile_sort_description", "0"),
    ("log_processors_profiles", "0"),
];

/// What all endpoints share.
#[derive(Clone)]
pub struct Caller {
    pub client: clickhouse::Client,
    pub password: SecretString,
    pub timeout: Duration,
    /// By address, since discovery makes more than one endpoint for a server.
    pub budgets: Arc<Mutex<HashMap<String, Arc<Budget>>>>,
}

pub struct Budget {
    queries: Semaphore,
    /// One fewer, so that hung peers leave a relay a slot for its own reads.
    pub relayed: Semaphore,
}

pub struct Endpoint {
    pub url: Url,
    pub budget: Arc<Budget>,
    caller: Caller,
    profile: tokio::sync::Mutex<Option<(Instant, Profile)>>,
    /// The login's profile forbids one of our limits.
    constrained: AtomicBool,
    forbids_savings: AtomicBool,
}

pub type Parameters<'a> = &'a [(&'a str, &'a str)];

impl Endpoint {
    pub fn new(url: Url, caller: &Caller) -> Self {
        let client = caller.client.clone().with_url(url.as_str());
        let new_budget = || {
            Arc::new(Budget {
                queries: Semaphore::new(QUERIES_AT_ONCE),
                relayed: Semaphore::new(QUERIES_AT_ONCE - 1),
            })
        };
        let mut budgets = caller.budgets.lock().unwrap_or_else(PoisonError::into_inner);
        let budget =
            budgets.entry(url.origin().ascii_serialization()).or_insert_with(new_budget).clone();
        let caller = Caller { client, ..caller.clone() };
        Self {
            url,
            budget,
            caller,
            profile: Default::default(),
            constrained: AtomicBool::new(false),
            forbids_savings: AtomicBool::new(false),
        }
    }

    /// Takes one slot of the budget, and gives an endpoint that waits for none.
    pub async fn reserve(&self) -> (Option<SemaphorePermit<'_>>, Self) {
        let slot = self.budget.queries.acquire().await.ok();
        (
            slot,
            Self::new(self.url.clone(), &Caller { budgets: Arc::default(), ..self.caller.clone() }),
        )
    }

    pub fn timeout(&self) -> Duration {
        self.caller.timeout
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    /// `host:port`.
    pub fn address(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.port())
    }

    /// Asks who answers here, and with which settings.
    pub async fn greet(&self) -> Result<Profile, RequestError> {
        let profile: Profile = self.ask_even_if_full(&Profile::columns(), &[]).await?;
        *self.profile.lock().await = Some((Instant::now(), profile.clone()));
        Ok(profile)
    }

    pub async fn profile(&self) -> Result<Profile, RequestError> {
        let known = self.profile.lock().await.clone();
        match known.filter(|(at, _)| at.elapsed() < PROFILE_LIFETIME) {
            Some((_, profile)) => Ok(profile),
            None => self.greet().await,
        }
    }

    /// Why replies may be short with no error, if the login has a setting that we cannot override.
    pub async fn silent_cut(&self) -> Option<String> {
        let profile = self.profile.lock().await.clone()?.1;
        if self.may_set(&profile) { None } else { profile.silent_cut() }
    }

    fn may_set(&self, profile: &Profile) -> bool {
        profile.level != 1 && !self.constrained.load(Ordering::Relaxed)
    }

    /// Reads with no settings, because a `readonly = 1` login fails any request that has one.
    pub async fn ask<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, RequestError> {
        self.ask_with(sql, &[]).await
    }

    async fn ask_with<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>, RequestError> {
        let uncacheable = [
            code::QUERY_CACHE_USED_WITH_NONDETERMINISTIC_FUNCTIONS,
            code::QUERY_CACHE_USED_WITH_SYSTEM_TABLE,
        ];
        match self.send(sql, parameters, self.timeout()).await {
            Err(error) if error.code().is_some_and(|code| uncacheable.contains(&code)) => {
                let uncached = [parameters, &[("use_query_cache", "0")]].concat();
                let advice = "the login's profile has use_query_cache = 1, which system tables refuse; use a login without it, or with readonly = 2";
                self.send(sql, &uncached, self.timeout()).await.map_err(|again| {
                    match again.code() {
                        Some(code::READONLY | code::SETTING_CONSTRAINT) => {
                            RequestError::new(error.kind, advice)
                        }
                        _ => again,
                    }
                })
            }
            answer => answer,
        }
    }

    /// One row of constants. A full server still answers a query that reads only `system.processes`.
    pub async fn ask_even_if_full<T: DeserializeOwned>(
        &self,
        columns: &str,
        parameters: Parameters<'_>,
    ) -> Result<T, RequestError> {
        match self.ask_with(&format!("SELECT {columns}"), parameters).await {
            Err(error) if error.code() == Some(code::TOO_MANY_SIMULTANEOUS_QUERIES) => {
                let exempt = format!("SELECT {columns} FROM system.processes LIMIT 1");
                self.ask_with(&exempt, parameters).await.and_then(only).map_err(|_| error)
            }
            rows => only(rows?),
        }
    }

    /// Reads with these settings where the login allows them, and read-only where it is not yet.
    pub async fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        query_id: &str,
        settings: Parameters<'_>,
        deadline: Duration,
    ) -> Result<Vec<T>, RequestError> {
        let (profile, id) = (self.profile().await?, [("query_id", query_id)]);
        for (savings, is_forbidden) in [(SAVINGS, &self.forbids_savings), (&[], &self.constrained)]
        {
            if !self.may_set(&profile) || is_forbidden.load(Ordering::Relaxed) {
                continue;
            }
            match self
                .send(sql, &[&id, settings, savings, &profile.overrides()].concat(), deadline)
                .await
            {
                Err(error)
                    if matches!(error.code(), Some(code::READONLY | code::SETTING_CONSTRAINT)) =>
                {
                    is_forbidden.store(true, Ordering::Relaxed)
                }
                answer => return answer,
            }
        }
        self.send(sql, &id, deadline).await
    }

    /// The deadline starts once the query has its turn.
    pub async fn send<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        deadline: Duration,
    ) -> Result<Vec<T>, RequestError> {
        let _slot = self.budget.queries.acquire().await;
        let mut query = self.caller.client.query_raw(sql).with_setting("query_id", unique_id());
        for &(name, value) in parameters {
            query = query.with_setting(name, value);
        }
        let body = async { query.fetch_bytes("JSONEachRow")?.collect().await };
        let rows = within(deadline, async {
            let password = &self.caller.password;
            let body = body.await.map_err(|error| explain::failure(&error, &self.url, password))?;
            decode(&String::from_utf8_lossy(&body), password)
        });
        rows.await.map_err(|error| self.scrub(error))
    }

    /// The decoder's complaint quotes the reply, which may echo our password.
    fn scrub(&self, error: RequestError) -> RequestError {
        let message = match error.kind {
            RequestErrorKind::Garbled => hide_password(&error.message, &self.caller.password),
            _ => error.message,
        };
        RequestError::new(error.kind, mask_secrets(&message))
    }
}

pub async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| {
        let limit =
            if deadline.subsec_millis() == 0 { span(deadline) } else { format!("{deadline:.1?}") };
        Err(RequestError::new(RequestErrorKind::Lost, format!("timed out: no answer in {limit}")))
    })
}

pub fn only<T>(rows: Vec<T>) -> Result<T, RequestError> {
    let empty = || {
        RequestError::new(
            RequestErrorKind::Garbled,
            "the reply was empty; is this ClickHouse's HTTP port?",
        )
    };
    rows.into_iter().next().ok_or_else(empty)
}

pub fn unique_id() -> String {
    static PROCESS: LazyLock<String> = LazyLock::new(|| {
        format!("{:x}-{:x}", chrono::Utc::now().timestamp_micros(), std::process::id())
    });
    static SENT: AtomicU64 = AtomicU64::new(0);
    format!("{TAG}{}-{}", *PROCESS, SENT.fetch_add(1, Ordering::Relaxed))
}

fn decode<T: DeserializeOwned>(
    body: &str,
    password: &SecretString,
) -> Result<Vec<T>, RequestError> {
    let mut rows = Vec::new();
    let mut rest = body;
    while !rest.is_empty() {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        // An error in mid-reply follows the rows, as text or as a row of its own.
        if !line.is_empty() && (!line.starts_with('{') || line.starts_with("{\"exception\": ")) {
            return Err(explain::reply(rest, password));
        }
        if !line.is_empty() {
            rows.push(serde_json::from_str(line).map_err(|error| {
                let what = if error.is_eof() { "was cut short" } else { "cannot be understood" };
                RequestError::new(RequestErrorKind::Garbled, format!("the reply {what}: {error}"))
            })?);
        }
        rest = after;
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    #[test]
    fn an_error_after_some_rows_fails_the_read() {
        for tail in
            [r#"{"exception": "Code: 241. DB::Exception: no"}"#, "Code: 241. DB::Exception: no"]
        {
            let error = decode::<Value>(&format!("{{\"a\":1}}\n{tail}\n"), &"".into()).unwrap_err();
            assert_eq!(error.code(), Some(241));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_row_cut_anywhere_is_a_fault(text in crate::testing::awkward_text(), cut: prop::sample::Index) {
            let row = serde_json::json!({ "text": text }).to_string();
            prop_assert_eq!(decode::<Value>(&row, &"".into()).map(|rows| rows.len()), Ok(1));
            let cut = String::from_utf8_lossy(&row.as_bytes()[..1 + cut.index(row.len() - 1)]);
            prop_assert!(decode::<Value>(&cut, &"".into()).is_err());
        }
    }
}
