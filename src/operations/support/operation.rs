//! What every statement has to say of itself. No answer has a default.

use crate::{
    history::Replica,
    model::{NodeId, Outcome, Reply, Statement, Unknown},
    operations::{At, Effect, Wire},
    sources::Source,
};

pub trait Operation: Send + Sync {
    fn request(&self) -> Wire;

    /// What it sets going or puts at stake. The guards go by these alone.
    fn effects<'a>(&self, at: At<'a>) -> Vec<Effect<'a>>;

    /// What its two conditions look at. It is asked again until its answer stays the same.
    fn reads(&self, at: At<'_>) -> Vec<(NodeId, Source)>;

    fn precondition<'a>(&self, at: At<'a>) -> Result<Ready, Unknown<'a>>;

    /// `reply` is `None` if the server did not say Ok.
    fn postcondition<'a>(
        &self,
        before: At<'a>,
        now: At<'a>,
        reply: Option<&Reply>,
    ) -> Result<Reached, Unknown<'a>>;

    /// How to get back to the table as it was before.
    fn recovery(&self, before: Option<Replica<'_>>) -> Recovery;
}

pub enum Ready {
    Send,
    /// The same step, in the words that the server or the table needs now.
    Instead(Statement),
    Needless(String),
    /// The run goes on without it, and says at its end what is left undone.
    LeftUndone(String),
    Refused(String),
}

pub enum Reached {
    /// Nothing more is to be learnt.
    Final(Outcome),
    /// The outcome if nothing more happens.
    SoFar(Outcome),
}

#[derive(PartialEq)]
pub enum Recovery {
    Undo(Statement),
    /// A run may stop after it.
    NothingToUndo,
    /// A run that has sent it has to be finished.
    ForwardOnly,
}

impl Ready {
    pub fn unless(is_needless: bool, why: &str) -> Self {
        if is_needless { Self::Needless(why.into()) } else { Self::Send }
    }
}

impl Reached {
    pub fn done(what: impl Into<String>) -> Self {
        Self::Final(Outcome::Done(what.into()))
    }

    pub fn not_yet(what: impl Into<String>) -> Self {
        Self::SoFar(Outcome::NoEffect(what.into()))
    }

    pub fn running(what: impl Into<String>) -> Self {
        Self::SoFar(Outcome::Running(what.into()))
    }

    pub fn failed(why: impl Into<String>) -> Self {
        Self::Final(Outcome::Failed(why.into()))
    }

    pub fn unverifiable(why: impl Into<String>) -> Self {
        Self::Final(Outcome::Unverifiable(why.into()))
    }

    pub fn done_if(holds: bool, done: &str, not_yet: &str) -> Self {
        if holds { Self::done(done) } else { Self::not_yet(not_yet) }
    }
}
