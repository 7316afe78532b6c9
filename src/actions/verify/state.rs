//! The facts that verification asks about, each from a complete reading or not at all.

use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        Entry, ExportKey, ExportStatus, FailpointName, MutationId, QueryId, Setting, Step, Unknown,
    },
};

pub fn node<'a>(history: &'a History, step: &Step) -> Result<&'a NodeHistory, Unknown<'a>> {
    let node = history
        .node(&step.node)
        .ok_or(Unknown { what: "the node", why: "it has not been read" })?;
    node.pulse().complete()?;
    Ok(node)
}

/// `None` if the table is known to be gone.
pub fn target<'a>(history: &'a History, step: &Step) -> Result<Option<Replica<'a>>, Unknown<'a>> {
    let node = node(history, step)?;
    node.tables().complete()?;
    Ok(node.target_of(step))
}

pub fn existing<'a>(history: &'a History, step: &Step) -> Result<Replica<'a>, Unknown<'a>> {
    target(history, step)?.ok_or(Unknown { what: "the table", why: "it is gone" })
}

/// The oldest entries of each type in its queue.
pub fn queued(replica: Replica<'_>) -> Result<impl Iterator<Item = &Entry>, Unknown<'_>> {
    Ok(replica
        .node
        .table_queue(replica.name().clone())
        .complete()?
        .iter()
        .flat_map(|group| &group.entries))
}

pub fn has_values(replica: Replica<'_>, values: &[(Setting, Option<u64>)]) -> bool {
    values.iter().all(|(setting, value)| replica.table.overrides.get(setting) == value.as_ref())
}

pub fn has_mutation<'a>(replica: Replica<'a>, id: &MutationId) -> Result<bool, Unknown<'a>> {
    Ok(replica
        .node
        .table_mutations(replica.name().clone())
        .complete()?
        .iter()
        .any(|mutation| mutation.id == *id))
}

pub fn is_running<'a>(node: &'a NodeHistory, id: &QueryId) -> Result<bool, Unknown<'a>> {
    Ok(node.processes().complete()?.iter().any(|process| process.query_id == *id))
}

pub fn is_enabled<'a>(node: &'a NodeHistory, name: &FailpointName) -> Result<bool, Unknown<'a>> {
    Ok(node
        .failpoints()
        .complete()?
        .iter()
        .any(|failpoint| failpoint.name == *name && failpoint.enabled))
}

pub fn export_status<'a>(
    node: &'a NodeHistory,
    task: &ExportKey,
) -> Result<Option<&'a ExportStatus>, Unknown<'a>> {
    Ok(node.export_tasks().complete()?.iter().find(|row| row.key == *task).map(|row| &row.status))
}
