//! The words of a verdict.

use serde::Serialize;
use strum::Display;

use super::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// The cluster as a whole. A fault that can be seen outranks what cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Unknown,
    Warning,
    Critical,
}

/// One step of a wait chain, and what it waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChainLink {
    pub text: String,
    pub waits_for: Vec<ChainLink>,
}

impl ChainLink {
    /// Adds a path to a forest, sharing the steps that are already there.
    pub fn graft(forest: &mut Vec<Self>, path: &[String]) {
        let Some((text, rest)) = path.split_first() else { return };
        let index = forest.iter().position(|link| link.text == *text).unwrap_or_else(|| {
            forest.push(Self { text: text.clone(), waits_for: Vec::new() });
            forest.len() - 1
        });
        Self::graft(&mut forest[index].waits_for, rest);
    }
}

/// Something that could not be seen. While there is one, the status is never ok.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub what: String,
    pub cause: String,
    pub nodes: Vec<NodeId>,
}
