//! A statement can name its table only by name, and a woken migration may swap that name at any
//! moment. So a run lets the migration go first, and checks afterwards where each statement landed.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use super::{POLL, PROMPT, state, state::has_values};
use crate::{
    diagnosis::stop_on,
    history::{History, Replica},
    model::{QueryKind, Setting, Statement, Step},
    sources::Source,
    watch::Watch,
};

/// An `ON CLUSTER` client hears of its task's end up to a second late.
const QUIET: Duration = Duration::from_millis(2000);

/// Whether another client's sync waits on any table of these steps.
pub async fn is_awaited(watch: &Watch, steps: &[Step]) -> bool {
    let history = read_names(watch, steps).await;
    replicas(&history, steps).any(Replica::is_seen_awaited)
}

/// Returns once the tables' names have held still for a while, with no RENAME under way.
pub async fn until_names_hold_still(watch: &Watch, steps: &[Step]) {
    let (began, mut changed, mut names) = (Instant::now(), Instant::now(), Vec::new());
    while changed.elapsed() < QUIET && began.elapsed() < PROMPT {
        let history = read_names(watch, steps).await;
        let now: Vec<_> = steps
            .iter()
            .map(|step| history.target_of(step).map(|replica| replica.name().clone()))
            .collect();
        let mut running =
            replicas(&history, steps).flat_map(|replica| replica.node.processes().fresh_rows());
        if now != names || running.any(|process| matches!(process.query.kind, QueryKind::Rename(_)))
        {
            (names, changed) = (now, Instant::now());
        }
        tokio::time::sleep(POLL).await;
    }
}

fn replicas<'a>(history: &'a History, steps: &[Step]) -> impl Iterator<Item = Replica<'a>> {
    steps
        .iter()
        .filter_map(|step| history.target_of(step))
        .flat_map(|replica| history.tables_named(replica.name()))
}

async fn read_names(watch: &Watch, steps: &[Step]) -> History {
    let known = watch.history();
    let nodes: BTreeSet<_> = replicas(&known, steps).map(Replica::id).collect();
    let wanted: Vec<_> = nodes
        .into_iter()
        .flat_map(|node| [Source::Tables, Source::Processes].map(|source| (node.clone(), source)))
        .collect();
    watch.read_where_up(wanted).await
}

/// Where a statement landed.
pub enum Landing {
    /// Its name meant the same table before and after.
    OnTarget,
    /// The name changed hands meanwhile. The step puts the other table back as it was, if need be.
    InDoubt(Option<Box<Step>>),
    /// The names could not be read afterwards, for this reason.
    Unseen(String),
}

pub fn landing(sent: &Step, before: &History, now: &History) -> Landing {
    let Some(name) =
        sent.statement.table().filter(|_| !matches!(sent.statement, Statement::Sync(..)))
    else {
        return Landing::OnTarget;
    };
    let target = match state::target(now, sent) {
        Ok(target) => target,
        Err(unknown) => return Landing::Unseen(format!("cannot read {unknown}")),
    };
    if target.is_some_and(|target| target.name() == name) {
        return Landing::OnTarget;
    }
    // The target may have been swapped out and dropped at once.
    let Some(other) = now.node(&sent.node).and_then(|node| node.replica(name)) else {
        return if target.is_some() { Landing::InDoubt(None) } else { Landing::OnTarget };
    };
    let mut repair = Step {
        table_id: other.table.id(),
        ..Step::new(
            &sent.node,
            sent.statement.clone(),
            "repair the table that took its name meanwhile",
        )
    };
    let earlier = before.target_of(&repair);
    let was_stopped = |lock| earlier.is_some_and(|earlier| stop_on(earlier, lock).is_some());
    repair.statement = match &sent.statement {
        Statement::Configure(_, changes)
            if target.is_some_and(|target| has_values(target, changes)) =>
        {
            return Landing::OnTarget;
        }
        Statement::Configure(_, changes) => {
            let old = |&(setting, _): &(Setting, Option<u64>)| {
                (
                    setting,
                    earlier.and_then(|earlier| earlier.table.overrides.get(&setting).copied()),
                )
            };
            Statement::Configure(name.clone(), changes.iter().map(old).collect())
        }
        Statement::Stop(_, lock) if !was_stopped(*lock) => Statement::Start(name.clone(), *lock),
        Statement::Start(_, lock) if was_stopped(*lock) => Statement::Stop(name.clone(), *lock),
        Statement::Stop(..)
        | Statement::Start(..)
        | Statement::Sync(..)
        | Statement::KillMutation(..)
        | Statement::RestartReplica(_)
        | Statement::KillQuery(_)
        | Statement::DisableFailpoint(_)
        | Statement::ListFailpoints
        | Statement::KillExport(_)
        | Statement::Export { .. } => return Landing::InDoubt(None),
    };
    Landing::InDoubt(Some(repair.into()))
}
