//! Remedies that send one kind of statement.

use super::steps::{step, target};
use crate::{
    history::Replica,
    model::{FailpointName, Lock, NodeId, Remedy, Setting, Statement, Step, SyncMode, TableName},
};

pub fn start(lock: Lock, replicas: &[Replica<'_>]) -> Remedy {
    let steps = each(replicas, |table| Statement::Start(table, lock), "end the STOP");
    let remedy =
        Remedy::new(target(replicas), format!("End STOP {lock}, with SYSTEM START {lock}."))
            .steps(steps)
            .risk("The STOP may be deliberate. Whatever it holds back runs at once.");
    if lock == Lock::Merges
        && replicas.iter().all(|replica| replica.is_halted_by(Setting::AlwaysFetchMergedPart))
    {
        return remedy.risk("With always_fetch_merged_part = 1 a queued merge still cannot finish, unless a peer has or makes its part.");
    }
    remedy
}

pub fn sync(mode: SyncMode, replicas: &[Replica<'_>]) -> Remedy {
    let purpose = match mode {
        SyncMode::Lightweight => "wait for its fetches and drops, and not for merges",
        SyncMode::Strict => "wait until its queue is empty",
        SyncMode::Default => "wait for what is queued now",
        SyncMode::Pull => "pull the log",
    };
    Remedy::new(
        target(replicas),
        format!("Run a {mode} sync, with a time limit. It cures nothing."),
    )
    .steps(each(replicas, |table| Statement::Sync(table, mode), purpose))
}

pub fn restart_replica(replicas: &[Replica<'_>]) -> Remedy {
    Remedy::new( target(replicas), "Run SYSTEM RESTART REPLICA, which reloads the table's state from Keeper. The server keeps running.")
        .steps(each(replicas, Statement::RestartReplica, "reload its state"))
        .risk("It drops every STOP lock on the table, and cancels its running merges and fetches.")
        .risk("The table is unavailable on that node for a moment.")
}

pub fn disable_failpoint(name: &FailpointName, nodes: &[NodeId]) -> Remedy {
    let disable =
        |node| Step::new(node, Statement::DisableFailpoint(name.clone()), "stop it from firing");
    Remedy::new(name, "Disable the failpoint.").steps(nodes.iter().map(disable)).risk(
        "A test may be relying on it. One that the server's config sets comes back at a restart.",
    )
}

pub fn list_failpoints(nodes: &[NodeId]) -> Remedy {
    Remedy::new("failpoints", "Read the list of failpoints once.")
        .steps(nodes.iter().map(|node| Step::new(node, Statement::ListFailpoints, "list them")))
        .risk("On this version, reading the list disarms every one-shot failpoint that is armed.")
}

fn each(
    replicas: &[Replica<'_>],
    statement: impl Fn(TableName) -> Statement,
    purpose: &str,
) -> Vec<Step> {
    replicas
        .iter()
        .map(|&replica| step(replica, statement(replica.name().clone()), purpose))
        .collect()
}
