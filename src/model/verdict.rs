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

/// Something that could not be seen. While there is one, the status is never ok.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub what: String,
    pub cause: String,
    pub nodes: Vec<NodeId>,
}
