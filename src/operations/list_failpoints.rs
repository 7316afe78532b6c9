//! The read of `system.fail_points`, on a server where that is a change.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{NodeId, Reply, Unknown, text::list},
    sources::Source,
};

pub struct ListFailpoints;

impl Operation for ListFailpoints {
    fn request(&self) -> Wire {
        let sql = "SELECT name, toString(type) AS kind, toBool(enabled) AS enabled FROM system.fail_points";
        Wire::new(sql.into(), Pace::Prompt, Needs::Nothing)
    }

    fn effects<'a>(&self, _: At<'a>) -> Vec<Effect<'a>> {
        vec![Effect::Risk(
            "On this version, reading the list disarms every one-shot failpoint that is armed."
                .into(),
        )]
    }

    fn reads(&self, _: At<'_>) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn precondition<'a>(&self, _: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::Send)
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        _: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let Some(reply) = reply else {
            return Ok(Reached::unverifiable("its answer is the list itself"));
        };
        let enabled = list(
            reply
                .failpoints
                .iter()
                .filter(|failpoint| failpoint.enabled)
                .map(|failpoint| &failpoint.name),
        );
        Ok(Reached::done(if enabled.is_empty() {
            "none is enabled".into()
        } else {
            format!("enabled: {enabled}")
        }))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}
