//! Every change that chtriage can ask of a server. Each names one table, failpoint or query.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{
    Entry, EntryType, ExportKey, FailpointName, MutationId, Setting, TableName, names::QueryId,
    server::Failpoint, table::Engine,
};

/// What `SYSTEM STOP …` can stop. It displays as its SQL words.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    #[strum(to_string = "MERGES")]
    Merges,
    #[strum(to_string = "TTL MERGES")]
    TtlMerges,
    #[strum(to_string = "FETCHES")]
    Fetches,
    #[strum(to_string = "REPLICATED SENDS")]
    Sends,
    #[strum(to_string = "REPLICATION QUEUES")]
    Queues,
    #[strum(to_string = "PULLING REPLICATION LOG")]
    LogPulling,
    #[strum(to_string = "MOVES")]
    Moves,
    #[strum(to_string = "DISTRIBUTED SENDS")]
    DistributedSends,
}

impl Lock {
    /// Whether this lock keeps the entry from running on the replica that has both.
    pub fn holds(self, entry: &Entry) -> bool {
        match self {
            Self::Merges => entry.kind.is_merge_or_mutation(),
            Self::TtlMerges => entry.is_ttl,
            Self::Fetches => entry.kind.is_fetch(),
            Self::Queues => true,
            Self::Sends | Self::LogPulling | Self::Moves | Self::DistributedSends => false,
        }
    }

    pub fn applies_to(self, engine: Engine) -> bool {
        match self {
            // ClickHouse Cloud does not support these statements.
            Self::Merges | Self::TtlMerges | Self::Fetches if engine == Engine::Shared => false,
            Self::Merges | Self::TtlMerges | Self::Moves => engine.is_merge_tree(),
            Self::Fetches | Self::Sends | Self::Queues | Self::LogPulling => engine.is_replicated(),
            Self::DistributedSends => engine == Engine::Distributed,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum SyncMode {
    Default,
    Strict,
    Lightweight,
    Pull,
}

impl SyncMode {
    pub fn waits_for(self, kind: &EntryType) -> bool {
        match self {
            Self::Default | Self::Strict => true,
            Self::Lightweight => kind.is_fetch() || kind.is_drop(),
            Self::Pull => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statement {
    Start(TableName, Lock),
    Stop(TableName, Lock),
    /// Sets each setting to its value, or resets it where that is `None`.
    Configure(TableName, Vec<(Setting, Option<u64>)>),
    Sync(TableName, SyncMode),
    KillMutation(TableName, MutationId),
    RestartReplica(TableName),
    DisableFailpoint(FailpointName),
    KillExport(ExportKey),
    /// Exports the task's partition again, by force.
    Export {
        replaces: ExportKey,
        experimental_iceberg: bool,
        /// Carried over from the first export.
        #[serde(default)]
        settings: Vec<(String, String)>,
    },
    /// Before 26.5 this read disarms one-shot failpoints, which makes it a change.
    ListFailpoints,
    KillQuery(QueryId),
}

impl Statement {
    pub fn table(&self) -> Option<&TableName> {
        match self {
            Self::Start(table, _)
            | Self::Stop(table, _)
            | Self::Configure(table, _)
            | Self::Sync(table, _)
            | Self::KillMutation(table, _)
            | Self::RestartReplica(table) => Some(table),
            Self::KillExport(task) | Self::Export { replaces: task, .. } => Some(&task.source),
            Self::DisableFailpoint(_) | Self::ListFailpoints | Self::KillQuery(_) => None,
        }
    }

    /// The same statement, for a table that goes by another name now.
    pub fn renamed(mut self, name: &TableName) -> Self {
        match &mut self {
            Self::Start(table, _)
            | Self::Stop(table, _)
            | Self::Configure(table, _)
            | Self::Sync(table, _)
            | Self::KillMutation(table, _)
            | Self::RestartReplica(table) => table.clone_from(name),
            Self::KillExport(task) | Self::Export { replaces: task, .. } => {
                task.source.clone_from(name)
            }
            Self::DisableFailpoint(_) | Self::ListFailpoints | Self::KillQuery(_) => {}
        }
        self
    }
}

/// What a server says to a statement that it accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// A KILL's `kill_status`; `None` when it matched nothing.
    pub kill_status: Option<String>,
    /// The answer to `Statement::ListFailpoints`.
    pub failpoints: Vec<Failpoint>,
}
