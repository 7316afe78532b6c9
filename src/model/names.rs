//! One type for each kind of name, so that they cannot be mixed up.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    interned::{self, intern},
    text::spelt,
};

macro_rules! names {
    ($text:ty; $($(#[$doc:meta])* $name:ident),+ $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name($text);

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&spelt(&self.0))
            }
        }
    )+};
}

// These are many and short. Held in place, they take no allocation, and a search follows no pointer.
names! {
    SmolStr;
    /// A queue entry's Keeper node, such as `queue-0000010131`.
    EntryName,
    /// A data part, such as `202606_0_153_4`.
    PartName,
}

names! {
    Arc<str>;
    /// A node's host, as `system.clusters` has it, and its HTTP port.
    NodeId,
    /// What `serverUUID()` answers. It survives restarts and tells apart nodes on one host.
    ServerUuid,
    /// A replicated table's `zookeeper_path`. Tables that share one are replicas of each other.
    KeeperPath,
    /// A replica's name under its Keeper path.
    ReplicaName,
    PartitionId,
    MutationId,
    /// An `ON CLUSTER` task, such as `query-0000000042`.
    TaskName,
    /// An export's transaction id. It is opaque, and unique only within a shard.
    TransactionId,
    FailpointName,
    QueryId,
    FindingId,
    /// One execution of a remedy, as the journal knows it.
    RunId,
    /// A table in the database of safety copies.
    CopyName,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableName {
    #[serde(deserialize_with = "interned::deserialize")]
    pub database: Arc<str>,
    #[serde(deserialize_with = "interned::deserialize")]
    pub table: Arc<str>,
}

/// Names are interned, so equal ones nearly always share their text, and need no reading.
impl Ord for TableName {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let order =
            |a: &Arc<str>, b: &Arc<str>| if Arc::ptr_eq(a, b) { Ordering::Equal } else { a.cmp(b) };
        order(&self.database, &other.database).then_with(|| order(&self.table, &other.table))
    }
}

impl PartialOrd for TableName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for TableName {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for TableName {}

impl Hash for TableName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.database, &self.table).hash(state);
    }
}

impl TableName {
    pub const SYSTEM: &str = "system";

    pub fn new(database: &str, table: &str) -> Self {
        Self { database: intern(database), table: intern(table) }
    }

    /// One of the server's own, such as a log.
    pub fn is_system(&self) -> bool {
        &*self.database == Self::SYSTEM
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", spelt(&self.database), spelt(&self.table))
    }
}

/// Six hex digits that are the same in every run and release (FNV-1a).
pub fn short_hash(text: &str) -> String {
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{:06x}", (hash ^ (hash >> 24) ^ (hash >> 48)) & 0xff_ffff)
}

impl NodeId {
    /// As `system.clusters` has it.
    pub fn host(&self) -> &str {
        self.rsplit_once(':').map_or(&**self, |(host, _)| host).trim_matches(['[', ']'])
    }
}

impl KeeperPath {
    /// The one copy that all of a table's replicas use.
    pub fn interned(&self) -> Self {
        Self(intern(self))
    }
}

impl CopyName {
    pub const DATABASE: &str = "chtriage_safety";

    /// `role` tells apart the copies that one run makes of one table.
    pub fn new(run: &RunId, table: &TableName, role: &str) -> Self {
        let full = format!("{}_{}", table.database, table.table);
        let plain: String =
            full.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(100).collect();
        let is_telling = plain == full && !table.database.contains('_');
        let mark =
            if is_telling { String::new() } else { format!("_{}", short_hash(&table.to_string())) };
        format!("run_{run}_{plain}{mark}{role}").into()
    }

    pub fn run(&self) -> RunId {
        self.split('_').nth(1).unwrap_or_default().into()
    }

    pub fn table(&self) -> TableName {
        TableName::new(Self::DATABASE, self)
    }
}
