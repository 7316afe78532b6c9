//! SYSTEM RESTORE REPLICA. It detaches every part. Only the replica that creates the table in
//! Keeper attaches its own again; any other takes what its peers have.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    history::Replica,
    model::{NodeId, Reply, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct RestoreReplica<'s>(pub &'s TableName);

impl Operation for RestoreReplica<'_> {
    fn request(&self) -> Wire {
        Wire::new(
            format!("SYSTEM RESTORE REPLICA {}", quote::table(self.0)),
            Pace::Long,
            Needs::Table,
        )
        .granted("SYSTEM RESTORE REPLICA", self.0)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        // It joins with a peer's queue and mutations, and without that peer's STOP.
        let released = match at.peers().into_iter().find(|peer| !peer.is_seen_read_only()) {
            Some(peer) => Effect::Releases(peer, Waiting::QUEUE),
            None => Effect::Releases(replica, &[Waiting::NewMerges]),
        };
        vec![Effect::Stakes(replica), released]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Replicas])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(!at.is_read_only()?, "it is writable"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            !now.is_read_only()?,
            "it is in Keeper again, and writable",
            "it is still read-only",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}
