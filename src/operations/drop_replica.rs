//! SYSTEM DROP REPLICA. The server refuses only an active replica: it also drops one that is
//! merely down, and then replaces each part that only this one had with an empty part.

use std::collections::BTreeSet;

use super::{At, Effect, Needs, Operation, Pace, Reached, Ready, Recovery, Wire};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        Danger, KeeperState, NodeId, ReplicaName, Reply, Statement, TableName, Unknown,
        text::{count, list},
    },
    sources::{Source, presence::Presence},
    sql::quote,
};

pub struct DropReplica<'s>(pub &'s TableName, pub &'s ReplicaName);

impl Operation for DropReplica<'_> {
    fn request(&self) -> Wire {
        let sql = format!(
            "SYSTEM DROP REPLICA {} FROM TABLE {}",
            quote::literal(self.1),
            quote::table(self.0)
        );
        Wire::new(sql, Pace::Long, Needs::WritableTable).granted("SYSTEM DROP REPLICA", self.0)
    }

    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>> {
        let Some(replica) = at.last_known() else { return Vec::new() };
        let mut set = at.history.replica_set(replica);
        let dropped = set.iter().copied().find(|peer| peer.replica_name() == Some(self.1));
        set.retain(|&peer| Some(peer) != dropped && peer.node.is_up());
        // Entries that wait for its parts give up, and let the next ones run.
        let mut effects: Vec<_> = set.iter().map(|&peer| Effect::Releases(peer, &[])).collect();

        let restores = |dropped: Replica<'_>| {
            at.plan_has(|step| {
                step.node == *dropped.id() && matches!(step.statement, Statement::RestoreReplica(_))
            })
        };
        if !dropped.is_some_and(restores) {
            match dropped {
                Some(dropped) => effects
                    .push(self.may_return(format!("{} has the table", dropped.id()), dropped.node)),
                None => self.whereabouts(at.history, replica, &mut effects),
            }
            self.only_copies(&set, &mut effects);
        }
        effects
    }

    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)> {
        at.here([Source::Peers(self.0.clone())])
    }

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>> {
        let keeper = self.keeper(at)?;
        if keeper.active.contains(self.1) {
            return Ok(Ready::Refused(format!("replica {} is active", self.1)));
        }
        Ok(Ready::unless(keeper.lacks(self.1), "Keeper does not list it"))
    }

    fn postcondition<'a>(
        &self,
        _: At<'a>,
        now: At<'a>,
        _: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>> {
        Ok(Reached::done_if(
            self.keeper(now)?.lacks(self.1),
            "Keeper no longer lists it",
            "Keeper still lists it",
        ))
    }

    fn recovery(&self, _: Option<Replica<'_>>) -> Recovery {
        Recovery::ForwardOnly
    }
}

impl DropReplica<'_> {
    fn keeper<'a>(&self, at: At<'a>) -> Result<&'a KeeperState, Unknown<'a>> {
        match at.node()?.peers(at.replica()?.name().clone()).complete()?.first() {
            Some(state) if state.exception.is_empty() => Ok(state),
            Some(state) => Err(Unknown { what: "Keeper", why: &state.exception }),
            None => Err(Unknown { what: "Keeper", why: "the table is not replicated" }),
        }
    }

    /// Any node of the shard that does not list the table may be the replica.
    fn whereabouts<'a>(
        &self,
        history: &'a History,
        replica: Replica<'a>,
        effects: &mut Vec<Effect<'a>>,
    ) {
        for node in history.shard_of(replica.node).filter(|node| node.replica(self.0).is_none()) {
            if !node.is_up() {
                effects.push(self.may_return(format!("{} may be that replica", node.id), node));
                continue;
            }
            effects.push(Effect::Needs((node.id.clone(), Source::Presence(self.0.clone()))));
            match node.presence(self.0.clone()).complete() {
                Ok(Presence::Missing | Presence::NoDatabase) => {}
                Ok(Presence::Defined) => {
                    effects.push(self.may_return(
                        format!("the table is only detached on {}, or did not load", node.id),
                        node,
                    ));
                }
                Err(unknown) => {
                    let question = format!("Whether {} is only detached", self.0);
                    effects.push(Effect::Danger(Danger::unknown(&question, &node.id, unknown)));
                }
            }
        }
    }

    fn may_return<'a>(&self, sign: String, node: &NodeHistory) -> Effect<'a> {
        let down = if node.is_up() { "" } else { ", and is down" };
        Effect::Danger(Danger::new(format!(
            "Replica {} of {} may yet return: {sign}{down}. Once it is dropped, it comes back read-only.",
            self.1, self.0
        )))
    }

    /// The parts that the others wait for, and that none of them has or is making.
    fn only_copies<'a>(&self, others: &[Replica<'a>], effects: &mut Vec<Effect<'a>>) {
        let mut awaited = BTreeSet::new();
        for &peer in others {
            for source in [Source::Entries(self.0.clone()), peer.parts_source(None)] {
                if let Err(unknown) = peer.node.state_of(&source).complete() {
                    let question = format!(
                        "Whether replica {} has the only copy of a part of {}",
                        self.1, self.0
                    );
                    effects.push(Effect::Danger(Danger::unknown(&question, peer.id(), unknown)));
                }
                effects.push(Effect::Needs((peer.id().clone(), source)));
            }
            for entry in peer.node.entries(self.0.clone()).last_rows() {
                let is_elsewhere = others.iter().any(|other| {
                    other.has_part(&entry.part) == Some(true)
                        || other.replica_name() == Some(&entry.source_replica)
                });
                if entry.kind.is_fetch() && !is_elsewhere {
                    awaited.insert(&entry.part);
                }
            }
        }
        if !awaited.is_empty() {
            let text = format!(
                "Replica {} has the only copy of {} of {}: {}. The server puts empty parts in their place, and their rows are lost.",
                self.1,
                count(awaited.len(), "part"),
                self.0,
                list(&awaited)
            );
            effects.push(Effect::Danger(Danger::new(text).removing_data()));
        }
    }
}
