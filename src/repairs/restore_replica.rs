//! Putting replicas back into Keeper, so that the table ends with every row that any of them had.
//!
//! RESTORE REPLICA detaches a replica's parts, and names cannot tell which of them its peers lack.
//! So each is copied first. Once it has fetched its peers' rows, it is compared with that copy.

use std::cmp::Reverse;

use super::{
    About, CopyWhen, Fit, Job, Repair, Takes, Target,
    support::{
        comparison::{comparison, why_incomparable},
        repair::whole,
        steps::{step, sync},
    },
};
use crate::{
    diagnosis::{Finding, Kind, start_errors, stopped_locks},
    history::{History, NodeHistory, Replica},
    model::{
        CopyName, Danger, Engine, NodeId, Remedy, Statement, Step, SyncMode, code, text::count,
    },
    repairs::safety_copy,
    sources::{Source, presence::Presence},
};

pub struct RestoreReplica;

impl Repair for RestoreReplica {
    fn about(&self) -> About {
        About::new(
            "restore-replica",
            Takes::Table,
            "SYSTEM RESTORE REPLICA, the fullest first, then return the rows that only it had",
        )
    }

    fn fit(&self, replica: Replica<'_>) -> Fit {
        Fit::new(
            replica.table.engine == Engine::Replicated,
            replica.is_seen_unregistered() || has_other_parts(replica),
        )
    }

    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>> {
        if ![Kind::ReplicaReadOnly, Kind::ReplicaPartsDiffer].contains(&finding.kind) {
            return None;
        }
        let mut replicas = finding.replicas();
        replicas.retain(|&replica| self.fit(replica) == Fit::CalledFor);
        let mut all = finding.history().replica_sets(&replicas).concat();
        all.retain(|replica| replica.is_seen_read_only());
        Target::of(finding).on(all)
    }

    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)> {
        let mut reads = Vec::new();
        for set in job.sets() {
            for &replica in &set {
                reads.extend(
                    [Source::Peers, Source::TableSize].map(|source| replica.reading(source)),
                );
                reads.extend(safety_copy::reads(replica, &job.terms.run));
            }
            reads.extend(
                without_the_table(job.history, &set)
                    .map(|node| (node.id.clone(), Source::Presence(set[0].name().clone()))),
            );
        }
        reads
    }

    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String> {
        let mut remedy = job.remedy("Register the replica in Keeper again, and give the table back the rows that only it has.");
        let mut copies = Vec::new();
        for set in job.sets() {
            let broken = fullest_first(job, &set)?;
            if !broken.is_empty() {
                Shard { job, set: &set, remedy: &mut remedy, copies: &mut copies }
                    .restore(&broken)?;
            }
        }
        if remedy.steps.is_empty() {
            return Err(format!(
                "no replica of {} is read-only there, so none needs restoring",
                remedy.target
            ));
        }
        copies.append(&mut remedy.steps);
        Ok(remedy
            .steps(safety_copy::without_repeats(copies))
            .risk("Until it has fetched its peers' parts, reads on a restored replica miss rows.")
            .risk("Rows that were dropped from the table while the replica was away come back with it.")
            .risk("Its old parts may stay in detached. Do not attach them: their rows would be there twice."))
    }
}

struct Shard<'a> {
    job: &'a Job<'a>,
    set: &'a [Replica<'a>],
    remedy: &'a mut Remedy,
    /// The steps that come before the point of no return.
    copies: &'a mut Vec<Step>,
}

impl<'a> Shard<'a> {
    fn restore(&mut self, broken: &[Replica<'a>]) -> Result<(), String> {
        let writable = self.set.iter().copied().find(|replica| !replica.is_seen_read_only());
        let model = writable.unwrap_or(broken[0]);
        let mut returns = Vec::new();
        for &replica in broken {
            let (table, id) = (replica.name(), replica.id());
            let is_listed = !replica.is_seen_unregistered();
            let mut copy = None;
            if whole(id, replica.rows())? > 0 {
                copy = self.copy(replica, "").map(|(name, steps)| {
                    self.copies.extend(steps);
                    name
                });
            }
            if is_listed {
                self.unregister(replica, writable)?;
                copy = self.copy(replica, "_loaded").map(|(name, steps)| {
                    self.remedy.steps.extend(steps);
                    name
                });
            }
            let purpose = if replica == model {
                "create the table in Keeper, with this replica's parts"
            } else {
                "join its peers in Keeper"
            };
            self.remedy.steps.push(step(
                replica,
                Statement::RestoreReplica(table.clone()),
                purpose,
            ));

            returns.push(sync(replica, SyncMode::Lightweight));
            if let Some(copy) = copy {
                returns.extend(self.returning(replica, model, copy)?);
            } else if replica != model && (is_listed || whole(id, replica.rows())? > 0) {
                let text = format!(
                    "With no safety copy, the rows of {table} that only {id} has end in its detached parts."
                );
                self.remedy.dangers.push(Danger::new(text).removing_data().staking(id, table));
            }
        }
        self.remedy.steps.append(&mut returns);
        let can_fetch = |peer: &&Replica<'_>| {
            broken.contains(peer) || (!peer.is_seen_read_only() && stopped_locks(**peer).is_empty())
        };
        for &peer in self.set.iter().filter(can_fetch).filter(|&peer| Some(peer) != broken.last()) {
            let sync = Statement::Sync(peer.name().clone(), SyncMode::Lightweight);
            self.remedy.steps.push(step(peer, sync, "fetch the rows that were returned"));
        }
        Ok(())
    }

