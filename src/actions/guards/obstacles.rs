//! Why a step cannot work at all.

use std::collections::BTreeSet;

use super::{Verdict, effects, lets_merge};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{Access, Danger, EntryType, Finish, Remedy, ReplicaName, Route, Unknown, text::list},
    operations,
    operations::{At, Effect, Needs, Recovery, Wire},
    sources::Source,
};

pub fn check(history: &History, remedy: &Remedy, verdict: &mut Verdict) {
    // The tables that an earlier step creates or restores.
    let mut renewed = BTreeSet::new();
    let needs_whole_shard = needs_whole_shard(history, remedy);
    let mut unfit = BTreeSet::new();
    for step in &remedy.script() {
        let Some(node) = history.node(&step.node).filter(|node| node.is_up()) else {
            if !remedy.is_best_effort() {
                verdict.refusals.push(format!("{} is down.", step.node));
            }
            continue;
        };
        let (at, wire) = (
            At { history, step, remedy, undoing: None },
            operations::of(&step.statement).request(),
        );
        may_send(at, node, &wire, verdict);
        let table = step.statement.table().cloned();
        if !renewed.contains(&(&node.id, table.clone())) {
            match table_obstacle(at, &wire) {
                Ok(refusal) => verdict.refusals.extend(refusal),
                Err(unknown) => verdict.dangers.push(Danger::unknown(
                    "Whether the statements can run",
                    &node.id,
                    unknown,
                )),
            }
        }
        if operations::of(&step.statement).recovery(None) == Recovery::ForwardOnly
            && wire.needs != Needs::WritableTable
        {
            renewed.insert((&node.id, table));
        }
        if needs_whole_shard && let Some(replica) = at.last_known() {
            note_unfit_peers(history, replica, &mut unfit, verdict);
        }
    }
    if !unfit.is_empty() {
        verdict.refusals.push(format!(
            "Every replica of the shard has to be up, writable and readable by chtriage, and this one is not: {}.", list(&unfit)
        ));
    }
}

/// A plan that lets a shard merge, and waits for that, is stranded by a replica that is away.
fn needs_whole_shard(history: &History, remedy: &Remedy) -> bool {
    let all = || remedy.steps.iter().map(|step| At { history, step, remedy, undoing: None });
    let waits = all().flat_map(effects).any(|effect| matches!(effect, Effect::Awaits(_, mode) if mode.waits_for(&EntryType::MergeParts)));
    let enables_merges =
        remedy.finish == Finish::CompareParts || all().any(|at| !lets_merge(at).is_empty());
    waits && enables_merges && !remedy.is_best_effort()
}

fn may_send(at: At<'_>, node: &NodeHistory, wire: &Wire, verdict: &mut Verdict) {
    let id = &node.id;
    if let Some(Route::Through(entry)) = at.history.topology.member(id).map(|member| &member.route)
    {
        return verdict.refusals.push(format!(
            "{id} is reached only through {entry}, so a statement cannot be confirmed to reach it. Copy the SQL, and run it there."
        ));
    }
    // A login that is not known to be read-only finds out at the first step, with nothing changed.
    if let Some(Access { user, readonly: level @ 1.., .. }) = node.access().last_known() {
        return verdict
            .refusals
            .push(format!("The login {user} has readonly = {level}. Use one that may act."));
    }
    for grant in &wire.grants {
        let source = Source::Grant(grant.clone());
        if node.absence(&source).is_some() {
            verdict.wanted.push((id.clone(), source));
            continue;
        }
        verdict.needs(node, source, "Whether the login has the grants", None);
        if let Some(Some(missing)) = node.missing_grant(grant.clone()).last_known() {
            verdict.refusals.push(format!("The login lacks a grant on {id}: GRANT {missing}"));
        }
    }
}

fn table_obstacle<'a>(at: At<'a>, wire: &Wire) -> Result<Option<String>, Unknown<'a>> {
    let (Some(table), Needs::Table | Needs::WritableTable) =
        (at.step.statement.table(), wire.needs)
    else {
        return Ok(None);
    };
    let id = &at.step.node;
    Ok(match at.target()? {
        None if at.remedy.is_best_effort() => None,
        None => Some(format!("{id} has no table {table}.")),
        Some(_) if wire.needs == Needs::WritableTable && at.is_read_only()? => {
            Some(format!("{table} is read-only on {id}, which would refuse: {}", wire.sql))
        }
        Some(_) => None,
    })
}

fn note_unfit_peers(
    history: &History,
    replica: Replica<'_>,
    unfit: &mut BTreeSet<String>,
    verdict: &mut Verdict,
) {
    const QUESTION: &str = "Whether every replica is watched";
    let set = history.replica_set(replica);
    unfit.extend(
        set.iter()
            .filter(|peer| !peer.node.is_up() || peer.is_seen_read_only())
            .map(|peer| peer.id().to_string()),
    );
    if replica.table.registration.is_none() {
        return;
    }
    for source in [Source::TableQueue, Source::Peers] {
        verdict.needs(replica.node, source(replica.name().clone()), QUESTION, None);
    }
    for keeper in replica.node.peers(replica.name().clone()).fresh_rows() {
        if !keeper.exception.is_empty() {
            verdict.dangers.push(Danger::unknown(
                QUESTION,
                replica.id(),
                Unknown { what: "Keeper", why: &keeper.exception },
            ));
            continue;
        }
        let is_out_of_view =
            |name: &&ReplicaName| set.iter().all(|peer| peer.replica_name() != Some(name));
        unfit.extend(
            keeper
                .inactive
                .iter()
                .chain(&keeper.active)
                .filter(is_out_of_view)
                .map(|name| format!("replica {name}")),
        );
    }
}
