//! The replication queue.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString};

use super::{EntryName, PartName, Reason, ReasonText, ReplicaName, ServerTime, TableName};

#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    AsRefStr,
)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum EntryType {
    #[default]
    GetPart,
    AttachPart,
    MergeParts,
    MutatePart,
    DropRange,
    DropPart,
    ReplaceRange,
    AlterMetadata,
    #[strum(default)]
    Other(Box<str>),
}

impl From<String> for EntryType {
    fn from(name: String) -> Self {
        name.parse().unwrap_or(Self::Other(name.into()))
    }
}

impl From<EntryType> for String {
    fn from(kind: EntryType) -> Self {
        kind.to_string()
    }
}

impl EntryType {
    pub fn name(&self) -> &str {
        if let Self::Other(name) = self { name } else { self.as_ref() }
    }

    pub fn is_fetch(&self) -> bool {
        matches!(self, Self::GetPart | Self::AttachPart)
    }

    pub fn is_merge_or_mutation(&self) -> bool {
        matches!(self, Self::MergeParts | Self::MutatePart)
    }

    pub fn is_drop(&self) -> bool {
        matches!(self, Self::DropRange | Self::DropPart | Self::ReplaceRange)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: EntryName,
    pub kind: EntryType,
    pub part: PartName,
    pub source_parts: Box<[PartName]>,
    pub source_replica: ReplicaName,
    pub is_ttl: bool,
    pub executing: bool,
    pub created: ServerTime,
    pub tries: u32,
    pub attempted: ServerTime,
    pub exception: Box<str>,
    pub postponements: u32,
    pub postponed: ServerTime,
    pub reason: ReasonText,
}

impl Entry {
    /// Why the entry is waiting now. The server never clears a reason, so most are history.
    pub fn current_reason(&self) -> Option<Reason> {
        // Times are whole seconds. In a tie, a recorded failure is the better witness.
        let newer = self.postponed > self.attempted
            || (self.postponed == self.attempted && self.exception.is_empty());
        self.reason.family().filter(|_| newer && !self.executing)
    }

    /// What a filter searches.
    pub fn texts(&self) -> [&str; 4] {
        [self.kind.name(), &self.part, &self.name, &self.exception]
    }

    /// The entry's place in line.
    pub fn sequence(&self) -> u64 {
        self.name.rsplit('-').next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject: &str = if self.part.is_empty() { &self.name } else { &self.part };
        write!(f, "{} {subject}", self.kind)
    }
}

/// Entries of one table that share a type, a reason family and an error code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueGroup {
    #[serde(flatten)]
    pub table: TableName,
    pub count: u64,
    pub last_attempt: ServerTime,
    pub last_postponement: ServerTime,
    /// The oldest few, oldest first; all of them when they are executing.
    pub entries: Vec<Entry>,
}

impl QueueGroup {
    /// How many waiting entries of a group are listed.
    pub const LISTED: usize = 3;

    pub fn oldest(&self) -> Option<&Entry> {
        self.entries.first()
    }

    /// Each listed entry, with the number that it stands for: the last speaks for the unlisted.
    pub fn weighted(&self) -> impl Iterator<Item = (&Entry, u64)> {
        let listed = self.entries.len();
        let unlisted = self.count.saturating_sub(listed as u64);
        self.entries
            .iter()
            .zip(1..)
            .map(move |(entry, index)| (entry, if index == listed { 1 + unlisted } else { 1 }))
    }
}
