//! Who holds the disk or the memory that has run out. It is added to any finding that rests on that.

use super::{
    finding::Finding,
    kind::{Kind, Trouble},
};
use crate::{
    history::NodeHistory,
    model::{Held, Holding, Holdings, NodeId, text::list},
    sources::Source,
    sql::quote,
};

const MOST_NAMED: usize = 5;
const FEWEST_NAMED: usize = 3;
const SLIGHT: f64 = 0.01;
/// A holder gets advice of its own from this share on.
const LARGE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq)]
enum Resource {
    Disk,
    Memory,
}

pub struct Shortage<'a> {
    node: &'a NodeHistory,
    resource: Resource,
}

impl<'a> Shortage<'a> {
    pub fn of(finding: &'a Finding) -> Option<Self> {
        let resource = match finding.failure().and_then(|(_, error)| Trouble::of(error)) {
            _ if finding.kind == Kind::DiskFull => Resource::Disk,
            Some(Trouble::NoSpace) => Resource::Disk,
            Some(Trouble::NoMemory) => Resource::Memory,
            _ => return None,
        };
        // An error that a send or a fetch brings back is another server's.
        let is_own =
            finding.failure().is_none_or(|(_, error)| !error.message.contains("Received from"));
        let (node, _) = finding.sites().next()?;
        if is_own { Some(Self { node, resource }) } else { None }
    }

    pub fn wanted(&self) -> (NodeId, Source) {
        (self.node.id.clone(), self.source())
    }

    /// The largest holder, for the end of a summary.
    pub fn in_brief(&self) -> Option<String> {
        let holdings = self.short().into_iter().next()?.1;
        let largest = holdings.all.first()?;
        let size = holdings.size_and_share(largest.bytes);
        Some(match largest.kind {
            Held::Unaccounted => format!("nothing accounts for {size}"),
            _ => format!("{size} is in {largest}"),
        })
    }

    pub fn evidence(&self) -> Vec<String> {
        if let Some(error) = self.node.error(&self.source()) {
            return vec![format!("who holds it could not be read: {error}")];
        }
        let mut lines = Vec::new();
        for (what, holdings) in self.short() {
            for (rank, holding) in holdings.accounted().take(MOST_NAMED).enumerate() {
                if rank >= FEWEST_NAMED && holdings.share(holding.bytes) < SLIGHT {
                    break;
                }
                let size = holdings.size_and_share(holding.bytes);
                lines.push(format!("of {what}, {size} is in {holding}"));
            }
            let rest = holdings.size_and_share(holdings.unaccounted());
            lines.push(match &holdings.unread[..] {
                [] => format!("of {what}, nothing accounts for {rest}"),
                unread => format!(
                    "of {what}, nothing accounts for {rest}, but {} could not be read",
                    list(unread)
                ),
            });
        }
        lines
    }

    /// How to get room back from each large holder.
    pub fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        for (_, holdings) in self.short() {
            // A log that outgrows every table is the cheapest room to get back, whatever its share.
            let largest_table = holdings.accounted().find(|holding| holding.kind != Held::KeptFree);
            let is_large = |holding: &Holding, bytes| {
                holdings.share(bytes) >= LARGE
                    || (holding.kind == Held::SystemLog && largest_table == Some(holding))
            };
            // Many small holders of one kind add up, and their largest stands for them.
            for (kind, bytes) in holdings.by_kind() {
                let largest = holdings.all.iter().find(|holding| holding.kind == kind);
                if let Some(largest) = largest.filter(|largest| is_large(largest, bytes)) {
                    advice.push(way_to_free(largest, self.resource));
                }
            }
        }
        advice
    }

    /// Whether it is known that others hold most of it, and queries little.
    pub fn spares_the_queries(&self) -> bool {
        self.short().first().is_some_and(|(_, holdings)| {
            let large = |&(_, bytes): &(Held, u64)| holdings.share(bytes) >= LARGE;
            let kinds =
                Vec::from_iter(holdings.by_kind().into_iter().filter(large).map(|(kind, _)| kind));
            holdings.unread.is_empty() && !kinds.is_empty() && !kinds.contains(&Held::Queries)
        })
    }

    fn source(&self) -> Source {
        match self.resource {
            Resource::Disk => Source::Storage,
            Resource::Memory => Source::Memory,
        }
    }

    /// The memory, or the disks that are short, the one with the least room first.
    fn short(&self) -> Vec<(String, &'a Holdings)> {
        if self.resource == Resource::Memory {
            return Vec::from_iter(
                self.node.memory().fresh().map(|all| ("the memory".into(), all)),
            );
        }
        let mut disks = Vec::from_iter(self.node.disks().fresh_rows());
        disks.sort_by_key(|disk| disk.unreserved);
        let (uses, mut short) = (self.node.storage().fresh_rows(), Vec::new());
        for disk in disks {
            let Some(own) = uses.iter().find(|own| own.name == disk.name) else { continue };
            if short.is_empty() || disk.is_full() || disk.is_mostly_used() {
                short.push((format!("disk {}", disk.name), &own.holdings));
            }
        }
        short
    }
}

