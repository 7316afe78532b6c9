//! What fills each disk.

use serde::{Deserialize, Serialize};

use super::support::{
    declaration::Declaration,
    server::{Read, Server},
};
use crate::model::{Held, Holding, Holdings};

pub type Output = Vec<DiskUse>;
pub const SOURCE: Declaration<Output> = Declaration::list("system.parts").detail(15);

const IS_COPY: &str = "database = 'chtriage_safety'";
const OWNER: &str = "concat(database, '.', table) AS owner";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DiskUse {
    pub name: String,
    pub path: String,
    /// With what the server keeps free. `None` for an object store, and where that hides the size.
    pub size: Option<u64>,
    pub holdings: Holdings,
}

#[derive(Deserialize)]
struct Disk {
    name: String,
    path: String,
    total: f64,
    free: f64,
    unreserved: f64,
    kept_free: f64,
}

#[derive(Deserialize)]
struct Row {
    /// A disk's name, or a path on it.
    place: String,
    kind: Held,
    owner: String,
    bytes: u64,
}

pub async fn read(server: &Server<'_>) -> Read<Output> {
    let disks = "SELECT name, path, toFloat64(total_space) AS total, toFloat64(free_space) AS free,
        toFloat64(unreserved_space) AS unreserved, toFloat64(keep_free_space) AS kept_free FROM system.disks ORDER BY name";
    let disks = server.select::<Disk>(disks).await?;
    let (rows, unread) = server.select_what_answers::<Row>(&queries(server).await?).await?;
    let mut listed = vec![Vec::new(); disks.len()];
    for Row { place, kind, owner, bytes } in rows {
        if let Some(disk) = disk_of(&disks, &place) {
            listed[disk].push(Holding { kind, owner, bytes });
        }
    }
    let use_of = |(index, disk): (usize, &Disk)| {
        let mut own = listed[index].clone();
        for (other, theirs) in disks.iter().zip(&listed) {
            if other.name != disk.name && disk.shares_a_file_system_with(other) {
                let bytes = theirs.iter().map(|holding| holding.bytes).sum();
                own.push(Holding { kind: Held::OtherDisk, owner: other.name.clone(), bytes });
            }
        }
        disk.with(own, unread.clone())
    };
    Ok(disks.iter().enumerate().map(use_of).collect())
}

/// Each with the system table that it reads.
async fn queries(server: &Server<'_>) -> Read<Vec<(&'static str, String)>> {
    let by_table = |place: &str, kind: &str, size: &str, rows: &str| {
        format!(
            "SELECT {place} AS place, {kind} AS kind, {OWNER}, toFloat64(sum({size})) AS bytes
            FROM {rows} GROUP BY ALL"
        )
    };
    let parts = |kind, rows: &str| by_table("disk_name", kind, "bytes_on_disk", rows);
    let state =
        "multiIf(database = 'system', 'system_log', NOT active, 'outdated_parts', 'active_parts')";
    let mut queries = vec![
        ("parts", parts(state, &format!("system.parts WHERE NOT {IS_COPY}"))),
        ("detached_parts", by_table("disk", "'detached_parts'", "bytes_on_disk", "system.detached_parts")),
        (
            "distribution_queue",
            by_table(
                "data_path",
                "'distributed_files'",
                "data_compressed_bytes + broken_data_compressed_bytes",
                "system.distribution_queue",
            ),
        ),
        (
            "tables",
            by_table(
                "data_paths[1]",
                "'other_table'",
                "ifNull(total_bytes, 0)",
                "system.tables WHERE engine IN ('Log', 'TinyLog', 'StripeLog', 'EmbeddedRocksDB')",
            ),
        ),
        // A copy is made of hard links, so it holds only the parts that its table has let go.
        (
            "parts",
            parts(
                "'safety_copy'",
                &format!(
                    "system.parts WHERE {IS_COPY} AND (partition_id, rows, bytes_on_disk) NOT IN
                    (SELECT partition_id, rows, bytes_on_disk FROM system.parts WHERE NOT {IS_COPY})"
                ),
            ),
        ),
    ];
    if server.offers("dropped_tables_parts").await? {
        queries.push((
            "dropped_tables_parts",
            parts("'dropped_table'", "system.dropped_tables_parts"),
        ));
    }
    if server.offers("filesystem_cache_settings").await? {
        let caches = "SELECT path AS place, 'cache' AS kind, min(cache_name) AS owner, toFloat64(max(current_size)) AS bytes
            FROM system.filesystem_cache_settings GROUP BY path";
        queries.push(("filesystem_cache_settings", caches.into()));
    }
    Ok(queries)
}

/// The disk of this name, or else the local one whose folder is nearest above this path.
fn disk_of(disks: &[Disk], place: &str) -> Option<usize> {
    let above = (0..disks.len())
        .filter(|&index| disks[index].is_local() && place.starts_with(&disks[index].path));
    let named = disks.iter().position(|disk| disk.name == place);
    named.or(above.max_by_key(|&index| disks[index].path.len()))
}

impl Disk {
    /// Object stores report no real size.
    fn is_local(&self) -> bool {
        self.total < 1e18 && (self.total > 0.0 || self.kept_free > 0.0)
    }

    /// The server takes `keep_free_space_bytes` off both its figures, down to 0.
    fn size(&self) -> Option<u64> {
        if self.is_local() && self.total > 0.0 {
            Some((self.total + self.kept_free) as u64)
        } else {
            None
        }
    }

    /// No system table names a file system. Two with the same size and nearly the same room are one.
    fn shares_a_file_system_with(&self, other: &Self) -> bool {
        let room = |disk: &Self| disk.free + disk.kept_free;
        let is_hidden = self.free == 0.0 || other.free == 0.0;
        self.size().is_some()
            && self.size() == other.size()
            && !is_hidden
            && (room(self) - room(other)).abs() < 1e6
    }

    fn with(&self, mut listed: Vec<Holding>, unread: Vec<String>) -> DiskUse {
        let mut used = 0;
        if self.is_local() {
            for (kind, bytes) in
                [(Held::Reserved, self.free - self.unreserved), (Held::KeptFree, self.kept_free)]
            {
                listed.push(Holding { kind, owner: String::new(), bytes: bytes as u64 });
            }
            used = self.size().unwrap_or(0).saturating_sub(self.unreserved as u64);
        }
        let holdings = Holdings::new(listed, used, unread);
        DiskUse { name: self.name.clone(), path: self.path.clone(), size: self.size(), holdings }
    }
}
