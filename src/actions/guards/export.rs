//! Exporting a partition a second time can double its rows in the lake.

use super::danger::Danger;
use crate::{
    diagnosis::Snapshot,
    history::{History, NodeHistory, Replica},
    model::{
        Commit, ExportKey, ExportStatus, Generation, NodeId, Remedy, Statement, Step, Unknown,
    },
    sources::{Source, export_commit},
};

fn re_exports(remedy: &Remedy) -> impl Iterator<Item = (&Step, &ExportKey)> {
    remedy.steps.iter().filter_map(|step| {
        if let Statement::Export { replaces, .. } = &step.statement {
            Some((step, replaces))
        } else {
            None
        }
    })
}

pub fn needs(remedy: &Remedy) -> Vec<(NodeId, Source)> {
    re_exports(remedy)
        .flat_map(|(step, task)| sources(task).map(|source| (step.node.clone(), source)))
        .collect()
}

pub fn sources(task: &ExportKey) -> [Source; 4] {
    let parts = Source::Parts(task.source.clone(), Some(task.partition.clone()));
    [
        Source::ExportCommit(task.clone().into()),
        parts,
        Source::TableMutations(task.source.clone()),
        Source::Exports,
    ]
}

pub fn check(
    history: &History,
    remedy: &Remedy,
    refusals: &mut Vec<String>,
    dangers: &mut Vec<Danger>,
) {
    let is_unknown = |step: &Step| {
        let exports = history.node(&step.node).and_then(|node| node.exports().last_known());
        matches!(step.statement, Statement::KillExport(_) | Statement::Export { .. })
            && exports.is_some_and(|exports| !exports.generation.has_known_statements())
    };
    if remedy.steps.iter().any(is_unknown) {
        refusals.push(Generation::BY_HAND.into());
    }
    for (step, task) in re_exports(remedy) {
        let Some(replica) = history.target_of(step) else { continue };
        refusals.extend(refusal(replica, task));
        dangers.extend(commit_in_doubt(replica.node, task));
        let shows_settings = |node: &NodeHistory| {
            node.export_detail(task.clone().into())
                .fresh()
                .is_some_and(|detail| detail.settings.is_some())
        };
        if !history.nodes().any(shows_settings) {
            dangers.push(Danger::new(
                "Neither Keeper nor query_log shows the first export's settings, so they cannot be carried over. \
                 Without write_full_path_in_iceberg_metadata = 1, a Glue table can become unreadable.".into(),
            ));
        }
    }
}

/// The file lists that a forced export erases on the server.
pub fn erased_by(snapshot: &Snapshot, remedy: &Remedy) -> Vec<String> {
    let mut notes = Vec::new();
    for (step, task) in re_exports(remedy) {
        let reports = snapshot
            .diagnosis
            .exports
            .iter()
            .filter(|export| export.task.key == *task && export.nodes.contains(&step.node));
        notes.extend(
            reports
                .flat_map(|export| &export.files)
                .map(|path| format!("file of transaction {}: {path}", task.transaction)),
        );
    }
    notes
}

/// Why the partition must not be exported again, whatever `--force` says.
pub fn refusal(replica: Replica<'_>, task: &ExportKey) -> Option<String> {
    let unread = |unknown| {
        Some(format!(
            "Whether {} can export the partition again is not known: {unknown}.",
            replica.id()
        ))
    };
    obstacle(replica, task).unwrap_or_else(unread)
}

fn obstacle<'a>(replica: Replica<'a>, task: &ExportKey) -> Result<Option<String>, Unknown<'a>> {
    let (node, partition) = (replica.node, &task.partition);
    let is_completed = node
        .export_tasks()
        .complete()?
        .iter()
        .any(|row| row.key == *task && row.status == ExportStatus::Completed);
    if is_completed || node.export_commit(task.clone().into()).last_known() == Some(&Commit::Landed)
    {
        return Ok(Some(format!(
            "Transaction {} has committed. Exporting again would double the rows.",
            task.transaction
        )));
    }
    if !replica.parts(Some(partition.clone())).complete()?.iter().any(|part| part.active) {
        return Ok(Some(format!("Partition {partition} no longer exists on {}.", node.id)));
    }
    let pending = node.table_mutations(task.source.clone()).complete()?.first();
    Ok(pending.map(|mutation| {
        format!("Mutation {} is pending, and the export would be refused.", mutation.id)
    }))
}

/// Set when it cannot be established that the commit did not land.
pub fn commit_in_doubt(node: &NodeHistory, task: &ExportKey) -> Option<Danger> {
    let why = match node.export_commit(task.clone().into()).complete() {
        Ok(Commit::Landed | Commit::NotLanded) => return None,
        Ok(Commit::Unknown(why)) => why.as_str(),
        Err(unknown) => unknown.why,
    };
    let ExportKey { transaction, partition, source, destination } = task;
    let danger = Danger::new(format!(
        "It is not known whether it has committed already: {why}. If it did, this doubles the rows. \
         It has committed if the Iceberg table's newest metadata.json has {transaction} as a snapshot's {}, or, in plain object storage, \
         if a file commit_{partition}_{transaction} exists. Finding neither proves nothing once snapshots have expired, \
         so also compare the partition's row count in {source} and in {destination}.",
        export_commit::SNAPSHOT_KEY,
    ));
    Some(danger.keyed(format!("commit of {transaction}")))
}
