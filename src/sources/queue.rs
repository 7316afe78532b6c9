//! The replication queue, which may hold a million entries, so it is grouped on the server. Sorted by table.

use std::collections::BTreeMap;

use super::{
    Source,
    support::{
        declaration::{Declaration, Gauge, by_tables},
        readings::Readings,
        server::{Read, Server, exception_of, tidied},
    },
};
use crate::{
    model::{Entry, EntryName, EntryType, QueueGroup, Reason, TableName},
    sql::quote,
};

pub type Output = Vec<QueueGroup>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.replication_queue")
    .stretched(|node| by_tables(node, 150, 6))
    .known_empty_when(no_replica_has_a_queue)
    .gauges(gauges);

const MOST_GROUPS: usize = 3000;
const MOST_EXECUTING: usize = 256;
/// Postponements are followed only to be shown, and no screen shows more.
const MOST_POSTPONEMENT_TRENDS: usize = 30;

pub const IS_TTL: &str = "toBool(positionCaseInsensitive(toString(merge_type), 'ttl') > 0)";

/// How many entries of a type are queued.
pub fn backlog(table: &TableName, kind: &EntryType) -> Gauge {
    Gauge::new(&Source::Queue, ("backlog", table, kind))
}

/// Which entry of a type is first in line.
pub fn head(table: &TableName, kind: &EntryType) -> Gauge {
    Gauge::new(&Source::Queue, ("head", table, kind)).without_rate()
}

/// How many fetches are queued on the node.
pub fn fetches() -> Gauge {
    Gauge::new(&Source::Queue, "fetches")
}

/// Moves whenever the first fetch of any table is done.
pub fn first_fetches() -> Gauge {
    Gauge::new(&Source::Queue, "first fetches").without_rate()
}

pub fn postponements(table: &TableName, entry: &EntryName) -> Gauge {
    Gauge::new(&Source::Queue, ("postponements", table, entry))
}

pub fn no_replica_has_a_queue(node: &Readings) -> bool {
    node.replicas().complete().is_ok_and(|states| states.iter().all(|state| state.queue_size == 0))
}

fn gauges(all: &Output, note: &mut dyn FnMut(Gauge, u64)) {
    for groups in all.chunk_by(|a, b| a.table == b.table) {
        let mut by_type = BTreeMap::new();
        for (group, oldest) in groups.iter().filter_map(|group| Some((group, group.oldest()?))) {
            let (size, first) = by_type.entry(&oldest.kind).or_insert((0, u64::MAX));
            *size = group.count.saturating_add(*size);
            *first = oldest.sequence().min(*first);
        }
        for (kind, (size, first)) in by_type {
            note(backlog(&groups[0].table, kind), size);
            note(head(&groups[0].table, kind), first);
        }
    }
    let fetching =
        || all.iter().filter(|group| group.oldest().is_some_and(|entry| entry.kind.is_fetch()));
    note(fetches(), fetching().fold(0, |sum, group| group.count.saturating_add(sum)));
    let firsts = fetching().filter_map(QueueGroup::oldest);
    note(first_fetches(), firsts.fold(0, |sum, entry| entry.sequence().wrapping_add(sum)));
    let listed =
        all.iter().flat_map(|group| group.entries.iter().map(|entry| (&group.table, entry)));
    for (table, entry) in
        listed.filter(|(_, entry)| entry.postponements > 0).take(MOST_POSTPONEMENT_TRENDS)
    {
        note(postponements(table, &entry.name), entry.postponements.into());
    }
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    groups(server, "1").await
}

pub async fn groups(server: &Server<'_>, condition: &str) -> Read<Output> {
    // ClickHouse Cloud has no ReplicatedMergeTree, and so no queue.
    if server.is_known_to_lack("replication_queue") {
        return Ok(Vec::new());
    }
    let fragments = quote::literals(Reason::FRAGMENTS.iter().map(|&(fragment, _)| fragment));
    let sql = format!(
        "SELECT database, table, toFloat64(count()) AS count,
            toUInt32(max(last_attempt_time)) AS last_attempt,
            toUInt32(max(last_postpone_time)) AS last_postponement,
            if(is_currently_executing, groupArray({MOST_EXECUTING})(entry), groupArray({})(entry)) AS entries
        FROM (
            SELECT database, table, type, is_currently_executing, create_time,
                last_attempt_time, last_postpone_time, {} AS entry, {IS_TTL} AS is_ttl,
                if(is_currently_executing, '', extract(last_exception, 'Code: ([0-9]+)')) AS code,
                if(is_currently_executing OR postpone_reason = ''
                        OR last_postpone_time < last_attempt_time
                        OR (last_postpone_time = last_attempt_time AND last_exception != ''),
                    -1, toInt32(multiSearchFirstIndex(postpone_reason, [{fragments}]))) AS family
            FROM system.replication_queue WHERE {condition} ORDER BY node_name
        )
        GROUP BY database, table, type, is_ttl, is_currently_executing, family, code
        ORDER BY min(create_time), database, table",
        QueueGroup::LISTED,
        entry_tuple(),
    );

    let mut groups = server.select_at_most::<QueueGroup>(MOST_GROUPS, &sql).await?;
    for group in &mut groups {
        prepare(&mut group.entries);
        group.entries.shrink_to_fit();
    }
    groups.sort_by_cached_key(|group| (group.table.clone(), group.oldest().map(Entry::sequence)));
    Ok(groups)
}

/// The fields of `Entry`, in its order.
pub fn entry_tuple() -> String {
    format!(
        "(toString(node_name), toString(type), new_part_name, arraySlice(parts_to_merge, 1, 10),
            source_replica, {IS_TTL}, toBool(is_currently_executing), toUInt32(create_time),
            num_tries, toUInt32(last_attempt_time), {}, num_postponed,
            toUInt32(last_postpone_time), substring(postpone_reason, 1, 800))",
        exception_of("last_exception")
    )
}

pub fn prepare(entries: &mut [Entry]) {
    for entry in entries.iter_mut() {
        entry.exception = tidied(&entry.exception).into();
    }
    entries.sort_by_key(Entry::sequence);
}
