//! Who holds the table that a DROP, DETACH, TRUNCATE, RENAME or ALTER waits for.

use std::time::Duration;

use super::Trace;
use crate::{
    diagnosis::{docket::Cause, facts::Detail, kind::Kind},
    history::{NodeHistory, Replica},
    model::{Process, Query, QueryKind},
};

/// No table shows a lock, so a statement counts as blocked once it has outlasted any quick one.
const BLOCKED_AFTER: Duration = Duration::from_secs(3);

/// One trace for each statement or backup that began before this one, and uses its table.
pub fn traces<'a>(node: &'a NodeHistory, query: &'a Query, age: Duration) -> Vec<Trace<'a>> {
    let Some(table) = query.table.as_ref().filter(|_| age >= BLOCKED_AFTER && !query.on_cluster)
    else {
        return Vec::new();
    };
    let needs_it_alone = match query.kind {
        QueryKind::Drop | QueryKind::Rename(_) => true,
        // An ALTER that has work under way waits for that, and for no reader.
        QueryKind::Alter => node.replica(table).is_some_and(has_nothing_under_way),
        QueryKind::Sync(_)
        | QueryKind::Stop(_)
        | QueryKind::Start(_)
        | QueryKind::Reload
        | QueryKind::Optimize
        | QueryKind::Select
        | QueryKind::Insert
        | QueryKind::Other => false,
    };
    if !needs_it_alone {
        return Vec::new();
    }
    let blocked = |detail: Detail| {
        Trace::stuck("", Cause::of_name(Kind::StatementBlocked, node, table, detail))
    };
    let uses_it = |other: &&Process| {
        other.tables.contains(table) || other.query.table.as_ref() == Some(table)
    };
    let earlier = node
        .processes()
        .fresh_rows()
        .iter()
        .filter(|other| other.age() > age && !other.query.on_cluster)
        .filter(uses_it);
    // Of statements that wait in line, the first is the root, and it is traced on its own.
    let (waiting, holders): (Vec<_>, Vec<_>) = earlier.partition(|other| {
        matches!(other.query.kind, QueryKind::Drop | QueryKind::Rename(_) | QueryKind::Alter)
    });
    let holders = if holders.is_empty() { &waiting[..waiting.len().min(1)] } else { &holders[..] };
    let mut traces: Vec<_> =
        holders.iter().map(|&holder| blocked(Detail::Holder(holder.clone().into()))).collect();
    if traces.is_empty() && query.kind == QueryKind::Drop {
        let backups = node
            .backups()
            .fresh_rows()
            .iter()
            .filter(|backup| backup.is_running && node.age(backup.error.first) > age);
        traces.extend(backups.map(|backup| {
            blocked(
                format!(
                    "backup {} is {} on {}, and may include the table",
                    backup.id, backup.status, node.id
                )
                .into(),
            )
        }));
    }
    traces
}

pub fn has_nothing_under_way(replica: Replica<'_>) -> bool {
    replica.is_known_idle()
        && replica.queue().complete().is_ok_and(<[_]>::is_empty)
        && replica.mutations().complete().is_ok_and(<[_]>::is_empty)
}
