//! The servers, their replication queues, and a migration. One tick is one second.

use super::{
    export::Export,
    node::{Node, Store},
};
use crate::{
    model::{
        Entry, ExportStatus, Logged, NodeId, Reply, RequestError, RequestErrorKind, ServerTime,
        Statement, SyncMode, TableName,
    },
    operations::sql,
    sql::parse_query,
};

/// How long a merged-away part stays on disk: `old_parts_lifetime`.
const OLD_PARTS_LIFETIME: u32 = 480;

pub struct World {
    pub now: ServerTime,
    pub nodes: Vec<Node>,
    pub export: Option<Export>,
    pub migration: Migration,
    /// What has yet to happen, and when.
    pub script: Vec<(ServerTime, Move)>,
}

pub type Move = fn(&mut World);

#[derive(Clone, Copy, PartialEq)]
pub enum Migration {
    None,
    /// Its strict sync waits on the node at this index, since then.
    Waiting(usize, ServerTime),
    Resumed,
}

impl World {
    pub fn index_of(&self, id: &NodeId) -> Result<usize, RequestError> {
        self.nodes
            .iter()
            .position(|node| node.id == *id)
            .ok_or_else(|| RequestError::new(RequestErrorKind::Unreachable, "no such node"))
    }

    pub fn has_dead_export(&self) -> bool {
        self.export.as_ref().is_some_and(|export| export.task.status == ExportStatus::Killed)
    }

    pub fn tick(&mut self) {
        self.now.0 += 1;
        let now = self.now;
        for shard in self.nodes.chunks_mut(2) {
            let [first, second] = shard else { continue };
            for (one, other) in first.tables.values_mut().zip(second.tables.values_mut()) {
                if (one.assigns_merges() || other.assigns_merges())
                    && let Some(merge) = one.next_merge.take()
                {
                    for store in [&mut *one, &mut *other] {
                        store.queue.push(Entry { created: now, ..merge.clone() });
                    }
                }
                one.work(other, now);
                other.work(one, now);
                for store in [one, other] {
                    store.parts.retain(|_, outdated| {
                        outdated.is_none_or(|since| now.0 < since.0 + OLD_PARTS_LIFETIME)
                    });
                }
            }
        }
        if let Migration::Waiting(index, _) = self.migration
            && !self.nodes[index].holds_up(&observations(), SyncMode::Strict)
        {
            self.migration = Migration::Resumed;
        }
        if let Some(export) = &mut self.export {
            export.tick(&self.nodes, now);
        }
        let due: Vec<_> = self.script.extract_if(.., |(at, _)| *at <= now).collect();
        due.into_iter().for_each(|(_, play)| play(self));
    }

    pub fn obey(&mut self, index: usize, statement: &Statement, user: &str) -> Reply {
        let (now, node) = (self.now, &mut self.nodes[index]);
        if matches!(
            statement,
            Statement::Start(..) | Statement::Stop(..) | Statement::RestartReplica(_)
        ) {
            let query = parse_query(&sql(statement), "");
            node.log.push(Logged {
                at: now,
                user: user.into(),
                address: "10.0.0.7".into(),
                elapsed: 0.0,
                exception: String::new(),
                query,
            });
        }
        let mut no_table = Store::default();
        let store =
            statement.table().and_then(|table| node.tables.get_mut(table)).unwrap_or(&mut no_table);
        match statement {
            Statement::Start(_, lock) => _ = store.stopped.remove(lock),
            Statement::Stop(_, lock) => _ = store.stopped.insert(*lock),
            Statement::RestartReplica(_) => store.stopped.clear(),
            Statement::Configure(_, changes) => {
                store
                    .settings
                    .retain(|setting, _| changes.iter().all(|(changed, _)| changed != setting));
                store
                    .settings
                    .extend(changes.iter().filter_map(|&(setting, value)| Some((setting, value?))));
            }
            Statement::KillMutation(..) => store.deletion = None,
            Statement::DisableFailpoint(name) => _ = node.failpoints.remove(name),
            Statement::KillExport(key) => {
                let kill_status = self.export.as_mut().and_then(|export| export.kill(key));
                return Reply { kill_status: kill_status.map(Into::into), ..Reply::default() };
            }
            Statement::Export { .. } => self.export = Some(Export::begin(store, now)),
            // No scenario calls for the others, and their postconditions say that they did nothing.
            _ => {}
        }
        Reply::default()
    }
}

pub fn observations() -> TableName {
    TableName::new("app", "observations")
}

pub fn events() -> TableName {
    TableName::new("app", "events")
}
