//! Why a step cannot work at all.

use std::collections::BTreeSet;

use super::danger::Danger;
use crate::{
    history::{History, NodeHistory, Replica},
    model::{Approach, NodeId, Remedy, ReplicaName, Route, Statement, Step, Unknown, text::list},
    sources::Source,
    sql::sql,
};

fn needs_whole_shard(remedy: &Remedy) -> bool {
    matches!(remedy.approach, Approach::Drain | Approach::Lift)
}

pub fn needs(history: &History, remedy: &Remedy) -> Vec<(NodeId, Source)> {
    let mut wanted = Vec::new();
    for step in remedy.script() {
        if let Some(replica) = history
            .target_of(&step)
            .filter(|replica| needs_whole_shard(remedy) && replica.table.registration.is_some())
        {
            wanted.extend(
                [Source::Peers, Source::TableQueue]
                    .map(|source| (step.node.clone(), source(replica.name().clone()))),
            );
        }
        wanted.push((step.node, Source::Grant(step.statement.into())));
    }
    wanted
}

pub fn check(
    history: &History,
    remedy: &Remedy,
    refusals: &mut Vec<String>,
    dangers: &mut Vec<Danger>,
) {
    let mut unfit = BTreeSet::new();
    for step in remedy.script() {
        let Some(node) = history.node(&step.node).filter(|node| node.is_up()) else {
            // A restore does what it can, and reports the rest.
            if !matches!(remedy.approach, Approach::Restore(_)) {
                refusals.push(format!("{} is down.", step.node));
            }
            continue;
        };
        match obstacle(history, node, &step, remedy) {
            Ok(refusal) => refusals.extend(refusal),
            Err(unknown) => {
                dangers.push(Danger::unknown("Whether the statements can run", &node.id, unknown))
            }
        }
        if let Some(replica) = node.target_of(&step).filter(|_| needs_whole_shard(remedy)) {
            let seen = note_unfit_peers(history, replica, &mut unfit);
            dangers.extend(seen.err().map(|unknown| {
                Danger::unknown("Whether every replica is watched", &node.id, unknown)
            }));
        }
    }
    if !unfit.is_empty() {
        refusals.push(format!(
            "Every replica of the shard has to be up, writable and readable by chtriage, and this one is not: {}.",
            list(&unfit)
        ));
    }
}

fn obstacle<'a>(
    history: &History,
    node: &'a NodeHistory,
    step: &Step,
    remedy: &Remedy,
) -> Result<Option<String>, Unknown<'a>> {
    let id = &node.id;
    if let Some(Route::Through(entry)) = history.topology.member(id).map(|member| &member.route) {
        return Ok(Some(format!(
            "{id} is reached only through {entry}, so a statement cannot be confirmed to reach it. Copy the SQL, and run it there."
        )));
    }
    // A login that is not known to be read-only finds out at the first step, with nothing changed.
    if let Some(access) = node.access().last_known().filter(|access| access.readonly > 0) {
        return Ok(Some(format!(
            "The login {} has readonly = {}. Use one that may act.",
            access.user, access.readonly
        )));
    }
    if node.absence(&Source::Grant(step.statement.clone().into())).is_none()
        && let Some(grant) = node.missing_grant(step.statement.clone().into()).complete()?
    {
        return Ok(Some(format!("The login lacks a grant on {id}: GRANT {grant}")));
    }
    let Some(table) = step.statement.table() else { return Ok(None) };
    node.tables().complete()?;
    let Some(replica) = node.target_of(step) else {
        return Ok((!matches!(remedy.approach, Approach::Restore(_)))
            .then(|| format!("{id} has no table {table}.")));
    };
    let needs_keeper = matches!(
        step.statement,
        Statement::Configure(..) | Statement::Sync(..) | Statement::KillMutation(..)
    );
    let is_refused =
        needs_keeper && replica.state().complete()?.is_some_and(|state| state.read_only);
    Ok(is_refused.then(|| {
        format!("{table} is read-only on {id}, which would refuse: {}", sql(&step.statement))
    }))
}

/// A replica that is away, or dies midway, strands its peers.
fn note_unfit_peers<'a>(
    history: &'a History,
    replica: Replica<'a>,
    unfit: &mut BTreeSet<String>,
) -> Result<(), Unknown<'a>> {
    let set = history.replica_set(replica);
    unfit.extend(
        set.iter()
            .filter(|peer| !peer.node.is_up() || peer.is_seen_read_only())
            .map(|peer| peer.id().to_string()),
    );
    if replica.table.registration.is_none() {
        return Ok(());
    }
    replica.node.table_queue(replica.name().clone()).complete()?;
    for keeper in replica.node.peers(replica.name().clone()).complete()? {
        if !keeper.exception.is_empty() {
            return Err(Unknown { what: "Keeper", why: &keeper.exception });
        }
        let is_in_view =
            |name: &&ReplicaName| set.iter().any(|peer| peer.replica_name() == Some(name));
        unfit.extend(
            keeper
                .inactive
                .iter()
                .chain(&keeper.active)
                .filter(|name| !is_in_view(name))
                .map(|name| format!("replica {name}")),
        );
    }
    Ok(())
}
