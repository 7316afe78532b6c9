//! A remedy with what the checks said of it, and the proof that an operator agreed to it.

use super::{journal::JournalError, request::Request};
use crate::{
    diagnosis::Finding,
    model::{Remedy, RunId, TableName, text::printable},
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub request: Request,
    pub remedy: Remedy,
    /// Which cluster it is for, in words.
    pub cluster: String,
    /// Doubts that this is the cluster that the operator means.
    pub warnings: Vec<String>,
    /// The id that its run will have, and that its safety copies are named after.
    pub run: RunId,
    /// The faults that it is about.
    pub(super) faults: Vec<Finding>,
}

/// The gate runs nothing else.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub(super) plan: Box<Plan>,
    pub(super) force: bool,
}

impl Plan {
    /// What the operator types. A sync changes nothing, so `y` is enough for one.
    pub fn confirmation(&self) -> String {
        match printable(&self.remedy.target) {
            _ if self.remedy.only_syncs() => "y".into(),
            // No single key changes a cluster.
            target if target.chars().count() < 2 => self.remedy.name.clone(),
            target => target.into(),
        }
    }

    /// A table's name does without its database, unless that leaves a single key.
    pub fn confirm(&self, typed: &str) -> Option<Confirmed> {
        let typed = typed.trim();
        let is_own_name = |table: &TableName| {
            typed.len() > 1 && *table.table == *typed && table.to_string() == self.remedy.target
        };
        if typed == self.confirmation().trim()
            || self.remedy.steps.iter().filter_map(|step| step.statement.table()).any(is_own_name)
        {
            return Some(self.confirm_by_flag());
        }
        None
    }

    /// For `--yes`.
    pub fn confirm_by_flag(&self) -> Confirmed {
        Confirmed { plan: self.clone().into(), force: false }
    }

    /// Whether the checks let it run.
    pub fn admit(&self, force: bool) -> Result<(), Halt> {
        match (self.remedy.refusals.first(), self.remedy.dangers.first()) {
            (Some(refusal), _) => Err(Halt::Refused(refusal.clone())),
            (None, Some(danger)) if !force => Err(Halt::Refused(format!(
                "{} To go ahead all the same, add --force.",
                danger.text
            ))),
            _ => Ok(()),
        }
    }

    /// Whether this plan holds anything that the operator was not shown.
    pub(super) fn differs_from(&self, shown: &Self) -> bool {
        self.remedy.script() != shown.remedy.script()
            || self.remedy.dangers.iter().any(|danger| !danger.is_among(&shown.remedy.dangers))
            || self.remedy.refusals.iter().any(|refusal| !shown.remedy.refusals.contains(refusal))
    }
}

impl Confirmed {
    /// Whether the operator accepts the dangers that the plan lists.
    pub fn forced(self, force: bool) -> Self {
        Self { force, ..self }
    }

    #[cfg(feature = "harness")]
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    #[cfg(feature = "harness")]
    pub fn is_forced(&self) -> bool {
        self.force
    }
}

/// Why nothing was sent.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("{0}")]
    Refused(String),
    #[error("the cluster has changed since the plan was shown; nothing was sent")]
    Changed(Box<Plan>),
    #[error(transparent)]
    Journal(#[from] JournalError),
}
