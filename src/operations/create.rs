//! The CREATE of a table, view or dictionary, as a peer has it.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Waiting, Wire};
use crate::{
    history::Replica,
    model::{Danger, Engine, NodeId, Reply, TableName, Unknown},
    sources::Source,
};

pub struct Create<'s> {
    pub table: &'s TableName,
    pub text: &'s str,
}

/// Beside the MergeTree family, the engines that move no row until a statement asks them to.
const PASSIVE: [&str; 12] = [
    "Distributed",
    "View",
    "Dictionary",
    "Buffer",
    "Merge",
    "Null",
    "Memory",
    "Set",
    "Join",
    "Log",
    "TinyLog",
    "StripeLog",
];

impl Operation for Create<'_> {
    fn request(&self) -> Wire {
        let privilege = match self.text.split_whitespace().nth(1) {
            Some("DICTIONARY") => "CREATE DICTIONARY",
            Some("VIEW" | "MATERIALIZED") => "CREATE VIEW",
            _ => "CREATE TABLE",
        };
        Wire::new(self.text.into(), Pace::Long, Needs::Nothing).granted(privilege, self.table)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let (table, node) = (self.table, &at.step.node);
        let Some(peer) = self.model(at) else {
            return vec![Effect::Refusal(format!(
                "No peer of {node} that is up has {table} any more."
            ))];
        };
        let family = &*peer.table.family;
        vec![match peer.table.engine {
            // It joins with the peer's queue and mutations, and without the peer's STOP.
            Engine::Replicated | Engine::Shared => Effect::Releases(peer, Waiting::QUEUE),
            Engine::Plain => Effect::Risk(format!(
                "{table} is not replicated, so it starts empty on {node}, and stays so."
            )),
            _ if PASSIVE.contains(&family) => return Vec::new(),
            _ => Effect::Danger(Danger::new(format!(
                "{table} has the engine {family}, and may start to move rows on {node} as soon as it exists. It may have been dropped to stop that."
            ))),
        }]
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Replicas])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        Ok(Ready::unless(at.target()?.is_some(), "it exists"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        let Some(created) = now.target()? else { return Ok(Reached::not_yet("it is not listed")) };
        let Some((peer, Some(theirs))) =
            self.model(now).map(|peer| (peer, &peer.table.registration))
        else {
            return Ok(Reached::done("it exists"));
        };
        Ok(match &created.table.registration {
            Some(own) if own.path != theirs.path => Reached::failed(format!(
                "it has the Keeper path {}, and {} has {}. Compare the macros of the two",
                own.path,
                peer.id(),
                theirs.path
            )),
            Some(_) if !now.is_read_only()? => {
                Reached::done(format!("it has joined {} in Keeper", peer.id()))
            }
            _ => Reached::not_yet("it is read-only"),
        })
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl Create<'_> {
    fn model<'a>(&self, at: At<'a>) -> Option<Replica<'a>> {
        at.history.on_a_peer(at.history.node(&at.step.node)?, self.table)
    }
}
