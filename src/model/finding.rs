//! What a diagnosis says.

use std::time::Duration;

use serde::Serialize;
use strum::{Display, EnumIter};

use super::{FindingId, NodeId, Remedy, TableName, short_hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// The cluster as a whole. A fault that can be seen outranks what cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Unknown,
    Warning,
    Critical,
}

/// `docs/findings.md` describes each kind.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    KeeperLost,
    MergeFreezeDeadlock,
    TableFrozen,
    MergesStopped,
    TtlMergesStopped,
    FetchesStopped,
    SendsStopped,
    QueueStopped,
    LogPullingStopped,
    MovesStopped,
    QueueIdle,
    LogPullingFailing,
    ReplicaReadOnly,
    ReplicaInactive,
    PartOnAbsentReplica,
    PartLost,
    SenderUnreachable,
    EntryFailing,
    EntryStuck,
    FetchHung,
    MergeHung,
    FetchBacklog,
    MergeLimit,
    AlterOrphaned,
    MutationFailing,
    MutationUnassigned,
    TooManyParts,
    DiskFull,
    DdlQueueBlocked,
    FailpointEnabled,
    ExportPartsGone,
    ExportPeerCanCommit,
    ExportAtRisk,
    ExportHeldByFailpoint,
    ExportStalled,
    ExportFailing,
    ExportFailed,
    RemedyUnfinished,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: FindingId,
    pub kind: Kind,
    pub severity: Severity,
    pub table: Option<TableName>,
    /// Where the cause sits.
    pub nodes: Vec<NodeId>,
    pub summary: String,
    pub age: Option<Duration>,
    pub evidence: Vec<String>,
    /// From whoever waits down to the cause.
    pub chain: Vec<ChainLink>,
    /// What to do by hand. Nothing in here is ever run.
    pub advice: Vec<String>,
    /// The recommended one first.
    pub remedies: Vec<Remedy>,
    pub orphaned_files: Vec<String>,
}

impl Finding {
    /// `subject` is whatever tells this cause from others of its kind; the id rests on it.
    pub fn new(kind: Kind, subject: &str, severity: Severity) -> Self {
        Self {
            id: Self::id_of(kind, subject),
            kind,
            severity,
            table: None,
            nodes: Vec::new(),
            summary: String::new(),
            age: None,
            evidence: Vec::new(),
            chain: Vec::new(),
            advice: Vec::new(),
            remedies: Vec::new(),
            orphaned_files: Vec::new(),
        }
    }

    pub fn id_of(kind: Kind, subject: &str) -> FindingId {
        short_hash(&format!("{kind}\0{subject}")).into()
    }

    /// Whether it is a fault, and not merely of note.
    pub fn is_alarm(&self) -> bool {
        self.severity > Severity::Info
    }

    /// The table's name, or the kind where the cause is wider than a table.
    pub fn title(&self) -> String {
        self.table.as_ref().map_or_else(|| self.kind.to_string(), TableName::to_string)
    }
}

/// One step of a wait chain, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChainLink {
    pub text: String,
    pub waits_for: Vec<ChainLink>,
}

impl ChainLink {
    /// Adds a path to a forest, sharing the steps that are already there.
    pub fn graft(forest: &mut Vec<Self>, path: &[String]) {
        let Some((text, rest)) = path.split_first() else { return };
        let index = forest.iter().position(|link| link.text == *text).unwrap_or_else(|| {
            forest.push(Self { text: text.clone(), waits_for: Vec::new() });
            forest.len() - 1
        });
        Self::graft(&mut forest[index].waits_for, rest);
    }
}

/// Something that could not be seen. While there is one, the status is never ok.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub what: String,
    pub cause: String,
    pub nodes: Vec<NodeId>,
}
