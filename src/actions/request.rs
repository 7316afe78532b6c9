//! What an operator asks for. A request outlives any one reading, so it can be planned again.

use std::collections::BTreeSet;

use super::order::Order;
use crate::{
    diagnosis::{Cure, ExportReport, Snapshot, culprit},
    history::{History, NodeHistory, Replica},
    model::{
        FailpointName, FindingId, MutationId, NodeId, QueryId, QueryKind, Remedy, Run, RunId,
        RunState, TableName, TransactionId, text::list,
    },
    remedies,
    sources::{Source, failpoints},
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
                let (action, target) = order.arguments();
                let nodes = nodes.iter().flat_map(|node| ["--node".into(), node.to_string()]);
                ["act".into(), action, target].into_iter().chain(nodes).collect()
            }
        }
    }

    /// The nodes whose state the plan may rest on.
    pub(super) fn scope(&self, snapshot: &Snapshot, history: &History) -> Vec<NodeId> {
        let table = match self {
            Self::Fix { finding, .. } => {
                snapshot.diagnosis.finding(finding).and_then(|finding| finding.table.as_ref())
            }
            Self::Act { .. } => None,
        };
        // A node that has not listed its tables yet may have this one.
        let may_have_it = |node: &&NodeHistory| {
            table.is_none_or(|table| node.replica(table).is_some() || !node.tables().is_complete())
        };
        let nodes: Vec<_> =
            history.nodes().filter(may_have_it).map(|node| node.id.clone()).collect();
        if nodes.is_empty() { history.nodes().map(|node| node.id.clone()).collect() } else { nodes }
    }

    /// What has to be read in full before its target can be chosen.
    pub(super) fn needs(&self, snapshot: &Snapshot) -> Vec<(NodeId, Source)> {
        let history = &snapshot.history;
        let of_table = |table: &TableName, sources: &[fn(TableName) -> Source]| {
            let replicas = history
                .tables_named(table)
                .into_iter()
                .filter(|replica| replica.table.engine.is_merge_tree());
            replicas
                .flat_map(|replica| {
                    sources
                        .iter()
                        .map(move |source| (replica.id().clone(), source(replica.name().clone())))
                })
                .collect()
        };
        match self {
            Self::Fix { finding, .. } => {
                let Some(finding) = snapshot.diagnosis.finding(finding) else { return Vec::new() };
                let mut wanted = finding.details_wanted();
                wanted.extend(finding.table.iter().flat_map(|table| {
                    of_table(table, &[Source::TableQueue, Source::TableMutations])
                }));
                wanted
            }
            Self::Act { order: Order::KillMutation(table, _), .. } => {
                of_table(table, &[Source::TableMutations, Source::Columns])
            }
            Self::Act { order: Order::DisableFailpoint(_), .. } => {
                history.nodes().map(|node| (node.id.clone(), Source::FailpointNames)).collect()
            }
            Self::Act { .. } => Vec::new(),
        }
    }

    pub fn remedy(&self, snapshot: &Snapshot, runs: &[Run]) -> Result<Remedy, String> {
        let cure = match self {
            Self::Fix { finding, remedy } => cure_of_finding(snapshot, finding, remedy.as_deref())?,
            Self::Act { order, nodes } => Targets::new(snapshot, nodes)?.cure(order, runs)?,
        };
        Ok(remedies::build(&snapshot.history, &cure))
    }
}

fn cure_of_finding<'a>(
    snapshot: &'a Snapshot,
    id: &FindingId,
    name: Option<&str>,
) -> Result<Cure<'a>, String> {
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
    let cures = finding.cures();
    if cures.is_empty() {
        return Err(format!(
            "{} has no remedy that chtriage can run. {}",
            finding.kind,
            finding.advice().join(" ")
        ));
    }
    let chosen = cures.iter().find(|cure| name.is_none_or(|name| cure.name() == name));
    chosen.cloned().ok_or_else(|| {
        format!(
            "finding {id} has no remedy {}; it has {}",
            name.unwrap_or_default(),
            list(cures.iter().map(Cure::name))
        )
    })
}

