//! How each incident comes about.

use std::time::Duration;

use strum::{Display, EnumIter, EnumMessage, EnumString};

use super::{
    export::{Export, FAILPOINT},
    node::{Node, Store},
    world::{Migration, Move, World, events, observations},
};
use crate::model::{
    ASSIGN_NO_MERGES, Entry, EntryType, Lock, ServerTime, Setting, Statement, TableName,
};

const MERGED_OBSERVATIONS: &str = "202606_0_153_4";
const MERGED_EVENTS: &str = "202403_0_3_1";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    /// A hung migration and an export that can never commit, at once
    #[default]
    Both,
    /// A strict sync hangs on a queued merge while merges are disabled; a peer has the merged part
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

/// One incident's moves, each with how many seconds before the present it was made.
type Story = Vec<(u32, Move)>;

impl Scenario {
    /// Plays the incident's history, so that it ends at `now`.
    pub(super) fn stage(self, now: ServerTime) -> World {
        let mut world = quiet_cluster(now.minus(Duration::from_secs(2461)));
        let moves = self.stories().into_iter().flatten();
        world.script =
            moves.map(|(ago, play)| (now.minus(Duration::from_secs(ago.into())), play)).collect();
        while world.now < now {
            world.tick();
        }
        world
    }

    /// A healthy cluster at `now`, on which the same moves begin a few seconds later.
    pub(super) fn stage_before_fault(self, now: ServerTime) -> World {
        let mut world = quiet_cluster(now);
        for (story, delay) in self.stories().into_iter().zip([6, 40]) {
            let first = story.first().map_or(0, |&(ago, _)| ago);
            let shifted =
                |(ago, play): (u32, Move)| (ServerTime(now.0 + delay + first - ago), play);
            world.script.extend(story.into_iter().map(shifted));
        }
        world
    }

    fn stories(self) -> Vec<Story> {
        let migration =
            |stop: Move| -> Story { vec![(382, stop), (377, disable_merges), (372, sync)] };
        let stranded: Story =
            vec![(2460, hold_export), (2440, merge_exported_parts), (1800, release_export)];
        let held: Story = vec![(121, hold_export), (101, merge_exported_parts)];
        let then = |story: Story, ago: u32, play: Move| [story, vec![(ago, play)]].concat();
        match self {
            Self::Both => vec![migration(stop_after_a_peer_has_merged), stranded],
            Self::MergeFreezeDeadlock => vec![migration(stop_after_a_peer_has_merged)],
            Self::MergeFreezeNobodyHasPart => vec![migration(stop_with_a_merge_queued)],
            Self::MergeFreezeAfterRestart => {
                vec![then(migration(stop_with_a_merge_queued), 121, restart_all)]
            }
            Self::ExportPartsGone => vec![stranded],
            Self::ExportHeldByFailpoint => vec![held],
            Self::ExportPeerCanCommit => vec![then(held, 2, restart_one_exporter)],
            Self::Healthy => Vec::new(),
        }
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
        script: Vec::new(),
    }
}

fn stores(world: &mut World, shard: u32, table: TableName) -> impl Iterator<Item = &mut Store> {
    world
        .nodes
        .iter_mut()
        .filter(move |node| node.shard == shard)
        .filter_map(move |node| node.tables.get_mut(&table))
}

/// A merge is assigned in shard 1, just before a migration stops merges everywhere.
fn stop_with_a_merge_queued(world: &mut World) {
    let now = world.now;
    for store in stores(world, 1, observations()) {
        store.queue.push(Entry {
            name: "queue-0000010131".into(),
            kind: EntryType::MergeParts,
            part: MERGED_OBSERVATIONS.into(),
            source_parts: store.parts.keys().cloned().collect(),
            source_replica: "ch-1-1".into(),
            created: now,
            ..Entry::default()
        });
    }
    migrate(world, &Statement::Stop(observations(), Lock::Merges));
}

fn stop_after_a_peer_has_merged(world: &mut World) {
    stop_with_a_merge_queued(world);
    let now = world.now;
    if let Some(first) = stores(world, 1, observations()).next() {
        first.queue.clear();
        first.replace(&MERGED_OBSERVATIONS.into(), now);
    }
}

fn disable_merges(world: &mut World) {
    let settings = vec![ASSIGN_NO_MERGES, (Setting::AlwaysFetchMergedPart, Some(1))];
    migrate(world, &Statement::Configure(observations(), settings));
}

fn migrate(world: &mut World, statement: &Statement) {
    (0..world.nodes.len()).for_each(|index| _ = world.obey(index, statement, "migration"));
}

fn sync(world: &mut World) {
    world.migration = Migration::Waiting(1, world.now);
}

fn restart_all(world: &mut World) {
    world.nodes.iter_mut().for_each(|node| node.restart(world.now));
    sync(world);
}

/// An export uploads, and a failpoint holds its commit.
fn hold_export(world: &mut World) {
    let now = world.now;
    world.nodes[2..].iter_mut().for_each(|node| _ = node.failpoints.insert(FAILPOINT.into()));
    world.export = world.nodes[2].tables.get(&events()).map(|store| Export::begin(store, now));
}

fn merge_exported_parts(world: &mut World) {
    let now = world.now;
    stores(world, 2, events()).for_each(|store| store.replace(&MERGED_EVENTS.into(), now));
}

fn release_export(world: &mut World) {
    world.nodes.iter_mut().for_each(|node| node.failpoints.clear());
}

fn restart_one_exporter(world: &mut World) {
    world.nodes[2].restart(world.now);
    release_export(world);
}
