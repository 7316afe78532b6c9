//! What is known of one node.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{outline::Outline, queue_text::QueueText, replica::Replica};
use crate::{
    model::{
        Engine, ExportTask, Failpoint, Moment, NodeId, ReplicaName, Seen, ServerTime, Step, Table,
        TableId, TableName,
    },
    sources::{Answer, Readings, Source},
};

#[derive(Clone, Debug, Default)]
pub struct NodeHistory {
    pub id: NodeId,
    pub shard: u32,
    /// Among the topology's members.
    pub position: usize,
    readings: Readings,
    /// Made when it is first needed, and again after the readings change.
    index: OnceLock<Arc<Index>>,
    /// Likewise, after the tables change.
    outline: Arc<OnceLock<Outline>>,
}

#[derive(Debug)]
struct Index {
    /// For each table.
    rows: Vec<Rows>,
    load: Load,
    queue_text: QueueText,
}

/// Where one table's rows are, in the lists that are sorted by table.
#[derive(Clone, Debug, Default)]
pub(super) struct Rows {
    pub states: Range<u32>,
    pub queue: Range<u32>,
    pub mutations: Range<u32>,
    /// Its queue or its mutations have also been read on their own.
    pub has_own_list: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub queue_size: u64,
    /// The largest, in seconds.
    pub delay: u32,
    pub read_only: usize,
}

impl std::ops::Deref for NodeHistory {
    type Target = Readings;

    fn deref(&self) -> &Readings {
        &self.readings
    }
}

impl NodeHistory {
    /// The server's own time at its last pulse. It stands still while the node is down.
    pub fn clock(&self) -> ServerTime {
        self.pulse().last_known().map(|pulse| pulse.now).unwrap_or_default()
    }

    /// An age by the server's own clock, so that skew between nodes cannot distort it.
    pub fn age(&self, of: ServerTime) -> Duration {
        if of.is_set() { self.clock().since(of) } else { Duration::ZERO }
    }

