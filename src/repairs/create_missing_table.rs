//! Giving a node the tables that the peers of its shard have.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{repair::whole, steps::step},
};
use crate::{
    diagnosis::{Finding, Kind},
    history::{History, NodeHistory, Replica},
    model::{Engine, NodeId, Remedy, ReplicaName, Statement, Step, SyncMode, TableName},
    sources::{Source, definition::Definition, macros, presence::Presence},
    sql::{HIDDEN, dependencies, quote, replica_argument, with_uuid},
};

pub struct CreateMissingTable;

impl Repair for CreateMissingTable {
    fn about(&self) -> About {
        let help =
            "CREATE it as a peer of its shard has it, with its UUID, and after what it depends on";
        About::new("create-missing-table", Takes::MissingTable, help)
    }

    fn fit(&self, _: Replica<'_>) -> Fit {
        Fit::No
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        if ![Kind::TableMissing, Kind::ReplicaInactive, Kind::PartOnAbsentReplica]
            .contains(&finding.kind)
        {
            return None;
        }
        let mut target = Target::of(finding);
        let tables = target
            .table
            .iter()
            .cloned()
            .chain(target.replicas.iter().map(|replica| replica.name().clone()))
            .collect_vec();
        let lacks = |node: &NodeHistory, table: &TableName| {
            let is_detached = node.presence(table.clone()).fresh() == Some(&Presence::Defined);
            node.replica(table).is_none()
                && !is_detached
                && finding.history().on_a_peer(node, table).is_some()
        };
        target.nodes.retain(|node| {
            node.tables().is_complete() && tables.iter().any(|table| lacks(node, table))
        });
        if target.nodes.is_empty() { None } else { Some(target) }
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        let mut reads = job.on_each_node(&Source::Macros);
        for node in &job.target.nodes {
            for peer in in_order(job, node) {
                reads.extend([
                    peer.reading(Source::Definition),
                    (node.id.clone(), Source::Presence(peer.name().clone())),
                ]);
                if peer.table.registration.is_some() {
                    reads.push(peer.reading(Source::Peers));
                }
            }
        }
        reads
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let name = job.target.table.as_ref().map_or("all tables".into(), TableName::to_string);
        let mut remedy =
            Remedy::new(&name, "Create what the node lacks, as a peer of its shard has it.");
        let mut syncs = Vec::new();
        for node in &job.target.nodes {
            for peer in in_order(job, node) {
                for step in creating(node, peer)? {
                    if !remedy.steps.contains(&step) {
                        remedy.steps.push(step);
                    }
                }
                if peer.table.engine == Engine::Replicated {
                    let sync = Statement::Sync(peer.name().clone(), SyncMode::Lightweight);
                    syncs.push(Step::new(
                        &node.id,
                        sync,
                        format!("fetch the rows of {}", peer.name()),
                    ));
                }
            }
        }
        if remedy.steps.is_empty() {
            return Err(format!(
                "no node lacks what a peer of its own shard has, of {name}; another shard's definition is never taken"
            ));
        }
        Ok(remedy.steps(syncs).risk("It may have been dropped on purpose. Until it has fetched its parts, reads there miss rows."))
    }
}

/// What the node lacks, as its peers have it. Each comes after those that it depends on.
fn in_order<'a>(job: &Job<'a>, node: &NodeHistory) -> Vec<Replica<'a>> {
    let wanted = match &job.target.table {
        Some(table) => vec![table],
        None => {
            let all = job.history.shard_of(node).flat_map(NodeHistory::user_tables);
            all.map(Replica::name).sorted().dedup().collect()
        }
    };
    let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
    for table in wanted {
        visit(job.history, node, table, &mut seen, &mut order);
    }
    order
}

fn visit<'a>(
    history: &'a History,
    node: &NodeHistory,
    table: &TableName,
    seen: &mut BTreeSet<TableName>,
    order: &mut Vec<Replica<'a>>,
) {
    // A view makes its own inner table.
    if node.replica(table).is_some() || table.table.starts_with(".inner") || seen.contains(table) {
        return;
    }
    seen.insert(table.clone());
    let Some(peer) = history.on_a_peer(node, table) else { return };
    for definition in peer.node.definition(table.clone()).last_rows() {
        let (read, written) = dependencies(&definition.text, &table.database);
        for needed in definition
            .needs
            .iter()
            .chain(&read)
            .chain(&written)
            .chain(peer.table.forwards_to.as_deref())
        {
            visit(history, node, needed, seen, order);
        }
    }
    order.push(peer);
}

fn creating(node: &NodeHistory, peer: Replica<'_>) -> Result<Vec<Step>, String> {
    let (table, id) = (peer.name(), &node.id);
    let presence = *whole(id, node.presence(table.clone()))?;
    if presence == Presence::Defined {
        return Err(format!(
            "{table} is not missing on {id}, but detached, or it did not load. Send there: ATTACH TABLE {}",
            quote::table(table)
        ));
    }
    if peer.table.in_replicated_database {
        return Err(format!(
            "{table} is in a Replicated database, which makes its own tables once {id} has joined it"
        ));
    }
    if peer
        .node
        .replica(&peer.table.inner_table())
        .is_some_and(|inner| inner.table.engine.is_replicated())
    {
        return Err(format!(
            "{table} has a replicated inner table, which a new view would not join. Create it by hand"
        ));
    }
    let definition = whole(peer.id(), peer.node.definition(table.clone()))?.first();
    let Some(Definition { text, database_engine, .. }) = definition else {
        return Err(format!("{table} is gone from {}", peer.id()));
    };
    if text.contains(HIDDEN) || database_engine.contains(HIDDEN) {
        return Err(format!(
            "the definition of {table} holds a secret, which chtriage does not copy. Create it by hand"
        ));
    }
    let create = with_uuid(text, peer.table.uuid)
        .ok_or(format!("{} does not show the definition of {table}", peer.id()))?;

    let mut steps = Vec::new();
    if presence == Presence::NoDatabase {
        let database =
            Statement::CreateDatabase(table.database.to_string(), database_engine.clone());
        steps.push(Step::new(id, database, "create its database"));
    }
    if let Some(argument) = replica_argument(text) {
        let name = ReplicaName::from(macros::expand(&argument, whole(id, node.macros())?));
        for keeper in whole(peer.id(), peer.node.peers(table.clone()))? {
            if keeper.active.contains(&name) {
                return Err(format!(
                    "on {id}, {table} would be replica {name}, which is in use. Give it a name of its own, by a macro or by hand"
                ));
            }
            if keeper.inactive.contains(&name) {
                let purpose = format!("remove what Keeper still has of replica {name} of {table}");
                steps.push(step(
                    peer,
                    Statement::DropReplica(table.clone(), name.clone()),
                    purpose,
                ));
            }
        }
    }
    steps.push(Step::new(
        id,
        Statement::Create(table.clone(), create),
        format!("create {table}, as {} has it", peer.id()),
    ));
    Ok(steps)
}
