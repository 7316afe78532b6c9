//! KILL QUERY.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{Danger, NodeId, Query, QueryId, QueryKind, Reply, Unknown},
    sources::Source,
    sql::quote,
};

pub struct KillQuery<'s>(pub &'s QueryId);

impl Operation for KillQuery<'_> {
    fn request(&self) -> Wire {
        // No grant is checked first: it has to work on a server that is too full to be asked.
        let sql = format!("KILL QUERY WHERE query_id = {} ASYNC", quote::literal(self.0));
        Wire::new(sql, Pace::Prompt, Needs::Nothing)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(node) = at.history.node(&at.step.node) else { return Vec::new() };
        let mut effects = vec![Effect::Needs((node.id.clone(), Source::Processes))];
        if let Err(unknown) = node.processes().complete() {
            effects.push(Effect::Danger(Danger::unknown(
                "What waits for the query",
                &node.id,
                unknown,
            )));
        }
        if let Some(process) =
            node.processes().last_rows().iter().find(|process| process.query_id == *self.0)
        {
            effects.push(Effect::Ends(node, process));
            effects.extend(left_behind(&process.query).map(|risk| Effect::Risk(risk.into())));
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Processes])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(self.has_ended(at).unwrap_or(false), "the query has ended"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            self.has_ended(now)?,
            "the query has ended",
            "it is marked as cancelled, and still runs",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl KillQuery<'_> {
    fn has_ended<'a>(&self, at: At<'a>) -> Result<bool, Unknown<'a>> {
        Ok(at.node()?.processes().complete()?.iter().all(|process| process.query_id != *self.0))
    }
}

fn left_behind(query: &Query) -> Option<&'static str> {
    if query.on_cluster {
        return Some(
            "Only the client's wait ends. The task stays in the DDL queue, and still runs on every host.",
        );
    }
    match query.kind {
        QueryKind::Select => None,
        QueryKind::Insert => Some(
            "The blocks that it has written stay in the table. Sending it again can double those rows.",
        ),
        QueryKind::Alter | QueryKind::Optimize => {
            Some("A mutation, merge or schema change that it has begun goes on in the background.")
        }
        QueryKind::Drop => Some("The table may be gone already. A DROP is not taken back."),
        QueryKind::Sync(_)
        | QueryKind::Stop(_)
        | QueryKind::Start(_)
        | QueryKind::Reload
        | QueryKind::Rename(_)
        | QueryKind::Other => Some("What it has done so far stays done."),
    }
}