    /// All of its replicas, summed up.
    pub fn load(&self) -> Seen<'_, Load> {
        self.replicas().map(|_| self.index().load)
    }

    /// The enabled failpoints, from whichever way of listing them has worked.
    pub fn enabled_failpoints(&self) -> Seen<'_, impl Iterator<Item = &Failpoint>> {
        let has_asked = self.has_answered(&Source::FailpointsOnRequest);
        let all = if has_asked { self.failpoints_on_request() } else { self.failpoints() };
        all.map(|all| all.iter().filter(|failpoint| failpoint.enabled))
    }

    pub fn export_tasks(&self) -> Seen<'_, &[ExportTask]> {
        self.exports().map(|exports| exports.tasks.as_slice())
    }

    /// By the last known list of tables, as are the other ways to a replica.
    pub fn replica(&self, name: &TableName) -> Option<Replica<'_>> {
        self.replica_at(
            self.tables().last_rows().binary_search_by(|table| table.name.cmp(name)).ok()?,
        )
    }

    /// The table that a step is meant for, whatever it is called now.
    pub fn target_of(&self, step: &Step) -> Option<Replica<'_>> {
        self.follow(step.statement.table()?, step.table_id.as_ref())
    }

    /// The table with this id, or with none, of this name.
    pub fn follow(&self, name: &TableName, id: Option<&TableId>) -> Option<Replica<'_>> {
        let named = self.replica(name);
        if id.is_none() {
            return named;
        }
        let is_it = |replica: &Replica<'_>| replica.table.id().as_ref() == id;
        named.filter(is_it).or_else(|| self.all_tables().find(is_it))
    }

    /// ClickHouse Cloud has no other replicated engine than SharedMergeTree, so the first such table tells.
    pub fn is_of_cloud(&self) -> bool {
        let mut engines = self.user_tables().map(|replica| replica.table.engine);
        engines.find(|engine| engine.is_replicated()) == Some(Engine::Shared)
    }

    /// What it is called in Keeper. Nearly always, all its tables agree.
    pub fn replica_name(&self) -> Option<&ReplicaName> {
        self.all_tables().find_map(Replica::replica_name)
    }

    pub fn replica_at(&self, index: usize) -> Option<Replica<'_>> {
        Some(Replica { node: self, table: self.tables().last_rows().get(index)?, index })
    }

    pub fn all_tables(&self) -> impl Iterator<Item = Replica<'_>> {
        self.tables().last_rows().iter().enumerate().map(|(index, table)| Replica {
            node: self,
            table,
            index,
        })
    }

    /// All but the server's own. Those stand together, so no other has to be looked at.
    pub fn user_tables(&self) -> impl Iterator<Item = Replica<'_>> {
        let tables = self.tables().last_rows();
        let first = tables.partition_point(|table| *table.name.database < *TableName::SYSTEM);
        let own = first..first + tables[first..].partition_point(|table| table.name.is_system());
        self.all_tables().filter(move |replica| !own.contains(&replica.index))
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(self.tables().last_rows()))
    }

    /// The tables of one of the outline's lists.
    pub fn tables_at<'a>(&'a self, positions: &'a [usize]) -> impl Iterator<Item = Replica<'a>> {
        positions.iter().filter_map(|&position| self.replica_at(position))
    }

    /// Its views, Buffer tables and Distributed tables.
    pub fn linked_tables(&self) -> impl Iterator<Item = Replica<'_>> {
        self.tables_at(&self.outline().linked)
    }

    /// The replicas that were last seen with a queue, in the order of their names.
    pub fn queued_replicas(&self) -> impl Iterator<Item = Replica<'_>> {
        let may_have_one = |replica: &Replica<'_>| {
            let rows = self.rows_of(replica.index);
            rows.has_own_list || !rows.queue.is_empty()
        };
        self.all_tables()
            .filter(may_have_one)
            .filter(|replica| !replica.queue().last_rows().is_empty())
    }

    #[inline]
    pub fn queue_text(&self) -> &QueueText {
        &self.index().queue_text
    }

    #[inline]
    pub(super) fn rows_of(&self, table: usize) -> &Rows {
        const NONE: &Rows =
            &Rows { states: 0..0, queue: 0..0, mutations: 0..0, has_own_list: false };
        self.index().rows.get(table).unwrap_or(NONE)
    }

    #[inline]
    fn index(&self) -> &Index {
        self.index.get_or_init(|| self.make_index().into())
    }

    fn make_index(&self) -> Index {
        let tables = self.tables().last_rows();
        let mut index = vec![Rows::default(); tables.len()];
        let (states, groups) = (self.replicas().last_rows(), self.queue().last_rows());
        locate(tables, states, |state| &state.table, |at, rows| index[at].states = rows);
        locate(tables, groups, |group| &group.table, |at, rows| index[at].queue = rows);
        let mutations = self.mutations().last_rows();
        locate(tables, mutations, |one| &one.table, |at, rows| index[at].mutations = rows);
        for replica in
            self.sources().filter_map(own_list_of).filter_map(|table| self.replica(table))
        {
            index[replica.index].has_own_list = true;
        }
        let load = Load {
            queue_size: states.iter().map(|state| u64::from(state.queue_size)).sum(),
            delay: states.iter().map(|state| state.delay).max().unwrap_or(0),
            read_only: states.iter().filter(|state| state.read_only).count(),
        };
        Index { rows: index, load, queue_text: QueueText::of(groups) }
    }

    pub(super) fn note(&mut self, at: Moment, source: &Source, answer: &Answer, with_trends: bool) {
        self.readings.note(at, source, answer, with_trends);
        if matches!(answer, Answer::Same | Answer::Failed(_)) {
            return;
        }
        if *source == Source::Tables {
            self.outline = Arc::default();
        }
        let is_indexed =
            [Source::Tables, Source::Replicas, Source::Queue, Source::Mutations].contains(source);
        if is_indexed || own_list_of(source).is_some() {
            self.index = OnceLock::new();
        }
    }
}

fn own_list_of(source: &Source) -> Option<&TableName> {
    let (Source::TableQueue(table) | Source::TableMutations(table)) = source else { return None };
    Some(table)
}

/// Walks two lists that are sorted by table, and tells which rows belong to which table.
fn locate<R>(
    tables: &[Table],
    rows: &[R],
    table_of: impl Fn(&R) -> &TableName,
    mut found: impl FnMut(usize, Range<u32>),
) {
    let (mut table, mut start) = (0, 0);
    for own in rows.chunk_by(|a, b| table_of(a) == table_of(b)) {
        let (name, end) = (table_of(&own[0]), start + own.len() as u32);
        while let Some(candidate) = tables.get(table) {
            let order = candidate.name.cmp(name);
            if order.is_eq() {
                found(table, start..end);
            }
            if order.is_gt() {
                break;
            }
            table += 1;
            if order.is_eq() {
                break;
            }
        }
        start = end;
    }
}
