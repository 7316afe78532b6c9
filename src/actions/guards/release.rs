//! What does this step release? Any STOP or freeze can be the emergency brake for a mistake, and
//! no table shows a STOP, so the answer never depends on whether one was inferred.

use std::collections::BTreeSet;

use super::danger::Danger;
use crate::{
    history::{History, Replica},
    model::{
        ASSIGN_NO_MERGES, Entry, EntryType, Impact, Lock, Mutation, NodeId, Part, Remedy, Setting,
        Statement, Step, Unknown,
        text::{brief, count, list},
    },
    sources::{Source, expired_parts::ExpiredPart},
    watch::Watch,
};

/// The kinds of waiting work that a statement can set going.
#[derive(Clone, Copy, Default)]
struct Reach {
    mutations: bool,
    /// Each applies the TTL of the parts that it takes.
    queued_merges: bool,
    /// Those that are yet to be assigned may take any part.
    new_merges: bool,
    queued_drops: bool,
    unpulled_log: bool,
}

const MERGES: Reach = Reach {
    mutations: true,
    queued_merges: true,
    new_merges: true,
    queued_drops: false,
    unpulled_log: false,
};
/// A fetched part may be a mutated or merged one, or the last that a drop was waiting for.
const FETCHES: Reach = Reach { new_merges: false, queued_drops: true, ..MERGES };
const EVERYTHING: Reach = Reach { queued_drops: true, unpulled_log: true, ..MERGES };

#[derive(Default)]
pub struct Released {
    pub dangers: Vec<Danger>,
    /// Work that it releases too, and that needs no `--force`.
    pub risks: Vec<String>,
}

/// The replicas on which a step lets work run, and which work.
fn reach<'a>(history: &'a History, step: &Step) -> (Vec<Replica<'a>>, Reach) {
    let nothing = (Vec::new(), Reach::default());
    let Some(replica) = history.target_of(step) else { return nothing };
    match &step.statement {
        Statement::Start(_, lock) => match lock {
            Lock::Merges => (vec![replica], MERGES),
            Lock::TtlMerges => (vec![replica], Reach { mutations: false, ..MERGES }),
            Lock::Fetches => (vec![replica], FETCHES),
            Lock::Sends => (
                history.replica_set(replica).into_iter().filter(|&peer| peer != replica).collect(),
                FETCHES,
            ),
            Lock::Queues | Lock::LogPulling => (vec![replica], EVERYTHING),
            Lock::Moves | Lock::DistributedSends => nothing,
        },
        Statement::RestartReplica(_) => (vec![replica], EVERYTHING),
        // One replica assigns work to all, and the others fetch what one makes.
        Statement::Configure(_, changes) if changes.iter().any(|change| lifts(replica, change)) => {
            (history.reached_by_alter(replica), MERGES)
        }
        // Later mutations wait behind the one that is killed.
        Statement::KillMutation(..) => {
            (vec![replica], Reach { mutations: true, ..Reach::default() })
        }
        Statement::Configure(..)
        | Statement::Stop(..)
        | Statement::Sync(..)
        | Statement::KillQuery(_)
        | Statement::DisableFailpoint(_)
        | Statement::ListFailpoints
        | Statement::KillExport(_)
        | Statement::Export { .. } => nothing,
    }
}

fn lifts(replica: Replica<'_>, &(setting, value): &(Setting, Option<u64>)) -> bool {
    value.is_none_or(|value| !setting.halts(value, replica.table.engine))
}

pub fn may_release(history: &History, step: &Step) -> bool {
    !reach(history, step).0.is_empty()
}

/// Reads all that `check` needs for these steps, and `also`.
pub async fn read(watch: &Watch, steps: &[&Step], mut also: Vec<(NodeId, Source)>) -> History {
    also.extend(wanted(&watch.history(), steps));
    watch.read_where_up(also).await
}

pub fn wanted(known: &History, steps: &[&Step]) -> Vec<(NodeId, Source)> {
    let mut all = Vec::new();
    let reached: Vec<_> = steps.iter().map(|step| reach(known, step)).collect();
    for (replicas, reach) in &reached {
        for replica in replicas {
            let table = || replica.name().clone();
            let mut sources = vec![
                Source::Tables,
                Source::TableMutations(table()),
                Source::ExpiredParts(table()),
                replica.parts_source(None),
            ];
            if replica.table.engine.is_replicated() {
                sources.push(Source::Entries(table()));
                sources.extend(reach.queued_merges.then(|| Source::Deduplications(table())));
                if reach.unpulled_log {
                    sources
                        .extend([Source::UnpulledLog(table()), Source::UnpulledMutations(table())]);
                }
            }
            all.extend(sources.into_iter().map(|source| (replica.id().clone(), source)));
        }
    }
    all
}

