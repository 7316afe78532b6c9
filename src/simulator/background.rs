//! What every simulated node has beside its incidents: a disk, a Buffer table, and a past of finished DDL.

use std::time::Duration;

use super::{
    node::Node,
    world::{World, observations},
};
use crate::{
    model::{Disk, Feed, FeedKind, Held, Holding, Holdings, ServerTime, TableName},
    sources::{
        Reading, Source,
        ddl_tasks::{DdlTask, TaskHost},
        detached_parts::DetachedPart,
        storage::DiskUse,
    },
    sql::parse_query,
};

const FLUSH_SECONDS: u32 = 8;
const ROWS_A_SECOND: u64 = 120;
const DISK: &str = "default";
const DISK_SIZE: u64 = 2 << 30;
const LOG_BYTES: u64 = 310 << 20;
/// The operating system's own files.
const OTHER_BYTES: u64 = 120 << 20;
const DETACHED_BYTES: u64 = 40 << 20;
/// Latest first, each with how many hours before the nodes' start it was sent.
const PAST_DDL: [(u64, &str); 3] = [
    (
        2,
        "ALTER TABLE app.observations ON CLUSTER demo ADD INDEX by_trace trace_id TYPE bloom_filter",
    ),
    (3, "ALTER TABLE app.observations ON CLUSTER demo ADD COLUMN trace_id String"),
    (70, "ALTER TABLE app.events ON CLUSTER demo MODIFY COMMENT 'one row for each request'"),
];

pub fn read(world: &World, index: usize, source: &Source) -> Option<Reading> {
    let node = &world.nodes[index];
    Some(match source {
        Source::Disks => {
            let unreserved = DISK_SIZE.saturating_sub(holdings(node).total());
            Reading::Disks(vec![Disk { name: DISK.into(), unreserved, total: DISK_SIZE }])
        }
        Source::Storage => Reading::Storage(vec![DiskUse {
            name: DISK.into(),
            path: "/var/lib/clickhouse/".into(),
            size: Some(DISK_SIZE),
            holdings: holdings(node),
        }]),
        Source::DetachedParts(table) if *table == observations() && has_detached_part(node) => {
            let folder = "202601_0_39_2".into();
            Reading::DetachedParts(vec![DetachedPart {
                folder,
                reason: String::new(),
                bytes: DETACHED_BYTES,
            }])
        }
        Source::Feeds if index == 0 => {
            let feed = Feed::new(TableName::new("app", "events_buffer"), FeedKind::Buffer);
            let delivered = ServerTime(world.now.0 / FLUSH_SECONDS * FLUSH_SECONDS);
            Reading::Feeds(vec![Feed {
                delivered,
                backlog: Some(ROWS_A_SECOND * world.now.since(delivered).as_secs()),
                ..feed
            }])
        }
        Source::DdlTasks => Reading::DdlTasks(past_ddl(world)),
        _ => return None,
    })
}

fn has_detached_part(node: &Node) -> bool {
    node.shard == 1
}

fn holdings(node: &Node) -> Holdings {
    let mut all =
        vec![Holding { kind: Held::SystemLog, owner: "system.query_log".into(), bytes: LOG_BYTES }];
    for (table, store) in &node.tables {
        for (kind, is_active) in [(Held::ActiveParts, true), (Held::OutdatedParts, false)] {
            let parts = store.listed_parts().filter(|part| part.active == is_active);
            all.push(Holding {
                kind,
                owner: table.to_string(),
                bytes: parts.map(|part| part.bytes).sum(),
            });
        }
    }
    if has_detached_part(node) {
        all.push(Holding {
            kind: Held::DetachedParts,
            owner: observations().to_string(),
            bytes: DETACHED_BYTES,
        });
    }
    let used = OTHER_BYTES + all.iter().map(|holding| holding.bytes).sum::<u64>();
    Holdings::new(all, used, Vec::new())
}

fn past_ddl(world: &World) -> Vec<DdlTask> {
    let host = |node: &Node| TaskHost {
        host: node.id.host().into(),
        port: 9000,
        status: "Finished".into(),
        error: String::new(),
    };
    let started = world.nodes.iter().map(|node| node.started).min().unwrap_or(world.now);
    let task = |(index, (hours, text)): (usize, (u64, &str))| DdlTask {
        name: format!("query-{:010}", PAST_DDL.len() - index).into(),
        created: started.minus(Duration::from_secs(hours * 3600)),
        query: parse_query(text, "app"),
        hosts: world.nodes.iter().map(host).collect(),
    };
    PAST_DDL.into_iter().enumerate().map(task).collect()
}
