//! Where a cure can harm, or hang.

use super::{replica_of, touched};
use crate::{
    actions::Plan,
    diagnosis::{Verdict, stop_on},
    model::{
        Approach, Engine, Finding, History, Kind, Lock, NodeId, Reading, Remedy, Replica, Setting,
        Source, Statement, Step, SyncMode, text::brief,
    },
    watch::Snapshot,
};

pub fn needs(history: &History, remedy: &Remedy) -> Vec<(NodeId, Source)> {
    let mut wanted = Vec::new();
    for replica in touched(history, remedy) {
        let table = || replica.name().clone();
        let ask = |source| (replica.id().clone(), source);
        wanted.extend(
            remedy
                .steps
                .iter()
                .any(|step| thaws(&step.statement))
                .then(|| ask(Source::ExpiredParts(table()))),
        );
        wanted.extend(replica.has_unlisted_entries().then(|| ask(Source::Entries(table()))));
        wanted.extend(
            (remedy.approach != Approach::Plain && replica.table.registration.is_some())
                .then(|| ask(Source::Peers(table()))),
        );
        wanted.extend((remedy.approach == Approach::Lift).then(|| ask(Source::PartReads(table()))));
    }
    wanted
}

pub fn check(snapshot: &Snapshot, details: &History, plan: &mut Plan) {
    let Plan { remedy, dangers, refusals, .. } = plan;
    for step in &remedy.steps {
        let Some(replica) = replica_of(details, step) else { continue };
        if thaws(&step.statement) {
            // A changed setting lets this replica assign work to all of them.
            let reach = if matches!(step.statement, Statement::Configure(..)) {
                details.replica_set(replica)
            } else {
                vec![replica]
            };
            dangers
                .extend(reach.into_iter().flat_map(|replica| released(replica, &step.statement)));
        }
        dangers.extend(
            expiring(details, replica, step).filter(|_| remedy.approach != Approach::Drain),
        );
        if lifts_pin(&step.statement) {
            let set = details.replica_set(replica);
            if matches!(remedy.approach, Approach::Restore(_))
                && set.iter().any(|&peer| {
                    stop_on(peer, Lock::Merges).is_some()
                        || peer.is_halted_by(Setting::AlwaysFetchMergedPart)
                })
            {
                dangers.push(format!("{} would assign merges again while its shard stays frozen, which deadlocks the table.", step.node));
            }
            if remedy.approach == Approach::Plain && replica.is_awaited() {
                remedy.risks.push(format!("Another client's sync waits on {}. Once no STOP holds it, it resumes while its parts merge away.", step.node));
            }
        }
        match step.statement {
            Statement::Sync(_, mode) => {
                dangers.extend(predicted_hang(snapshot, remedy, step, mode))
            }
            Statement::Configure(..) if step.is_temporary() && replica.table.shares_settings() => {
                remedy.risks.push(
                    "Here one ALTER reaches every replica, so each may make the part itself."
                        .into(),
                );
            }
            _ => {}
        }
    }
    if remedy.approach == Approach::Lift {
        dangers.extend(touched(details, remedy).into_iter().flat_map(migration_at_work));
        remedy.risks.push(
            "A read by _part that ended in the last few seconds is not in query_log yet.".into(),
        );
    }
    if remedy.approach == Approach::Drain {
        let unread = touched(details, remedy)
            .into_iter()
            .filter(|replica| replica.node.current(&Source::Queue).is_none());
        refusals
            .extend(unread.map(|replica| format!("The queue of {} cannot be read.", replica.id())));
    }
}

/// Whether the statement can set a held mutation or TTL merge going.
fn thaws(statement: &Statement) -> bool {
    match statement {
        Statement::Start(_, lock) => {
            matches!(lock, Lock::Merges | Lock::TtlMerges | Lock::Queues | Lock::LogPulling)
        }
        Statement::Configure(_, changes) => changes.iter().any(|&(setting, value)| {
            value.is_none_or(|value| {
                !setting.halts(value, Engine::Replicated) && !setting.halts(value, Engine::Shared)
            })
        }),
        Statement::RestartReplica(_) => true,
        _ => false,
    }
}

fn lifts_pin(statement: &Statement) -> bool {
    let lifts = |&(setting, value): &(Setting, Option<u64>)| {
        setting == Setting::MaxReplicatedMergesInQueue && value != Some(0)
    };
    matches!(statement, Statement::Configure(_, changes) if changes.iter().any(lifts))
}

/// TTL merges that no queue shows yet: a plain table has none, and a frozen one assigns none.
fn expiring(history: &History, replica: Replica<'_>, step: &Step) -> Option<String> {
    let is_pinned = history
        .replica_set(replica)
        .iter()
        .all(|peer| peer.is_halted_by(Setting::MaxReplicatedMergesInQueue));
    let lets_assign = lifts_pin(&step.statement)
        || (matches!(step.statement, Statement::Start(_, Lock::Merges)) && !is_pinned);
    let Reading::Parts(expired) =
        replica.node.current(&Source::ExpiredParts(replica.name().clone()))?
    else {
        return None;
    };
    (lets_assign && !expired.is_empty()).then(|| {
        format!(
            "It releases TTL merges of {}: rows that are past their TTL will be deleted.",
            replica.name()
        )
    })
}

