//! A Distributed table that does not fit its target, or its own cluster.

use std::collections::BTreeMap;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        error_codes,
        finding::Finding,
        inquiry::Inquiry,
        inventory::shards_in,
    },
    history::{NodeHistory, Replica},
    model::{Engine, ServerError, Table, TableName, code, text::brief},
    sources::{clusters::Cluster, failed_queries::FailedQuery, schemas::Mismatch},
};

pub struct Misfit;

impl Rule for Misfit {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let mut layouts = BTreeMap::new();
        for &node in &inquiry.inventory.nodes {
            for front in node.linked_tables().filter(|own| own.table.engine == Engine::Distributed)
            {
                let Some(target) = front.table.target() else { continue };
                let Some(cluster) =
                    front.table.links.as_ref().and_then(|links| links.cluster.as_ref())
                else {
                    continue;
                };
                layouts.entry((front.name(), cluster, target)).or_insert(front);
                let is_defined = |all: &Vec<Cluster>| all.iter().any(|own| own.name == *cluster);
                if !cluster.contains('{') && !node.clusters().complete().ok().is_none_or(is_defined)
                {
                    let text = format!("{} has no cluster {cluster} in its config", node.id);
                    file(docket, front, text, |error| error.code == CLUSTER_DOESNT_EXIST);
                } else if inquiry.inventory.is_gone(node, target)
                    && lists_database(node, target)
                    && !shards_in(node, front.table).is_empty()
                {
                    let text = format!("its target {target} exists on no node");
                    file(docket, front, text, |error| {
                        error_codes::innermost(error) == code::UNKNOWN_TABLE
                    });
                }
            }
            for mismatch in node.schemas().fresh().into_iter().flat_map(|all| &all.mismatches) {
                let Some(front) = node.replica(&mismatch.table) else { continue };
                if front.table.engine != Engine::Distributed {
                    continue;
                }
                let names_column = |error: &ServerError| {
                    let mut words = error.message.split(|c: char| !c.is_alphanumeric() && c != '_');
                    NO_SUCH_COLUMN.contains(&error.code)
                        && words.any(|word| word == mismatch.column)
                };
                file(docket, front, describe(front, mismatch), names_column);
            }
        }
        for front in layouts.into_values() {
            if let Some((effect, text)) = misplaced_copies(inquiry, front.table)
                && front
                    .table
                    .target()
                    .is_some_and(|target| docket.on_table(Kind::ReplicasUnlinked, target).is_none())
            {
                let cause = Cause::of_table(
                    Kind::DistributedMismatch,
                    front,
                    "its cluster does not fit its target's replicas",
                );
                docket.file_backlog(&cause, effect, front.node, front.name(), text);
            }
        }
    }
}

/// The tables of an external database are not listed.
fn lists_database(node: &NodeHistory, name: &TableName) -> bool {
    node.user_tables().any(|other| other.name().database == name.database)
}

const CLUSTER_DOESNT_EXIST: u32 = 701;
const NO_SUCH_COLUMN: [u32; 4] = [8, 10, 16, 47];

/// It is only noted, until a statement on the table has failed for it.
fn file<'a>(
    docket: &mut Docket<'a>,
    front: Replica<'a>,
    text: String,
    comes_of_it: impl Fn(&ServerError) -> bool,
) {
    let cause = Cause::of_table(Kind::DistributedMismatch, front, text);
    docket.file(&cause);
    let suffers = |failed: &&FailedQuery| {
        let is_on_it = failed.query.table.as_ref() == Some(front.name())
            || failed.tables.contains(front.name())
            || error_codes::names(&failed.error, front.name());
        failed.in_a_row > 0 && is_on_it && comes_of_it(&failed.error)
    };
    if let Some(failed) = front.node.failed_queries().fresh_rows().iter().find(suffers) {
        let text = format!(
            "{} of user {} fails on {}: {}",
            failed.query.noun(),
            failed.user,
            front.id(),
            brief(&failed.error.message, 300)
        );
        docket.file_backlog(&cause, "statements on it fail", front.node, front.name(), text);
    }
}

fn describe(
    front: Replica<'_>,
    Mismatch { column, own_type, target_type, .. }: &Mismatch,
) -> String {
    let target = front.table.target().cloned().unwrap_or_default();
    match (own_type.is_empty(), target_type.is_empty()) {
        (true, _) => format!("it lacks column {column}, which {target} has on {}", front.id()),
        (_, true) => format!("it has column {column}, which {target} lacks on {}", front.id()),
        _ => format!(
            "its {column} is {own_type}, and that of {target} is {target_type} on {}",
            front.id()
        ),
    }
}

/// The nodes of a shard have to share the target's Keeper path, and two shards must not.
fn misplaced_copies(inquiry: &Inquiry<'_>, front: &Table) -> Option<(&'static str, String)> {
    let (cluster, target) = (front.links.as_ref()?.cluster.as_ref()?, front.target()?);
    let shard = |node: &NodeHistory| {
        let own = &node.clusters().last_rows().iter().find(|own| own.name == *cluster)?.own;
        match &own[..] {
            [only] if only.host == node.id.host() => Some(only.shard),
            _ => None,
        }
    };
    let (mut by_path, mut by_shard) = (BTreeMap::new(), BTreeMap::new());
    for &node in &inquiry.inventory.nodes {
        let registration = node.replica(target).and_then(|own| own.table.registration.as_ref());
        let (Some(registration), Some(shard)) = (registration, shard(node)) else { continue };
        let (id, path) = (&node.id, &registration.path);
        let (other, its_shard) = *by_path.entry(path).or_insert((id, shard));
        if its_shard != shard {
            let text = format!(
                "{other} and {id} are two shards of cluster {cluster}, and replicas of each other at {path}"
            );
            return Some(("it counts rows twice", text));
        }
        let (other, its_path) = *by_shard.entry(shard).or_insert((id, path));
        if its_path != path {
            let text = format!(
                "{other} and {id} are one shard of cluster {cluster}, and have the paths {its_path} and {path}"
            );
            return Some(("it misses rows", text));
        }
    }
    None
}

impl Wording for Misfit {
    fn summary(&self, finding: &Finding) -> String {
        finding.because(finding.detail())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "A Distributed table is not changed with its target: send each ALTER to both. An INSERT in a format that names its fields drops a column that the Distributed table lacks, with no error.".into(),
            "Each shard of its cluster in remote_servers has to be the replicas of one Keeper path.".into(),
        ]
    }
}
