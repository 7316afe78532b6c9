//! SYSTEM RESTART REPLICA, which drops every STOP lock of the table.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    history::Replica,
    model::{NodeId, Reply, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct RestartReplica<'s>(pub &'s TableName);

impl Operation for RestartReplica<'_> {
    fn request(&self) -> Wire {
        Wire::new(
            format!("SYSTEM RESTART REPLICA {}", quote::table(self.0)),
            Pace::Prompt,
            Needs::Table,
        )
        .granted("SYSTEM RESTART REPLICA", self.0)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        let risk = "It loads the table's parts again. If too many of them are broken, the table stays detached on that node.";
        vec![Effect::Releases(replica, Waiting::EVERYTHING), Effect::Risk(risk.into())]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Replicas])
    }

    fn precondition<'a>(&self, _: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            !now.is_read_only()?,
            "the replica is back, and writable",
            "the replica is read-only",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}
