//! ALTER TABLE … MODIFY SETTING and RESET SETTING.

use itertools::Itertools;

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    history::Replica,
    model::{Attempt, EntryType, NodeId, Outcome, Reply, Setting, Statement, TableName, Unknown},
    sources::Source,
    sql::quote,
};

type Change = (Setting, Option<u64>);

pub struct Configure<'s>(pub &'s TableName, pub &'s [Change]);

impl Operation for Configure<'_> {
    fn request(&self) -> Wire {
        let (mut modified, mut reset) = (Vec::new(), Vec::new());
        for (setting, value) in self.1 {
            match value {
                Some(value) => modified.push(format!("{setting} = {value}")),
                None => reset.push(setting.to_string()),
            }
        }
        let commands = [("MODIFY", modified), ("RESET", reset)]
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(verb, items)| format!("{verb} SETTING {}", items.join(", ")))
            .join(", ");
        Wire::new(
            format!("ALTER TABLE {} {commands}", quote::table(self.0)),
            Pace::Prompt,
            Needs::WritableTable,
        )
        .granted("ALTER SETTINGS", self.0)
        .queued_as_ddl()
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        let halts = |&(setting, value): &Change| {
            value.is_some_and(|value| setting.halts(value, replica.table.engine))
        };
        if self.1.iter().all(halts) {
            return Vec::new();
        }
        // One replica assigns work to all, and the others fetch what one makes.
        let reached = at.history.reached_by_alter(replica).into_iter();
        reached
            .flat_map(|peer| [Effect::LiftsFreeze(peer), Effect::Releases(peer, Waiting::MERGES)])
            .collect()
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::TableQueue(self.0.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let replica = at.replica()?;
        if has_values(replica, self.1) {
            // In a Replicated database the change may still be queued, and its undo queues behind it.
            let is_in_doubt =
                |done: &Attempt| matches!(done.outcome, None | Some(Outcome::Unknown(_)));
            let may_yet_change =
                replica.table.shares_settings() && at.undoing.is_some_and(is_in_doubt);
            return Ok(Ready::unless(!may_yet_change, "it has these values already"));
        }
        let Some(done) = at.undoing else { return Ok(Ready::Send) };

        // A value goes back only if it is still the one that was written.
        let mut old = self.1.to_vec();
        old.retain(|&(setting, _)| {
            done.step.sets(setting).is_some_and(|ours| has_values(replica, &[(setting, ours)]))
        });
        if old.is_empty() {
            return Ok(Ready::Needless(
                "someone else has changed it since, so it is left as it is".into(),
            ));
        }
        if at.step.stops_assigning_merges()
            && let Some(merge) = at.queued()?.find(|entry| entry.kind == EntryType::MergeParts)
        {
            return Ok(Ready::Refused(format!(
                "{merge} is queued, and these settings would deadlock it"
            )));
        }
        Ok(Ready::Instead(Statement::Configure(self.0.clone(), old)))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            has_values(now.replica()?, self.1),
            "the table has the new values",
            "the table has its old values",
        ))
    }

    fn recovery(&self, before: Option<Replica<'_>>) -> Recovery {
        let old = |&(setting, _): &Change| {
            (setting, before.and_then(|replica| replica.table.overrides.get(&setting).copied()))
        };
        Recovery::Undo(Statement::Configure(self.0.clone(), self.1.iter().map(old).collect()))
    }
}

fn has_values(replica: Replica<'_>, values: &[Change]) -> bool {
    values.iter().all(|(setting, value)| replica.table.overrides.get(setting) == value.as_ref())
}
