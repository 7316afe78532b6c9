//! A request that got no usable answer.

use serde::{Deserialize, Serialize};

use super::{names::TableName, time::ServerTime};

/// Why a request got no usable answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    pub kind: RequestErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestErrorKind {
    /// The request never left.
    Unreachable,
    /// The request left and no whole reply came back, so it may have run.
    Lost,
    /// The server answered with this error code.
    Refused(u32),
    /// The reply made no sense.
    Garbled,
}

impl RequestError {
    pub fn new(kind: RequestErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn code(&self) -> Option<u32> {
        match self.kind {
            RequestErrorKind::Refused(code) => Some(code),
            _ => None,
        }
    }
}

/// An error that a server reports of its own work, or of another client's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerError {
    pub code: u32,
    pub message: String,
    /// How often it has come, since `first`.
    pub count: u64,
    pub first: ServerTime,
    pub last: ServerTime,
}

/// Something that keeps failing on a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(flatten)]
    pub table: TableName,
    /// What it is that fails, in words.
    pub what: String,
    #[serde(flatten)]
    pub error: ServerError,
}
