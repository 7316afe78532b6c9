//! Where the rows are today that a statement will meet, through the renames before it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Line, forecast::Forecast};
use crate::{
    history::Replica,
    model::{Engine, KeeperPath, NodeId, TableName},
    sql::Deed,
};

/// A table as it is on the cluster now. One stands for all the replicas of its shard.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Holder {
    pub node: NodeId,
    pub table: TableName,
    pub is_merge_tree: bool,
    keeper_path: Option<KeeperPath>,
}

impl Holder {
    fn of(replica: Replica<'_>) -> Self {
        Self {
            node: replica.id().clone(),
            table: replica.name().clone(),
            is_merge_tree: Engine::is_merge_tree(replica.table.engine),
            keeper_path: replica.table.registration.as_ref().map(|own| own.path.clone()),
        }
    }

    /// Adds it, unless one of these has the same rows.
    pub(super) fn join(self, known: &mut Vec<Self>) {
        let is_peer =
            |other: &Self| self.keeper_path.is_some() && other.keeper_path == self.keeper_path;
        if !known.iter().any(|other| *other == self || is_peer(other)) {
            known.push(self);
        }
    }
}

impl Forecast<'_> {
    pub fn holders(&self, line: &Line) -> BTreeMap<TableName, Vec<Holder>> {
        let mut names: BTreeSet<_> = line.table.iter().cloned().collect();
        if let Deed::EmptyDatabase(database) = &line.intent.deed {
            names = self.tables_in(database);
        } else if let Some(view) = line.view() {
            names.extend(view.names().chain(&view.target).cloned());
        }
        let (runners, mut all) = (self.runners(line), BTreeMap::new());
        for name in names {
            let replicas: Vec<_> = match self.tables.get(&name) {
                Some(sites) => sites.iter().filter_map(|site| site.replica).collect(),
                None => self.nodes().filter_map(|node| node.replica(&name)).collect(),
            };
            for replica in replicas {
                if runners.contains(&replica.node.position) {
                    Holder::of(replica).join(all.entry(name.clone()).or_default());
                }
            }
        }
        all
    }

    /// Those that it has today, and those that the statements so far have named in it.
    pub fn tables_in(&self, database: &str) -> BTreeSet<TableName> {
        let today =
            self.nodes().flat_map(|node| node.tables().last_rows()).map(|table| &table.name);
        today
            .chain(self.tables.keys())
            .filter(|name| *name.database == *database)
            .cloned()
            .collect()
    }
}
