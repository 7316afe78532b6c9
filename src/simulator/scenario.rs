//! How each incident comes about, and what to tell someone who is watching it.

use std::time::Duration;

use strum::{Display, EnumIter, EnumMessage, EnumString};

use super::{
    export::{Export, FAILPOINT},
    node::{Node, Store},
    world::{Migration, World, events, observations},
};
use crate::model::{
    Entry, EntryType, ExportStatus, Lock, PartName, ServerTime, Setting, Statement, TableName,
};

const MERGED_OBSERVATIONS: &str = "202606_0_153_4";
const MERGED_EVENTS: &str = "202403_0_3_1";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    /// A hung migration and a stranded export at once
    #[default]
    Both,
    /// A strict sync hangs behind a frozen merge; a peer has the merged part
    MergeFreezeDeadlock,
    /// The same, but no replica has the merged part
    MergeFreezeNobodyHasPart,
    /// The same after a restart: the STOP is gone, and the settings stay
    MergeFreezeAfterRestart,
    /// An export can never commit, because its source parts are gone
    ExportPartsGone,
    /// A failpoint holds an export's commit, while its parts wait for clean-up
    ExportHeldByFailpoint,
    /// One replica has lost the parts, and the other can still commit
    ExportPeerCanCommit,
    /// Nothing is wrong
    Healthy,
}

impl Scenario {
    /// Plays the incident's history, so that it ends at `now`.
    pub(super) fn stage(self, now: ServerTime) -> World {
        let mut world = quiet_cluster(now.minus(Duration::from_secs(2460)));
        if matches!(self, Self::Both | Self::ExportPartsGone) {
            hold_export(&mut world);
            run_until(&mut world, now.minus(Duration::from_secs(1800)));
            release_export(&mut world);
        }
        run_until(&mut world, now.minus(Duration::from_secs(372)));
        match self {
            Self::Both | Self::MergeFreezeDeadlock => freeze(&mut world, true),
            Self::MergeFreezeNobodyHasPart | Self::MergeFreezeAfterRestart => {
                freeze(&mut world, false)
            }
            _ => {}
        }
        run_until(&mut world, now.minus(Duration::from_secs(121)));
        match self {
            Self::MergeFreezeAfterRestart => {
                let then = world.now;
                world.nodes.iter_mut().for_each(|node| node.restart(then));
                world.migration = Migration::Waiting(1, then);
            }
            Self::ExportHeldByFailpoint | Self::ExportPeerCanCommit => hold_export(&mut world),
            _ => {}
        }
        run_until(&mut world, now.minus(Duration::from_secs(2)));
        if self == Self::ExportPeerCanCommit {
            world.nodes[2].restart(world.now);
            release_export(&mut world);
        }
        run_until(&mut world, now);
        world
    }
}

fn quiet_cluster(now: ServerTime) -> World {
    let store = |parts: &[&str]| Store {
        parts: parts.iter().map(|&part| (part.into(), None)).collect(),
        ..Store::default()
    };
    let node = |(shard, replica): (u32, u32)| Node {
        id: format!("ch-{shard}-{replica}:8123").into(),
        name: format!("ch-{shard}-{replica}").into(),
        shard,
        started: now.minus(Duration::from_secs(9 * 86_400)),
        tables: [
            (observations(), store(&["202606_0_120_3", "202606_121_150_2", "202606_151_153_1"])),
            (events(), store(&["202403_0_0_0", "202403_1_1_0", "202403_2_2_0"])),
        ]
        .into(),
        failpoints: Default::default(),
        log: Vec::new(),
    };
    World {
        now,
        nodes: [(1, 1), (1, 2), (2, 1), (2, 2)].map(node).into(),
        export: None,
        migration: Migration::None,
    }
}

fn run_until(world: &mut World, end: ServerTime) {
    while world.now < end {
        world.tick();
    }
}

