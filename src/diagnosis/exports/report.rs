//! What is known of one export task.

use std::{collections::BTreeSet, time::Duration};

use strum::Display;

use crate::{
    diagnosis::kind::Kind,
    model::{
        Commit, ExportTask, ExportTimeout, FailpointName, FindingId, Generation, NodeId, PartName,
        TableName, Upload,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Uploading,
    Committing,
    Unknown,
    Ended,
}

/// Whether a replica still has an exported part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Holding {
    Active,
    Outdated,
    Gone,
    Unread,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExportReport {
    /// The freshest of the replicas' rows, and whose it is.
    pub task: ExportTask,
    pub reporter: NodeId,
    pub shard: u32,
    /// Every replica of the source table.
    pub nodes: Vec<NodeId>,
    pub generation: Generation,
    pub phase: Phase,
    pub age: Duration,
    /// `None` where the generation cannot tell.
    pub parts_done: Option<u64>,
    pub uploads: Vec<(NodeId, Upload)>,
    pub timeout: Option<ExportTimeout>,
    /// For each part, one holding for each of `nodes`. Empty once the task has ended.
    pub holdings: Vec<(PartName, Vec<Holding>)>,
    pub files: Vec<String>,
    pub commit: Option<Commit>,
    pub failpoint: Option<FailpointName>,
    pub experimental_iceberg: bool,
    pub finding: Option<(Kind, FindingId)>,
    pub problem: Option<Problem>,
    /// The settings of the first export that a second one has to be given. `None` if they are unknown.
    pub settings: Option<Vec<(String, String)>>,
}

impl ExportReport {
    /// The nodes that still have an exported part, active or outdated.
    pub fn holders(&self) -> Vec<&NodeId> {
        let holders: BTreeSet<_> = [Holding::Active, Holding::Outdated]
            .into_iter()
            .flat_map(|holding| self.nodes_with(holding))
            .collect();
        holders.into_iter().collect()
    }

    pub fn has_only_outdated_parts(&self) -> bool {
        self.nodes_with(Holding::Active).is_empty()
            && !self.nodes_with(Holding::Outdated).is_empty()
    }

    pub fn has_lost_all_parts(&self) -> bool {
        self.holders().is_empty()
            && self.nodes_with(Holding::Unread).is_empty()
            && !self.holdings.is_empty()
    }

    /// Whether it cannot go on, so that only a new export helps.
    pub fn is_beyond_saving(&self) -> bool {
        match self.problem {
            Some(Problem::PartsGone { .. } | Problem::Failed) => true,
            Some(Problem::HeldByFailpoint(_)) => self.has_lost_all_parts(),
            Some(
                Problem::PeerCanCommit | Problem::Failing | Problem::AtRisk | Problem::Stalled(_),
            )
            | None => false,
        }
    }

    /// A task can show an error, or end killed, with its rows in the lake.
    pub fn orphaned_files(&self) -> &[String] {
        if self.is_beyond_saving() && self.commit != Some(Commit::Landed) {
            &self.files
        } else {
            &[]
        }
    }

    /// How long until the timeout kills it.
    pub fn time_left(&self) -> Option<Duration> {
        let timeout =
            self.timeout.filter(|timeout| timeout.seconds > 0 && self.phase != Phase::Ended)?;
        Some(Duration::from_secs(timeout.seconds).saturating_sub(self.age))
    }

    pub fn is_stalled_on(&self, table: &TableName) -> bool {
        self.task.key.source == *table && matches!(self.finding, Some((Kind::ExportStalled, _)))
    }

    /// The nodes that hold any exported part in this way.
    pub fn nodes_with(&self, wanted: Holding) -> Vec<&NodeId> {
        let holds = |index: usize| {
            self.holdings.iter().any(|(_, holdings)| holdings.get(index) == Some(&wanted))
        };
        self.nodes
            .iter()
            .enumerate()
            .filter(|&(index, _)| holds(index))
            .map(|(_, node)| node)
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    HeldByFailpoint(FailpointName),
    PeerCanCommit,
    PartsGone { is_certain: bool },
    Failing,
    AtRisk,
    Stalled(Stall),
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    MovesStopped,
    UploadsHang,
    NoDestination,
    NoParts,
    Unexplained,
}

impl Problem {
    pub fn kind(&self) -> Kind {
        match self {
            Self::HeldByFailpoint(_) => Kind::ExportHeldByFailpoint,
            Self::PeerCanCommit => Kind::ExportPeerCanCommit,
            Self::PartsGone { .. } => Kind::ExportPartsGone,
            Self::Failing => Kind::ExportFailing,
            Self::AtRisk => Kind::ExportAtRisk,
            Self::Stalled(_) => Kind::ExportStalled,
            Self::Failed => Kind::ExportFailed,
        }
    }
}
