//! Tables: their settings, and their health as replicas.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::{KeeperPath, ReplicaName, ServerTime, TableName};

/// The MergeTree settings that can hold work back.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    MaxReplicatedMergesInQueue,
    AlwaysFetchMergedPart,
    SharedMergeTreeDisableMergesAndMutationsAssignment,
    MaxReplicatedMutationsInQueue,
    MaxBytesToMergeAtMaxSpaceInPool,
    MaxPartsToMergeAtOnce,
    PartsToDelayInsert,
    PartsToThrowInsert,
    MaxPartsInTotal,
    MaxAvgPartSizeForTooManyParts,
    MaxReplicatedFetchesNetworkBandwidth,
}

impl Setting {
    /// The settings that a migration uses to freeze a table.
    pub const FREEZE: [Self; 3] = [
        Self::MaxReplicatedMergesInQueue,
        Self::AlwaysFetchMergedPart,
        Self::SharedMergeTreeDisableMergesAndMutationsAssignment,
    ];

    /// Whether this value keeps a table with that engine from merging or mutating.
    pub fn halts(self, value: u64, engine: Engine) -> bool {
        match self {
            Self::MaxReplicatedMergesInQueue | Self::MaxReplicatedMutationsInQueue => {
                engine == Engine::Replicated && value == 0
            }
            Self::AlwaysFetchMergedPart => engine == Engine::Replicated && value != 0,
            Self::SharedMergeTreeDisableMergesAndMutationsAssignment => {
                engine == Engine::Shared && value != 0
            }
            Self::MaxBytesToMergeAtMaxSpaceInPool => engine.is_merge_tree() && value == 0,
            Self::MaxPartsToMergeAtOnce => engine.is_merge_tree() && value == 1,
            Self::PartsToDelayInsert
            | Self::PartsToThrowInsert
            | Self::MaxPartsInTotal
            | Self::MaxAvgPartSizeForTooManyParts
            | Self::MaxReplicatedFetchesNetworkBandwidth => false,
        }
    }
}

pub type Settings = BTreeMap<Setting, u64>;

/// What the server gives a table that does not set a value itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Defaults {
    pub plain: Settings,
    pub replicated: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Table,
    Server,
}

/// A setting's value on one replica, and who chose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effective {
    pub value: u64,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Plain,
    Replicated,
    Shared,
    Distributed,
    /// A view, a dictionary, a log, or an engine that reads from elsewhere.
    Other,
}

impl KeeperState {
    /// Whether Keeper answers, and does not know this replica.
    pub fn lacks(&self, name: &ReplicaName) -> bool {
        let is_listed = self.active.contains(name) || self.inactive.contains(name);
        let lists_others = !self.active.is_empty() || !self.inactive.is_empty();
        self.exception.contains("No node") || (!is_listed && lists_others)
    }
}

impl Engine {
    /// From a name such as `ReplicatedReplacingMergeTree`.
    pub fn of_family(name: &str) -> Self {
        match name {
            "Distributed" => Self::Distributed,
            _ if !name.ends_with("MergeTree") => Self::Other,
            _ if name.starts_with("Replicated") => Self::Replicated,
            _ if name.starts_with("Shared") => Self::Shared,
            _ => Self::Plain,
        }
    }

    pub fn is_merge_tree(self) -> bool {
        self == Self::Plain || self.is_replicated()
    }

    pub fn is_replicated(self) -> bool {
        matches!(self, Self::Replicated | Self::Shared)
    }
}

/// What rarely changes about a table on one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    pub engine: Engine,
    /// Its engine's name, such as `ReplicatedReplacingMergeTree` or `Kafka`. Older recordings lack it.
    #[serde(default, deserialize_with = "super::interned::deserialize")]
    pub family: std::sync::Arc<str>,
    #[serde(rename = "seat")]
    pub registration: Option<Registration>,
    pub in_replicated_database: bool,
    pub overrides: Settings,
    /// Nil in an `Ordinary` database.
    #[serde(default)]
    pub uuid: uuid::Uuid,
    /// The table that a Distributed table reads and writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwards_to: Option<Box<TableName>>,
    /// A hash of its definition, less what may differ between nodes.
    #[serde(default)]
    pub digest: u32,
    /// Whether a TTL removes its rows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expires: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links: Option<Box<Links>>,
}

/// What a view, a Buffer table or a Distributed table depends on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Links {
    /// The tables and dictionaries that a view reads. Inserts into the first set a materialized view off.
    pub reads: Vec<TableName>,
    /// Where a materialized view or a Buffer table puts its rows.
    pub writes: Option<TableName>,
    pub is_refreshable: bool,
    /// No table lists this materialized view among those that its inserts go to.
    pub is_unhooked: bool,
    /// A Distributed table's cluster, which may be a macro.
    pub cluster: Option<String>,
    /// The longest that a Buffer table holds a row, in seconds.
    pub max_time: u32,
}

