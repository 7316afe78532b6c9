//! Bringing back a lost part from a replica's `detached` folder.

use std::cmp::Reverse;

use super::{
    About, Fit, Job, Repair, Takes, Target,
    support::{repair::whole, steps::step},
};
use crate::{
    diagnosis::{Finding, Kind},
    history::Replica,
    model::{Attempt, Danger, NodeId, Outcome, PartName, Remedy, Run, Statement, text::bytes},
    sources::{Source, detached_parts::DetachedPart},
};

pub struct AttachPart;

impl Repair for AttachPart {
    fn about(&self) -> About {
        About::new(
            "attach-part",
            Takes::TableAnd("PART"),
            "ATTACH a part from detached on one replica, if the table lacks its rows",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(replica.table.engine.is_merge_tree(), false)
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        let target = Target::of_named_table(Kind::RowsLost, finding)?;
        let mut all = finding.history().replica_sets(&target.replicas).concat();
        all.retain(|replica| {
            replica
                .node
                .broken_parts()
                .fresh_rows()
                .iter()
                .any(|broken| broken.table == *replica.name())
        });
        target.on(all)
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        job.on_each_replica(&[Source::DetachedParts, |table| Source::Parts(table, None)])
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let mut remedy = job.remedy("Attach the part again. The other replicas fetch it.");
        for set in job.sets() {
            for (replica, detached) in candidates(job, &set)? {
                let (table, part, folder) = (replica.name(), detached.part(), &detached.folder);
                let is_old = replica
                    .node
                    .pulse()
                    .last_known()
                    .is_some_and(|pulse| !pulse.is_at_least(&[25, 9]));
                if is_old && *folder != *part {
                    return Err(format!(
                        "{} is too old to attach {folder}. Rename that folder in detached to {part} first",
                        replica.id()
                    ));
                }
                if let Some(run) =
                    job.terms.earlier_runs.iter().find(|run| has_attached(run, &set, &part))
                {
                    remedy.dangers.push(Danger::new(format!("Run {} has attached a part {part} to {table} already, so this may double its rows.", run.id)));
                }
                let attach = Statement::AttachPart(table.clone(), part, folder.clone());
                remedy.steps.push(step(
                    replica,
                    attach,
                    format!("attach {folder} ({})", bytes(detached.bytes)),
                ));
            }
        }
        if remedy.steps.is_empty() {
            let wanted = job.target.item.as_deref().unwrap_or("part whose rows the table lacks");
            return Err(format!(
                "system.detached_parts has no {wanted} for {}; restore the rows from a backup",
                remedy.target
            ));
        }
        Ok(remedy
            .risk("Mutations that ran while the part was away are not applied to it.")
            .risk("The server refuses a part whose files are damaged, and leaves it where it is."))
    }
}

/// One copy of each part. The largest is the least likely to have been cut short.
fn candidates<'a>(
    job: &Job<'a>,
    set: &[Replica<'a>],
) -> Result<Vec<(Replica<'a>, &'a DetachedPart)>, String> {
    let mut found = Vec::new();
    for &replica in set.iter().filter(|peer| job.replicas().contains(peer)) {
        let active = whole(replica.id(), replica.parts(None))?;
        for detached in whole(replica.id(), replica.node.detached_parts(replica.name().clone()))? {
            let part = detached.part();
            let is_wanted = match &job.target.item {
                Some(name) => *name == detached.folder || *name == *part,
                None => {
                    detached.reason.starts_with("broken")
                        && !active.iter().any(|held| held.rows > 0 && held.name == part)
                }
            };
            if is_wanted {
                found.push((replica, detached));
            }
        }
    }
    found.sort_by_key(|(_, detached)| (detached.part(), Reverse(detached.bytes)));
    found.dedup_by_key(|(_, detached)| detached.part());
    Ok(found)
}

fn has_attached(run: &Run, set: &[Replica<'_>], part: &PartName) -> bool {
    run.attempts.iter().any(|Attempt { step, outcome, .. }| {
        let is_its_table = set
            .iter()
            .any(|replica| *replica.id() == step.node && replica.table.id() == step.table_id);
        let is_it =
            matches!(&step.statement, Statement::AttachPart(_, attached, _) if attached == part);
        is_its_table && is_it && matches!(outcome, Some(Outcome::Done(_)))
    })
}
