//! Rules on supplied rows: the cases that real servers cannot be made to show at will.

mod faults;
mod harmless;
mod plans;

use std::{sync::Arc, time::Duration};

use super::{Diagnosis, Finding, Kind, diagnose};
use crate::{
    history::*,
    model::*,
    sources::{Answer, Reading, Source},
    sql::parse_query,
};

const NOW: u32 = 1_800_000_000;
const HOUR: u32 = 3600;

fn table() -> TableName {
    TableName::new("app", "t")
}

/// One replica's rows.
#[derive(Clone, Default)]
struct Rows {
    settings: Vec<(Setting, u64)>,
    engine: Option<Engine>,
    in_replicated_database: bool,
    /// Each entry, and how many it stands for.
    queue: Vec<(Entry, u64)>,
    work: Vec<Work>,
    mutations: Vec<Mutation>,
    statements: Vec<&'static str>,
    more: Vec<(Source, Reading)>,
    /// How far its clock is ahead. Rows are dated by the true time.
    skew: u32,
}

/// An entry that was queued an hour ago.
fn entry(sequence: u32, kind: EntryType, part: &str) -> Entry {
    Entry {
        name: format!("queue-{sequence:010}").into(),
        kind,
        part: part.into(),
        source_replica: "r1".into(),
        created: ServerTime(NOW - HOUR),
        ..Entry::default()
    }
}

impl Entry {
    fn postponed_for(self, reason: &str) -> Self {
        Self {
            reason: reason.to_owned().into(),
            postponements: 3801,
            postponed: ServerTime(NOW),
            ..self
        }
    }

    fn failing_with(self, exception: &str) -> Self {
        Self { exception: exception.into(), tries: 500, attempted: ServerTime(NOW), ..self }
    }

    fn running(self) -> Self {
        Self { executing: true, tries: self.tries.max(1), attempted: self.created, ..self }
    }
}

fn work(kind: WorkKind, part: &str, bytes: u64) -> Work {
    Work {
        table: table(),
        kind,
        part: part.into(),
        is_ttl: false,
        elapsed: HOUR.into(),
        progress: 0.5,
        bytes,
        sender: String::new(),
    }
}

fn mutation(id: &str, command: &str) -> Mutation {
    Mutation {
        table: table(),
        id: id.into(),
        command: command.into(),
        created: ServerTime(NOW - HOUR),
        parts_to_do: 1,
        ..Mutation::default()
    }
}

fn queued(entries: impl IntoIterator<Item = Entry>) -> Rows {
    Rows { queue: entries.into_iter().map(|entry| (entry, 1)).collect(), ..Rows::default() }
}

impl Rows {
    fn readings(mut self, replica: &str) -> Vec<(Source, Reading)> {
        for (entry, _) in &mut self.queue {
            [&mut entry.created, &mut entry.attempted, &mut entry.postponed]
                .into_iter()
                .filter(|at| at.is_set())
                .for_each(|at| at.0 += self.skew);
        }
        let registration = Some(Registration { path: "/t".into(), replica: replica.into() });
        let (engine, overrides) =
            (self.engine.unwrap_or(Engine::Replicated), self.settings.into_iter().collect());
        let group = |(entry, count): (Entry, u64)| QueueGroup {
            table: table(),
            count,
            last_attempt: entry.attempted,
            last_postponement: entry.postponed,
            entries: vec![entry],
        };
        let process = |text| Process {
            query_id: "q".into(),
            user: "app".into(),
            elapsed: 600.0,
            query: parse_query(text, "app"),
            ..Process::default()
        };
        let limits = Settings::from([
            (Setting::MaxReplicatedMergesInQueue, 1000),
            (Setting::AlwaysFetchMergedPart, 0),
            (Setting::PartsToThrowInsert, 3000),
        ]);
        let both = vec!["r1".into(), "r2".into()];
        let mut readings = vec![
            (
                Source::Pulse,
                Reading::Pulse(Pulse {
                    now: ServerTime(NOW + self.skew),
                    uptime: 100 * HOUR,
                    ..Pulse::default()
                }),
            ),
            (
                Source::Access,
                Reading::Access(Access {
                    user: "u".into(),
                    readonly: 0,
                    sees_all_tables: true,
                    hides_columns: false,
                    hides_dictionaries: false,
                }),
            ),
            (
                Source::Defaults,
                Reading::Defaults(Defaults { plain: limits.clone(), replicated: limits }),
            ),
            (
                Source::Tables,
                Reading::Tables(vec![Table {
                    registration,
                    in_replicated_database: self.in_replicated_database,
                    overrides,
                    ..Table::new(table(), engine)
                }]),
            ),
            (Source::Replicas, Reading::Replicas(Vec::new())),
            (Source::Queue, Reading::Queue(self.queue.into_iter().map(group).collect())),
            (Source::Work, Reading::Work(self.work)),
            (Source::Mutations, Reading::Mutations(self.mutations)),
            (
                Source::Processes,
                Reading::Processes(self.statements.into_iter().map(process).collect()),
            ),
            (Source::Parts(table(), Some("all".into())), Reading::Parts(Vec::new())),
            (
                Source::Peers(table()),
                Reading::Peers(vec![KeeperState {
                    table: table(),
                    active: both,
                    ..KeeperState::default()
                }]),
            ),
        ];
        readings.retain(|(usual, _)| self.more.iter().all(|(own, _)| own != usual));
        readings.extend(self.more);
        readings
    }
}

fn judge(rows_at: impl Fn(u64) -> [Rows; 2]) -> Diagnosis {
    diagnose(&watched(rows_at), Duration::from_secs(300))
}

/// Two replicas, r1 and r2, after three looks at them.
fn watched(rows_at: impl Fn(u64) -> [Rows; 2]) -> History {
    let (mut history, names) = (History::default(), ["r1", "r2"]);
    let id = |name: &str| NodeId::from(format!("{name}:8123"));
    let members = names.map(|name| Member { id: id(name), shard: 1, route: Route::Direct }).into();
    history.apply(&Event {
        at: Moment(0),
        update: Update::Topology(Arc::new(Topology { members, ..Topology::default() })),
    });
    for look in 0..3 {
        for (name, rows) in names.into_iter().zip(rows_at(look)) {
            for (source, reading) in rows.readings(name) {
                let sample =
                    Sample { node: id(name), source, answer: Answer::Read(reading.into()) };
                history.apply(&Event {
                    at: Moment(look as i64 * 2000),
                    update: Update::Sample(sample),
                });
            }
        }
    }
    history
}

fn judge_r2(rows: Rows) -> Diagnosis {
    judge(|_| [Rows::default(), rows.clone()])
}

#[track_caller]
fn sole(diagnosis: &Diagnosis, kind: Kind) -> &Finding {
    let alarms: Vec<_> = diagnosis.findings.iter().filter(|finding| finding.is_alarm()).collect();
    assert_eq!(alarms.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [kind]);
    alarms[0]
}

fn remedy_names(finding: &Finding) -> Vec<String> {
    crate::repairs::aimed_at(finding).map(|(action, _)| action.to_string()).collect()
}
