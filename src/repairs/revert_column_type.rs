//! Taking back a change of type that the data cannot take.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{
        repair::whole,
        steps::{once_where_shared, step},
    },
};
use crate::{
    diagnosis::{Finding, Kind, culprit},
    history::Replica,
    model::{
        NodeId, Remedy, Statement,
        text::{count, list},
    },
    sources::{Source, columns::Column},
    sql::retyped_columns,
};

pub struct RevertColumnType;

impl Repair for RevertColumnType {
    fn about(&self) -> About {
        About::new(
            "revert-column-type",
            Takes::TableAnd("COLUMN"),
            "Kill a change of type that fails, and put the old type back",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine.is_merge_tree(), false)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let target = match finding.kind {
            Kind::MutationFailing if !failing_conversions(&finding.replicas()).is_empty() => {
                Target::of(finding)
            }
            Kind::ColumnUnreadable => Target::of(finding).about(finding.subject()),
            _ => return None,
        };
        // A shard whose values all fitted has to go back too.
        target.on(finding.history().tables_named(finding.table.as_ref()?))
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_replica(&[Source::Columns, Source::TableMutations])
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let names = job
            .target
            .item
            .clone()
            .map_or_else(|| failing_conversions(job.replicas()), |name| vec![name]);
        let mut remedy = job.remedy(format!(
            "End the change of type, and give column {} its old type back.",
            list(&names)
        ));
        let is_chosen = |peer: &Replica<'_>| job.replicas().contains(peer);
        let senders: Vec<_> =
            job.sets().into_iter().filter_map(|set| set.into_iter().find(is_chosen)).collect();
        for &sender in &senders {
            for mutation in whole(sender.id(), sender.node.table_mutations(sender.name().clone()))?
            {
                if retyped_columns(&mutation.command).iter().any(|column| names.contains(column)) {
                    remedy.steps.push(super::kill_mutation::kill(sender, mutation));
                }
            }
        }
        for name in &names {
            let old = old_type(job.replicas(), name)?;
            let mut converted = 0;
            for &sender in &senders {
                converted += column(sender, name)?.rows_as_declared;
            }
            for sender in once_where_shared(senders.iter().copied()) {
                let modify =
                    Statement::ModifyColumn(sender.name().clone(), name.clone(), old.clone());
                remedy.steps.push(step(
                    sender,
                    modify,
                    format!("put the type of column {name} back"),
                ));
            }
            remedy.risks.push(match converted {
                0 => format!("No part has column {name} in its new type, so no value has changed."),
                rows => format!(
                    "Column {name} has its new type in {} already. Those values go back to {old} as they are now, \
                     without what the conversion dropped: '007' that became a number returns as '7'.",
                    count(rows, "row")
                ),
            });
        }
        Ok(remedy)
    }
}

fn failing_conversions(replicas: &[Replica<'_>]) -> Vec<String> {
    replicas
        .iter()
        .filter_map(|&replica| culprit(replica))
        .flat_map(|mutation| retyped_columns(&mutation.command))
        .unique()
        .collect()
}

fn column<'a>(replica: Replica<'a>, name: &str) -> Result<&'a Column, String> {
    let columns = whole(replica.id(), replica.node.columns(replica.name().clone()))?;
    let found =
        columns.iter().find(|column| column.name == name && !column.declared_type.is_empty());
    found.ok_or_else(|| format!("{} has no column {name} on {}", replica.name(), replica.id()))
}

/// Only the parts that are not converted still know it.
fn old_type(replicas: &[Replica<'_>], name: &str) -> Result<String, String> {
    let mut stored = BTreeSet::new();
    for &replica in replicas {
        stored.extend(&column(replica, name)?.stored_types);
    }
    match stored.iter().collect_vec()[..] {
        [&old] => Ok(old.clone()),
        [] => Err(format!(
            "every part has column {name} in its declared type, so no older one is known"
        )),
        _ => Err(format!(
            "parts have column {name} as {}, so the old type is not known. Choose it with ALTER TABLE … MODIFY COLUMN",
            list(stored)
        )),
    }
}
