//! What a statement does beside what it is sent for.

use crate::{
    history::{NodeHistory, Replica},
    model::{Danger, Mutation, NodeId, Process, SyncMode},
    sources::Source,
};

pub enum Effect<'a> {
    /// The other effects are known only once this has been read.
    Needs((NodeId, Source)),
    /// Whatever waits for this replica may go on, and so may these kinds of work.
    Releases(Replica<'a>, &'static [Waiting]),
    RunsMutation(Replica<'a>, &'a Mutation),
    /// It takes away a setting that disables merges.
    LiftsFreeze(Replica<'a>),
    /// Whatever waits for this statement goes ahead.
    Ends(&'a NodeHistory, &'a Process),
    /// It returns only once this replica's queue lets it.
    Awaits(Replica<'a>, SyncMode),
    /// It rewrites or replaces this table's rows, so a safety copy comes first.
    Stakes(Replica<'a>),
    Risk(String),
    Danger(Danger),
    Refusal(String),
}

/// A kind of work that a STOP, a setting or a hang can hold back.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Mutations,
    /// Each applies the TTL of the parts that it takes.
    QueuedMerges,
    /// Those that are yet to be assigned may take any part.
    NewMerges,
    /// Fetches, drops, and every other type of queue entry.
    Entries,
    UnpulledLog,
}

impl Waiting {
    pub const MERGES: &[Self] = &[Self::Mutations, Self::QueuedMerges, Self::NewMerges];
    /// A fetched part may be a mutated or merged one, or the last that a drop was waiting for.
    pub const QUEUE: &[Self] = &[Self::Mutations, Self::QueuedMerges, Self::Entries];
    pub const EVERYTHING: &[Self] =
        &[Self::Mutations, Self::QueuedMerges, Self::NewMerges, Self::Entries, Self::UnpulledLog];
}
