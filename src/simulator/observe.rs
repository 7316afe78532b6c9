//! What a simulated node's system tables show.

use super::{
    background, export,
    export::FAILPOINT,
    node::{MERGE_SECONDS, Node, Store},
    world::{Migration, World, observations},
};
use crate::{
    model::{
        Access, Commit, Defaults, Engine, Entry, ExportDetail, ExportStatus, ExportTimeout,
        Exports, Failpoint, Generation, KeeperState, Part, Process, Pulse, QueueGroup,
        Registration, ReplicaState, ServerTime, Setting, Settings, Table, TableName, TimeoutOrigin,
        Upload, Work, WorkKind,
    },
    sources::{Reading, Source, expired_parts::ExpiredPart, table_size::TableSize},
    sql::parse_query,
};

/// Whatever the simulator does not model reads as empty.
pub fn read(world: &World, index: usize, source: &Source) -> Reading {
    let view = View { world, index, node: &world.nodes[index] };
    view.of_node(source)
        .or_else(|| view.of_table(source))
        .or_else(|| view.of_export(source))
        .or_else(|| background::read(world, index, source))
        .unwrap_or_else(|| source.nothing())
}

struct View<'a> {
    world: &'a World,
    index: usize,
    node: &'a Node,
}

impl View<'_> {
    fn of_node(&self, source: &Source) -> Option<Reading> {
        let Self { world, node, index } = *self;
        let queued = || {
            node.tables.iter().flat_map(|(table, store)| {
                store.queue.iter().map(move |entry| (table.clone(), entry))
            })
        };
        let readers: [(Source, &dyn Fn() -> Reading); 11] = [
            (Source::Pulse, &|| {
                Reading::Pulse(Pulse {
                    now: world.now,
                    uptime: world.now.0 - node.started.0,
                    version: "26.6.2".into(),
                    uuid: node.name.to_string().into(),
                })
            }),
            (Source::Access, &|| {
                Reading::Access(Access {
                    user: "operator".into(),
                    readonly: 0,
                    sees_all_tables: true,
                    hides_columns: false,
                    hides_dictionaries: false,
                })
            }),
            (Source::Tables, &|| {
                Reading::Tables(
                    node.tables.iter().map(|(name, store)| table(node, name, store)).collect(),
                )
            }),
            (Source::Defaults, &|| {
                let settings = Settings::from([
                    (Setting::MaxReplicatedMergesInQueue, 1000),
                    (Setting::AlwaysFetchMergedPart, 0),
                ]);
                Reading::Defaults(Defaults { plain: settings.clone(), replicated: settings })
            }),
            (Source::Replicas, &|| {
                let busy = node.tables.iter().filter(|(_, store)| !store.queue.is_empty());
                Reading::Replicas(
                    busy.map(|(table, store)| ReplicaState {
                        table: table.clone(),
                        queue_size: store.queue.len() as u32,
                        ..ReplicaState::default()
                    })
                    .collect(),
                )
            }),
            (Source::Queue, &|| {
                Reading::Queue(queued().map(|(table, entry)| group(table, entry)).collect())
            }),
            (Source::Work, &|| {
                Reading::Work(
                    queued()
                        .filter(|(_, entry)| entry.executing)
                        .map(|(table, entry)| merge(table, entry, world.now))
                        .collect(),
                )
            }),
            (Source::Processes, &|| {
                Reading::Processes(migration(world, index).into_iter().collect())
            }),
            (Source::Mutations, &|| {
                Reading::Mutations(
                    node.tables.values().filter_map(|store| store.deletion.clone()).collect(),
                )
            }),
            (Source::QueryLog, &|| Reading::QueryLog(node.log.clone())),
            (Source::Failpoints, &|| {
                Reading::Failpoints(
                    node.failpoints
                        .iter()
                        .map(|name| Failpoint {
                            name: name.clone(),
                            kind: "regular".into(),
                            enabled: true,
                        })
                        .collect(),
                )
            }),
        ];
        if *source == Source::FailpointNames {
            return Some(Reading::FailpointNames(vec![FAILPOINT.into()]));
        }
        readers.iter().find(|(own, _)| own == source).map(|(_, read)| read())
    }

    fn of_table(&self, source: &Source) -> Option<Reading> {
        let store = |table| self.node.tables.get(table);
        Some(if let Source::Peers(table) = source {
            let peers = self.world.nodes.iter().filter(|peer| peer.shard == self.node.shard);
            Reading::Peers(vec![KeeperState {
                table: table.clone(),
                active: peers.map(|peer| peer.name.clone()).collect(),
                ..KeeperState::default()
            }])
        } else if let Source::TableQueue(table) = source {
            Reading::TableQueue(
                store(table)?.queue.iter().map(|entry| group(table.clone(), entry)).collect(),
            )
        } else if let Source::Entries(table) = source {
            Reading::Entries(store(table)?.queue.clone())
        } else if let Source::TableMutations(table) = source {
            Reading::TableMutations(store(table)?.deletion.iter().cloned().collect())
        } else if let Source::ExpiredParts(table) = source {
            let expired = store(table)
                .filter(|store| store.has_expired_rows)?
                .listed_parts()
                .filter(|part| part.active);
            Reading::ExpiredParts(
                expired
                    .map(|part| ExpiredPart {
                        name: part.name,
                        rows: part.rows,
                        has_expired_rows: true,
                        ..ExpiredPart::default()
                    })
                    .collect(),
            )
        } else if let Source::TableSize(table) = source {
            let active = || {
                store(table).into_iter().flat_map(Store::listed_parts).filter(|part| part.active)
            };
            Reading::TableSize(TableSize {
                part_count: active().count() as u64,
                row_count: active().map(|part| part.rows).sum(),
                byte_count: active().map(|part| part.bytes).sum(),
            })
        } else if let Source::Parts(table, partition) = source {
            let is_listed = |part: &Part| {
                if partition.is_some() { part.name.partition() == *partition } else { part.active }
            };
            Reading::Parts(store(table)?.listed_parts().filter(is_listed).collect())
        } else {
            return None;
        })
    }

    fn of_export(&self, source: &Source) -> Option<Reading> {
        let export = self.world.export.as_ref().filter(|_| self.node.shard == export::SHARD);
        Some(if *source == Source::Exports {
            Reading::Exports(Exports {
                generation: Generation::G3,
                tasks: export.iter().map(|export| export.task.clone()).collect(),
            })
        } else if *source == Source::Uploads && self.index.is_multiple_of(2) {
            Reading::Uploads(vec![upload(export?, self.world.now)?])
        } else if let Source::ExportDetail(_) = source {
            Reading::ExportDetail(ExportDetail {
                timeout: ExportTimeout {
                    origin: TimeoutOrigin::Keeper,
                    seconds: export::TIMEOUT.into(),
                },
                unprocessed: None,
                logged_files: Vec::new(),
                destination_exists: Some(true),
                experimental_iceberg: false,
                settings: Some(Vec::new()),
            })
        } else if let Source::ExportCommit(key) = source {
            let has_landed = export.is_some_and(|export| {
                export.task.key == **key && export.task.status == ExportStatus::Completed
            });
            Reading::ExportCommit(if has_landed { Commit::Landed } else { Commit::NotLanded })
        } else {
            return None;
        })
    }
}

