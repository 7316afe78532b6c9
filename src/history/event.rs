//! Everything that a history is made from, and so everything that a recording holds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Moment, NodeId, Run, Topology},
    sources::{Answer, Source},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Moment,
    #[serde(rename = "news")]
    pub update: Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Topology(Arc<Topology>),
    Sample(Sample),
    Journal(Arc<[Run]>),
    /// The sources that every node has to answer before it counts as read.
    Expected(Arc<[Source]>),
    /// Nothing after this point is known, for this reason.
    Interrupted(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub node: NodeId,
    pub source: Source,
    pub answer: Answer,
}
