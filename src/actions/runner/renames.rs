//! A statement can name its table only by name, and a woken migration may swap that name at any
//! moment. So a run lets the migration go first, and checks afterwards where each statement landed.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use crate::{
    actions::evidence::{POLL, PROMPT},
    history::{History, Replica},
    model::{Outcome, QueryKind, Step},
    operations,
    operations::{At, Pace, Reached, Recovery},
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

pub fn landing(before: At<'_>, now: At<'_>) -> Landing {
    let (sent, operation) = (before.step, operations::of(&before.step.statement));
    let Some(name) = sent.statement.table() else { return Landing::OnTarget };
    if operation.request().pace == Pace::Waits {
        return Landing::OnTarget;
    }
    let target = match now.target() {
        Ok(target) => target,
        Err(unknown) => return Landing::Unseen(format!("cannot read {unknown}")),
    };
    if target.is_some_and(|target| target.name() == name) {
        return Landing::OnTarget;
    }
    // The target may have been swapped out and dropped at once.
    let Some(other) = now.history.node(&sent.node).and_then(|node| node.replica(name)) else {
        return if target.is_some() { Landing::InDoubt(None) } else { Landing::OnTarget };
    };
    // Settings show on the table that has taken them. What a lock held back may move for any reason.
    let is_reached =
        matches!(operation.postcondition(before, now, None), Ok(Reached::Final(Outcome::Done(_))));
    if is_reached && operation.request().is_queued_as_ddl() {
        return Landing::OnTarget;
    }
    let purpose = "repair the table that took its name meanwhile";
    let repair = Step {
        table_id: other.table.id(),
        ..Step::new(&sent.node, sent.statement.clone(), purpose)
    };
    match operation.recovery(before.history.target_of(&repair)) {
        Recovery::Undo(statement) => Landing::InDoubt(Some(Step { statement, ..repair }.into())),
        Recovery::NothingToUndo | Recovery::ForwardOnly => Landing::InDoubt(None),
    }
}
