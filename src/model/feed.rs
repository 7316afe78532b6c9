//! Whatever moves rows with no client waiting for them.

use serde::{Deserialize, Serialize};

use super::{ServerError, ServerTime, TableName};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum FeedKind {
    Kafka,
    S3Queue,
    Buffer,
    #[strum(to_string = "async inserts")]
    AsyncInserts,
    #[strum(to_string = "refreshable view")]
    RefreshableView,
    #[strum(to_string = "materialized view")]
    MaterializedView,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    #[serde(flatten)]
    pub table: TableName,
    pub kind: FeedKind,
    /// Unset if it has not delivered since the server started, or the server does not say.
    pub delivered: ServerTime,
    /// What it has taken on and not delivered, in `FeedKind::unit`. `None` where the server does not say.
    pub backlog: Option<u64>,
    /// Its latest error, which may be long past.
    pub error: Option<ServerError>,
    /// Whether that error still keeps rows from arriving.
    pub is_failing: bool,
    /// Since when it has had work that it has not got on with. Unset if it has none.
    pub waiting_since: ServerTime,
    /// Its state in the server's words, or which files have failed.
    pub remark: String,
}

impl FeedKind {
    /// What its backlog is counted in.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Kafka => "message",
            Self::S3Queue => "file",
            Self::Buffer | Self::RefreshableView => "row",
            Self::AsyncInserts | Self::MaterializedView => "insert",
        }
    }
}

impl Feed {
    pub fn new(table: TableName, kind: FeedKind) -> Self {
        Self {
            table,
            kind,
            delivered: ServerTime::default(),
            backlog: None,
            error: None,
            is_failing: false,
            waiting_since: ServerTime::default(),
            remark: String::new(),
        }
    }
}
