//! What a finding recommends, or an operator orders. `remedies` turns one into steps.

use super::exports::ExportReport;
use crate::{
    history::{NodeHistory, Replica},
    model::{FailpointName, Lock, Mutation, NodeId, Process, Run, SyncMode},
};

#[derive(Clone, Debug)]
pub enum Cure<'a> {
    Start(Lock, Vec<Replica<'a>>),
    Sync(SyncMode, Vec<Replica<'a>>),
    RestartReplica(Vec<Replica<'a>>),
    ResetSettings(Vec<Replica<'a>>),
    LiftFreeze(Vec<Replica<'a>>),
    /// The replicas of each shard that holds a blocked entry.
    DrainKeepFreeze(Vec<Vec<Replica<'a>>>),
    LetOneReplicaMerge(Vec<Vec<Replica<'a>>>),
    KillMutations(Vec<(Replica<'a>, &'a Mutation)>),
    KillQuery(Vec<(&'a NodeHistory, &'a Process)>),
    DisableFailpoint(FailpointName, Vec<NodeId>),
    ListFailpoints(Vec<NodeId>),
    KillExport(&'a ExportReport),
    ReExport(&'a ExportReport),
    Restore(&'a Run),
    Keep(&'a Run),
}

impl Cure<'_> {
    /// As `--remedy` takes it.
    pub fn name(&self) -> String {
        match self {
            Self::Start(lock, _) => {
                format!("start-{}", lock.to_string().to_lowercase().replace(' ', "-"))
            }
            Self::Sync(mode, _) => format!("sync-{mode}"),
            Self::RestartReplica(_) => "restart-replica".into(),
            Self::ResetSettings(_) => "reset-settings".into(),
            Self::LiftFreeze(_) => "lift-freeze".into(),
            Self::DrainKeepFreeze(_) => "drain-keep-freeze".into(),
            Self::LetOneReplicaMerge(_) => "let-one-replica-merge".into(),
            Self::KillMutations(_) => "kill-mutation".into(),
            Self::KillQuery(_) => "kill-query".into(),
            Self::DisableFailpoint(..) => "disable-failpoint".into(),
            Self::ListFailpoints(_) => "list-failpoints".into(),
            Self::KillExport(_) => "kill-export".into(),
            Self::ReExport(_) => "kill-then-re-export".into(),
            Self::Restore(_) => "restore".into(),
            Self::Keep(_) => "keep".into(),
        }
    }
}
