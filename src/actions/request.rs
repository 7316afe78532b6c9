//! What an operator asks for. A request outlives any one reading, so it can be planned again.

use crate::{
    diagnosis::{Finding, Snapshot},
    history::{History, NodeHistory},
    model::{FindingId, NodeId, Remedy, text::list},
    repairs,
    repairs::{Action, Job, Order, Target, Terms},
    sources::Source,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// A finding's remedy of that name, or else its first.
    Fix { finding: FindingId, remedy: Option<String> },
    /// With no nodes, every node that has the target.
    Act { order: Order, nodes: Vec<NodeId> },
}

impl Request {
    /// The arguments that make the same request on the command line.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Fix { finding, remedy } => {
                let remedy = remedy.iter().flat_map(|name| ["--remedy".into(), name.clone()]);
                ["fix".into(), finding.to_string()].into_iter().chain(remedy).collect()
            }
            Self::Act { order, nodes } => {
                let nodes = nodes.iter().flat_map(|node| ["--node".into(), node.to_string()]);
                ["act".into(), order.action.to_string(), order.argument()]
                    .into_iter()
                    .chain(nodes)
                    .collect()
            }
        }
    }

    /// The nodes whose state the plan may rest on.
    pub(super) fn scope(&self, snapshot: &Snapshot, history: &History) -> Vec<NodeId> {
        let finding = match self {
            Self::Fix { finding, .. } => snapshot.diagnosis.finding(finding),
            Self::Act { .. } => None,
        };
        let is_in_scope = |node: &&NodeHistory| {
            let Some(Finding { table: Some(table), nodes, .. }) = finding else { return true };
            // A node that has not listed its tables yet may have this one.
            nodes.contains(&node.id)
                || node.replica(table).is_some()
                || !node.tables().is_complete()
        };
        history.nodes().filter(is_in_scope).map(|node| node.id.clone()).collect()
    }

    /// What has to be read in full before its remedy can be made.
    pub(super) fn reads(&self, snapshot: &Snapshot, terms: &Terms<'_>) -> Vec<(NodeId, Source)> {
        let mut reads =
            self.job(snapshot, terms).map(|(action, job)| action.reads(&job)).unwrap_or_default();
        if let Self::Fix { finding, .. } = self
            && let Some(finding) = snapshot.diagnosis.finding(finding)
        {
            reads.extend(finding.details_wanted());
            let replicas =
                finding.table.iter().flat_map(|table| snapshot.history.tables_named(table));
            for replica in replicas.filter(|replica| replica.table.engine.is_merge_tree()) {
                reads.extend([
                    replica.reading(Source::TableQueue),
                    replica.reading(Source::TableMutations),
                ]);
            }
        }
        reads
    }

    pub fn remedy(&self, snapshot: &Snapshot, terms: &Terms<'_>) -> Result<Remedy, String> {
        let (action, job) = self.job(snapshot, terms)?;
        action.remedy(&job)
    }

    fn job<'a>(
        &self,
        snapshot: &'a Snapshot,
        terms: &Terms<'a>,
    ) -> Result<(Action, Job<'a>), String> {
        let Snapshot { history, diagnosis, .. } = snapshot;
        let (action, target) = match self {
            Self::Fix { finding, remedy } => repair_of(snapshot, finding, remedy.as_deref())?,
            Self::Act { order, nodes } => (order.action, order.target(history, nodes)?),
        };
        Ok((action, Job { history, exports: &diagnosis.exports, target, terms: terms.clone() }))
    }
}

fn repair_of<'a>(
    snapshot: &'a Snapshot,
    id: &FindingId,
    name: Option<&str>,
) -> Result<(Action, Target<'a>), String> {
    let Some(finding) = snapshot.diagnosis.finding(id) else {
        let why = match snapshot.diagnosis.gaps.first() {
            Some(gap) => format!(
                "it has cleared, the id is wrong, or it cannot be seen ({}: {})",
                gap.what, gap.cause
            ),
            None => "it has cleared, or the id is wrong".into(),
        };
        return Err(format!("there is no finding {id} now: {why}; `chtriage check` lists the ids"));
    };
    let names = list(repairs::aimed_at(finding).map(|(action, _)| action));
    if names.is_empty() {
        return Err(format!(
            "{} has no remedy that chtriage can run. {}",
            finding.kind,
            finding.advice().join(" ")
        ));
    }
    let chosen = repairs::aimed_at(finding)
        .find(|(action, _)| name.is_none_or(|name| action.to_string() == name));
    chosen.ok_or_else(|| {
        format!("finding {id} has no remedy {}; it has {names}", name.unwrap_or_default())
    })
}
