//! KILL EXPORT PARTITION.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{ExportKey, ExportStatus, Generation, NodeId, Outcome, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct KillExport<'s>(pub &'s ExportKey);

impl Operation for KillExport<'_> {
    fn request(&self) -> Wire {
        let sql = format!(
            "KILL EXPORT PARTITION WHERE transaction_id = {}",
            quote::literal(&self.0.transaction)
        );
        Wire::new(sql, Pace::Lagging, Needs::Table)
            .granted("ALTER EXPORT PARTITION", &self.0.source)
            .granted("INSERT", &self.0.destination)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let exports = at.history.node(&at.step.node).and_then(|node| node.exports().last_known());
        if exports.is_some_and(|exports| !exports.generation.has_known_statements()) {
            return vec![Effect::Refusal(Generation::BY_HAND.into())];
        }
        Vec::new()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Exports])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let has_ended = self.status(at)?.is_some_and(|status| *status != ExportStatus::Pending);
        Ok(Ready::unless(has_ended, "the task has ended already"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(match reply.map(|reply| reply.kill_status.as_deref()) {
            None | Some(Some("waiting")) => {
                let is_killed = self.status(now)? == Some(&ExportStatus::Killed);
                Reached::done_if(is_killed, "the task is KILLED", "the task does not show KILLED")
            }
            Some(Some("cant_cancel")) => Reached::failed(
                "cant_cancel: the task has ended, or a commit is running; try again in a minute",
            ),
            Some(status) => {
                let status = status.unwrap_or("nothing matched");
                Reached::Final(Outcome::NoEffect(format!("the server killed no task ({status})")))
            }
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl KillExport<'_> {
    pub fn status<'a>(&self, at: At<'a>) -> Result<Option<&'a ExportStatus>, Unknown<'a>> {
        let tasks = at.node()?.export_tasks().complete()?;
        Ok(tasks.iter().find(|task| task.key == *self.0).map(|task| &task.status))
    }
}
