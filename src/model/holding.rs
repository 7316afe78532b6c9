//! Who holds a disk or a server's memory.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::text::{bytes, spelt};

/// Of a longer list, the rest is added up by kind.
const MOST_NAMED: usize = 50;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    #[strum(to_string = "active parts")]
    ActiveParts,
    #[strum(to_string = "outdated parts")]
    OutdatedParts,
    #[strum(to_string = "detached parts")]
    DetachedParts,
    #[strum(to_string = "system logs")]
    SystemLog,
    #[strum(to_string = "dropped tables")]
    DroppedTable,
    #[strum(to_string = "Distributed files")]
    DistributedFiles,
    #[strum(to_string = "safety copies")]
    SafetyCopy,
    /// Of the Log family, and other engines that have no parts.
    #[strum(to_string = "tables without parts")]
    OtherTable,
    #[strum(to_string = "other disks")]
    OtherDisk,
    #[strum(to_string = "reserved space")]
    Reserved,
    #[strum(to_string = "keep_free_space_bytes")]
    KeptFree,
    #[strum(to_string = "caches")]
    Cache,
    #[strum(to_string = "queries")]
    Queries,
    #[strum(to_string = "merges and mutations")]
    Merges,
    #[strum(to_string = "dictionaries")]
    Dictionary,
    #[strum(to_string = "tables in memory")]
    TableInMemory,
    #[strum(to_string = "primary keys")]
    PrimaryKey,
    #[strum(to_string = "unaccounted for")]
    Unaccounted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub kind: Held,
    /// A table, user, cache or disk. Empty for all the others of its kind.
    pub owner: String,
    pub bytes: u64,
}

/// What is taken of one disk, or of the memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdings {
    /// Largest first. What nothing accounts for is one of them.
    pub all: Vec<Holding>,
    /// What could not be read, and so is among the unaccounted.
    pub unread: Vec<String>,
}

impl Holdings {
    /// `used` is how much is taken in all, by a measure that does not rest on the list.
    pub fn new(mut listed: Vec<Holding>, used: u64, unread: Vec<String>) -> Self {
        listed.retain(|holding| holding.bytes > 0);
        listed.sort_by_key(|holding| Reverse(holding.bytes));
        let small = Self { all: listed.split_off(MOST_NAMED.min(listed.len())), unread };
        let unnamed = |(kind, bytes)| Holding { kind, owner: String::new(), bytes };
        listed.extend(small.by_kind().into_iter().map(unnamed));
        let mut holdings = Self { all: listed, unread: small.unread };
        let rest = used.saturating_sub(holdings.total());
        if rest > 0 {
            holdings.all.push(unnamed((Held::Unaccounted, rest)));
        }
        holdings.all.sort_by_key(|holding| Reverse(holding.bytes));
        holdings
    }

    pub fn total(&self) -> u64 {
        self.all.iter().fold(0, |total, holding| total.saturating_add(holding.bytes))
    }

    /// From 0 to 1.
    pub fn share(&self, bytes: u64) -> f64 {
        bytes as f64 / self.total().max(1) as f64
    }

    /// Such as `56 MiB (91%)`.
    pub fn size_and_share(&self, size: u64) -> String {
        format!("{} ({:.0}%)", bytes(size), 100.0 * self.share(size))
    }

    pub fn accounted(&self) -> impl Iterator<Item = &Holding> {
        self.all.iter().filter(|holding| holding.kind != Held::Unaccounted)
    }

    pub fn unaccounted(&self) -> u64 {
        let rest = self.all.iter().find(|holding| holding.kind == Held::Unaccounted);
        rest.map_or(0, |rest| rest.bytes)
    }

    /// Largest first.
    pub fn by_kind(&self) -> Vec<(Held, u64)> {
        let mut totals = BTreeMap::<Held, u64>::new();
        for Holding { kind, bytes, .. } in &self.all {
            let total = totals.entry(*kind).or_default();
            *total = total.saturating_add(*bytes);
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|&(_, bytes)| Reverse(bytes));
        totals
    }
}

impl fmt::Display for Holding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, owner) = (self.kind, spelt(&self.owner));
        match kind {
            Held::Unaccounted => write!(f, "what no system table lists"),
            Held::KeptFree => write!(f, "{kind}"),
            Held::Reserved => write!(f, "space reserved by merges, fetches and inserts"),
            _ if owner.is_empty() => write!(f, "all the smaller {kind}"),
            Held::ActiveParts | Held::OtherTable => write!(f, "table {owner}"),
            Held::SystemLog => write!(f, "log table {owner}"),
            Held::DroppedTable => write!(f, "dropped table {owner}"),
            Held::SafetyCopy => write!(f, "safety copy {owner}"),
            Held::OtherDisk => write!(f, "disk {owner}, on the same file system"),
            Held::Cache => write!(f, "cache {owner}"),
            Held::Queries => write!(f, "queries of user {owner}"),
            Held::Dictionary => write!(f, "dictionary {owner}"),
            Held::TableInMemory => write!(f, "in-memory table {owner}"),
            Held::PrimaryKey => write!(f, "primary key of {owner}"),
            Held::OutdatedParts | Held::DetachedParts | Held::DistributedFiles | Held::Merges => {
                write!(f, "{kind} of {owner}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tables(sizes: impl IntoIterator<Item = u64>) -> Vec<Holding> {
        let table = |bytes| Holding { kind: Held::ActiveParts, owner: format!("t{bytes}"), bytes };
        sizes.into_iter().map(table).collect()
    }

    #[test]
    fn many_small_holders_are_added_up_and_not_taken_for_unaccounted() {
        let holdings = Holdings::new(tables(1..=100), 6000, Vec::new());
        assert_eq!((holdings.total(), holdings.unaccounted()), (6000, 950));
        assert_eq!(holdings.all[0].to_string(), "all the smaller active parts");
    }

    #[test]
    fn files_that_are_counted_twice_leave_no_negative_rest() {
        let holdings = Holdings::new(tables([60, 60]), 100, Vec::new());
        assert_eq!((holdings.unaccounted(), holdings.share(60)), (0, 0.5));
    }
}
