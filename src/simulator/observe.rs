//! What a simulated node's system tables show.

use super::{
    export,
    export::FAILPOINT,
    world::{Migration, Node, Store, World, observations},
};
use crate::{
    model::{
        Access, Commit, Defaults, Engine, Entry, ExportDetail, ExportStatus, ExportTimeout,
        Exports, Failpoint, Generation, KeeperState, Part, Process, Pulse, QueueGroup, Reading,
        Registration, ReplicaState, ServerTime, Setting, Settings, Source, Table, TableName,
        TimeoutOrigin, Upload, Work, WorkKind,
    },
    sql::parse_query,
};

pub fn read(world: &World, index: usize, source: &Source) -> Reading {
    let (now, node) = (world.now, &world.nodes[index]);
    let export = world.export.as_ref().filter(|_| node.shard == export::SHARD);
    let queued = || {
        node.tables.iter().filter_map(|(table, store)| Some((table.clone(), store.queue.first()?)))
    };
    match source {
        Source::Pulse => Reading::Pulse(Pulse {
            now,
            uptime: now.0 - node.started.0,
            version: "26.6.2".into(),
            uuid: node.name.to_string().into(),
        }),
        Source::Access => {
            Reading::Access(Access { user: "operator".into(), readonly: 0, sees_all_tables: true })
        }
        Source::Grant(_) => Reading::MissingGrant(None),
        Source::Tables => Reading::Tables(
            node.tables.iter().map(|(name, store)| table(node, name, store)).collect(),
        ),
        Source::Defaults => {
            let settings = Settings::from([
                (Setting::MaxReplicatedMergesInQueue, 1000),
                (Setting::AlwaysFetchMergedPart, 0),
            ]);
            Reading::Defaults(Defaults { plain: settings.clone(), replicated: settings })
        }
        Source::Replicas => Reading::Replicas(
            queued()
                .map(|(table, _)| ReplicaState { table, queue_size: 1, ..ReplicaState::default() })
                .collect(),
        ),
        Source::Keeper => Reading::Keeper(Vec::new()),
        Source::Peers(table) => {
            let active = world
                .nodes
                .iter()
                .filter(|peer| peer.shard == node.shard)
                .map(|peer| peer.name.clone())
                .collect();
            Reading::Keeper(vec![KeeperState {
                table: table.clone(),
                active,
                ..KeeperState::default()
            }])
        }
        Source::Queue => {
            Reading::Queue(queued().map(|(table, entry)| group(table, entry)).collect())
        }
        Source::Entries(table) => Reading::Entries(
            node.tables.get(table).map(|store| store.queue.clone()).unwrap_or_default(),
        ),
        Source::Work => Reading::Work(
            queued()
                .filter(|(_, entry)| entry.executing)
                .map(|(table, entry)| merge(table, entry, now))
                .collect(),
        ),
        Source::Processes => Reading::Processes(migration(world, index).into_iter().collect()),
        Source::Mutations => Reading::Mutations(Vec::new()),
        Source::Crowding => Reading::Crowding(Vec::new()),
        Source::Disks => Reading::Disks(Vec::new()),
        Source::QueryLog => Reading::Log(node.log.clone()),
        Source::ExpiredParts(_) => Reading::Parts(Vec::new()),
        Source::PartReads(_) => Reading::Log(Vec::new()),
        Source::DdlQueue => Reading::DdlQueue(Vec::new()),
        Source::Failpoints | Source::FailpointsOnRequest => {
            let name = FAILPOINT.into();
            Reading::Failpoints(vec![Failpoint {
                enabled: node.failpoints.contains(&name),
                name,
                kind: "regular".into(),
            }])
        }
        Source::Parts(table, partition) => {
            let parts = node.tables.get(table).into_iter().flat_map(|store| &store.parts);
            let parts = parts
                .map(|(name, outdated)| Part { name: name.clone(), active: outdated.is_none() });
            Reading::Parts(
                parts
                    .filter(|part| {
                        if partition.is_some() {
                            part.name.partition() == *partition
                        } else {
                            part.active
                        }
                    })
                    .collect(),
            )
        }
        Source::Exports => Reading::Exports(Exports {
            generation: Generation::G3,
            tasks: export.iter().map(|export| export.task.clone()).collect(),
        }),
        Source::Uploads => Reading::Uploads(
            export
                .filter(|_| index.is_multiple_of(2))
                .and_then(|export| upload(export, now))
                .into_iter()
                .collect(),
        ),
        Source::ExportDetail(_) => Reading::ExportDetail(ExportDetail {
            timeout: ExportTimeout {
                origin: TimeoutOrigin::Keeper,
                seconds: export::TIMEOUT.into(),
            },
            unprocessed: None,
            logged_files: Vec::new(),
            destination_exists: Some(true),
            experimental_iceberg: false,
        }),
        Source::ExportCommit(key) => {
            let landed = export.is_some_and(|export| {
                export.task.key == **key && export.task.status == ExportStatus::Completed
            });
            Reading::Commit(if landed { Commit::Landed } else { Commit::NotLanded })
        }
    }
}

fn table(node: &Node, name: &TableName, store: &Store) -> Table {
    let registration = Registration {
        path: format!("/clickhouse/tables/{}/{}", node.shard, name.table).into(),
        replica: node.name.clone(),
    };
    Table {
        name: name.clone(),
        engine: Engine::Replicated,
        registration: Some(registration),
        in_replicated_database: false,
        overrides: store.settings.clone(),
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
        progress: elapsed / 2.0,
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
        cancelled: false,
        ours: false,
        query: parse_query(&format!("SYSTEM SYNC REPLICA {} STRICT", observations()), ""),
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
