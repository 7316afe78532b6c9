//! Tables of one name that should be alike on several nodes, and are not.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
    },
    history::{History, Replica},
    model::{EntryType, Severity, TableName, text::count},
    sources::{Source, columns::Column},
};

/// Tables are compared column by column this many at a time.
const MOST_COMPARED: usize = 20;

pub struct SchemasDiffer;

impl Rule for SchemasDiffer {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for table in differing_hashes(inquiry.history).into_iter().take(MOST_COMPARED) {
            let mut replicas = inquiry.history.tables_named(table);
            replicas.retain(|replica| replica.node.is_up());
            // Hashes are read minutes apart, so an ALTER in between makes them differ. Columns are read together.
            for replica in &replicas {
                inquiry.need(replica.node, Source::Columns(table.clone()));
            }
            let is_altering = |replica: &Replica<'_>| {
                replica.fresh_entries().any(|entry| entry.kind == EntryType::AlterMetadata)
            };
            let is_changing = replicas.iter().any(is_altering)
                || inquiry
                    .waits
                    .iter()
                    .any(|wait| wait.process.query.table.as_ref() == Some(table));
            let Some((&first, others)) = replicas.split_first() else { continue };
            if is_changing {
                continue;
            }
            for &other in others {
                let Some(difference) = difference(first, other) else { continue };
                let held_back = [first, other].into_iter().find_map(|replica| {
                    docket.blocker(Activity::Alters, replica.node, Some(table))
                });
                match held_back {
                    Some(cause) => docket.file_backlog(
                        &cause,
                        "columns differ between nodes",
                        other.node,
                        table,
                        difference,
                    ),
                    None => docket
                        .file(&Cause::of_table(Kind::SchemasDiffer, other, difference))
                        .also_sits_on(first.id()),
                }
            }
        }
    }
}

impl Wording for SchemasDiffer {
    fn summary(&self, finding: &Finding) -> String {
        format!("its columns differ between nodes: {}", finding.detail())
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A migration has most likely run on some nodes only. Send the missing ALTER to a replica of each shard that lacks it.".into()]
    }
}

fn differing_hashes(history: &History) -> BTreeSet<&TableName> {
    let (mut fingerprints, mut hashes, mut differing) =
        (HashSet::new(), HashMap::new(), BTreeSet::new());
    let distinct: Vec<_> = history
        .nodes()
        .filter_map(|node| node.schemas().fresh())
        .filter(|all| fingerprints.insert(&all.fingerprint))
        .collect();
    for (table, hash) in
        distinct.iter().filter(|_| distinct.len() > 1).flat_map(|all| &all.replicated)
    {
        if *hashes.entry(table).or_insert(hash) != hash {
            differing.insert(table);
        }
    }
    differing
}

/// The first column that one has and the other lacks, or has with another type.
fn difference<'a>(a: Replica<'a>, b: Replica<'a>) -> Option<String> {
    let columns = |replica: Replica<'a>| {
        replica.node.columns(replica.name().clone()).complete().ok().filter(|all| !all.is_empty())
    };
    let lacking = |has: Replica<'a>, other: Replica<'a>| {
        let theirs = columns(other)?;
        let is_shared = |column: &&Column| {
            theirs.iter().any(|their| {
                (&their.name, &their.declared_type) == (&column.name, &column.declared_type)
            })
        };
        let column = columns(has)?
            .iter()
            .find(|column| !column.declared_type.is_empty() && !is_shared(column))?;
        Some(format!(
            "{} has {} {}, and {} does not",
            has.id(),
            column.name,
            column.declared_type,
            other.id()
        ))
    };
    lacking(a, b).or_else(|| lacking(b, a))
}

/// A replicated table whose replicas each have a Keeper path of their own, and so share nothing.
pub struct Unlinked;

