//! The statements that go ahead once a hang ends: those that wait for a lock, and the tasks behind it in the DDL queue.

use itertools::Itertools;

use super::Verdict;
use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        Danger, Lock, Process, Query, QueryKind, TableName,
        text::{brief, count},
    },
    sources::Source,
    sql::{Deed, Intent, parse},
};

/// An `ON CLUSTER` task that waits on a table holds its host's only DDL thread.
pub fn behind_table(history: &History, replica: Replica<'_>, verdict: &mut Verdict) {
    for peer in history.replica_set(replica).into_iter().filter(|peer| peer.node.is_up()) {
        verdict.needs(peer.node, Source::Processes, "Whether an ON CLUSTER task waits", None);
        for process in peer.node.processes().last_rows() {
            if process.query.table.as_ref() == Some(peer.name()) {
                behind_task(history, peer.node, process, verdict);
            }
        }
    }
}

pub fn behind_statement(
    history: &History,
    node: &NodeHistory,
    ended: &Process,
    verdict: &mut Verdict,
) {
    behind_task(history, node, ended, verdict);
    let held = ended.tables.iter().chain(&ended.query.table).collect_vec();
    // A view, a Distributed table or a table function hides the tables that it holds.
    let is_opaque = |table: &&TableName| {
        node.replica(table)
            .is_some_and(|own| !own.table.engine.is_merge_tree() && !table.is_system())
    };
    let may_hold_any = held.is_empty() || held.iter().any(is_opaque);
    for other in node.processes().last_rows() {
        let shares_a_table = other.query.table.as_ref().is_some_and(|table| held.contains(&table));
        let may_wait = shares_a_table
            || (may_hold_any
                && other.query.kind == QueryKind::Drop
                && other.elapsed < ended.elapsed);
        let only_uses_it = matches!(other.query.kind, QueryKind::Select | QueryKind::Insert);
        if !may_wait || only_uses_it || other.query_id == ended.query_id {
            continue;
        }
        let text = brief(&other.query.text, 200);
        if intent(&other.query).is_some_and(|intent| intent.is_harmless()) {
            verdict
                .risks
                .push(format!("This statement may be waiting for it, and then goes ahead: {text}"));
        } else {
            let copying = if ended.query.kind == QueryKind::Insert {
                " The INSERT that is killed may be copying that table."
            } else {
                ""
            };
            let danger = format!(
                "It lets this statement go ahead on {}, and no safety copy can be made while that waits: {text}.{copying}",
                node.id
            );
            verdict.dangers.push(Danger::new(danger).removing_data());
        }
        behind_task(history, node, other, verdict);
    }
}

fn behind_task(history: &History, node: &NodeHistory, head: &Process, verdict: &mut Verdict) {
    let Some(name) = &head.query.task else { return };
    let table = head.query.table.as_ref();
    if let Some(own) =
        table.and_then(|table| node.replica(table)).filter(|own| own.table.in_replicated_database)
    {
        behind_in_database(own, verdict);
    }
    // A server with no such queue has no task in it.
    if node.absence(&Source::DdlTasks).is_some() {
        return verdict.wanted.push((node.id.clone(), Source::DdlTasks));
    }
    verdict.needs(node, Source::DdlTasks, "What waits behind it in the DDL queue", None);
    let tasks = node.ddl_tasks().last_rows();
    let Some(first) = tasks.iter().find(|task| task.name == *name) else { return };
    for task in tasks.iter().rev().filter(|task| task.name > *name) {
        if !task.unfinished_hosts().any(|host| first.unfinished_hosts().contains(&host)) {
            continue;
        }
        let text = format!(
            "It frees the DDL queue, and {} then runs: {}",
            task.name,
            brief(&task.query.text, 200)
        );
        // A START of this same table releases what the plan has been checked for.
        let starts_it = |intent: &Intent| {
            intent.deed == Deed::Start(Lock::Merges) && task.query.table.as_ref() == table
        };
        if intent(&task.query).is_some_and(|intent| intent.is_harmless() || starts_it(&intent)) {
            verdict.risks.push(text);
            continue;
        }
        let staked = at_stake(history, &task.query);
        verdict.wanted.extend(staked.first().map(|replica| replica.reading(Source::TableSize)));
        let size = staked.first().and_then(|own| {
            Some(format!(
                " {} has {} on {}.",
                own.name(),
                count(own.rows().last_known()?, "row"),
                own.id()
            ))
        });
        let danger =
            Danger::new(format!("{text}.{}", size.unwrap_or_default())).keyed(text).removing_data();
        verdict.dangers.push(
            staked
                .into_iter()
                .fold(danger, |danger, replica| danger.staking(replica.id(), replica.name())),
        );
    }
}

/// A Replicated database has a queue of its own, and no table shows its statements.
fn behind_in_database(replica: Replica<'_>, verdict: &mut Verdict) {
    let (node, database) = (replica.node, &replica.name().database);
    verdict.needs(
        node,
        Source::DatabaseReplicas,
        &format!("What waits behind it in database {database}"),
        None,
    );
    for own in node
        .database_replicas()
        .last_rows()
        .iter()
        .filter(|own| own.database == **database && own.behind > 1)
    {
        let text = format!(
            "It frees the DDL log of database {database} on {}, and what waits there is not known",
            node.id
        );
        verdict.dangers.push(
            Danger::new(format!("{text}: {}.", count(own.behind - 1, "statement"))).keyed(text),
        );
    }
}

fn intent(query: &Query) -> Option<Intent> {
    parse(&query.text).ok()
}

fn at_stake<'a>(history: &'a History, query: &Query) -> Vec<Replica<'a>> {
    if let Some(Intent { deed: Deed::EmptyDatabase(database), .. }) = intent(query) {
        let all = history.nodes().flat_map(NodeHistory::user_tables);
        return all
            .filter(|replica| {
                *replica.name().database == database && replica.table.engine.is_merge_tree()
            })
            .collect();
    }
    query.table.iter().flat_map(|table| history.tables_named(table)).collect()
}
