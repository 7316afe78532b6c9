//! Antalya's `EXPORT PARTITION` tasks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{PartName, PartitionId, ReplicaName, ServerTime, TableName, TransactionId};

/// The layouts of the task table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
pub enum Generation {
    /// G0 and G1 have the same columns. Reading them may ask Keeper.
    #[strum(to_string = "G0/G1")]
    G0G1,
    G2,
    G3,
    G4,
    /// No release has it yet.
    G5,
}

impl Generation {
    pub const BY_HAND: &str = "The statements for a task of system.distributed_exports are not known yet. \
        To kill or repeat it, follow this server's own manual.";

    /// G5 renames the KILL and the settings, and what they will finally be called is not known.
    pub fn has_known_statements(self) -> bool {
        self < Self::G5
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exports {
    pub generation: Generation,
    pub tasks: Vec<ExportTask>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "UPPERCASE")]
pub enum ExportStatus {
    #[default]
    Pending,
    Completed,
    Failed,
    Killed,
    #[strum(default)]
    Other(String),
}

impl From<String> for ExportStatus {
    fn from(name: String) -> Self {
        name.parse().unwrap_or(Self::Other(name))
    }
}

impl From<ExportStatus> for String {
    fn from(status: ExportStatus) -> Self {
        status.to_string()
    }
}

/// What never changes about a task.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExportKey {
    pub source: TableName,
    pub destination: TableName,
    pub partition: PartitionId,
    pub transaction: TransactionId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExportTask {
    pub key: ExportKey,
    pub created: ServerTime,
    pub status: ExportStatus,
    pub parts: Vec<PartName>,
    pub parts_count: u64,
    /// Stuck at `parts_count` on G1 to G3, so only a lower value means anything.
    pub parts_to_do: u64,
    /// The same on every replica of the shard: never summed.
    pub exception_count: u64,
    pub exceptions: Vec<ExportException>,
    /// Uploaded files by part, from G3 on.
    pub files: BTreeMap<PartName, Vec<String>>,
}

impl ExportTask {
    /// Stands for a part or a path in `files` that the server could not list.
    pub const UNREADABLE: &str = "<failed to read from zk>";

    pub fn latest_exception(&self) -> Option<&ExportException> {
        self.exceptions.iter().max_by_key(|exception| exception.at)
    }
}

/// The latest exception of one replica.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExportException {
    pub replica: ReplicaName,
    pub message: String,
    /// Empty for a commit error, and for the timeout.
    pub part: PartName,
    pub at: ServerTime,
    pub count: u64,
}

/// A part that this server is uploading now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    #[serde(flatten)]
    pub source: TableName,
    pub destination: TableName,
    pub part: PartName,
    pub elapsed: f64,
    pub rows_read: u64,
    pub rows_total: u64,
}

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum TimeoutOrigin {
    #[strum(to_string = "from Keeper")]
    Keeper,
    #[strum(to_string = "from query_log")]
    QueryLog,
    #[strum(to_string = "a guess")]
    Guess,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportTimeout {
    pub origin: TimeoutOrigin,
    /// 0 means that there is none.
    pub seconds: u64,
}

/// What one node knows about a task beyond its row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportDetail {
    pub timeout: ExportTimeout,
    /// Parts still to upload, according to Keeper.
    pub unprocessed: Option<u64>,
    /// Uploaded files according to `part_log`, for generations whose row has none.
    pub logged_files: Vec<String>,
    pub destination_exists: Option<bool>,
    /// The server knows only the older name of the setting that allows writing to Iceberg.
    pub experimental_iceberg: bool,
    /// The settings that shaped the task. `None` if neither Keeper nor `query_log` shows them.
    #[serde(default)]
    pub settings: Option<Vec<(String, String)>>,
}

/// Whether a task's commit reached its destination.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Commit {
    Landed,
    NotLanded,
    Unknown(String),
}
