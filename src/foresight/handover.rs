//! The parts that only a node to be stopped has, followed until a peer has them too.
//!
//! A busy table always has a part in flight. So the parts of one look are awaited, and later ones are not.

use super::{Concern, Outlook};
use crate::{
    diagnosis::stop_on,
    history::{History, Replica},
    model::{Lock, NodeId, Part, TableName, text::count},
    sources::Source,
};

pub struct Handover(Vec<Lot>);

/// What one replica has yet to hand over.
pub struct Lot {
    node: NodeId,
    table: TableName,
    /// The nodes that stay, and have the table.
    takers: Vec<NodeId>,
    /// `None` until the replica's parts have been read.
    parts: Option<Vec<Part>>,
    unread: Option<Concern>,
    /// No taker fetches, so waiting will not help.
    is_stopped: bool,
}

impl Handover {
    pub fn of(lots: impl IntoIterator<Item = Lot>) -> Self {
        Self(lots.into_iter().collect())
    }

    pub fn wanted_of_givers(&self) -> Vec<(NodeId, Source)> {
        self.0.iter().map(|lot| (lot.node.clone(), lot.source())).collect()
    }

    /// To be read after the givers' lists, which a list from before could not cover.
    pub fn wanted_of_takers(&self) -> Vec<(NodeId, Source)> {
        let mut wanted = Vec::new();
        for lot in &self.0 {
            wanted.extend(lot.takers.iter().map(|taker| (taker.clone(), lot.source())));
        }
        wanted
    }

    /// Strikes off the parts that a taker has now.
    pub fn look(&mut self, history: &History) {
        for lot in &mut self.0 {
            lot.unread = lot.look(history).err();
        }
        self.0.retain(|lot| lot.parts.is_none() || lot.rows() > 0);
    }

    /// Whether another look could still end in a yes.
    pub fn is_under_way(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|lot| !lot.is_stopped)
    }

    /// `in_flight` is what to make of parts that nothing is known to hold up.
    pub fn concerns(&self, in_flight: Outlook) -> Vec<Concern> {
        self.0.iter().map(|lot| lot.concern(in_flight)).collect()
    }
}

impl Lot {
    /// `None` if one of the peers is known to have nothing to fetch.
    pub fn new(replica: Replica<'_>, peers: &[Replica<'_>]) -> Option<Self> {
        if peers.iter().any(|&peer| is_caught_up(peer)) {
            return None;
        }
        let is_stopped = |&peer: &Replica<'_>| {
            stop_on(peer, Lock::Fetches).is_some() || stop_on(peer, Lock::LogPulling).is_some()
        };
        Some(Self {
            node: replica.id().clone(),
            table: replica.name().clone(),
            takers: peers.iter().map(|peer| peer.id().clone()).collect(),
            parts: None,
            unread: None,
            is_stopped: peers.iter().all(is_stopped),
        })
    }

    fn source(&self) -> Source {
        Source::Parts(self.table.clone(), None)
    }

    fn rows(&self) -> u64 {
        self.parts.iter().flatten().map(|part| part.rows).sum()
    }

    fn look(&mut self, history: &History) -> Result<(), Concern> {
        let parts_on = |id: &NodeId| {
            let Some(node) = history.node(id) else {
                return Err(Concern::new(Outlook::Unknown, format!("{id} is no longer watched")));
            };
            let parts = node.parts(self.table.clone(), None).complete();
            parts.map_err(|unknown| Concern::unread(id, unknown))
        };
        let own = parts_on(&self.node)?;
        let awaited = self.parts.get_or_insert_with(|| own.clone());
        // A part that was dropped meanwhile will never be fetched.
        awaited.retain(|part| own.iter().any(|kept| kept.name.spans(&part.name)));
        let mut outcome = Ok(());
        for taker in &self.takers {
            match parts_on(taker) {
                Ok(theirs) => awaited.retain(|part| !is_among(part, theirs)),
                Err(unread) => outcome = Err(unread),
            }
        }
        outcome
    }

    fn concern(&self, in_flight: Outlook) -> Concern {
        if let Some(unread) = &self.unread {
            return unread.clone();
        }
        let Self { node, table, .. } = self;
        let outlook = if self.is_stopped { Outlook::Blocked } else { in_flight };
        let reason = format!(
            "{node} holds the only copy of {} of {table}, with {}",
            count(self.parts.as_ref().map_or(0, Vec::len), "part"),
            count(self.rows(), "row")
        );
        Concern::new(outlook, reason).advise(match outlook {
            Outlook::Blocked => {
                format!("Let its peers catch up first: chtriage wait --table {table}")
            }
            _ => format!("They may only be in flight. To see: chtriage ok-to-stop {node}"),
        })
    }
}

/// Whether it is known to have nothing to fetch.
fn is_caught_up(peer: Replica<'_>) -> bool {
    let is_pulling = peer.node.keeper().is_complete()
        && peer.unpulled() == 0
        && stop_on(peer, Lock::LogPulling).is_none();
    is_pulling
        && peer.queue().is_complete()
        && peer.fresh_entries().all(|entry| !entry.kind.is_fetch())
}

/// A peer that has yet to merge has the same rows in smaller parts.
fn is_among(part: &Part, parts: &[Part]) -> bool {
    let inside = parts.iter().filter(|other| part.name.spans(&other.name));
    parts.iter().any(|other| other.name.spans(&part.name))
        || inside.map(|other| other.rows).sum::<u64>() >= part.rows
}
