//! The single gate that every change passes: plan, check, journal, run, verify, undo.

mod guards;
mod journal;
mod request;
mod runner;
mod verify;

use std::{sync::Arc, time::Duration};

pub use journal::{Journal, JournalError};
pub use request::{Action, Request};
use tokio::sync::watch;

use crate::{
    model::{
        NodeHistory, NodeId, Outcome, Remedy, Run, Statement, Step, TableName, text::printable,
    },
    watch::{Cluster, Watch},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Permission {
    Granted,
    /// Why not, and what would change that.
    Denied(String),
}

#[derive(Clone)]
pub struct Gate {
    pub cluster: Arc<dyn Cluster>,
    pub watch: Watch,
    pub journal: Arc<Journal>,
    pub permission: Permission,
    /// Bounds a sync.
    pub wait: Duration,
    pub operator: String,
}

/// A remedy as it stood on a fresh read, with what the checks said of it.
#[derive(Clone, Debug)]
pub struct Plan {
    pub request: Request,
    pub remedy: Remedy,
    /// Why it cannot run. Nothing overrides these.
    pub refusals: Vec<String>,
    /// A predicted hang or harm, which `--force` overrides.
    pub dangers: Vec<String>,
    /// What the run destroys on the server, and the journal keeps.
    journal_notes: Vec<String>,
}

impl Plan {
    /// What the operator types. A sync changes nothing, so `y` is enough for one.
    pub fn confirmation(&self) -> String {
        let steps = &self.remedy.steps;
        let only_syncs = !steps.is_empty()
            && steps.iter().all(|step| matches!(step.statement, Statement::Sync(..)));
        if only_syncs { "y".into() } else { printable(&self.remedy.target).into() }
    }

    /// A table's name does without its database, unless that leaves a single key.
    pub fn is_confirmed_by(&self, typed: &str) -> bool {
        let (typed, table) =
            (typed.trim(), self.remedy.steps.first().and_then(|step| step.statement.table()));
        let is_own_name = |table: &TableName| {
            typed.len() > 1 && *table.table == *typed && table.to_string() == self.remedy.target
        };
        typed == self.confirmation().trim() || table.is_some_and(is_own_name)
    }

    /// Whether the checks let it run.
    pub fn admit(&self, force: bool) -> Result<(), Halt> {
        match (self.refusals.first(), self.dangers.first()) {
            (Some(refusal), _) => Err(Halt::Refused(refusal.clone())),
            (None, Some(danger)) if !force => {
                Err(Halt::Refused(format!("{danger} To go ahead all the same, add --force.")))
            }
            _ => Ok(()),
        }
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

#[derive(Clone, Debug)]
pub enum Progress {
    Sending(Box<Step>),
    Finished(Outcome),
    /// A check of the remedy as a whole.
    Checked(Outcome),
    /// A fault that still shows on the table afterwards.
    Remaining(String),
}

/// How a run is confirmed, followed and stopped.
pub struct Supervision {
    pub force: bool,
    pub report: Box<dyn Fn(Progress) + Send + Sync>,
    /// Turns true to stop the run. Its undo still runs.
    pub interrupt: watch::Receiver<bool>,
}

impl Gate {
    pub async fn plan(&self, request: &Request) -> Result<Plan, Halt> {
        let nodes = request.scope(&self.watch.latest());
        let snapshot = self.watch.examine(&self.reachable(&nodes)).await;
        let runs = self.journal.runs()?;
        let remedy = request.remedy(&snapshot, &runs).map_err(Halt::Refused)?;
        let mut plan = Plan {
            request: request.clone(),
            remedy,
            refusals: Vec::new(),
            dangers: Vec::new(),
            journal_notes: Vec::new(),
        };
        guards::check(&self.watch, &snapshot, &mut plan).await;
        Ok(plan)
    }

    /// Runs a plan that the operator has confirmed, unless what it rests on has changed.
    pub async fn run(&self, shown: &Plan, supervision: Supervision) -> Result<Run, Halt> {
        if let Permission::Denied(why) = &self.permission {
            return Err(Halt::Refused(why.clone()));
        }
        let claim = self.journal.claim(&shown.remedy.target).await?;
        let plan = self.plan(&shown.request).await?;
        let is_news =
            |now: &[String], before: &[String]| now.iter().any(|line| !before.contains(line));
        if plan.remedy.steps != shown.remedy.steps
            || is_news(&plan.dangers, &shown.dangers)
            || is_news(&plan.refusals, &shown.refusals)
        {
            return Err(Halt::Changed(plan.into()));
        }
        plan.admit(supervision.force)?;
        Ok(runner::run(self, &plan, claim, supervision).await?)
    }

    /// Asking a node that is known to be down would only wait for its timeout.
    fn reachable(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let latest = self.watch.latest();
        let is_down = |id: &NodeId| latest.history.node(id).is_none_or(NodeHistory::is_down);
        nodes.iter().filter(|id| !is_down(id)).cloned().collect()
    }
}
