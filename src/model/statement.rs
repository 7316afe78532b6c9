//! Every change that chtriage can ask of a server. Each names one table, failpoint or query.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{
    CopyName, Entry, EntryType, ExportKey, FailpointName, MutationId, PartName, PartitionId,
    ReplicaName, Setting, TableName, names::QueryId, server::Failpoint, table::Engine,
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
    RestoreReplica(TableName),
    /// Sent to one replica, about another.
    DropReplica(TableName, ReplicaName),
    /// RESTART REPLICA of one that Keeper does not list, which loads its parts and stays read-only.
    RestartUnregistered(TableName),
    /// With its engine.
    CreateDatabase(String, String),
    /// With its whole text.
    Create(TableName, String),
    /// A column, and its type.
    ModifyColumn(TableName, String, String),
    /// A part, and its folder under `detached`.
    AttachPart(TableName, PartName, String),
    CheckPart(TableName, PartName),
    /// With the limits that are lifted for it.
    FlushDistributed(TableName, Vec<String>),
    ReloadDictionary(TableName),
    StartView(TableName),
    /// An empty table in the likeness of this one, with these clauses after its engine.
    CreateCopy(TableName, CopyName, String),
    FillCopy(TableName, CopyName, Partitions),
    /// Gives a copy a column, by its name and type, as its parts hold it.
    ExposeColumn(CopyName, String, String),
    /// Puts the rows that a table lacks into a second copy.
    CollectRows(Comparison, CopyName),
    /// Adds the rows of that second copy to the table.
    ReturnRows(Comparison, CopyName, Partitions),
    DropCopy(CopyName),
}

/// `None` for `PARTITION ALL`, which 24.8 cannot attach from another table.
pub type Partitions = Option<Vec<PartitionId>>;

/// How the rows of a table are told from those of its safety copy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Comparison {
    pub table: TableName,
    pub copy: CopyName,
    /// Every column that is stored.
    pub columns: Vec<String>,
    /// The expressions in which equal rows agree.
    pub identity: String,
    /// False where merges fold rows, so that only a key's presence means anything.
    pub counts_repeats: bool,
}

/// The table of a statement, borrowed as the statement is.
macro_rules! table_of {
    ($statement:expr) => {
        match $statement {
            Self::Start(table, _)
            | Self::Stop(table, _)
            | Self::Configure(table, _)
            | Self::Sync(table, _)
            | Self::KillMutation(table, _)
            | Self::RestartReplica(table)
            | Self::KillExport(ExportKey { source: table, .. })
            | Self::Export { replaces: ExportKey { source: table, .. }, .. }
            | Self::RestoreReplica(table)
            | Self::DropReplica(table, _)
            | Self::RestartUnregistered(table)
            | Self::Create(table, _)
            | Self::ModifyColumn(table, ..)
            | Self::AttachPart(table, ..)
            | Self::CheckPart(table, _)
            | Self::FlushDistributed(table, _)
            | Self::ReloadDictionary(table)
            | Self::StartView(table)
            | Self::CreateCopy(table, ..)
            | Self::FillCopy(table, ..)
            | Self::CollectRows(Comparison { table, .. }, _)
            | Self::ReturnRows(Comparison { table, .. }, ..) => Some(table),
            Self::DisableFailpoint(_)
            | Self::ListFailpoints
            | Self::KillQuery(_)
            | Self::CreateDatabase(..)
            | Self::ExposeColumn(..)
            | Self::DropCopy(_) => None,
        }
    };
}

impl Statement {
    pub fn table(&self) -> Option<&TableName> {
        table_of!(self)
    }

    /// The same statement, for a table that goes by another name now.
    pub fn renamed(mut self, name: &TableName) -> Self {
        if let Some(table) = table_of!(&mut self) {
            table.clone_from(name);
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
    /// The verdict of a CHECK TABLE.
    pub has_passed: Option<bool>,
}
