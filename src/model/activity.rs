//! What a server is doing, and what it was told to do.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Lock, MutationId, PartName, ServerTime, SyncMode, TableName, TaskName, names::QueryId, seconds,
    text::brief,
};

/// What a statement asks for, as far as a diagnosis cares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryKind {
    Sync(SyncMode),
    Stop(Lock),
    Start(Lock),
    /// Creating, attaching or restarting a table, which leaves it with no locks.
    Reload,
    /// DROP or DETACH, which waits for whatever uses the table.
    Drop,
    /// RENAME or EXCHANGE: each name before, and after.
    Rename(Vec<(TableName, TableName)>),
    Select,
    Insert,
    /// An ALTER, DELETE, UPDATE or TRUNCATE, which may wait for replicas.
    Alter,
    Optimize,
    #[default]
    Other,
}

/// A statement's text, and what was understood of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub text: String,
    #[serde(rename = "demand")]
    pub kind: QueryKind,
    /// `None` for the server-wide form, and where the text names no table.
    pub table: Option<TableName>,
    /// True on the initiator of an `ON CLUSTER` statement, which does no work itself.
    pub on_cluster: bool,
    /// Set on each host that runs an `ON CLUSTER` task.
    pub task: Option<TaskName>,
}

impl Query {
    /// The words that say what kind of statement it is, as SQL has them.
    pub fn verb(&self) -> String {
        match &self.kind {
            QueryKind::Sync(SyncMode::Default) => "SYNC REPLICA".into(),
            QueryKind::Sync(mode) => format!("SYNC REPLICA {mode}").to_uppercase(),
            QueryKind::Stop(_)
            | QueryKind::Start(_)
            | QueryKind::Reload
            | QueryKind::Drop
            | QueryKind::Rename(_)
            | QueryKind::Select
            | QueryKind::Insert
            | QueryKind::Alter
            | QueryKind::Optimize
            | QueryKind::Other => {
                let text = self.text.split_once("*/").map_or(&*self.text, |(_, text)| text);
                let verb = text
                    .split_whitespace()
                    .find(|word| word.chars().all(|c| c.is_ascii_alphabetic()));
                verb.map_or("statement".into(), str::to_ascii_uppercase)
            }
        }
    }

    /// What to call it in a sentence.
    pub fn noun(&self) -> String {
        match (&self.kind, self.verb()) {
            (QueryKind::Sync(SyncMode::Default), _) => "a sync".into(),
            (QueryKind::Sync(mode), _) => format!("a {mode} sync"),
            (_, verb) if verb.starts_with(['A', 'E', 'I', 'O', 'U']) => format!("an {verb}"),
            (_, verb) => format!("a {verb}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub query_id: QueryId,
    /// On a host that runs an `ON CLUSTER` task, the id of the statement that began it.
    #[serde(default)]
    pub initial_query_id: QueryId,
    pub user: String,
    pub elapsed: f64,
    pub cancelled: bool,
    /// Sent by chtriage itself.
    pub ours: bool,
    /// Rows read and written so far.
    #[serde(default)]
    pub rows: u64,
    #[serde(default)]
    pub memory: u64,
    /// The tables that its text reads or writes.
    #[serde(default)]
    pub tables: Vec<TableName>,
    pub query: Query,
}

impl Process {
    pub fn age(&self) -> Duration {
        seconds(self.elapsed)
    }

    /// Whose it is, for a sentence. A host runs an `ON CLUSTER` task under no user.
    pub fn sender(&self) -> String {
        if self.user.is_empty() { "the DDL worker".into() } else { format!("user {}", self.user) }
    }
}

/// A finished statement, from `query_log`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logged {
    pub at: ServerTime,
    pub user: String,
    pub address: String,
    pub elapsed: f64,
    pub exception: String,
    pub query: Query,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum WorkKind {
    Merge,
    Mutation,
    Fetch,
}

/// A merge, mutation or fetch that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    #[serde(flatten)]
    pub table: TableName,
    pub kind: WorkKind,
    pub part: PartName,
    pub is_ttl: bool,
    pub elapsed: f64,
    /// From 0 to 1.
    pub progress: f64,
    /// Bytes handled so far. Unlike `progress`, it moves in every phase of a merge.
    pub bytes: u64,
    /// The sending host, for a fetch.
    pub sender: String,
}

/// What a mutation does to the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    Removes,
    #[default]
    Changes,
    /// It only builds or drops an index, a projection or statistics.
    Harmless,
}

impl Impact {
    /// Worst first.
    pub fn rank(self) -> u8 {
        match self {
            Self::Removes => 0,
            Self::Changes => 1,
            Self::Harmless => 2,
        }
    }
}

/// An unfinished mutation, with all its commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    #[serde(flatten)]
    pub table: TableName,
    pub id: MutationId,
    /// The most destructive command comes first.
    pub command: String,
    #[serde(default)]
    pub impact: Impact,
    pub created: ServerTime,
    pub parts_to_do: u64,
    pub failed_part: PartName,
    pub failure: String,
    /// Why its parts were not assigned. Servers before 26.2 do not say.
    pub postpone_reasons: BTreeSet<String>,
}

/// The first unfinished `ON CLUSTER` task of one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DdlHead {
    #[serde(default)]
    pub cluster: String,
    pub host: String,
    pub port: u16,
    pub task: TaskName,
    pub started: bool,
    pub created: ServerTime,
    /// How many tasks wait behind it.
    pub behind: u64,
    pub query: Query,
}

impl Mutation {
    /// Without the brackets that newer servers put around each command.
    pub fn command_in_brief(&self, limit: usize) -> String {
        let bare = self.command.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        brief(&bare.map_or_else(|| self.command.clone(), |bare| bare.replace("), (", ", ")), limit)
    }
}

impl Work {
    pub fn time_left(&self) -> Option<Duration> {
        (self.progress > 0.0).then(|| seconds(self.elapsed * (1.0 - self.progress) / self.progress))
    }
}
