//! SYSTEM STOP, which is only ever sent to put a lock back.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    diagnosis::stop_on,
    history::Replica,
    model::{ASSIGN_NO_MERGES, Finish, Lock, NodeId, Reply, Statement, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct Stop<'s>(pub &'s TableName, pub Lock);

impl Operation for Stop<'_> {
    fn request(&self) -> Wire {
        let Self(table, lock) = self;
        Wire::new(format!("SYSTEM STOP {lock} {}", quote::table(table)), Pace::Prompt, Needs::Table)
            .granted(&format!("SYSTEM {lock}"), table)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::TableQueue(self.0.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let Some(start) = at.undoing else { return Ok(Ready::Send) };
        if at.node()?.pulse().complete()?.restarted_since(&start.server) {
            return Ok(Ready::Needless("the server has restarted, which ends any STOP".into()));
        }
        let keeps_a_freeze = at.remedy.finish == Finish::CompareParts;
        if keeps_a_freeze && !at.replica()?.is_halted_by(ASSIGN_NO_MERGES.0) {
            let why = "someone else has reset the merge settings, and a STOP would deadlock the next merge";
            return Ok(Ready::Needless(why.into()));
        }
        Ok(match at.queued()?.find(|entry| self.1.holds(entry)) {
            Some(entry) => {
                Ready::Refused(format!("{entry} is queued, and a STOP would deadlock it"))
            }
            None => Ready::Send,
        })
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        _: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::unverifiable("ClickHouse does not show whether a STOP is in force"))
    }

    fn recovery(&self, before: Option<Replica<'_>>) -> Recovery {
        match before.and_then(|replica| stop_on(replica, self.1)) {
            Some(_) => Recovery::NothingToUndo,
            None => Recovery::Undo(Statement::Start(self.0.clone(), self.1)),
        }
    }
}
