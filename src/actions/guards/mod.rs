//! The checks that a plan faces, on fresh readings. Their texts hold no ages or counters:
//! a plan whose checks read differently has changed, and is shown again.

pub mod export;
mod harm;

use std::collections::BTreeSet;

use super::Plan;
use crate::{
    model::{
        Approach, History, NodeHistory, NodeId, Reading, Remedy, Replica, ReplicaName, Route,
        Source, Statement, Step, text::list,
    },
    sql::sql,
    watch::{Snapshot, Watch},
};

pub async fn check(watch: &Watch, snapshot: &Snapshot, plan: &mut Plan) {
    let script = plan.remedy.script();
    let is_up = |node: &NodeId| snapshot.history.node(node).is_some_and(NodeHistory::is_up);
    let grants =
        script.iter().map(|step| (step.node.clone(), Source::Grant(step.statement.clone().into())));
    let wanted = grants
        .chain(harm::needs(&snapshot.history, &plan.remedy))
        .chain(export::needs(&plan.remedy));
    let details = watch.read(wanted.filter(|(node, _)| is_up(node)).collect::<Vec<_>>()).await;

    // A restore does what it can, and reports the rest.
    let is_best_effort = matches!(plan.remedy.approach, Approach::Restore(_));
    let steps = script.iter().filter(|step| !is_best_effort || is_up(&step.node));
    plan.refusals.extend(steps.filter_map(|step| obstacle(&details, step)));
    if matches!(plan.remedy.approach, Approach::Drain | Approach::Lift) {
        plan.refusals.extend(incomplete_shards(&details, &plan.remedy));
    }
    harm::check(snapshot, &details, plan);
    export::check(snapshot, &details, plan);
    for lines in [&mut plan.refusals, &mut plan.dangers] {
        let mut said = BTreeSet::new();
        lines.retain(|line| said.insert(line.clone()));
    }
}

/// Why this step cannot work on its node.
fn obstacle(history: &History, step: &Step) -> Option<String> {
    let id = &step.node;
    let Some(node) = history.node(id).filter(|node| node.is_up()) else {
        return Some(format!("{id} is down."));
    };
    if let Some(Route::Through(entry)) = history.topology.member(id).map(|member| &member.route) {
        return Some(format!(
            "{id} is reached only through {entry}, so a statement cannot be confirmed to land on it. Copy the SQL, and run it there."
        ));
    }
    if let Some(access) = node.access().filter(|access| access.readonly > 0) {
        return Some(format!(
            "The login {} has readonly = {}. Use one that may act.",
            access.user, access.readonly
        ));
    }
    if let Some(Reading::MissingGrant(Some(grant))) =
        node.current(&Source::Grant(step.statement.clone().into()))
    {
        return Some(format!("The login lacks a grant on {id}: GRANT {grant}"));
    }
    let table = step.statement.table()?;
    let Some(replica) = node.replica(table) else {
        return Some(format!("{id} has no table {table}."));
    };
    let needs_keeper = matches!(
        step.statement,
        Statement::Configure(..) | Statement::Sync(..) | Statement::KillMutation(..)
    );
    (needs_keeper && replica.is_read_only()).then(|| {
        format!("{table} is read-only on {id}, which would refuse: {}", sql(&step.statement))
    })
}

/// A replica that is away, or dies midway, strands its peers.
fn incomplete_shards(history: &History, remedy: &Remedy) -> Vec<String> {
    let mut absent = BTreeSet::new();
    for replica in touched(history, remedy) {
        let set = history.replica_set(replica);
        let unfit = set.iter().filter(|peer| !peer.node.is_up() || peer.is_read_only());
        absent.extend(unfit.map(|peer| peer.id().to_string()));
        let Some(keeper) = replica.keeper_state() else { continue };
        let is_seen =
            |name: &&ReplicaName| set.iter().any(|peer| peer.replica_name() == Some(name));
        absent.extend(
            keeper
                .inactive
                .iter()
                .chain(&keeper.active)
                .filter(|name| !is_seen(name))
                .map(|name| format!("replica {name}")),
        );
    }
    let refusal = format!(
        "Every replica of the shard has to be up, writable and in view, and this is not: {}.",
        list(&absent)
    );
    if absent.is_empty() { Vec::new() } else { vec![refusal] }
}

/// The distinct replicas that a remedy sends anything to.
fn touched<'a>(history: &'a History, remedy: &Remedy) -> Vec<Replica<'a>> {
    let mut replicas: Vec<_> =
        remedy.steps.iter().filter_map(|step| replica_of(history, step)).collect();
    replicas.sort_by_key(|replica| (replica.id(), replica.name()));
    replicas.dedup();
    replicas
}

pub fn replica_of<'a>(history: &'a History, step: &Step) -> Option<Replica<'a>> {
    history.node(&step.node)?.replica(step.statement.table()?)
}
