//! What is known of one node.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use super::replica::Replica;
use crate::model::{
    activity::{DdlHead, Logged, Mutation, Process, Work},
    export::{ExportDetail, ExportKey, ExportTask, Exports, Upload},
    names::{NodeId, TableName},
    queue::QueueGroup,
    server::{Access, Disk, Failpoint, Pulse},
    source::{Answer, Event, Reading, RequestError, Sample, Source, Update},
    table::{Crowding, Defaults, KeeperState, ReplicaState, Table},
    time::{Moment, ServerTime},
    trend::{Gauge, Trend},
};

#[derive(Clone, Debug, Default)]
pub struct NodeHistory {
    pub id: NodeId,
    pub shard: u32,
    slots: BTreeMap<Source, Arc<Slot>>,
}

/// One source: its last good reading stays when later reads fail.
#[derive(Clone, Debug, Default)]
struct Slot {
    reading: Option<(Moment, Arc<Reading>)>,
    error: Option<(Moment, RequestError)>,
    trends: HashMap<Gauge, Trend>,
}

/// Defines accessors for sources whose reading is a list; an unread one is empty.
macro_rules! lists {
    ($($name:ident: $source:ident => $reading:ident<$row:ty>),+ $(,)?) => {$(
        pub fn $name(&self) -> &[$row] {
            match self.reading(&Source::$source) {
                Some(Reading::$reading(rows)) => rows,
                _ => &[],
            }
        }
    )+};
}

/// Defines accessors for sources whose reading is one value.
macro_rules! values {
    ($($name:ident: $variant:ident),+ $(,)?) => {$(
        pub fn $name(&self) -> Option<&$variant> {
            match self.reading(&Source::$variant)? {
                Reading::$variant(value) => Some(value),
                _ => None,
            }
        }
    )+};
}

impl NodeHistory {
    lists! {
        tables: Tables => Tables<Table>,
        replica_states: Replicas => Replicas<ReplicaState>,
        keeper_states: Keeper => Keeper<KeeperState>,
        queue: Queue => Queue<QueueGroup>,
        work: Work => Work<Work>,
        processes: Processes => Processes<Process>,
        mutations: Mutations => Mutations<Mutation>,
        crowding: Crowding => Crowding<Crowding>,
        disks: Disks => Disks<Disk>,
        log: QueryLog => Log<Logged>,
        ddl_heads: DdlQueue => DdlQueue<DdlHead>,
        uploads: Uploads => Uploads<Upload>,
    }

    values! { pulse: Pulse, access: Access, defaults: Defaults, exports: Exports }

    /// Every failpoint of the build, where the list could be read.
    pub fn failpoints(&self) -> Option<&[Failpoint]> {
        [Source::Failpoints, Source::FailpointsOnRequest].iter().find_map(|source| {
            match self.reading(source)? {
                Reading::Failpoints(all) => Some(all.as_slice()),
                _ => None,
            }
        })
    }

    pub fn export_tasks(&self) -> &[ExportTask] {
        self.exports().map_or(&[], |exports| &exports.tasks)
    }

    pub fn export_detail(&self, key: &ExportKey) -> Option<&ExportDetail> {
        match self.reading(&Source::ExportDetail(key.clone().into()))? {
            Reading::ExportDetail(detail) => Some(detail),
            _ => None,
        }
    }

    pub fn reading(&self, source: &Source) -> Option<&Reading> {
        self.slots.get(source)?.reading.as_ref().map(|(_, reading)| reading.as_ref())
    }

    /// The reading, unless it is only the last word of a node or source that has since failed.
    pub fn current(&self, source: &Source) -> Option<&Reading> {
        self.reading(source).filter(|_| self.is_up() && self.error(source).is_none())
    }

    pub fn read_at(&self, source: &Source) -> Option<Moment> {
        self.slots.get(source)?.reading.as_ref().map(|&(at, _)| at)
    }