impl Rule for Unlinked {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let history = inquiry.history;
        let nodes: Vec<_> = history
            .nodes()
            .filter(|node| node.is_up() && history.topology.cluster.is_some())
            .collect();
        let path = |replica: Replica<'a>| replica.table.registration.as_ref().map(|own| &own.path);
        for pair in nodes.windows(2).filter(|pair| pair[0].shard == pair[1].shard) {
            if pair[0].outline().keeper_paths == pair[1].outline().keeper_paths {
                continue;
            }
            // Two nodes mostly list the same tables, which saves a search for each.
            let differing = pair[0].all_tables().filter(|&own| {
                path(own).is_some() && pair[1].replica_at(own.index).and_then(path) != path(own)
            });
            for own in differing {
                let Some(other) = pair[1].replica(own.name()) else { continue };
                let is_alone = |replica| history.replica_set(replica).len() == 1;
                if let (Some(first), Some(second)) = (path(own), path(other))
                    && is_alone(own)
                    && is_alone(other)
                {
                    let detail =
                        format!("{} has {first}, and {} has {second}", own.id(), other.id());
                    docket
                        .file(&Cause::of_name(Kind::ReplicasUnlinked, pair[0], own.name(), detail))
                        .also_sits_on(other.id());
                }
            }
        }
    }
}

impl Wording for Unlinked {
    fn summary(&self, _: &Finding) -> String {
        "the replicas of a shard have different Keeper paths, so nothing is replicated".into()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A path with {uuid} needs CREATE … ON CLUSTER, and one with {shard} the same macro on both. Create a table with one path, and attach each node's partitions to it.".into()]
    }
}

/// A table that is not replicated, on nodes that the cluster treats as replicas of each other.
pub struct RowsDiffer;

impl Rule for RowsDiffer {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let nodes: Vec<_> = inquiry.history.nodes().collect();
        for pair in nodes.windows(2).filter(|pair| {
            pair[0].shard == pair[1].shard && inquiry.history.topology.cluster.is_some()
        }) {
            let (Some(first), Some(second)) =
                (pair[0].schemas().fresh(), pair[1].schemas().fresh())
            else {
                continue;
            };
            for (table, rows) in &first.plain {
                let Ok(index) = second.plain.binary_search_by(|(other, _)| other.cmp(table)) else {
                    continue;
                };
                let theirs = second.plain[index].1;
                // Two counts are never taken at the same moment.
                if rows.abs_diff(theirs) > theirs.max(*rows) / 10 {
                    let detail = format!(
                        "{} has {}, and {} has {theirs}",
                        pair[0].id,
                        count(*rows, "row"),
                        pair[1].id
                    );
                    docket
                        .file(&Cause::of_name(Kind::RowsDiffer, pair[0], table, detail))
                        .also_sits_on(&pair[1].id);
                }
            }
        }
    }
}

impl Wording for RowsDiffer {
    fn severity(&self, finding: &Finding) -> Severity {
        // A Replicated database copies definitions, and is easily taken to copy rows too.
        let seems_replicated =
            finding.replicas().iter().any(|own| own.table.in_replicated_database);
        if reader(finding).is_some() || seems_replicated {
            Severity::Warning
        } else {
            Severity::Info
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        let effect = reader(finding)
            .map(|table| format!(", so {table} gives a different answer each time"))
            .unwrap_or_default();
        format!("it is not replicated, and its rows differ between the replicas of a shard{effect}")
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["If the replicas are meant to be alike, the table needs a ReplicatedMergeTree engine: create one, and attach each node's partitions to it.".into()]
    }
}

/// A Distributed table that reads it.
fn reader(finding: &Finding) -> Option<&TableName> {
    let mut tables = finding
        .nodes
        .iter()
        .filter_map(|id| finding.history().node(id))
        .flat_map(|node| node.tables().last_rows());
    tables
        .find(|table| {
            table.forwards_to.is_some() && table.forwards_to.as_deref() == finding.table.as_ref()
        })
        .map(|table| &table.name)
}
