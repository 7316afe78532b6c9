//! CHECK TABLE … PART. On a replicated table it is no read: a bad copy is set aside and fetched
//! again, and if no peer has a sound one, an empty part takes its place.

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::Replica,
    model::{Danger, NodeId, PartName, Reply, TableName, Unknown},
    sources::Source,
    sql::quote,
};

pub struct CheckPart<'s>(pub &'s TableName, pub &'s PartName);

impl Operation for CheckPart<'_> {
    fn request(&self) -> Wire {
        let (table, part) = (quote::table(self.0), quote::literal(self.1));
        let sql =
            format!("CHECK TABLE {table} PART {part} SETTINGS check_query_single_value_result = 0");
        Wire::new(sql, Pace::Long, Needs::WritableTable).granted("CHECK", self.0)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let mut effects: Vec<_> =
            self.parts_of(at.peers()).into_iter().map(Effect::Needs).collect();
        if self.holders(at).is_empty() {
            let text = format!(
                "No peer of {} is seen to have part {} of {}. If it is damaged, an empty part takes its place, and its files stay in detached.",
                at.step.node, self.1, self.0
            );
            effects.push(Effect::Danger(Danger::new(text).removing_data()));
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        let trial = || Source::TrialRead(self.0.clone(), Some(self.1.clone()));
        let mut reads = self.parts_of(at.peers().into_iter().chain(at.last_known()));
        reads.extend(at.here([Source::DetachedParts(self.0.clone())]));
        let holders = self.holders(at);
        reads.extend(holders.iter().map(|peer| (peer.id().clone(), trial())));
        // A read that fails makes the server check the part too, so this copy is read only if need be.
        if holders.iter().any(|&peer| self.is_sound(peer).is_ok_and(|is_sound| !is_sound)) {
            reads.extend(at.here([trial()]));
        }
        reads
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let (own, holders) = (at.replica()?, self.holders(at));
        if own.parts(None).complete()?.iter().all(|part| part.name != *self.1) {
            return Ok(Ready::Needless("this replica does not hold the part now".into()));
        }
        for &peer in &holders {
            if self.is_sound(peer)? {
                return Ok(Ready::Send);
            }
        }
        Ok(if holders.is_empty() {
            Ready::Send
        } else if self.is_sound(own)? {
            Ready::Needless("this copy can be read, and no peer's can".into())
        } else {
            Ready::Refused("no replica's copy can be read, so an empty part would take its place. Restore it from a backup".into())
        })
    }

    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        if reply.is_some_and(|reply| reply.has_passed == Some(true)) {
            return Ok(Reached::done("this copy is sound"));
        }
        let detached = |at: At<'a>| Ok(at.node()?.detached_parts(self.0.clone()).complete()?.len());
        if detached(now)? == detached(before)? {
            return Ok(Reached::not_yet("the damaged copy has not been set aside"));
        }
        Ok(
            match now
                .replica()?
                .parts(None)
                .complete()?
                .iter()
                .find(|part| part.name.covers(self.1))
            {
                Some(part) if part.rows > 0 => {
                    Reached::done("the damaged copy is set aside, and a peer's is in its place")
                }
                Some(_) => Reached::failed(
                    "the damaged copy is set aside, and an empty part is in its place",
                ),
                None => Reached::running(
                    "the damaged copy is set aside, and no peer's has been fetched yet",
                ),
            },
        )
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::NothingToUndo
    }
}

impl CheckPart<'_> {
    fn parts_of<'a>(
        &self,
        replicas: impl IntoIterator<Item = Replica<'a>>,
    ) -> Vec<(NodeId, Source)> {
        replicas
            .into_iter()
            .map(|replica| (replica.id().clone(), replica.parts_source(None)))
            .collect()
    }

    fn holders<'a>(&self, at: At<'a>) -> Vec<Replica<'a>> {
        at.peers().into_iter().filter(|peer| peer.has_part(self.1) == Some(true)).collect()
    }

    fn is_sound<'a>(&self, replica: Replica<'a>) -> Result<bool, Unknown<'a>> {
        Ok(replica.node.trial_read(self.0.clone(), Some(self.1.clone())).complete()?.is_none())
    }
}