fn way_to_free(holding: &Holding, resource: Resource) -> String {
    let words = match (holding.kind, resource) {
        (Held::SystemLog, _) => return way_to_free_a_log(&holding.owner),
        (Held::ActiveParts | Held::OtherTable, _) => {
            "The tables' own data fills it. Add space, move partitions to another disk, or delete whole partitions that are no longer needed. A DELETE of rows needs room first."
        }
        (Held::OutdatedParts, _) => {
            "Outdated parts go after old_parts_lifetime, 8 minutes by default, unless a query or a backup still reads them. If they stay, look for one that has run for long."
        }
        (Held::DetachedParts, _) => {
            "The server never removes detached parts. The table's page in the console lists them, as does system.detached_parts. Make sure that their rows are not needed before you delete any."
        }
        (Held::DroppedTable, _) => {
            "A table that was dropped without SYNC keeps its files for database_atomic_delay_before_drop_table_sec, 8 minutes by default."
        }
        (Held::DistributedFiles, _) => {
            "These are accepted inserts that have not reached their shard, so do not delete them. They go once the target takes them."
        }
        (Held::SafetyCopy, _) => {
            "A safety copy stays until it is dropped. Check the outcome of the run that made it first."
        }
        (Held::OtherDisk, _) => {
            "Another disk of this server shares the file system. The console's Storage pane shows what fills that one."
        }
        (Held::Reserved, _) => {
            "Running merges, fetches and inserts give their reserved space back when they end."
        }
        (Held::KeptFree, _) => {
            "The server leaves keep_free_space_bytes of this disk unused. Lower that in its storage_configuration, or add space."
        }
        (Held::Cache, _) => "Lower the cache's size in the server's config.",
        (Held::Queries, _) => {
            "Queries hold it. Set max_memory_usage_for_user, so that one user cannot take it all."
        }
        (Held::Merges, _) => {
            "Merges and mutations hold it. Lower merges_mutations_memory_usage_soft_limit, or background_pool_size."
        }
        (Held::Dictionary, _) => {
            "A dictionary keeps its memory for as long as it is loaded, and needs as much again to reload. Give it a smaller source or a layout such as sparse_hashed, cache or direct, or drop it."
        }
        (Held::TableInMemory, _) => {
            "A Memory, Join, Set or Buffer table keeps its rows in memory, whatever query is killed. Move them to a MergeTree table, or empty it if they are not needed."
        }
        (Held::PrimaryKey, _) => {
            "Primary keys stay in memory. A shorter key or a larger index_granularity takes less."
        }
        (Held::Unaccounted, Resource::Disk) => {
            "No system table accounts for much of it. Run du on the server: look at shadow/, which FREEZE fills, at backups, tmp/ and the server's log files, and at other programs' files."
        }
        (Held::Unaccounted, Resource::Memory) => {
            "No system table accounts for much of it. The server's own code, its threads and what the allocator keeps are in that share. If it is most of the limit, raise max_server_memory_usage or add memory."
        }
    };
    words.into()
}

fn way_to_free_a_log(owner: &str) -> String {
    let Some(name) = owner.strip_prefix("system.") else {
        return "Give the system's log tables a TTL in the server's config.".into();
    };
    let table = format!("system.{}", quote::word(name));
    let is_left_over =
        name.rsplit_once("_log_").is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    let about = if is_left_over {
        format!("An upgrade or a change of config left {table} behind, and nothing writes to it.")
    } else {
        format!(
            "Give {table} a TTL in the server's config. The server makes a log anew once it is dropped."
        )
    };
    // TRUNCATE needs room. Without the setting, the server will not drop a table of over 50 GB.
    format!(
        "{about} If its history is not needed: DROP TABLE {table} SYNC SETTINGS max_table_size_to_drop = 0"
    )
}
