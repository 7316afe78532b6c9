//! Killing a mutation or a query, and what each leaves behind.

use super::steps::{step, target};
use crate::{
    history::{NodeHistory, Replica},
    model::{Mutation, Process, Query, QueryKind, Remedy, Statement, Step, text::brief},
    sql::{quote, retyped_columns},
};

pub fn mutations(mutations: &[(Replica<'_>, &Mutation)]) -> Remedy {
    let replicas: Vec<_> = mutations.iter().map(|&(replica, _)| replica).collect();
    let mut remedy = Remedy::new(target(&replicas), "Kill the mutation, on every replica of its shard.")
        .risk("It stays half applied: the parts that it has rewritten keep the change, and the others never get it.");
    for &(replica, mutation) in mutations {
        let statement = Statement::KillMutation(replica.name().clone(), mutation.id.clone());
        remedy.steps.push(step(
            replica,
            statement,
            format!("kill mutation {}: {}", mutation.id, mutation.command_in_brief(200)),
        ));
        remedy.risks.extend(
            retyped_columns(&mutation.command).iter().map(|column| broken_reads(replica, column)),
        );
    }
    remedy.risks.dedup();
    remedy
}

/// The schema has the new type already, and every read converts the old parts as the mutation did.
fn broken_reads(replica: Replica<'_>, column: &str) -> String {
    let columns = replica.node.columns(replica.name().clone()).last_rows();
    let old = columns
        .iter()
        .find(|known| known.name == column)
        .and_then(|known| known.stored_types.first());
    format!(
        "Reads of column {column} will fail wherever a value cannot be converted, because the table keeps the new type. \
         Put the type back afterwards: ALTER TABLE {} MODIFY COLUMN {} {}",
        quote::table(replica.name()),
        quote::identifier(column),
        old.map_or("<its type in system.parts_columns>", String::as_str),
    )
}

pub fn query(queries: &[(&NodeHistory, &Process)]) -> Remedy {
    let id = queries.first().map(|(_, process)| process.query_id.clone()).unwrap_or_default();
    let mut remedy = Remedy::new(
        &id,
        format!("Kill query {id}. Its client gets an error, and may send it again."),
    );
    for &(node, process) in queries {
        let purpose = format!(
            "end this statement of {}: {}",
            process.sender(),
            brief(&process.query.text, 400)
        );
        remedy.steps.push(Step::new(
            &node.id,
            Statement::KillQuery(process.query_id.clone()),
            purpose,
        ));
        remedy.risks.extend(left_behind(&process.query).map(Into::into));
        let waits_for_it = |other: &&Process| {
            let changes = !matches!(other.query.kind, QueryKind::Select | QueryKind::Insert);
            changes
                && other.query_id != process.query_id
                && other.query.table.as_ref().is_some_and(|table| process.tables.contains(table))
        };
        let waiting = node.processes().last_rows().iter().filter(waits_for_it);
        remedy.risks.extend(waiting.map(|other| {
            format!(
                "This statement may be waiting for it, and then goes ahead: {}",
                brief(&other.query.text, 200)
            )
        }));
    }
    remedy.risks.dedup();
    remedy
}

fn left_behind(query: &Query) -> Option<&'static str> {
    if query.on_cluster {
        return Some(
            "Only the client's wait ends. The task stays in the DDL queue, and still runs on every host.",
        );
    }
    match query.kind {
        QueryKind::Select => None,
        QueryKind::Insert => Some(
            "The blocks that it has written stay in the table. Sending it again can double those rows.",
        ),
        QueryKind::Alter | QueryKind::Optimize => {
            Some("A mutation, merge or schema change that it has begun goes on in the background.")
        }
        QueryKind::Drop => Some("The table may be gone already. A DROP is not taken back."),
        QueryKind::Sync(_)
        | QueryKind::Stop(_)
        | QueryKind::Start(_)
        | QueryKind::Reload
        | QueryKind::Rename(_)
        | QueryKind::Other => Some("What it has done so far stays done."),
    }
}