/// Finds what an order names, on the chosen nodes.
struct Targets<'a> {
    snapshot: &'a Snapshot,
    nodes: Vec<&'a NodeHistory>,
    were_named: bool,
}

impl<'a> Targets<'a> {
    fn new(snapshot: &'a Snapshot, named: &[NodeId]) -> Result<Self, String> {
        let history = &snapshot.history;
        if let Some(unknown) = named.iter().find(|id| history.node(id).is_none()) {
            return Err(format!(
                "there is no node {unknown}; the nodes are {}",
                list(history.nodes().map(|node| &node.id))
            ));
        }
        let nodes = history.nodes().filter(|node| named.is_empty() || named.contains(&node.id));
        Ok(Self { snapshot, nodes: nodes.collect(), were_named: !named.is_empty() })
    }

    fn cure(&self, order: &Order, runs: &'a [Run]) -> Result<Cure<'a>, String> {
        Ok(match order {
            Order::Start(lock, table) => Cure::Start(*lock, self.replicas(order, table)?),
            Order::ResetSettings(table) => Cure::ResetSettings(self.replicas(order, table)?),
            Order::Sync(mode, table) => Cure::Sync(*mode, self.replicas(order, table)?),
            Order::RestartReplica(table) => Cure::RestartReplica(self.replicas(order, table)?),
            Order::KillMutation(table, id) => {
                self.kill_mutation(&self.replicas(order, table)?, id.as_ref())?
            }
            Order::KillQuery(id) => self.kill_query(id)?,
            Order::ListFailpoints => self.list_failpoints()?,
            Order::DisableFailpoint(name) => self.disable_failpoint(name)?,
            Order::KillExport(id) => self.kill_export(id)?,
            Order::Restore(id) => Cure::Restore(ended_run(runs, id)?),
            Order::Keep(id) => Cure::Keep(ended_run(runs, id)?),
        })
    }

    /// Whether a node has the target is unknown while it cannot be read, so it is never skipped.
    fn require(&self, source: &Source) -> Result<(), String> {
        for node in &self.nodes {
            if let Err(unknown) = node.state_of(source).complete() {
                return Err(format!(
                    "{} cannot be read ({}); to act on the other nodes, name them with --node",
                    node.id, unknown.why
                ));
            }
        }
        Ok(())
    }

    fn replicas(&self, order: &Order, table: &TableName) -> Result<Vec<Replica<'a>>, String> {
        self.require(&Source::Tables)?;
        if let Some(lacking) =
            self.nodes.iter().find(|node| self.were_named && node.replica(table).is_none())
        {
            return Err(format!("{} has no table {table}", lacking.id));
        }
        let found = self.nodes.iter().filter_map(|node| node.replica(table));
        let fitting: Vec<_> =
            found.filter(|replica| order.applies_to(replica.table.engine)).collect();
        if fitting.is_empty() {
            return Err(format!(
                "{} does not apply to {table}: its engine is of another kind, or it is gone",
                order.arguments().0
            ));
        }
        Ok(fitting)
    }

