//! SYSTEM RESTART REPLICA of a replica that Keeper no longer lists. It loads every part, and runs nothing.

use super::{
    At, Effect, Operation, Pace, Reached, Ready, Recovery, Wire, restart_replica::RestartReplica,
};
use crate::{
    history::Replica,
    model::{NodeId, Reply, TableName, Unknown},
    sources::Source,
};

pub struct RestartUnregistered<'s>(pub &'s TableName);

impl Operation for RestartUnregistered<'_> {
    fn request(&self) -> Wire {
        Wire { pace: Pace::Long, ..RestartReplica(self.0).request() }
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Replicas, Source::Peers(self.0.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        if !at.is_read_only()? {
            return Ok(Ready::Needless("it is writable".into()));
        }
        at.node()?.peers(self.0.clone()).complete()?;
        if !at.replica()?.is_seen_unregistered() {
            return Ok(Ready::Refused("Keeper still lists this replica".into()));
        }
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let is_back = now.target()?.is_some();
        Ok(Reached::done_if(
            is_back,
            "it has loaded its parts, and waits to be restored",
            "the table has not come back",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}
