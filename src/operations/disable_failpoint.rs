//! SYSTEM DISABLE FAILPOINT.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    history::Replica,
    model::{Danger, FailpointName, NodeId, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct DisableFailpoint<'s>(pub &'s FailpointName);

impl Operation for DisableFailpoint<'_> {
    fn request(&self) -> Wire {
        Wire::new(
            format!("SYSTEM DISABLE FAILPOINT {}", quote::word(self.0)),
            Pace::Prompt,
            Needs::Nothing,
        )
        .granted_on("SYSTEM FAILPOINT", "*.*")
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(node) = at.history.node(&at.step.node) else { return Vec::new() };
        // Those of exports hold back nothing else. What any other holds is not known.
        if self.0.contains("export") || self.is_off(at).unwrap_or(false) {
            return Vec::new();
        }
        let mut effects = Vec::new();
        for source in [Source::Queue, Source::Mutations] {
            if let Err(unknown) = node.state_of(&source).complete() {
                effects.push(Effect::Danger(Danger::unknown(
                    "What the failpoint holds back",
                    &node.id,
                    unknown,
                )));
            }
        }
        for replica in node.user_tables() {
            if !replica.queue().last_rows().is_empty()
                || !replica.mutations().last_rows().is_empty()
            {
                effects.push(Effect::Releases(replica, Waiting::QUEUE));
            }
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Failpoints])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.is_off(at).unwrap_or(false), "it is not enabled"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        if now.node()?.absence(&Source::Failpoints).is_some() {
            return Ok(Reached::unverifiable(
                "this server's failpoints cannot be listed without disarming some",
            ));
        }
        Ok(Reached::done_if(self.is_off(now)?, "it is disabled", "it is still enabled"))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl DisableFailpoint<'_> {
    fn is_off<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        let all = at.node()?.failpoints().complete()?;
        Ok(!all.iter().any(|failpoint| failpoint.name == *self.0 && failpoint.enabled))
    }
}