pub fn check(history: &History, remedy: &Remedy, step: &Step) -> Released {
    let mut released = Released::default();
    let (replicas, reach) = reach(history, step);
    for replica in replicas {
        let may_assign = may_assign_merges(history, remedy, step, replica);
        let reach = Reach { new_merges: reach.new_merges && may_assign, ..reach };
        let answers = [
            (
                "Whether it releases a mutation",
                mutations(replica, reach, step, &mut released.risks),
            ),
            ("Whether it releases an OPTIMIZE that removes rows", deduplications(replica, reach)),
            ("Whether it releases a drop", drops(replica, reach)),
            ("Whether it lets a TTL delete data", expired(replica, reach)),
        ];
        for (question, answer) in answers {
            released.dangers.extend(
                answer.unwrap_or_else(|unknown| {
                    vec![Danger::unknown(question, replica.id(), unknown)]
                }),
            );
        }
    }
    released
}

/// False only if every replica is known to have `max_replicated_merges_in_queue = 0` throughout.
fn may_assign_merges(
    history: &History,
    remedy: &Remedy,
    step: &Step,
    replica: Replica<'_>,
) -> bool {
    let changes_it = |peer: Replica<'_>, step: &&Step| {
        let is_it = history.target_of(step).is_some_and(|target| {
            target == peer || (peer.table.shares_settings() && target.name() == peer.name())
        });
        is_it
            && matches!(&step.statement, Statement::Configure(_, changes) if changes.iter().any(|change| change.0 == ASSIGN_NO_MERGES.0))
    };
    history.replica_set(replica).into_iter().any(|peer| {
        let mut changes = remedy
            .steps
            .iter()
            .chain(&remedy.reverts)
            .chain([step])
            .filter(|step| changes_it(peer, step))
            .peekable();
        if changes.peek().is_some() {
            return !changes.all(Step::stops_assigning_merges);
        }
        !(peer.node.tables().is_complete() && peer.is_halted_by(ASSIGN_NO_MERGES.0))
    })
}

fn mutations<'a>(
    replica: Replica<'a>,
    reach: Reach,
    step: &Step,
    risks: &mut Vec<String>,
) -> Result<Vec<Danger>, Unknown<'a>> {
    let (table, mut dangers) = (replica.name(), Vec::new());
    if !reach.mutations {
        return Ok(dangers);
    }
    let mut all: Vec<_> = replica.node.table_mutations(table.clone()).complete()?.iter().collect();
    if reach.unpulled_log && replica.table.engine.is_replicated() {
        all.extend(replica.node.unpulled_mutations(table.clone()).complete()?);
    }
    let knows_none = all.is_empty();
    if let Statement::KillMutation(_, killed) = &step.statement {
        all.retain(|other| (other.id.len(), &other.id) > (killed.len(), killed));
        all.sort_by_key(|other| other.impact.rank());
        // A failing mutation is nobody's brake, and freeing those behind it is what the kill is for.
        let commands = list(all.iter().map(|other| brief(&other.command, 100)));
        risks.extend(
            (!all.is_empty())
                .then(|| format!("The mutations that waited behind it then run: {commands}.")),
        );
        return Ok(dangers);
    }
    for Mutation { id, command, impact, .. } in all {
        let text = format!("It releases mutation {id} of {table}: {}.", brief(command, 300));
        match impact {
            Impact::Harmless => risks.push(text),
            Impact::Changes => dangers.push(Danger::new(text)),
            Impact::Removes => {
                let at_stake = rows(replica, |_| true).map(|rows| {
                    format!(" The table has {} on {}.", count(rows, "row"), replica.id())
                });
                dangers.push(
                    Danger::new(format!("{text}{}", at_stake.unwrap_or_default()))
                        .keyed(text)
                        .removing_data(),
                );
            }
        }
    }
    // A replica that does not pull the log may not have heard of the mutation itself.
    if knows_none
        && waiting(replica, reach)?.iter().any(|entry| entry.kind == EntryType::MutatePart)
    {
        dangers.push(Danger::new(format!(
            "It releases a MUTATE_PART entry of {table} on {}, whose command only its peers show.",
            replica.id()
        )));
    }
    Ok(dangers)
}

