//! What is read before a statement and after it. A server answers Ok to many that did nothing.

pub mod after;
pub mod before;
pub mod renames;
mod state;

use std::time::Duration;

use super::guards::export;
use crate::{
    history::History,
    model::{Lock, Statement, Step},
    sources::Source,
    watch::Watch,
};

pub const POLL: Duration = Duration::from_millis(200);
/// How long an effect that should be prompt is waited for.
pub const PROMPT: Duration = Duration::from_secs(10);

/// Reads what tells whether the step is needed and whether it worked, and returns that with the
/// step under the name that its table has now.
pub async fn read_state(watch: &Watch, step: &Step) -> (History, Step) {
    let located = |history: &History| {
        history.target_of(step).map_or_else(|| step.clone(), |replica| step.renamed(replica.name()))
    };
    let mut assumed = located(&watch.history());
    for _ in 0..3 {
        let history = watch
            .read(sources(&assumed.statement).into_iter().map(|source| (step.node.clone(), source)))
            .await;
        let current = located(&history);
        if current == assumed {
            return (history, current);
        }
        assumed = current;
    }
    // Its name will not hold still, so nothing about it counts as read.
    (History::default(), assumed)
}

fn sources(statement: &Statement) -> Vec<Source> {
    let mut sources = match statement {
        Statement::Start(table, Lock::LogPulling) => vec![Source::Peers(table.clone())],
        Statement::Start(_, Lock::DistributedSends) => vec![Source::Distribution],
        Statement::Start(table, _) => vec![
            Source::TableQueue(table.clone()),
            Source::Work,
            Source::Parts(table.clone(), None),
        ],
        Statement::Stop(table, _) | Statement::Sync(table, _) | Statement::Configure(table, _) => {
            vec![Source::TableQueue(table.clone())]
        }
        Statement::KillMutation(table, _) => vec![Source::TableMutations(table.clone())],
        Statement::RestartReplica(_) => vec![Source::Replicas],
        Statement::KillQuery(_) => vec![Source::Processes],
        Statement::DisableFailpoint(_) => vec![Source::Failpoints],
        Statement::ListFailpoints => Vec::new(),
        Statement::KillExport(_) => vec![Source::Exports],
        Statement::Export { replaces, .. } => export::sources(replaces).into(),
    };
    sources.push(Source::Pulse);
    sources.extend(statement.table().map(|_| Source::Tables));
    sources
}
