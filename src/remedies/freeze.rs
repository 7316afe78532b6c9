//! Ending a freeze.

use super::steps::{configure, once_where_shared, step, sync, target};
use crate::{
    diagnosis::{freezes::own_freeze, stop_on},
    history::Replica,
    model::{Approach, Lock, Remedy, Setting, Statement, Step, text::list},
};

const DELIBERATE: &str =
    "Merges may be disabled on purpose. Once they run, parts merge and get new names.";

pub fn reset_settings(replicas: &[Replica<'_>]) -> Remedy {
    let summary = "Reset the table's own settings that disable merges.";
    let remedy = Remedy::new(target(replicas), summary).steps(resets(replicas)).risk(DELIBERATE);
    with_settings_risks(remedy, replicas)
}

pub fn lift_freeze(replicas: &[Replica<'_>]) -> Remedy {
    let start = |&replica: &Replica<'_>| {
        let start =
            step(replica, Statement::Start(replica.name().clone(), Lock::Merges), "let it merge");
        match stop_on(replica, Lock::Merges) {
            Some(_) => start.lasting(Statement::Stop(replica.name().clone(), Lock::Merges)),
            None => start,
        }
    };
    let replicated = replicas.iter().filter(|replica| replica.table.engine.is_replicated());
    let remedy = Remedy::new(
        target(replicas),
        "Enable merges on every replica, and leave them enabled. `act restore` can undo it.",
    )
    .approach(Approach::Lift)
    .steps(resets(replicas))
    .steps(replicas.iter().map(start))
    .steps(replicated.map(|&replica| sync(replica)))
    .risk(DELIBERATE);
    with_settings_risks(remedy, replicas)
}

fn resets(replicas: &[Replica<'_>]) -> Vec<Step> {
    once_where_shared(replicas.iter().filter_map(|&replica| {
        let changes: Vec<_> =
            own_freeze(replica).into_iter().map(|setting| (setting, None)).collect();
        let (change, undo) = (!changes.is_empty()).then(|| configure(replica, changes))?;
        Some((replica, step(replica, change, "go back to the server's own values").lasting(undo)))
    }))
}

fn with_settings_risks(mut remedy: Remedy, replicas: &[Replica<'_>]) -> Remedy {
    for setting in Setting::FREEZE {
        let halts = |replica: &&Replica<'_>| {
            replica
                .server_default(setting)
                .is_some_and(|value| setting.halts(value, replica.table.engine))
        };
        let nodes = list(replicas.iter().filter(halts).map(|replica| replica.id()));
        if !nodes.is_empty() {
            remedy = remedy.risk(format!(
                "The server config of {nodes} sets {setting} too, so merges stay disabled."
            ));
        }
    }
    if replicas.iter().any(|replica| replica.table.shares_settings()) {
        remedy = remedy.risk("Here one ALTER reaches every replica, so it is sent once.");
    }
    remedy
}