fn stores(world: &mut World, shard: u32, table: TableName) -> impl Iterator<Item = &mut Store> {
    world
        .nodes
        .iter_mut()
        .filter(move |node| node.shard == shard)
        .filter_map(move |node| node.tables.get_mut(&table))
}

/// A merge is assigned in shard 1, and then a migration freezes the table and syncs it.
fn freeze(world: &mut World, peer_merges_first: bool) {
    let (now, part) = (world.now, PartName::from(MERGED_OBSERVATIONS));
    for (store, is_first) in stores(world, 1, observations()).zip([true, false]) {
        if is_first && peer_merges_first {
            store.replace(&part, now);
            continue;
        }
        let source_parts = store.parts.keys().cloned().collect();
        let (name, kind) = ("queue-0000010131".into(), EntryType::MergeParts);
        store.queue.push(Entry {
            name,
            kind,
            part: part.clone(),
            source_parts,
            source_replica: "ch-1-1".into(),
            created: now,
            ..Entry::default()
        });
    }
    let settings = vec![
        (Setting::MaxReplicatedMergesInQueue, Some(0)),
        (Setting::AlwaysFetchMergedPart, Some(1)),
    ];
    for index in 0..world.nodes.len() {
        world.obey(index, &Statement::Stop(observations(), Lock::Merges), "migration");
        world.obey(index, &Statement::Configure(observations(), settings.clone()), "migration");
    }
    world.migration = Migration::Waiting(1, now);
}

/// An export uploads, a failpoint holds its commit, and an ordinary merge replaces its parts.
fn hold_export(world: &mut World) {
    let now = world.now;
    world.nodes[2..].iter_mut().for_each(|node| _ = node.failpoints.insert(FAILPOINT.into()));
    world.export = world.nodes[2].tables.get(&events()).map(|store| Export::begin(store, now));
    run_until(world, ServerTime(now.0 + 20));
    stores(world, 2, events())
        .for_each(|store| store.replace(&MERGED_EVENTS.into(), ServerTime(now.0 + 20)));
}

fn release_export(world: &mut World) {
    world.nodes.iter_mut().for_each(|node| node.failpoints.clear());
}

pub(super) fn narrate(world: &World) -> &'static str {
    let stores = |table| world.nodes.iter().filter_map(move |node| node.tables.get(&table));
    if let Migration::Waiting(..) = world.migration {
        let entry = || stores(observations()).flat_map(|store| &store.queue);
        return match entry().find(|entry| entry.executing || entry.attempted == world.now) {
            Some(entry) if entry.executing => {
                "The merge is running. The migration's sync will return with it."
            }
            Some(_) => "No STOP holds the merge now, but nobody will make its part. Press f.",
            None => {
                "A migration hangs on a merge that it froze itself. Enter says why; f cures it."
            }
        };
    }
    let Some(Export { task, .. }) = &world.export else {
        return match world.migration {
            Migration::Resumed => "The migration's sync has returned. Press 7 for the journal.",
            _ => "Nothing is wrong. `chtriage demo --list` names the incidents.",
        };
    };
    let has_parts = stores(events())
        .skip(2)
        .any(|store| task.parts.iter().any(|part| store.parts.contains_key(part)));
    let is_held = world.nodes.iter().any(|node| !node.failpoints.is_empty());
    match task.status {
        ExportStatus::Completed => "The export has committed. Press 4 to see it.",
        ExportStatus::Pending if is_held && has_parts => {
            "Disable the failpoint with f, or press + and let clean-up take the parts."
        }
        ExportStatus::Pending if is_held => {
            "The parts are gone. Disabling the failpoint no longer helps: try it."
        }
        ExportStatus::Pending if has_parts => {
            "The export goes on. A replica that holds a part will commit it."
        }
        ExportStatus::Pending => {
            "This export can never commit. Cure it with f, or press + to see it time out."
        }
        _ => "The export is dead, and its files are orphans. Press f to export again.",
    }
}
