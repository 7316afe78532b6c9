//! Facts about a server as a whole.

use serde::{Deserialize, Serialize};

use super::{FailpointName, ServerTime, ServerUuid};

/// The cheapest read. It needs no grant, and decides whether a node is up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    pub now: ServerTime,
    pub uptime: u32,
    pub version: String,
    pub uuid: ServerUuid,
}

impl Pulse {
    pub fn started(&self) -> ServerTime {
        ServerTime(self.now.0.saturating_sub(self.uptime))
    }

    pub fn is_at_least(&self, version: &[u32]) -> bool {
        let numbers: Vec<u32> =
            self.version.split('.').map_while(|number| number.parse().ok()).collect();
        numbers.as_slice() >= version
    }

    /// Whether the server restarted since `earlier`. Both clocks round, hence the slack.
    pub fn restarted_since(&self, earlier: &Self) -> bool {
        self.uptime < earlier.uptime || self.started().since(earlier.started()).as_secs() > 2
    }
}

/// What the login may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub user: String,
    pub readonly: u8,
    /// Without `SHOW TABLES`, system tables drop rows and report no error.
    pub sees_all_tables: bool,
    /// So it is without `SHOW COLUMNS` and `SHOW DICTIONARIES`.
    #[serde(default)]
    pub hides_columns: bool,
    #[serde(default)]
    pub hides_dictionaries: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub name: String,
    pub unreserved: u64,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failpoint {
    pub name: FailpointName,
    /// `once`, `regular`, `pauseable_once` or `pauseable`.
    pub kind: String,
    pub enabled: bool,
}

impl Disk {
    /// With less than this, not even a small insert finds room for long.
    pub fn is_full(&self) -> bool {
        self.unreserved < 4 << 20
    }

    pub fn is_mostly_used(&self) -> bool {
        self.unreserved < self.total / 5
    }
}

/// A privilege and what it is on, as GRANT spells them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "serde_json::Value")]
pub struct Privilege(pub String);

/// Recordings before version 3 have a whole statement in its place.
impl From<serde_json::Value> for Privilege {
    fn from(stored: serde_json::Value) -> Self {
        Self(stored.as_str().map_or_else(|| stored.to_string(), Into::into))
    }
}
