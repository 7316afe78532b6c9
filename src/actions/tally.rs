//! A table's rows before a run and after it, and whether it can still be read and written.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{evidence::gather_where_up, runner::FORCED};
use crate::{
    diagnosis::stop_on,
    history::{History, NodeHistory, Replica},
    model::{
        CopyName, Impact, Lock, Mutation, NodeId, Outcome, PartitionId, Remedy, Run, Statement,
        Step, TableName, Tally, Unknown,
        text::{brief, count},
    },
    operations,
    operations::Pace,
    sources::{Source, presence::Presence},
    sql::quote,
    watch::Watch,
};

/// So many replicas are read on trial. A plan for more says that the rest were not.
const MOST_TRIED: usize = 100;
/// A way back that is longer than this is no statement to paste.
const MOST_PARTITIONS: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Recount {
    /// Each with its rows now, if they could be counted.
    pub tallies: Vec<(Tally, Option<u64>)>,
    pub copies: Vec<Kept>,
    /// What is wrong with a table that the plan did not announce.
    pub harm: Vec<String>,
    pub read_only: Vec<String>,
    pub unchecked: Vec<String>,
}

/// A safety copy that the run has made.
#[derive(Clone, Debug)]
pub struct Kept {
    pub node: NodeId,
    pub copy: CopyName,
    pub rows: u64,
    /// The statement that makes the table what it was, if it may need that.
    pub way_back: Option<String>,
}

/// Every replica, in any shard, whose rows a step of the remedy can reach.
pub fn changed_by<'a>(history: &'a History, remedy: &Remedy) -> Vec<Replica<'a>> {
    let mut reached = Vec::new();
    for step in remedy.forward() {
        let only_keeps_it =
            matches!(step.statement, Statement::CreateCopy(..) | Statement::FillCopy(..));
        if !only_keeps_it && operations::of(&step.statement).request().pace != Pace::Waits {
            reached.extend(
                history
                    .target_of(&step)
                    .into_iter()
                    .flat_map(|replica| history.replica_set(replica)),
            );
        }
    }
    let stakes = remedy.dangers.iter().flat_map(|danger| &danger.stakes);
    reached.extend(stakes.filter_map(|(node, table)| history.node(node)?.replica(table)));
    let holders = reached
        .into_iter()
        .filter(|replica| replica.table.engine.is_merge_tree() && replica.node.is_up());
    holders.unique_by(|replica| (replica.id(), replica.name())).collect()
}

pub async fn before(watch: &Watch, remedy: &Remedy) -> Vec<Tally> {
    let sizes = |history: &History| {
        changed_by(history, remedy)
            .iter()
            .map(|replica| replica.reading(Source::TableSize))
            .collect()
    };
    let history = gather_where_up(watch, sizes).await;
    let tally = |replica: Replica<'_>| Tally {
        node: replica.id().clone(),
        table: replica.name().clone(),
        table_id: replica.table.id(),
        rows: replica.rows().fresh(),
        may_shrink: may_shrink(&history, remedy, replica),
    };
    changed_by(&history, remedy).into_iter().map(tally).collect()
}

fn may_shrink(history: &History, remedy: &Remedy, replica: Replica<'_>) -> bool {
    let is_announced = remedy
        .dangers
        .iter()
        .flat_map(|danger| &danger.stakes)
        .any(|(_, table)| table == replica.name());
    let hides_rows = replica
        .parts(None)
        .last_rows()
        .iter()
        .any(|part| part.has_masked_rows || part.name.is_patch());
    let wakes_a_client =
        history.tables_named(replica.name()).into_iter().any(Replica::is_seen_awaited);
    is_announced
        || replica.table.folds_rows()
        || hides_rows
        || wakes_a_client
        || running_mutation(replica).is_some()
}

/// One that may change rows, and that nothing is seen to hold back.
pub fn running_mutation(replica: Replica<'_>) -> Option<&Mutation> {
    if stop_on(replica, Lock::Merges).is_some() || replica.has_freeze_settings() {
        return None;
    }
    let all = replica.mutations().fresh_rows();
    if all.iter().any(|mutation| !mutation.failure.is_empty()) {
        return None;
    }
    all.iter().find(|mutation| mutation.impact != Impact::Harmless)
}

pub async fn after(watch: &Watch, run: &Run) -> Recount {
    let history = gather_where_up(watch, |history| reads(history, run)).await;
    let mut recount = Recount::default();
    for (index, tally) in run.tallies.iter().enumerate() {
        let Some(node) = history.node(&tally.node) else { continue };
        let rows = recount.rows(node, tally, run);
        recount.tallies.push((tally.clone(), rows));
        if index < MOST_TRIED
            && let Some(replica) = node.follow(&tally.table, tally.table_id.as_ref())
        {
            recount.trial(replica);
        }
    }
    if run.tallies.len() > MOST_TRIED {
        recount
            .unchecked
            .push(format!("whether more than the first {MOST_TRIED} tables can be read"));
    }
    recount.copies = kept(&history, run, &recount);
    recount
}