fn table(node: &Node, name: &TableName, store: &Store) -> Table {
    let registration = Registration {
        path: format!("/clickhouse/tables/{}/{}", node.shard, name.table).into(),
        replica: node.name.clone(),
    };
    Table {
        registration: Some(registration),
        overrides: store.settings.clone(),
        ..Table::new(name.clone(), Engine::Replicated)
    }
}

fn group(table: TableName, entry: &Entry) -> QueueGroup {
    QueueGroup {
        table,
        count: 1,
        last_attempt: entry.attempted,
        last_postponement: entry.postponed,
        entries: vec![entry.clone()],
    }
}

fn merge(table: TableName, entry: &Entry, now: ServerTime) -> Work {
    let elapsed = now.since(entry.attempted);
    let (elapsed, bytes) = (elapsed.as_secs_f64(), elapsed.as_secs() << 20);
    Work {
        table,
        kind: WorkKind::Merge,
        part: entry.part.clone(),
        is_ttl: false,
        elapsed,
        progress: elapsed / f64::from(MERGE_SECONDS),
        bytes,
        sender: String::new(),
    }
}

fn migration(world: &World, index: usize) -> Option<Process> {
    let Migration::Waiting(on, since) = world.migration else { return None };
    (on == index).then(|| Process {
        query_id: "v4-backfill".into(),
        user: "migration".into(),
        elapsed: world.now.since(since).as_secs_f64(),
        query: parse_query(&format!("SYSTEM SYNC REPLICA {} STRICT", observations()), ""),
        ..Process::default()
    })
}

fn upload(export: &export::Export, now: ServerTime) -> Option<Upload> {
    let (key, second) = (&export.task.key, (now.0 - export.task.created.0) % 3);
    let (source, destination, part) =
        (key.source.clone(), key.destination.clone(), export.uploading()?.clone());
    Some(Upload {
        source,
        destination,
        part,
        elapsed: second.into(),
        rows_read: u64::from(second) * 100_000,
        rows_total: 300_000,
    })
}