    fn kill_mutation(
        &self,
        replicas: &[Replica<'a>],
        id: Option<&MutationId>,
    ) -> Result<Cure<'a>, String> {
        let mut unfinished = BTreeSet::new();
        for replica in replicas {
            let all = replica.mutations().complete().map_err(|unknown| {
                format!("the mutations on {} cannot be read ({unknown})", replica.id())
            })?;
            unfinished.extend(all.iter().map(|mutation| &mutation.id));
        }
        let pick = |&replica: &Replica<'a>| match id {
            Some(id) => Some((
                replica,
                replica.mutations().fresh_rows().iter().find(|mutation| mutation.id == *id)?,
            )),
            None => Some((replica, culprit(replica)?)),
        };
        // One KILL serves a whole shard.
        let sets = self.snapshot.history.replica_sets(replicas);
        let chosen: Vec<_> = sets
            .iter()
            .filter_map(|set| {
                set.iter().filter(|replica| replicas.contains(replica)).find_map(pick)
            })
            .collect();
        if chosen.is_empty() {
            let others = if unfinished.is_empty() {
                "none is unfinished".into()
            } else {
                format!("give one of {} as DATABASE.TABLE/ID", list(unfinished))
            };
            return Err(format!("that names no failing or unfinished mutation; {others}"));
        }
        // Each shard numbers its own, so one id can be two different commands.
        if id.is_some() && chosen.windows(2).any(|two| two[0].1.command != two[1].1.command) {
            return Err(
                "that id is a different mutation in each shard; choose one with --node".into()
            );
        }
        Ok(Cure::KillMutations(chosen))
    }

    fn kill_query(&self, id: &QueryId) -> Result<Cure<'a>, String> {
        let running = |&node: &&'a NodeHistory| {
            Some((
                node,
                node.processes().fresh_rows().iter().find(|process| process.query_id == *id)?,
            ))
        };
        let found: Vec<_> = self.nodes.iter().filter_map(running).collect();
        match found[..] {
            [] => self.require(&Source::Processes).and(Err(format!("no query with the id {id} has been running for a second or more"))),
            [(_, process)] if matches!(process.query.kind, QueryKind::Sync(_)) => {
                Err("that is a SYSTEM SYNC REPLICA, which ignores KILL QUERY. `chtriage check` names what it waits for".into())
            }
            [_] => Ok(Cure::KillQuery(found)),
            _ => Err(format!("a query with that id runs on {}; choose one with --node", list(found.iter().map(|(node, _)| &node.id)))),
        }
    }

    fn list_failpoints(&self) -> Result<Cure<'a>, String> {
        let withholding = self
            .nodes
            .iter()
            .filter(|node| node.absence(&Source::Failpoints) == Some(failpoints::WITHHELD));
        let nodes: Vec<_> = withholding.map(|node| node.id.clone()).collect();
        if nodes.is_empty() {
            Err("every server lists its failpoints already".into())
        } else {
            Ok(Cure::ListFailpoints(nodes))
        }
    }

    fn disable_failpoint(&self, name: &FailpointName) -> Result<Cure<'a>, String> {
        self.require(&Source::Pulse)?;
        let may_have_it = |node: &&&NodeHistory| {
            node.failpoint_names().complete().map_or(true, |all| all.contains(name))
        };
        let nodes: Vec<_> =
            self.nodes.iter().filter(may_have_it).map(|node| node.id.clone()).collect();
        if nodes.is_empty() || name.is_empty() {
            return Err(format!("no node has a failpoint called {name}; check the spelling"));
        }
        Ok(Cure::DisableFailpoint(name.clone(), nodes))
    }

    fn kill_export(&self, id: &TransactionId) -> Result<Cure<'a>, String> {
        let is_it = |export: &&ExportReport| {
            export.task.key.transaction == *id
                && self.nodes.iter().any(|node| export.nodes.contains(&node.id))
        };
        match self.snapshot.diagnosis.exports.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [export] => Ok(Cure::KillExport(export)),
            [] => Err(format!("no export has the transaction id {id}")),
            _ => {
                Err("more than one shard has an export with that id; choose one with --node".into())
            }
        }
    }
}

fn ended_run<'a>(runs: &'a [Run], id: &RunId) -> Result<&'a Run, String> {
    match runs.iter().find(|run| run.id == *id) {
        None => Err(format!("the journal has no run {id}; name its file with --journal")),
        Some(run) if run.state == RunState::Running => Err(format!("run {id} is still running")),
        Some(run) => Ok(run),
    }
}
