//! What an operator can ask for. A request outlives any one reading, so it can be planned again.

use strum::{Display, EnumIter, EnumString};

use crate::{
    diagnosis::{culprit, remedies},
    model::{
        Engine, FindingId, Lock, NodeHistory, NodeId, Remedy, Replica, Run, RunState, Source,
        SyncMode, text::list,
    },
    sql::parse_table_name,
    watch::Snapshot,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, clap::ValueEnum)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// Lift STOP MERGES
    StartMerges,
    /// Reset the freeze settings that the table overrides
    ResetSettings,
    /// Wait until the queue is empty
    SyncStrict,
    /// Wait for fetches and drops only
    SyncLightweight,
    /// Lift STOP FETCHES
    StartFetches,
    /// Lift STOP REPLICATION QUEUES
    StartReplicationQueues,
    /// Lift STOP TTL MERGES
    StartTtlMerges,
    /// Lift STOP REPLICATED SENDS
    StartReplicatedSends,
    /// Lift STOP PULLING REPLICATION LOG
    StartPullingReplicationLog,
    /// Lift STOP MOVES
    StartMoves,
    /// Reload the table's state from Keeper
    RestartReplica,
    /// TARGET is DATABASE.TABLE/MUTATION_ID, or the table alone for its failing mutation
    KillMutation,
    /// TARGET is the failpoint's name
    DisableFailpoint,
    /// TARGET is the export's transaction id
    KillExport,
    /// Take back what a run changed; TARGET is its id in the journal
    Restore,
    /// Accept what a run left changed; TARGET is its id in the journal
    Keep,
}

impl Action {
    fn lock(self) -> Option<Lock> {
        Some(match self {
            Self::StartMerges => Lock::Merges,
            Self::StartFetches => Lock::Fetches,
            Self::StartReplicationQueues => Lock::Queues,
            Self::StartTtlMerges => Lock::TtlMerges,
            Self::StartReplicatedSends => Lock::Sends,
            Self::StartPullingReplicationLog => Lock::LogPulling,
            Self::StartMoves => Lock::Moves,
            _ => return None,
        })
    }

    /// Whether a table's name is all the target that it needs.
    pub fn takes_table(self) -> bool {
        !matches!(
            self,
            Self::KillMutation
                | Self::DisableFailpoint
                | Self::KillExport
                | Self::Restore
                | Self::Keep
        )
    }

    fn needs_replication(self) -> bool {
        self.lock().is_some_and(Lock::needs_replication)
            || matches!(self, Self::SyncStrict | Self::SyncLightweight | Self::RestartReplica)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// A finding's remedy of that name, or else its first.
    Fix { finding: FindingId, remedy: Option<String> },
    /// With no nodes, every node that has the target.
    Act { action: Action, target: String, nodes: Vec<NodeId> },
}

impl Request {
    /// The nodes whose state the plan may rest on.
    pub(super) fn scope(&self, snapshot: &Snapshot) -> Vec<NodeId> {
        let history = &snapshot.history;
        let table = match self {
            Self::Fix { finding, .. } => {
                snapshot.diagnosis.finding(finding).and_then(|finding| finding.table.clone())
            }
            Self::Act { .. } => None,
        };
        match table
            .map(|table| history.tables_named(&table))
            .filter(|replicas| !replicas.is_empty())
        {
            Some(replicas) => replicas.iter().map(|replica| replica.id().clone()).collect(),
            None => history.nodes().map(|node| node.id.clone()).collect(),
        }
    }

    pub fn remedy(&self, snapshot: &Snapshot, runs: &[Run]) -> Result<Remedy, String> {
        match self {
            Self::Fix { finding, remedy } => of_finding(snapshot, finding, remedy.as_deref()),
            Self::Act { action, target, nodes } => {
                let known = || snapshot.history.nodes().map(|node| &node.id);
                if let Some(unknown) = nodes.iter().find(|&node| !known().any(|id| id == node)) {
                    return Err(format!(
                        "there is no node {unknown}; the nodes are {}",
                        list(known())
                    ));
                }
                Order { snapshot, action: *action, target, nodes }.remedy(runs)
            }
        }
    }
}

fn of_finding(snapshot: &Snapshot, id: &FindingId, name: Option<&str>) -> Result<Remedy, String> {
    let gone = || {
        format!(
            "there is no finding {id} now: it has cleared, or the id is wrong; `chtriage check` lists the ids"
        )
    };
    let finding = snapshot.diagnosis.finding(id).ok_or_else(gone)?;
    if finding.remedies.is_empty() {
        return Err(format!(
            "{} has no remedy that chtriage can run. {}",
            finding.kind,
            finding.advice.join(" ")
        ));
    }
    let chosen = finding.remedies.iter().find(|remedy| name.is_none_or(|name| remedy.name == name));
    let offered = || list(finding.remedies.iter().map(|remedy| &remedy.name));
    chosen.cloned().ok_or_else(|| {
        format!("finding {id} has no remedy {}; it has {}", name.unwrap_or_default(), offered())
    })
}

struct Order<'a> {
    snapshot: &'a Snapshot,
    action: Action,
    target: &'a str,
    nodes: &'a [NodeId],
}

