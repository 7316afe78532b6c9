//! Exporting a partition a second time can double its rows in the lake.

use super::replica_of;
use crate::{
    actions::Plan,
    clickhouse::commit_query,
    model::{
        Commit, ExportKey, ExportStatus, History, NodeHistory, NodeId, Reading, Remedy, Replica,
        RequestError, Source, Statement, Step,
    },
    watch::Snapshot,
};

fn re_exports(remedy: &Remedy) -> impl Iterator<Item = (&Step, &ExportKey)> {
    remedy.steps.iter().filter_map(|step| match &step.statement {
        Statement::Export { replaces, .. } => Some((step, replaces)),
        _ => None,
    })
}

pub fn needs(remedy: &Remedy) -> impl Iterator<Item = (NodeId, Source)> {
    re_exports(remedy)
        .flat_map(|(step, task)| sources(task).map(|source| (step.node.clone(), source)))
}

pub fn sources(task: &ExportKey) -> [Source; 4] {
    let parts = Source::Parts(task.source.clone(), Some(task.partition.clone()));
    [Source::ExportCommit(task.clone().into()), parts, Source::Mutations, Source::Exports]
}

pub fn check(snapshot: &Snapshot, details: &History, plan: &mut Plan) {
    for (step, task) in re_exports(&plan.remedy) {
        let Some(replica) = replica_of(details, step) else { continue };
        plan.refusals.extend(refusal(replica, task));
        plan.dangers.extend(doubt(replica.node, task));
        let reports = snapshot
            .diagnosis
            .exports
            .iter()
            .filter(|export| export.task.key == *task && export.nodes.contains(&step.node));
        let files = reports.flat_map(|export| &export.files);
        plan.journal_notes
            .extend(files.map(|path| format!("file of transaction {}: {path}", task.transaction)));
    }
}

/// Why the partition must not be exported again, whatever `--force` says.
pub fn refusal(replica: Replica<'_>, task: &ExportKey) -> Option<String> {
    let (node, partition) = (replica.node, &task.partition);
    let is_completed = node
        .export_tasks()
        .iter()
        .any(|row| row.key == *task && row.status == ExportStatus::Completed);
    if is_completed
        || node.current(&Source::ExportCommit(task.clone().into()))
            == Some(&Reading::Commit(Commit::Landed))
    {
        return Some(format!(
            "The commit of transaction {} has landed. Exporting again would double the rows.",
            task.transaction
        ));
    }
    match replica.parts(Some(partition.clone())) {
        None => Some(format!("The parts of partition {partition} on {} cannot be read.", node.id)),
        Some(parts) if !parts.iter().any(|part| part.active) => {
            Some(format!("Partition {partition} no longer exists on {}.", node.id))
        }
        Some(_) if node.current(&Source::Mutations).is_none() => {
            Some(format!("The mutations on {} cannot be read.", node.id))
        }
        Some(_) => replica.mutations().first().map(|mutation| {
            format!("Mutation {} is pending, and the export would be refused.", mutation.id)
        }),
    }
}

/// Set when it cannot be established that the commit did not land.
pub fn doubt(node: &NodeHistory, task: &ExportKey) -> Option<String> {
    let source = Source::ExportCommit(task.clone().into());
    let why = match node.current(&source) {
        Some(Reading::Commit(Commit::Landed | Commit::NotLanded)) => return None,
        Some(Reading::Commit(Commit::Unknown(why))) => why.clone(),
        _ => node.error(&source).map_or("it was not read".into(), RequestError::to_string),
    };
    Some(format!(
        "Whether the commit already landed cannot be established: {why}. If it did, this doubles the rows. \
         This query returns a row if it did: {};",
        commit_query(task)
    ))
}
