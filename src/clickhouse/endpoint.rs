//! One URL: requests with a deadline, tagged as ours, within what the login may set.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::OnceCell;
use url::Url;

use super::{code, echo::hide_password, explain};
use crate::{
    model::{RequestError, RequestErrorKind, text::span},
    sql::mask_secrets,
};

/// Every query id of ours starts with this.
pub const TAG: &str = "chtriage-";

/// What all endpoints share.
#[derive(Clone)]
pub struct Caller {
    pub client: clickhouse::Client,
    pub password: SecretString,
    pub timeout: Duration,
}

pub struct Endpoint {
    pub url: Url,
    caller: Caller,
    readonly: OnceCell<u8>,
    /// The login's profile forbids one of our limits.
    constrained: AtomicBool,
}

pub type Parameters<'a> = &'a [(&'a str, &'a str)];

impl Endpoint {
    pub fn new(url: Url, caller: &Caller) -> Self {
        let client = caller.client.clone().with_url(url.as_str());
        let caller = Caller { client, ..caller.clone() };
        Self { url, caller, readonly: OnceCell::new(), constrained: AtomicBool::new(false) }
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

    /// Asked with no settings, because a `readonly = 1` login fails any request that has one.
    pub async fn readonly(&self) -> Result<u8, RequestError> {
        #[derive(Deserialize)]
        struct Row {
            level: u8,
        }
        let ask = || async {
            let rows = self.ask::<Row>("SELECT toUInt8(getSetting('readonly')) AS level").await;
            only(rows?).map(|row| row.level)
        };
        self.readonly.get_or_try_init(ask).await.copied()
    }

    /// Reads with no settings at all.
    pub async fn ask<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, RequestError> {
        self.send(sql, &[], self.timeout()).await
    }

    /// Reads with these settings where the login allows them, and read-only where it is not yet.
    pub async fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        settings: Parameters<'_>,
    ) -> Result<Vec<T>, RequestError> {
        let level = self.readonly().await?;
        if level != 1 && !self.constrained.load(Ordering::Relaxed) {
            let settings = [settings, if level == 0 { &[("readonly", "2")] } else { &[] }].concat();
            match self.send(sql, &settings, self.timeout()).await {
                Err(error)
                    if matches!(error.code(), Some(code::READONLY | code::SETTING_CONSTRAINT)) =>
                {
                    self.constrained.store(true, Ordering::Relaxed);
                }
                answer => return answer,
            }
        }
        self.ask(sql).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        deadline: Duration,
    ) -> Result<Vec<T>, RequestError> {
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
