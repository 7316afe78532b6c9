//! Remedies that send one kind of statement.

use super::target;
use crate::model::{
    FailpointName, Lock, Mutation, NodeId, Remedy, Replica, Setting, Statement, Step, SyncMode,
    TableName, text::brief,
};

pub fn start(lock: Lock, replicas: &[Replica<'_>]) -> Remedy {
    let name = format!("start-{}", lock.to_string().to_lowercase().replace(' ', "-"));
    let steps = each(replicas, |table| Statement::Start(table, lock), "lift the STOP");
    let remedy = Remedy::new(&name, target(replicas), format!("Lift STOP {lock}."))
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
        _ => "wait until its queue is empty",
    };
    Remedy::new(
        &format!("sync-{mode}"),
        target(replicas),
        format!("Run a bounded {mode} sync. It cures nothing."),
    )
    .steps(each(replicas, |table| Statement::Sync(table, mode), purpose))
}

pub fn restart_replica(replicas: &[Replica<'_>]) -> Remedy {
    Remedy::new("restart-replica", target(replicas), "Reload the table's state from Keeper.")
        .steps(each(replicas, Statement::RestartReplica, "reload its state"))
        .risk("It drops every STOP lock on the table, and cancels its running merges and fetches.")
        .risk("The table is unavailable on that node for a moment.")
}

pub fn kill_mutations(mutations: &[(Replica<'_>, &Mutation)]) -> Remedy {
    let replicas: Vec<_> = mutations.iter().map(|&(replica, _)| replica).collect();
    let kill = |(replica, mutation): &(Replica<'_>, &Mutation)| {
        let statement = Statement::KillMutation(replica.name().clone(), mutation.id.clone());
        Step::new(replica.id(), statement, format!("give up on {}", brief(&mutation.command, 200)))
    };
    Remedy::new("kill-mutation", target(&replicas), "Kill the mutation, on every replica of its shard.")
        .steps(mutations.iter().map(kill))
        .risk("It stays half applied: the parts that it has rewritten keep the change, and the others never get it.")
        .risk("If it belongs to a change of a column's type, the schema keeps the new type while parts keep the old.")
}

pub fn disable_failpoint(name: &FailpointName, nodes: &[NodeId]) -> Remedy {
    let step =
        |node| Step::new(node, Statement::DisableFailpoint(name.clone()), "stop it from firing");
    Remedy::new("disable-failpoint", name, "Disable the failpoint.")
        .steps(nodes.iter().map(step))
        .risk("A test may be relying on it. One that the server's config sets comes back at a restart.")
}

fn each(
    replicas: &[Replica<'_>],
    statement: impl Fn(TableName) -> Statement,
    purpose: &str,
) -> Vec<Step> {
    replicas
        .iter()
        .map(|replica| Step::new(replica.id(), statement(replica.name().clone()), purpose))
        .collect()
}