    /// Why the latest read failed, if it did.
    pub fn error(&self, source: &Source) -> Option<&RequestError> {
        self.slots.get(source)?.error.as_ref().map(|(_, error)| error)
    }

    pub fn errors(&self) -> impl Iterator<Item = (&Source, &RequestError)> {
        self.slots.iter().filter_map(|(source, slot)| Some((source, &slot.error.as_ref()?.1)))
    }

    /// What the server said it lacks, in place of a reading.
    pub fn absence(&self, source: &Source) -> Option<&str> {
        match self.reading(source)? {
            Reading::Absent(why) => Some(why),
            _ => None,
        }
    }

    pub fn has_answered(&self, source: &Source) -> bool {
        self.slots.contains_key(source)
    }

    /// Whether enough has answered to say anything of it.
    pub fn is_acquainted(&self) -> bool {
        Source::ESSENTIAL.iter().all(|source| self.has_answered(source))
    }

    pub fn is_up(&self) -> bool {
        self.pulse().is_some() && !self.is_down()
    }

    /// A node that has yet to answer is neither up nor down.
    pub fn is_down(&self) -> bool {
        self.error(&Source::Pulse).is_some()
    }

    pub fn trend(&self, source: &Source, gauge: &Gauge) -> Option<&Trend> {
        self.slots.get(source)?.trends.get(gauge)
    }

    /// The server's own time at its last pulse. It stands still while the node is down.
    pub fn clock(&self) -> ServerTime {
        self.pulse().map(|pulse| pulse.now).unwrap_or_default()
    }

    /// An age by the server's own clock, so that skew between nodes cannot distort it.
    pub fn age(&self, of: ServerTime) -> Duration {
        if of.is_set() { self.clock().since(of) } else { Duration::ZERO }
    }

    pub fn replica(&self, name: &TableName) -> Option<Replica<'_>> {
        let tables = self.tables();
        let index = tables.binary_search_by(|table| table.name.cmp(name)).ok()?;
        Some(Replica { node: self, table: &tables[index] })
    }

    pub fn replicas(&self) -> impl Iterator<Item = Replica<'_>> {
        self.tables().iter().map(|table| Replica { node: self, table })
    }

    pub(super) fn note(&mut self, at: Moment, source: &Source, answer: &Answer) {
        let Some((reading, trends)) = self.store(at, source, answer) else { return };
        let mut earlier = std::mem::take(trends);
        trends.reserve(earlier.len());
        reading.gauges(|gauge, value| {
            let mut trend = earlier.remove(&gauge).unwrap_or_else(|| Trend::new(at, value));
            trend.push(at, value);
            trends.entry(gauge).or_insert(trend);
        });
    }

    /// Keeps the answer. If it is a reading, returns that with the source's trends.
    pub(super) fn store(
        &mut self,
        at: Moment,
        source: &Source,
        answer: &Answer,
    ) -> Option<(&Reading, &mut HashMap<Gauge, Trend>)> {
        if matches!(answer, Answer::Dropped) {
            self.slots.remove(source);
            return None;
        }
        let slot = Arc::make_mut(self.slots.entry(source.clone()).or_default());
        let reading = match (answer, &slot.reading) {
            (Answer::Read(reading), _) | (Answer::Same, Some((_, reading))) => reading.clone(),
            (Answer::Failed(error), _) => {
                slot.error = Some((at, error.clone()));
                return None;
            }
            _ => return None,
        };
        slot.error = None;
        Some((&slot.reading.insert((at, reading)).1, &mut slot.trends))
    }

    pub(super) fn to_events(&self) -> impl Iterator<Item = Event> {
        self.slots.iter().flat_map(|(source, slot)| {
            let read = slot.reading.clone().map(|(at, reading)| (at, Answer::Read(reading)));
            let failed = slot.error.clone().map(|(at, error)| (at, Answer::Failed(error)));
            read.into_iter().chain(failed).map(|(at, answer)| {
                let sample = Sample { node: self.id.clone(), source: source.clone(), answer };
                Event { at, update: Update::Sample(sample) }
            })
        })
    }
}