impl<'a> Order<'a> {
    fn remedy(&self, runs: &[Run]) -> Result<Remedy, String> {
        let replicas = || self.replicas(self.target);
        if let Some(lock) = self.action.lock() {
            return Ok(remedies::start(lock, &replicas()?));
        }
        let run = || {
            let run = runs.iter().find(|run| *run.id == *self.target);
            let run = run.ok_or_else(|| {
                format!("the journal has no run {}; name its file with --journal", self.target)
            })?;
            if run.state == RunState::Running {
                Err(format!("run {} is still running", run.id))
            } else {
                Ok(run)
            }
        };
        Ok(match self.action {
            Action::ResetSettings => remedies::reset_settings(&replicas()?),
            Action::SyncStrict => remedies::sync(SyncMode::Strict, &replicas()?),
            Action::SyncLightweight => remedies::sync(SyncMode::Lightweight, &replicas()?),
            Action::KillMutation => self.kill_mutation()?,
            Action::DisableFailpoint => self.disable_failpoint()?,
            Action::KillExport => self.kill_export()?,
            Action::Restore => remedies::restore(&self.snapshot.history, run()?),
            Action::Keep => remedies::keep(run()?),
            _ => remedies::restart_replica(&replicas()?),
        })
    }

    /// Whether a node has the target is unknown while it cannot be read, so it is never skipped.
    fn chosen_nodes(&self) -> Result<Vec<&'a NodeHistory>, String> {
        let chosen: Vec<_> = self
            .snapshot
            .history
            .nodes()
            .filter(|node| self.nodes.is_empty() || self.nodes.contains(&node.id))
            .collect();
        match chosen.iter().find_map(|node| {
            Some((node, node.error(&Source::Pulse).or(node.error(&Source::Tables))?))
        }) {
            Some((node, error)) => Err(format!(
                "{} cannot be read ({error}); to act on the other nodes, name them with --node",
                node.id
            )),
            None => Ok(chosen),
        }
    }

    fn replicas(&self, target: &str) -> Result<Vec<Replica<'a>>, String> {
        let nodes = self.chosen_nodes()?;
        let all = || nodes.iter().flat_map(|node| node.replicas());
        // As chtriage prints it, or else quoted as in SQL.
        let mut found: Vec<_> =
            all().filter(|replica| replica.name().to_string() == target).collect();
        if found.windows(2).any(|two| two[0].name() != two[1].name()) {
            return Err(format!(
                "{target} fits more than one table; quote it as `database`.`table`"
            ));
        }
        if let Some(name) = parse_table_name(target).filter(|_| found.is_empty()) {
            found = all().filter(|replica| *replica.name() == name).collect();
        }
        if let Some(lacking) =
            self.nodes.iter().find(|&node| !found.iter().any(|replica| replica.id() == node))
        {
            return Err(format!("{lacking} has no MergeTree table {target}"));
        }
        if found.is_empty() {
            return Err(format!(
                "no node has a MergeTree table {target} that this login can see; give it as DATABASE.TABLE"
            ));
        }
        found.retain(|replica| {
            !self.action.needs_replication() || replica.table.engine != Engine::Plain
        });
        if found.is_empty() {
            Err(format!("{target} is not replicated, so {} does not apply", self.action))
        } else {
            Ok(found)
        }
    }

    fn kill_mutation(&self) -> Result<Remedy, String> {
        let (replicas, id) = match (self.replicas(self.target), self.target.rsplit_once('/')) {
            (Err(_), Some((table, id))) => (self.replicas(table)?, Some(id)),
            (replicas, _) => (replicas?, None),
        };
        let pick = |replica: Replica<'a>| match id {
            Some(id) => {
                Some((replica, replica.mutations().iter().find(|mutation| *mutation.id == *id)?))
            }
            None => Some((replica, culprit(replica)?)),
        };
        let sets = remedies::replica_sets(&self.snapshot.history, &replicas);
        let chosen: Vec<_> = sets
            .iter()
            .filter_map(|set| {
                set.iter()
                    .filter(|&replica| replicas.contains(replica))
                    .find_map(|&replica| pick(replica))
            })
            .collect();
        if chosen.is_empty() {
            let unfinished: std::collections::BTreeSet<_> = replicas
                .iter()
                .flat_map(|replica| replica.mutations())
                .map(|mutation| &mutation.id)
                .collect();
            let others = if unfinished.is_empty() {
                "none is unfinished".into()
            } else {
                format!("give one of {} as DATABASE.TABLE/ID", list(unfinished))
            };
            return Err(format!(
                "{} names no failing or unfinished mutation; {others}",
                self.target
            ));
        }
        // Each shard numbers its own, so one id can be two different commands.
        if id.is_some() && chosen.windows(2).any(|two| two[0].1.command != two[1].1.command) {
            return Err(
                "that id is a different mutation in each shard; choose one with --node".into()
            );
        }
        Ok(remedies::kill_mutations(&chosen))
    }

    fn disable_failpoint(&self) -> Result<Remedy, String> {
        let mut nodes = self.chosen_nodes()?;
        // The server answers Ok to a name that it does not know.
        nodes.retain(|node| {
            node.failpoints()
                .is_none_or(|all| all.iter().any(|failpoint| *failpoint.name == *self.target))
        });
        if nodes.is_empty() || self.target.is_empty() {
            return Err(format!(
                "no node has a failpoint called {}; check the spelling",
                self.target
            ));
        }
        let ids: Vec<_> = nodes.iter().map(|node| node.id.clone()).collect();
        Ok(remedies::disable_failpoint(&self.target.into(), &ids))
    }

    fn kill_export(&self) -> Result<Remedy, String> {
        let mut matching = self.snapshot.diagnosis.exports.iter().filter(|export| {
            *export.task.key.transaction == *self.target
                && (self.nodes.is_empty()
                    || export.nodes.iter().any(|node| self.nodes.contains(node)))
        });
        match (matching.next(), matching.next()) {
            (Some(export), None) => Ok(remedies::kill_export(export)),
            (Some(_), Some(_)) => {
                Err("more than one shard has an export with that id; choose one with --node".into())
            }
            (None, _) => Err(format!("no export has the transaction id {}", self.target)),
        }
    }
}