    /// The gate says why there is none.
    fn copy(&self, replica: Replica<'_>, role: &str) -> Option<(CopyName, Vec<Step>)> {
        if self.job.terms.copies == CopyWhen::Never {
            return None;
        }
        let name = CopyName::new(&self.job.terms.run, replica.name(), role);
        let steps = safety_copy::steps(replica, &name).ok()?;
        Some((name, steps))
    }

    /// A replica whose parts differ from Keeper's has to leave Keeper before it can be restored.
    fn unregister(
        &mut self,
        replica: Replica<'_>,
        writable: Option<Replica<'_>>,
    ) -> Result<(), String> {
        let (table, id) = (replica.name(), replica.id());
        if !has_other_parts(replica) {
            return Err(format!(
                "Keeper still lists the replica of {table} on {id}, or does not answer. `chtriage check` says why it is read-only"
            ));
        }
        let (Some(peer), Some(name)) = (writable, replica.replica_name()) else {
            return Err(format!(
                "the replica of {table} on {id} has to leave Keeper first, and that takes a writable peer"
            ));
        };
        self.remedy.steps.extend([
            step(
                peer,
                Statement::DropReplica(table.clone(), name.clone()),
                format!("take replica {name} out of Keeper"),
            ),
            step(
                replica,
                Statement::RestartUnregistered(table.clone()),
                "load the parts that Keeper did not list",
            ),
        ]);
        self.remedy.risks.push(format!(
            "First check that {id} has the right disk and the right {{shard}} macro: the rows of all its parts join the table."
        ));
        Ok(())
    }

    /// The steps that give the table the rows of this copy that it lacks.
    fn returning(
        &mut self,
        replica: Replica<'a>,
        model: Replica<'a>,
        copy: CopyName,
    ) -> Result<Vec<Step>, String> {
        let (table, id) = (replica.name(), replica.id());
        // Its own parts come back with it, and merges may fold them at once.
        if replica == model && replica.table.folds_rows() {
            return Ok(Vec::new());
        }
        if let Some(why) = why_incomparable(replica, model)? {
            self.remedy.shortfalls.push(format!(
                "Rows that only {id} has stay in {} there, because {why}.",
                copy.table()
            ));
            return Ok(Vec::new());
        }
        let lacking = CopyName::new(&self.job.terms.run, table, "_lacking");
        self.copies.extend(safety_copy::create(
            replica,
            &lacking,
            "create a table for the rows that its peers lack",
        )?);
        if replica.table.folds_rows() {
            self.remedy.shortfalls.push(format!(
                "{table} folds rows by their key, so only those with a new key are returned. Other versions from {id} stay in {} there.",
                copy.table()
            ));
        }
        let comparison = comparison(replica, model, copy)?;
        Ok(vec![
            step(
                replica,
                Statement::CollectRows(comparison.clone(), lacking.clone()),
                "find the rows that only this replica had",
            ),
            step(
                replica,
                Statement::ReturnRows(comparison, lacking, None),
                "return them to the table",
            ),
        ])
    }
}

/// The chosen replicas that are read-only. Whichever creates the table in Keeper decides what it holds at first.
fn fullest_first<'a>(job: &Job<'a>, set: &[Replica<'a>]) -> Result<Vec<Replica<'a>>, String> {
    let is_chosen =
        |replica: &Replica<'_>| job.replicas().contains(replica) && replica.is_seen_read_only();
    if !set.iter().any(is_chosen) {
        return Ok(Vec::new());
    }
    let unread = |node: &NodeId| {
        format!("Restore no replica until the rows on {node} can be read: it may be the fullest.")
    };
    for node in without_the_table(job.history, set) {
        match node.presence(set[0].name().clone()).complete() {
            Ok(Presence::Missing | Presence::NoDatabase) => {}
            Ok(Presence::Defined) => {
                return Err(format!("{} The table is detached there.", unread(&node.id)));
            }
            Err(_) => return Err(unread(&node.id)),
        }
    }
    let mut sized = Vec::new();
    for &replica in set {
        sized.push((replica.rows().complete().map_err(|_| unread(replica.id()))?, replica));
    }
    sized.sort_by_key(|(rows, replica)| (Reverse(*rows), !is_chosen(replica)));
    let (rows, fullest) = sized[0];
    if set.iter().all(|replica| replica.is_seen_read_only()) && !is_chosen(&fullest) {
        return Err(format!(
            "{} is the fullest replica, with {}, and has to come first. Leave out --node",
            fullest.id(),
            count(rows, "row")
        ));
    }
    Ok(sized.into_iter().map(|(_, replica)| replica).filter(is_chosen).collect())
}

fn without_the_table<'a>(
    history: &'a History,
    set: &[Replica<'a>],
) -> impl Iterator<Item = &'a NodeHistory> {
    let first = set[0];
    history.shard_of(first.node).filter(move |node| node.replica(first.name()).is_none())
}

fn has_other_parts(replica: Replica<'_>) -> bool {
    replica.is_seen_read_only()
        && start_errors(replica).any(|error| error.code == code::TOO_MANY_UNEXPECTED_DATA_PARTS)
}
