//! The replication queue, which may hold a million entries.

use super::{Read, Reader, cut, tidy};
use crate::{
    model::{Entry, QueueGroup, Reading, Reason, TableName},
    sql::quote,
};

const MOST_EXECUTING: usize = 256;

impl Reader {
    pub(super) async fn queue(&self) -> Read {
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
                FROM system.replication_queue ORDER BY node_name
            )
            GROUP BY database, table, type, is_ttl, is_currently_executing, family, code
            ORDER BY min(create_time), database, table LIMIT {}",
QueueGroup::LISTED, entry_tuple(), QueueGroup::MOST,
        );
        let mut groups = self.link.select::<QueueGroup>(&sql).await?;
        for group in &mut groups {
            prepare(&mut group.entries);
        }
        groups
            .sort_by_cached_key(|group| (group.table.clone(), group.oldest().map(Entry::sequence)));
        Ok(Reading::Queue(groups))
    }

    pub(super) async fn entries(&self, table: &TableName) -> Read {
        #[derive(serde::Deserialize)]
        struct Row {
            entry: Entry,
        }
        let sql = format!(
            "SELECT {} AS entry FROM system.replication_queue WHERE {} ORDER BY node_name LIMIT {}",
            entry_tuple(),
            quote::is_table(table),
            Reading::MOST_ENTRIES,
        );
        let mut entries: Vec<_> =
            self.link.select::<Row>(&sql).await?.into_iter().map(|row| row.entry).collect();
        prepare(&mut entries);
        Ok(Reading::Entries(entries))
    }
}

pub(super) const IS_TTL: &str = "toBool(positionCaseInsensitive(toString(merge_type), 'ttl') > 0)";

/// The fields of `Entry`, in its order.
fn entry_tuple() -> String {
    format!(
        "(toString(node_name), toString(type), new_part_name, arraySlice(parts_to_merge, 1, 10),
            source_replica, {IS_TTL}, toBool(is_currently_executing), toUInt32(create_time),
            num_tries, toUInt32(last_attempt_time), {}, num_postponed,
            toUInt32(last_postpone_time), substring(postpone_reason, 1, 800))",
        cut("last_exception")
    )
}

fn prepare(entries: &mut [Entry]) {
    entries.iter_mut().for_each(|entry| tidy(&mut entry.exception));
    entries.sort_by_key(Entry::sequence);
}
