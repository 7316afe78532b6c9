//! What can be read from a node, and what comes back.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    activity::{DdlHead, Logged, Mutation, Process, Work},
    export::{Commit, ExportDetail, ExportKey, Exports, Upload},
    names::{NodeId, PartitionId, ReplicaName, TableName},
    part::Part,
    queue::{Entry, QueueGroup},
    run::Run,
    server::{Access, Disk, Failpoint, Pulse},
    statement::Statement,
    table::{Crowding, Defaults, KeeperState, ReplicaState, Table},
    time::Moment,
    topology::Topology,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Pulse,
    Access,
    Tables,
    Defaults,
    Replicas,
    Keeper,
    Queue,
    Work,
    Processes,
    Mutations,
    Crowding,
    Disks,
    QueryLog,
    DdlQueue,
    Failpoints,
    Exports,

    // The rest are read only when something needs them.
    /// The failpoint list even where reading it disarms one-shot failpoints.
    FailpointsOnRequest,
    Uploads,
    /// One table's replicas according to Keeper, healthy or not.
    Peers(TableName),
    /// One table's queue, entry by entry.
    Entries(TableName),
    /// The active and outdated parts of a partition, or the active parts of the whole table.
    Parts(TableName, Option<PartitionId>),
    /// A few of the active parts that hold rows past their TTL.
    ExpiredParts(TableName),
    /// Running and recent queries that read the table by `_part`.
    PartReads(TableName),
    ExportDetail(Box<ExportKey>),
    ExportCommit(Box<ExportKey>),
    Grant(Box<Statement>),
}

impl Source {
    /// Until these have answered, nothing can be said of a node.
    pub const ESSENTIAL: [Self; 7] = [
        Self::Pulse,
        Self::Access,
        Self::Tables,
        Self::Processes,
        Self::Replicas,
        Self::Queue,
        Self::Mutations,
    ];

    pub fn is_follow_up(&self) -> bool {
        *self >= Self::FailpointsOnRequest
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pulse => "the node",
            Self::Access | Self::Grant(_) => "the login's grants",
            Self::Tables => "system.tables",
            Self::Defaults => "system.merge_tree_settings",
            Self::Replicas => "system.replicas",
            Self::Keeper | Self::Peers(_) => "the Keeper columns of system.replicas",
            Self::Queue | Self::Entries(_) => "system.replication_queue",
            Self::Work => "system.merges",
            Self::Processes => "system.processes",
            Self::Mutations => "system.mutations",
            Self::Crowding | Self::Parts(..) | Self::ExpiredParts(_) => "system.parts",
            Self::Disks => "system.disks",
            Self::QueryLog | Self::PartReads(_) => "system.query_log",
            Self::DdlQueue => "system.distributed_ddl_queue",
            Self::Failpoints | Self::FailpointsOnRequest => "system.fail_points",
            Self::Exports | Self::ExportDetail(_) => "the export tasks",
            Self::Uploads => "system.exports",
            Self::ExportCommit(_) => "system.iceberg_history",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The server lacks the feature. That is noted, and is no fault.
    Absent(String),
    Pulse(Pulse),
    Access(Access),
    /// Sorted by name.
    Tables(Vec<Table>),
    Defaults(Defaults),
    /// Sorted by table.
    Replicas(Vec<ReplicaState>),
    /// Sorted by table.
    Keeper(Vec<KeeperState>),
    /// Sorted by table.
    Queue(Vec<QueueGroup>),
    Entries(Vec<Entry>),
    Work(Vec<Work>),
    Processes(Vec<Process>),
    /// Sorted by table, then oldest first.
    Mutations(Vec<Mutation>),
    Crowding(Vec<Crowding>),
    Disks(Vec<Disk>),
    /// Oldest first.
    Log(Vec<Logged>),
    DdlQueue(Vec<DdlHead>),
    Failpoints(Vec<Failpoint>),
    Exports(Exports),
    Uploads(Vec<Upload>),
    Parts(Vec<Part>),
    ExportDetail(ExportDetail),
    Commit(Commit),
    /// The grant that is lacking, if one is.
    MissingGrant(Option<String>),
}

impl Reading {
    /// The most entries that `Source::Entries` lists.
    pub const MOST_ENTRIES: usize = 2000;

    /// The absence that `Source::FailpointsOnRequest` overrides.
    pub const FAILPOINTS_WITHHELD: &str =
        "before 26.5, reading the list disarms one-shot failpoints, so it is read only on request";

    /// Sorts the tables, and keeps one copy of the names that they repeat.
    pub fn of_tables(mut tables: Vec<Table>) -> Self {
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        let (mut database, mut replica) = (Arc::<str>::default(), ReplicaName::default());
        for table in &mut tables {
            share(&mut table.name.database, &mut database);
            table
                .registration
                .iter_mut()
                .for_each(|registration| share(&mut registration.replica, &mut replica));
        }
        Self::Tables(tables)
    }

    /// Roughly how many rows it holds.
    pub fn rows(&self) -> usize {
        match self {
            Self::Tables(rows) => rows.len(),
            Self::Replicas(rows) => rows.len(),
            Self::Keeper(rows) => rows.len(),
            Self::Queue(groups) => groups.iter().map(|group| 2 * group.entries.len()).sum(),
            Self::Entries(rows) => 2 * rows.len(),
            Self::Work(rows) => rows.len(),
            Self::Processes(rows) => rows.len(),
            Self::Mutations(rows) => rows.len(),
            Self::Crowding(rows) => rows.len(),
            Self::Log(rows) => rows.len(),
            Self::Failpoints(rows) => rows.len(),
            Self::Exports(exports) => exports.tasks.iter().map(|task| 1 + task.parts.len()).sum(),
            Self::Parts(rows) => rows.len(),
            _ => 1,
        }
    }
}

fn share<T: Clone + PartialEq>(own: &mut T, last: &mut T) {
    if own == last { own.clone_from(last) } else { last.clone_from(own) }
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Read(Arc<Reading>),
    /// The same as the last reading, which keeps recordings small.
    Same,
    Failed(RequestError),
    /// The source is no longer watched.
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub node: NodeId,
    pub source: Source,
    pub answer: Answer,
}

/// Everything that a history is made from, and so everything that a recording holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Moment,
    #[serde(rename = "news")]
    pub update: Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Topology(Arc<Topology>),
    Sample(Sample),
    Journal(Arc<[Run]>),
}
