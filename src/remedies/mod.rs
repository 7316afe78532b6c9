//! Turns a cure into its steps, each with its undo. Nothing here does IO.

mod drain;
mod export;
mod freeze;
mod kill;
mod restore;
mod single;
mod steps;

pub use restore::drain_before_freezing;

use crate::{
    diagnosis::{Cure, Finding},
    history::History,
    model::Remedy,
};

/// The recommended one first.
pub fn of_finding(finding: &Finding) -> Vec<Remedy> {
    finding.cures().iter().map(|cure| build(finding.history(), cure)).collect()
}

pub fn build(history: &History, cure: &Cure<'_>) -> Remedy {
    let remedy = match cure {
        Cure::Start(lock, replicas) => single::start(*lock, replicas),
        Cure::Sync(mode, replicas) => single::sync(*mode, replicas),
        Cure::RestartReplica(replicas) => single::restart_replica(replicas),
        Cure::ResetSettings(replicas) => freeze::reset_settings(replicas),
        Cure::LiftFreeze(replicas) => freeze::lift_freeze(replicas),
        Cure::DrainKeepFreeze(sets) => drain::keep_freeze(sets),
        Cure::LetOneReplicaMerge(sets) => drain::let_one_merge(sets),
        Cure::KillMutations(mutations) => kill::mutations(mutations),
        Cure::KillQuery(queries) => kill::query(queries),
        Cure::DisableFailpoint(name, nodes) => single::disable_failpoint(name, nodes),
        Cure::ListFailpoints(nodes) => single::list_failpoints(nodes),
        Cure::KillExport(export) => export::kill_export(export),
        Cure::ReExport(export) => export::re_export(export),
        Cure::Restore(run) => restore::restore(history, run),
        Cure::Keep(run) => restore::keep(run),
    };
    Remedy { name: cure.name(), ..remedy }
}
