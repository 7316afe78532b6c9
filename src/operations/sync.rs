//! SYSTEM SYNC REPLICA. Only its own timeout ends one that hangs: not KILL QUERY, nor a closed connection.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{NodeId, Reply, SyncMode, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct SyncReplica<'s>(pub &'s TableName, pub SyncMode);

impl Operation for SyncReplica<'_> {
    fn request(&self) -> Wire {
        let mut sql = format!("SYSTEM SYNC REPLICA {}", quote::table(self.0));
        if self.1 != SyncMode::Default {
            sql += &format!(" {}", self.1).to_uppercase();
        }
        Wire::new(sql, Pace::Waits, Needs::WritableTable)
            .granted("SYSTEM SYNC REPLICA", self.0)
            .bound_by("receive_timeout")
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        at.last_known().into_iter().map(|replica| Effect::Awaits(replica, self.1)).collect()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::TableQueue(self.0.clone())])
    }

    fn precondition<'a>(&self, _: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let awaited: Vec<_> = before
            .queued()?
            .filter(|entry| self.1.waits_for(&entry.kind))
            .map(|entry| &entry.name)
            .collect();
        Ok(match now.queued()?.find(|entry| awaited.contains(&&entry.name)) {
            Some(entry) => Reached::not_yet(format!("{entry} is still queued")),
            None if self.1 == SyncMode::Lightweight => {
                Reached::done("no fetch or drop is left; queued merges stay")
            }
            None => Reached::done("its queue has drained"),
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}