impl Links {
    /// The tables of these databases are not listed, so nothing can be said of them.
    pub fn forget_those_in(&mut self, databases: &[String]) {
        let is_in_one = |name: &TableName| databases.iter().any(|own| **own == *name.database);
        if self.reads.first().is_some_and(is_in_one) {
            self.reads.clear();
        }
        self.reads.retain(|name| !is_in_one(name));
        self.writes.take_if(|name| is_in_one(name));
    }

    /// Notes which table, if any, the server has hooked this materialized view to.
    pub fn set_trigger(&mut self, trigger: Option<&TableName>) {
        self.is_unhooked = trigger.is_none() && !self.is_refreshable;
        if let Some(position) = self.reads.iter().position(|name| Some(name) == trigger) {
            self.reads[..=position].rotate_right(1);
        }
    }
}

/// What a table is known by on one node, through every RENAME and EXCHANGE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableId {
    Uuid(uuid::Uuid),
    Keeper(Registration),
}

/// A replica's place in Keeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub path: KeeperPath,
    pub replica: ReplicaName,
}

impl Table {
    pub fn new(name: TableName, engine: Engine) -> Self {
        Self {
            name,
            engine,
            family: Default::default(),
            registration: None,
            in_replicated_database: false,
            overrides: Settings::new(),
            uuid: uuid::Uuid::nil(),
            forwards_to: None,
            digest: 0,
            expires: false,
            links: None,
        }
    }

    /// The table that gets the rows which pass through this one.
    pub fn target(&self) -> Option<&TableName> {
        self.forwards_to.as_deref().or(self.links.as_ref()?.writes.as_ref())
    }

    /// The table whose inserts a materialized view follows.
    pub fn trigger(&self) -> Option<&TableName> {
        let links = self.links.as_ref()?;
        if &*self.family != "MaterializedView" || links.is_refreshable {
            return None;
        }
        links.reads.first()
    }

    /// Everything that has to exist for it to work.
    pub fn dependencies(&self) -> impl Iterator<Item = &TableName> {
        self.links.iter().flat_map(|links| &links.reads).chain(self.target())
    }

    /// What to call it in a sentence.
    pub fn noun(&self) -> &'static str {
        match &*self.family {
            "View" => "view",
            "MaterializedView" => "materialized view",
            "Dictionary" => "dictionary",
            "Distributed" => "Distributed table",
            "Buffer" => "Buffer table",
            _ => "table",
        }
    }

    /// `None` for a table that has nothing but its name.
    pub fn id(&self) -> Option<TableId> {
        if self.uuid.is_nil() {
            self.registration.clone().map(TableId::Keeper)
        } else {
            Some(TableId::Uuid(self.uuid))
        }
    }

    /// Where a materialized view with no TO keeps its rows.
    pub fn inner_table(&self) -> TableName {
        let name = if self.uuid.is_nil() {
            format!(".inner.{}", self.name.table)
        } else {
            format!(".inner_id.{}", self.uuid)
        };
        TableName::new(&self.name.database, &name)
    }

    /// Whether its ordinary merges discard or combine rows.
    pub fn folds_rows(&self) -> bool {
        let family = self.family.trim_start_matches("Replicated").trim_start_matches("Shared");
        family.ends_with("MergeTree") && family != "MergeTree"
    }

    /// Whether one `ALTER … SETTING` reaches every replica, so that none can be changed alone.
    pub fn shares_settings(&self) -> bool {
        self.in_replicated_database || self.engine == Engine::Shared
    }
}

/// The in-memory state of a replica. Quiet, healthy replicas are left out of a reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplicaState {
    #[serde(flatten)]
    pub table: TableName,
    pub read_only: bool,
    pub session_expired: bool,
    pub queue_size: u32,
    /// Seconds behind; 0 for a replica that never started.
    pub delay: u32,
    pub pull_exception: String,
    /// When it last pulled the log, where there is such an exception.
    #[serde(default)]
    pub pulled: ServerTime,
}

/// What only Keeper knows about a replica.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeeperState {
    #[serde(flatten)]
    pub table: TableName,
    pub inactive: Vec<ReplicaName>,
    pub active: Vec<ReplicaName>,
    /// Entries of the shared log that this replica has not pulled; 0 while it is pulling.
    pub unpulled: u64,
    pub exception: String,
    /// How many parts the table has ever given up for lost.
    #[serde(default)]
    pub lost_parts: u64,
}

/// A table's most crowded partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Crowding {
    #[serde(flatten)]
    pub table: TableName,
    pub partition: super::PartitionId,
    pub parts: u64,
    pub parts_in_table: u64,
    pub average_bytes: u64,
    pub smallest_bytes: u64,
    pub disk: String,
    #[serde(default)]
    pub partitions: u64,
}
