//! EXPORT PARTITION, a second time and by force. That can double the partition's rows in the lake.

use super::{At, Effect, Operation, Reached, Ready, Recovery, Wire, kill_export::KillExport};
use crate::{
    history::{NodeHistory, Replica},
    model::{Commit, Danger, ExportKey, ExportStatus, ExportTask, NodeId, Reply, Unknown},
    sources::{Source, export_commit},
    sql::quote,
};

pub struct Export<'s> {
    pub replaces: &'s ExportKey,
    pub experimental_iceberg: bool,
    pub settings: &'s [(String, String)],
}

impl Operation for Export<'_> {
    fn request(&self) -> Wire {
        let ExportKey { source, destination, partition, .. } = self.replaces;
        let allow = if self.experimental_iceberg { "allow_experimental" } else { "allow" };
        let mut sql = format!(
            "ALTER TABLE {} EXPORT PARTITION ID {} TO TABLE {} \
             SETTINGS export_merge_tree_partition_force_export = 1, {allow}_insert_into_iceberg = 1",
            quote::table(source),
            quote::literal(partition),
            quote::table(destination),
        );
        for (name, value) in self.settings {
            sql += &format!(", {} = {}", quote::word(name), quote::literal(value));
        }
        Wire { sql, ..KillExport(self.replaces).request() }
    }

    /// These are asked again after the kill, since an older build can still commit then.
    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let task = self.replaces;
        let needs = at.here([
            Source::ExportCommit(task.clone().into()),
            Source::Parts(task.source.clone(), Some(task.partition.clone())),
            Source::TableMutations(task.source.clone()),
            Source::Exports,
        ]);
        let mut effects = KillExport(task).effects(at);
        effects.extend(needs.into_iter().map(Effect::Needs));
        let unread = |unknown| {
            Some(format!(
                "Whether {} can export the partition again is not known: {unknown}.",
                at.step.node
            ))
        };
        effects.extend(self.obstacle(at).unwrap_or_else(unread).map(Effect::Refusal));
        if let Some(replica) = at.last_known() {
            effects.extend(commit_in_doubt(replica.node, task).map(Effect::Danger));
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Exports])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let is_under_way = self.others(at)?.any(|task| task.status == ExportStatus::Pending);
        Ok(Ready::unless(is_under_way, "another export of the partition is under way"))
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let known: Vec<_> = self.others(before)?.map(|task| &task.key).collect();
        Ok(match self.others(now)?.find(|task| !known.contains(&&task.key)) {
            Some(task) => Reached::done(format!("transaction {} has begun", task.key.transaction)),
            None => Reached::not_yet("no new task has appeared"),
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl Export<'_> {
    /// The other tasks of the same partition and destination.
    fn others<'a>(&self, at: At<'a>) -> Result<impl Iterator<Item = &'a ExportTask>, Unknown<'a>> {
        let old = self.replaces;
        let is_other = move |task: &&ExportTask| {
            task.key != *old
                && ExportKey { transaction: old.transaction.clone(), ..task.key.clone() } == *old
        };
        Ok(at.node()?.export_tasks().complete()?.iter().filter(is_other))
    }

    /// Why the partition must not be exported again, whatever `--force` says.
    fn obstacle<'a>(&self, at: At<'a>) -> Result<Option<String>, Unknown<'a>> {
        let (task, replica) = (self.replaces, at.replica()?);
        let (node, partition) = (replica.node, &task.partition);
        let has_landed = KillExport(task).status(at)? == Some(&ExportStatus::Completed)
            || node.export_commit(task.clone().into()).last_known() == Some(&Commit::Landed);
        if has_landed {
            return Ok(Some(format!(
                "Transaction {} has committed. Exporting again would double the rows.",
                task.transaction
            )));
        }
        // A forced export takes the place of the task before it, so a resumed run may find only its successor.
        let is_replaced = KillExport(task).status(at)?.is_none();
        if is_replaced
            && let Some(done) =
                self.others(at)?.find(|other| other.status == ExportStatus::Completed)
        {
            return Ok(Some(format!(
                "Transaction {} has exported the partition since.",
                done.key.transaction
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
}

/// Set when it cannot be established that the commit did not land.
fn commit_in_doubt(node: &NodeHistory, task: &ExportKey) -> Option<Danger> {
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
