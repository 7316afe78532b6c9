//! A session with one of the rehearsal's servers. SET and USE last for as long as it does.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::{
    clickhouse::failure,
    model::{RequestError, RequestErrorKind, code},
    sandbox::Server,
    sql::quote,
};

/// With no rows, a statement that takes longer than this is waiting for something.
const LONGEST_STATEMENT: Duration = Duration::from_secs(60);
/// A runner is slower than we are, and does not meet a replica that is a moment behind.
const CATCHING_UP: Duration = Duration::from_secs(10);
const PASSING: [u32; 3] =
    [code::SESSION_IS_LOCKED, code::CANNOT_ASSIGN_ALTER, code::TABLE_IS_READ_ONLY];
/// Sent with each statement, so that no SET can hide an error or write a statement to a log.
const OURS: [(&str, &str); 8] = [
    ("session_timeout", "3600"),
    ("wait_end_of_query", "1"),
    ("distributed_ddl_task_timeout", "180"),
    ("distributed_ddl_output_mode", "throw"),
    ("mutations_sync", "1"),
    ("max_rows_to_read", "1000000"),
    ("read_overflow_mode", "break"),
    ("log_queries", "0"),
];

pub struct Session {
    pub server: Server,
    name: &'static str,
    database: String,
}

impl Session {
    pub fn new(server: &Server, name: &'static str) -> Self {
        Self { server: server.clone(), name, database: "default".into() }
    }

    pub async fn send(&self, statement: &str) -> Result<String, RequestError> {
        let settings = [&OURS[..], &[("session_id", self.name)]].concat();
        let began = Instant::now();
        loop {
            let request =
                tokio::time::timeout(LONGEST_STATEMENT, self.server.request(statement, &settings));
            let error = match request.await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) => self.explain(&error),
                Err(_) => {
                    RequestError::new(RequestErrorKind::Lost, "it gave no answer in a minute")
                }
            };
            if !error.code().is_some_and(|code| PASSING.contains(&code))
                || began.elapsed() > CATCHING_UP
            {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn rows<Row: DeserializeOwned>(
        &self,
        select: &str,
    ) -> Result<Vec<Row>, RequestError> {
        let answer = self.send(&format!("{select} FORMAT JSONEachRow")).await?;
        let rows: Result<_, _> = answer.lines().map(serde_json::from_str).collect();
        rows.map_err(|error| RequestError::new(RequestErrorKind::Garbled, error.to_string()))
    }

    pub async fn names(&self, select: &str) -> Result<Vec<String>, RequestError> {
        Ok(self.send(select).await?.lines().map(Into::into).collect())
    }

    /// The one spelling that the server has for it, so that no other can slip past the stand-ins.
    pub async fn format(&self, statement: &str) -> Result<String, RequestError> {
        self.send(&format!("SELECT formatQuerySingleLine({})", quote::literal(statement))).await
    }

    pub async fn enter(&mut self, database: &str) -> Result<(), RequestError> {
        if self.database != database {
            self.send(&format!("USE {}", quote::identifier(database))).await?;
            self.database = database.into();
        }
        Ok(())
    }

    /// Returns the names of those that this version does not take.
    pub async fn set(&self, settings: &[(String, String)]) -> Vec<String> {
        let assignment = |(name, value): &(String, String)| {
            format!("{} = {}", quote::word(name), quote::literal(value))
        };
        let all: Vec<_> = settings.iter().map(assignment).collect();
        let mut refused = Vec::new();
        if !all.is_empty() && self.send(&format!("SET {}", all.join(", "))).await.is_err() {
            for ((name, _), one) in settings.iter().zip(&all) {
                if self.send(&format!("SET {one}")).await.is_err() {
                    refused.push(name.clone());
                }
            }
        }
        refused
    }

    fn explain(&self, error: &clickhouse::error::Error) -> RequestError {
        match self.server.url().parse() {
            Ok(url) => failure(error, &url, &"".into()),
            Err(_) => RequestError::new(RequestErrorKind::Unreachable, error.to_string()),
        }
    }
}
