//! One execution of a remedy, as the journal remembers it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Moment, NodeId, Pulse, RunId, Step, TableId, TableName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub began: Moment,
    /// The local account, and the ClickHouse login.
    pub operator: String,
    pub remedy: String,
    pub target: String,
    pub state: RunState,
    pub attempts: Vec<Attempt>,
    /// Kept for the operator: overridden warnings, and file lists that the run erases.
    pub notes: Vec<String>,
    /// Every step that it was to send. Journals before version 3 lack this and what follows.
    #[serde(default)]
    pub plan: Vec<Step>,
    #[serde(default)]
    pub stage: Stage,
    /// The rows that its tables had when it began.
    #[serde(default)]
    pub tallies: Vec<Tally>,
    /// What it has knowingly left undone.
    #[serde(default)]
    pub shortfalls: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A failure takes back what was changed.
    #[default]
    Reversible,
    /// It is past its point of no return, and has to be finished.
    Committed,
    /// Another run has taken over what it left, or has accepted that.
    HandedOver,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub node: NodeId,
    pub table: TableName,
    pub table_id: Option<TableId>,
    /// `None` if they could not be counted.
    pub rows: Option<u64>,
    /// The plan has said why it may have fewer afterwards.
    pub may_shrink: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    Running,
    Succeeded,
    Failed,
    /// The process died before the run ended.
    Abandoned,
}

/// A statement that was, or may have been, sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub step: Step,
    pub sql: String,
    /// The server just before, to tell later whether it is the same one and has restarted.
    pub server: Pulse,
    pub outcome: Option<Outcome>,
    /// Its undo has run, or is no longer wanted.
    pub settled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done(String),
    /// Nothing was sent, because nothing needed to be.
    Needless(String),
    Unverifiable(String),
    NoEffect(String),
    /// The server refused, or the statement was never sent.
    Failed(String),
    /// The reply was lost, so the statement may or may not have run.
    Unknown(String),
    /// The server has taken it, and was not done when time ran out.
    Running(String),
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Needless(_) | Self::Unverifiable(_))
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Done(_) => "done",
            Self::Needless(_) => "not needed",
            Self::Unverifiable(_) => "sent",
            Self::NoEffect(_) => "no effect",
            Self::Failed(_) => "failed",
            Self::Unknown(_) => "outcome unknown",
            Self::Running(_) => "still running",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Done(detail)
        | Self::Needless(detail)
        | Self::Unverifiable(detail)
        | Self::NoEffect(detail)
        | Self::Failed(detail)
        | Self::Unknown(detail)
        | Self::Running(detail)) = self;
        write!(f, "{}: {detail}", self.label())
    }
}

impl Attempt {
    /// Whether it may have changed something that has not been taken back.
    pub fn is_standing(&self) -> bool {
        let harmless = matches!(self.outcome, Some(Outcome::Needless(_) | Outcome::Failed(_)));
        self.step.undo.is_some() && !self.settled && !harmless
    }
}

impl Run {
    /// The changes that could be taken back, in that order, each with its index in `attempts`.
    pub fn standing(&self) -> impl Iterator<Item = (usize, &Attempt)> {
        let mut standing: Vec<_> = self
            .attempts
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, attempt)| attempt.is_standing())
            .collect();
        standing.sort_by_key(|(_, attempt)| attempt.step.is_undone_last());
        standing.into_iter()
    }

    /// What a restore takes back: the leftovers, or with none, what the run changed for good.
    pub fn restorable(&self) -> Vec<(usize, &Attempt)> {
        let leftovers: Vec<_> = self.leftovers().collect();
        if leftovers.is_empty() { self.standing().collect() } else { leftovers }
    }

    /// The standing changes that were never meant to outlive the run.
    pub fn leftovers(&self) -> impl Iterator<Item = (usize, &Attempt)> {
        self.standing().filter(|(_, attempt)| match self.state {
            RunState::Running => false,
            RunState::Succeeded => attempt.step.is_temporary(),
            RunState::Failed | RunState::Abandoned => self.stage == Stage::Reversible,
        })
    }

    /// Whether it stopped where the only way is forward.
    pub fn is_stranded(&self) -> bool {
        self.stage == Stage::Committed
            && matches!(self.state, RunState::Failed | RunState::Abandoned)
    }

    /// The steps from the first that it did not get through.
    pub fn remaining(&self) -> &[Step] {
        let mut done = 0;
        for attempt in &self.attempts {
            let is_next = self.plan.get(done).is_some_and(|step| {
                step.purpose == attempt.step.purpose && step.node == attempt.step.node
            });
            if is_next && attempt.outcome.as_ref().is_some_and(Outcome::is_success) {
                done += 1;
            }
        }
        &self.plan[done..]
    }
}
