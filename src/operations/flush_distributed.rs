//! SYSTEM FLUSH DISTRIBUTED. A damaged file is set aside, and the next flush succeeds without its rows.

use itertools::Itertools;

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{Danger, NodeId, Outcome, Reply, TableName, Unknown, text::count},
    sources::{Source, distribution::SendQueue},
    sql::quote,
};

pub struct FlushDistributed<'s> {
    pub table: &'s TableName,
    /// Limits, each of which is sent as 0.
    pub lifted: &'s [String],
}

impl Operation for FlushDistributed<'_> {
    fn request(&self) -> Wire {
        let mut sql = format!("SYSTEM FLUSH DISTRIBUTED {}", quote::table(self.table));
        if !self.lifted.is_empty() {
            sql += &format!(
                " SETTINGS {}",
                self.lifted.iter().map(|limit| format!("{} = 0", quote::word(limit))).join(", ")
            );
        }
        Wire::new(sql, Pace::Long, Needs::Table).granted("SYSTEM FLUSH DISTRIBUTED", self.table)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let (table, node) = (self.table, &at.step.node);
        let mut effects = vec![Effect::Needs((node.clone(), Source::Distribution))];
        match self.queues(at) {
            Ok(queues) if queues.iter().any(|queue| queue.is_blocked) => effects.push(Effect::Danger(Danger::new(format!(
                "STOP DISTRIBUTED SENDS holds the files of {table} on {node}, and a flush sends them all the same."
            )))),
            Ok(_) => {}
            Err(unknown) => {
                effects.push(Effect::Danger(Danger::unknown(&format!("Whether a STOP holds the files of {table}"), node, unknown)));
            }
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Distribution])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.total(at, |queue| queue.files)? == 0, "no file waits"))
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let broken = |at| self.total(at, |queue| queue.broken_files);
        let set_aside = broken(now)?.saturating_sub(broken(before)?);
        if set_aside > 0 {
            let files = count(set_aside, "damaged file");
            return Ok(Reached::failed(format!(
                "the server has set {files} aside in the table's `broken` folder, and never sends those rows"
            )));
        }
        // Inserts may go on adding files.
        let began = before.node()?.clock();
        let has_failed_since = self.queues(now)?.iter().any(|queue| queue.exception_time > began);
        let (waited, waiting) =
            (self.total(before, |queue| queue.files)?, self.total(now, |queue| queue.files)?);
        if waiting == 0 || (reply.is_some() && !has_failed_since) {
            return Ok(Reached::done(format!(
                "it has sent {}, and set none aside",
                count(waited, "file")
            )));
        }
        Ok(Reached::Final(Outcome::NoEffect(format!(
            "it has yet to send {}",
            count(waiting, "file")
        ))))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl FlushDistributed<'_> {
    fn queues<'a>(&self, at: At<'a>) -> Result<Vec<&'a SendQueue>, Unknown<'a>> {
        Ok(at
            .node()?
            .distribution()
            .complete()?
            .iter()
            .filter(|queue| queue.table == *self.table)
            .collect())
    }

    fn total<'a>(&self, at: At<'a>, of: fn(&SendQueue) -> u64) -> Result<u64, Unknown<'a>> {
        Ok(self.queues(at)?.into_iter().map(of).sum())
    }
}