fn deduplications<'a>(replica: Replica<'a>, reach: Reach) -> Result<Vec<Danger>, Unknown<'a>> {
    if !reach.queued_merges
        || !waiting(replica, reach)?.iter().any(|entry| entry.kind == EntryType::MergeParts)
    {
        return Ok(Vec::new());
    }
    let merges = replica.node.deduplications(replica.name().clone()).complete()?;
    let danger = |Entry { part, .. }: &Entry| {
        let text = format!(
            "It releases merge {part} of {}, an OPTIMIZE with DEDUPLICATE or CLEANUP, which removes rows.",
            replica.name()
        );
        Danger::new(text).removing_data()
    };
    Ok(merges.iter().map(danger).collect())
}

fn drops<'a>(replica: Replica<'a>, reach: Reach) -> Result<Vec<Danger>, Unknown<'a>> {
    let mut dangers = Vec::new();
    if !reach.queued_drops {
        return Ok(dangers);
    }
    for entry in waiting(replica, reach)? {
        let what = format!(
            "It releases {} {} of {} on {}",
            entry.kind,
            entry.part,
            replica.name(),
            replica.id()
        );
        if matches!(entry.kind, EntryType::Other(_)) {
            dangers
                .push(Danger::new(format!("{what}, a type of entry that chtriage does not know.")));
        } else if entry.kind.is_drop() {
            // The server drops empty parts all the time.
            let lost = rows(replica, |part| entry.part.spans(&part.name))?;
            let danger = Danger::new(format!("{what}, which removes {}.", count(lost, "row")));
            dangers.extend((lost > 0).then(|| danger.keyed(what).removing_data()));
        }
    }
    Ok(dangers)
}

fn expired<'a>(replica: Replica<'a>, reach: Reach) -> Result<Vec<Danger>, Unknown<'a>> {
    if !reach.queued_merges {
        return Ok(Vec::new());
    }
    let (table, node) = (replica.name(), replica.id());
    let mut parts: Vec<_> = replica.node.expired_parts(table.clone()).complete()?.iter().collect();
    if !reach.new_merges && !parts.is_empty() {
        let merges = waiting(replica, reach)?;
        parts.retain(|part| {
            merges
                .iter()
                .any(|entry| entry.kind == EntryType::MergeParts && entry.part.spans(&part.name))
        });
    }
    let rows_in = |is_affected: &dyn Fn(&ExpiredPart) -> bool| {
        parts.iter().filter(|part| is_affected(part)).map(|part| part.rows).sum::<u64>()
    };
    let mut found = vec![
        ("delete rows that are past their TTL".to_string(), rows_in(&|part| part.has_expired_rows)),
        (
            "work out a TTL that was never materialized, and delete the rows that are past it"
                .into(),
            rows_in(&|part| part.is_unmeasured),
        ),
    ];
    let columns: BTreeSet<_> = parts.iter().flat_map(|part| &part.expired_columns).collect();
    for column in columns {
        found.push((
            format!("blank values of column {column} that are past their TTL"),
            rows_in(&|part| part.expired_columns.contains(column)),
        ));
    }
    let danger = |(what, rows): (String, u64)| {
        let text = format!(
            "It releases merges of {table} that {what}: up to {} on {node}.",
            count(rows, "row")
        );
        Danger::new(text).keyed(format!("{table} {} {what}", replica.node.shard)).removing_data()
    };
    Ok(found.into_iter().filter(|&(_, rows)| rows > 0).map(danger).collect())
}

/// The entries in its queue, and in the log that it has yet to pull.
fn waiting<'a>(replica: Replica<'a>, reach: Reach) -> Result<Vec<&'a Entry>, Unknown<'a>> {
    if !replica.table.engine.is_replicated() {
        return Ok(Vec::new());
    }
    let mut entries: Vec<_> =
        replica.node.entries(replica.name().clone()).complete()?.iter().collect();
    if reach.unpulled_log {
        entries.extend(replica.node.unpulled_log(replica.name().clone()).complete()?);
    }
    Ok(entries)
}

fn rows<'a>(replica: Replica<'a>, counts: impl Fn(&Part) -> bool) -> Result<u64, Unknown<'a>> {
    Ok(replica
        .parts(None)
        .complete()?
        .iter()
        .filter(|part| counts(part))
        .map(|part| part.rows)
        .sum())
}