/// STOP MERGES is also the emergency brake for a mistaken DELETE.
fn released(replica: Replica<'_>, statement: &Statement) -> Vec<String> {
    let is_restart = matches!(statement, Statement::RestartReplica(_));
    if is_restart
        && [Lock::Merges, Lock::Queues].into_iter().all(|lock| stop_on(replica, lock).is_none())
    {
        return Vec::new();
    }
    let table = replica.name();
    if let Some(error) = replica.node.error(&Source::Mutations) {
        return vec![format!(
            "The mutations that it would release on {} cannot be read: {error}.",
            replica.id()
        )];
    }
    // Deleting expired rows is all that START TTL MERGES is asked for.
    if matches!(statement, Statement::Start(_, Lock::TtlMerges)) {
        return Vec::new();
    }
    let mutations = replica.mutations().iter().map(|mutation| {
        format!(
            "It releases mutation {} of {table}: {}.",
            mutation.id,
            brief(&mutation.command, 300)
        )
    });
    let ttl_merges = replica.entries().filter(|entry| entry.is_ttl && !entry.executing).take(5);
    mutations
        .chain(ttl_merges.map(|entry| {
            format!("It releases a TTL merge of {table}, which deletes rows: {}.", entry.part)
        }))
        .collect()
}

/// A migration resumes the moment its sync returns, and then copies parts by name.
fn migration_at_work(replica: Replica<'_>) -> Vec<String> {
    let (node, id) = (replica.node, replica.id());
    let waiting = replica.is_awaited().then(|| {
        format!("Another client's sync waits on {id}. It would resume at once, while its parts merge away; drain-keep-freeze does not do that.")
    });
    let source = Source::PartReads(replica.name().clone());
    let reading = match node.current(&source) {
        Some(Reading::Log(reads)) if reads.is_empty() => None,
        Some(Reading::Log(_)) => Some(format!(
            "A query on {id} reads this table by _part, now or in the last 15 minutes. Merges would take its parts away."
        )),
        _ => node.error(&source).map(|error| {
            format!("Whether anything on {id} reads this table by _part cannot be told: {error}.")
        }),
    };
    let unseen = node
        .error(&Source::Processes)
        .map(|error| format!("Whether a sync waits on {id} cannot be told: {error}."));
    waiting.into_iter().chain(reading).chain(unseen).collect()
}

fn predicted_hang(
    snapshot: &Snapshot,
    remedy: &Remedy,
    step: &Step,
    mode: SyncMode,
) -> Option<String> {
    let Snapshot { history, diagnosis, .. } = snapshot;
    let replica = replica_of(history, step)?;
    let fetches_for_good = |peer: &Replica<'_>| {
        peer.server_default(Setting::AlwaysFetchMergedPart).is_some_and(|value| value != 0)
    };
    let only_resets = remedy.steps.iter().all(|step| !matches!(&step.statement, Statement::Configure(_, changes) if changes.iter().any(|(_, value)| value.is_some())));
    let cures_freeze = match remedy.approach {
        Approach::Drain => true,
        Approach::Lift => {
            !(only_resets && history.replica_set(replica).iter().all(fetches_for_good))
        }
        _ => false,
    };
    let hang = |blocker: String, finding: Option<&Finding>| {
        let instead = match finding.and_then(|finding| Some((finding, finding.remedies.first()?))) {
            Some((finding, cure)) => {
                format!("Run `chtriage fix {}` ({}) instead.", finding.id, cure.name)
            }
            None => "Deal with that first; `chtriage check` says how.".into(),
        };
        format!("A {mode} sync on {} is bound to hang: {blocker}. {instead}", step.node)
    };
    let mut stuck = diagnosis
        .entries
        .iter()
        .filter(|report| report.node == step.node && report.verdict == Verdict::Stuck);
    let blocked = stuck.find_map(|report| {
        let ((_, table, entry), (kind, id)) = (report.resolve(history)?, report.cause.as_ref()?);
        let is_cured =
            cures_freeze && matches!(kind, Kind::MergeFreezeDeadlock | Kind::MergesStopped);
        (table == replica.name() && mode.waits_for(&entry.kind) && !is_cured).then(|| {
            hang(format!("{} ({entry}) is stuck, as {kind}", entry.name), diagnosis.finding(id))
        })
    });
    blocked.or_else(|| {
        let is_here = |finding: &&Finding| {
            finding.nodes.contains(&step.node)
                && finding.table.as_ref().is_none_or(|table| table == replica.name())
        };
        let stopped = diagnosis
            .findings
            .iter()
            .filter(is_here)
            .find(|finding| finding.kind == Kind::LogPullingStopped)?;
        Some(hang("it does not pull the log".into(), Some(stopped)))
    })
}