fn kept(history: &History, run: &Run, recount: &Recount) -> Vec<Kept> {
    let was_forced = run.notes.iter().any(|note| note.starts_with(FORCED));
    // The copy of a replica that was away lacks what its peers took meanwhile.
    let was_away =
        run.plan.iter().any(|step| matches!(step.statement, Statement::RestoreReplica(_)));
    let mut all = Vec::new();
    for (step, copy) in copies(run) {
        let Some(node) = history.node(&step.node) else { continue };
        let rows = node.parts(copy.table(), None).last_rows().iter().map(|part| part.rows).sum();
        all.push((step, Kept { node: node.id.clone(), copy: copy.clone(), rows, way_back: None }));
    }
    // One statement serves a whole shard, so the fullest copy is the one to send it from.
    all.sort_by_key(|(_, kept)| Reverse(kept.rows));
    let mut served = Vec::new();
    for (step, kept) in &mut all {
        let Some(replica) = history.target_of(step) else { continue };
        let has_shrunk = |(tally, rows): &(Tally, Option<u64>)| {
            tally.table == *replica.name() && *rows < tally.rows
        };
        if !was_away
            && !served.contains(&replica)
            && (was_forced || recount.tallies.iter().any(has_shrunk))
        {
            kept.way_back = way_back(replica, &kept.copy);
            served.extend(history.replica_set(replica));
        }
    }
    all.into_iter().map(|(_, kept)| kept).collect()
}

fn reads(history: &History, run: &Run) -> Vec<(NodeId, Source)> {
    let mut reads = Vec::new();
    for (index, tally) in run.tallies.iter().enumerate() {
        let mut sources = vec![Source::Tables, Source::Replicas];
        match history
            .node(&tally.node)
            .and_then(|node| node.follow(&tally.table, tally.table_id.as_ref()))
        {
            Some(replica) if index < MOST_TRIED => {
                sources.extend([
                    Source::TableSize(replica.name().clone()),
                    Source::TrialRead(replica.name().clone(), None),
                ]);
            }
            Some(replica) => sources.push(Source::TableSize(replica.name().clone())),
            None => sources.push(Source::Presence(tally.table.clone())),
        }
        reads.extend(sources.into_iter().map(|source| (tally.node.clone(), source)));
    }
    for (step, copy) in copies(run) {
        reads.extend(
            [Source::Parts(copy.table(), None), Source::Columns(copy.table())]
                .map(|source| (step.node.clone(), source)),
        );
        reads.extend(history.target_of(step).map(|replica| replica.reading(Source::Columns)));
    }
    reads
}

fn copies(run: &Run) -> impl Iterator<Item = (&Step, &CopyName)> {
    run.attempts.iter().filter_map(|attempt| match (&attempt.step.statement, &attempt.outcome) {
        (Statement::FillCopy(_, copy, _), Some(Outcome::Done(_))) => Some((&attempt.step, copy)),
        _ => None,
    })
}

/// `None` where the table's columns are no longer those of the copy.
fn way_back(replica: Replica<'_>, copy: &CopyName) -> Option<String> {
    let (node, copy) = (replica.node, copy.table());
    let declared = |table: &TableName| {
        let columns = node
            .columns(table.clone())
            .complete()
            .ok()?
            .iter()
            .filter(|column| !column.declared_type.is_empty());
        Some(columns.map(|column| (&column.name, &column.declared_type)).collect_vec())
    };
    let partitions = node
        .parts(copy.clone(), None)
        .complete()
        .ok()?
        .iter()
        .filter_map(|part| part.name.partition())
        .unique()
        .collect_vec();
    if declared(replica.name())? != declared(&copy)?
        || !(1..=MOST_PARTITIONS).contains(&partitions.len())
    {
        return None;
    }
    let replace = |id: &PartitionId| {
        format!("REPLACE PARTITION ID {} FROM {}", quote::literal(id), quote::table(&copy))
    };
    Some(format!(
        "ALTER TABLE {} {}",
        quote::table(replica.name()),
        partitions.iter().map(replace).join(", ")
    ))
}

impl Recount {
    fn rows(&mut self, node: &NodeHistory, tally: &Tally, run: &Run) -> Option<u64> {
        let Tally { table, node: id, .. } = tally;
        let Some(replica) = node.follow(table, tally.table_id.as_ref()) else {
            match node.presence(table.clone()).complete() {
                Ok(Presence::Defined) if node.replica(table).is_none() => self.harm.push(format!(
                    "{table} is detached on {id}. Its files are there. Mend what the server's error names, and send there: ATTACH TABLE {}",
                    quote::table(table)
                )),
                _ if !tally.may_shrink => self.harm.push(format!("{table} is gone from {id}")),
                _ => {}
            }
            return None;
        };
        let (Some(before), Ok(now)) = (tally.rows, replica.rows().complete()) else {
            self.unchecked.push(format!("whether {table} has kept its rows on {id}"));
            return None;
        };
        if now < before && !tally.may_shrink && run.shortfalls.is_empty() {
            self.harm.push(format!(
                "{table} had {} on {id}, and has {now}. The plan did not announce that",
                count(before, "row")
            ));
        }
        Some(now)
    }

    fn trial(&mut self, replica: Replica<'_>) {
        let (table, id) = (replica.name(), replica.id());
        if replica.is_seen_read_only() {
            self.read_only.push(format!("{table} is read-only on {id}"));
        }
        match replica.node.trial_read(table.clone(), None).complete() {
            Ok(None) => {}
            Ok(Some(error)) => self
                .harm
                .push(format!("{table} cannot be read on {id}: {}", brief(&error.message, 200))),
            Err(Unknown { why, .. }) => {
                self.unchecked.push(format!("whether {table} can be read on {id} ({why})"))
            }
        }
    }
}
