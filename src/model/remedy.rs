//! A cure as a value: its steps, and how each is taken back.

use serde::{Deserialize, Serialize};

use super::{
    Danger, NodeId, RunId, Statement,
    names::TableName,
    table::{Setting, TableId},
};

pub const ASSIGN_NO_MERGES: (Setting, Option<u64>) = (Setting::MaxReplicatedMergesInQueue, Some(0));

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remedy {
    pub name: String,
    /// What the operator types to confirm: a table's or a failpoint's name.
    pub target: String,
    pub summary: String,
    pub steps: Vec<Step>,
    /// For a restore: the earlier run's undo, which follows the steps.
    pub reverts: Vec<Step>,
    pub finish: Finish,
    pub risks: Vec<String>,
    /// Harm, hangs and unknowns, worst first. `--force` overrides them.
    pub dangers: Vec<Danger>,
    /// Why it cannot run. Nothing overrides these.
    pub refusals: Vec<String>,
    /// What the run erases on the server, and the journal keeps.
    pub notes: Vec<String>,
    /// What it knowingly leaves undone. The end of the run says so again.
    pub shortfalls: Vec<String>,
}

/// What a run does beside sending its steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Finish {
    #[default]
    Nothing,
    /// Before anything is put back, every replica must have the same part names.
    CompareParts,
    /// Takes back what an earlier run left changed.
    TakeBack(RunId),
    /// Accepts what an earlier run left changed.
    Accept(RunId),
    /// Its steps are those that an earlier run did not get through.
    CarryOn(RunId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub node: NodeId,
    pub statement: Statement,
    pub purpose: String,
    pub undo: Option<Undo>,
    /// The table itself. The name in the statement is only what it was called when this was planned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_id: Option<TableId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    pub statement: Statement,
    /// A temporary change is undone after success too. A lasting one only after failure.
    pub temporary: bool,
}

impl Remedy {
    pub fn new(target: impl ToString, summary: impl Into<String>) -> Self {
        Self { target: target.to_string(), summary: summary.into(), ..Self::default() }
    }

    pub fn steps(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    pub fn risk(mut self, risk: impl Into<String>) -> Self {
        self.risks.push(risk.into());
        self
    }

    pub fn finish(self, finish: Finish) -> Self {
        Self { finish, ..self }
    }

    /// A restore does what it can, and reports the rest.
    pub fn is_best_effort(&self) -> bool {
        matches!(self.finish, Finish::TakeBack(_))
    }

    /// The steps and the reverts. The undo of a temporary step only puts a brake back on.
    pub fn forward(&self) -> Vec<Step> {
        self.steps.iter().chain(&self.reverts).cloned().collect()
    }

    /// A sync changes nothing.
    pub fn only_syncs(&self) -> bool {
        !self.steps.is_empty()
            && self.reverts.is_empty()
            && self.steps.iter().all(|step| matches!(step.statement, Statement::Sync(..)))
    }

    /// Everything that a successful run sends: the steps, then the undo of the temporary ones.
    pub fn script(&self) -> Vec<Step> {
        let mut temporary: Vec<_> =
            self.steps.iter().rev().filter(|step| step.is_temporary()).collect();
        temporary.sort_by_key(|step| step.is_undone_last());
        self.steps
            .iter()
            .chain(&self.reverts)
            .cloned()
            .chain(temporary.into_iter().filter_map(Step::reversed))
            .collect()
    }
}

impl Step {
    pub fn new(node: &NodeId, statement: Statement, purpose: impl Into<String>) -> Self {
        Self { node: node.clone(), statement, purpose: purpose.into(), undo: None, table_id: None }
    }

    /// The same step, taken back after success too.
    pub fn for_now(self) -> Self {
        Self { undo: self.undo.map(|undo| Undo { temporary: true, ..undo }), ..self }
    }

    pub fn lasting(self, undo: Statement) -> Self {
        Self { undo: Some(Undo { statement: undo, temporary: false }), ..self }
    }

    pub fn is_temporary(&self) -> bool {
        self.undo.as_ref().is_some_and(|undo| undo.temporary)
    }

    /// Settings go back first: a STOP while merges are still assigned would deadlock the table.
    pub fn is_undone_last(&self) -> bool {
        matches!(self.statement, Statement::Start(..))
    }

    /// The step that takes this one back.
    pub fn reversed(&self) -> Option<Self> {
        let undo = self.undo.as_ref()?;
        let step = Self::new(&self.node, undo.statement.clone(), "put it back as it was found");
        Some(Self { table_id: self.table_id.clone(), ..step })
    }

    /// The same step and undo, for a table that goes by another name now.
    pub fn renamed(&self, name: &TableName) -> Self {
        let undo =
            self.undo.clone().map(|undo| Undo { statement: undo.statement.renamed(name), ..undo });
        Self { statement: self.statement.clone().renamed(name), undo, ..self.clone() }
    }

    /// The value that it gives a setting, if it changes that one.
    pub fn sets(&self, setting: Setting) -> Option<Option<u64>> {
        let Statement::Configure(_, changes) = &self.statement else { return None };
        changes.iter().find(|change| change.0 == setting).map(|change| change.1)
    }

    /// Whether it sets `max_replicated_merges_in_queue = 0`.
    pub fn stops_assigning_merges(&self) -> bool {
        self.sets(ASSIGN_NO_MERGES.0) == Some(ASSIGN_NO_MERGES.1)
    }
}
