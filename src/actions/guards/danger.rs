//! What takes `--force`.

use crate::model::{NodeId, Unknown};

#[derive(Clone, Debug)]
pub struct Danger {
    /// The same for as long as the danger is, though the counts in its text may move.
    pub(super) key: String,
    pub text: String,
    level: Level,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    RemovesData,
    Unknown,
    Other,
}

impl Danger {
    pub(super) fn new(text: String) -> Self {
        Self { key: text.clone(), text, level: Level::Other }
    }

    /// `question` is what a guard could not answer, such as "Whether a sync waits".
    pub(super) fn unknown(question: &str, node: &NodeId, unknown: Unknown<'_>) -> Self {
        let text = format!(
            "{question} on {node} is not known, because this could not be read in full: {unknown}."
        );
        Self { key: format!("{question} {node}"), text, level: Level::Unknown }
    }

    pub(super) fn keyed(self, key: String) -> Self {
        Self { key, ..self }
    }

    pub(super) fn removing_data(self) -> Self {
        Self { level: Level::RemovesData, ..self }
    }

    pub fn removes_data(&self) -> bool {
        self.level == Level::RemovesData
    }

    pub fn is_unknown(&self) -> bool {
        self.level == Level::Unknown
    }

    pub fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.key == self.key)
    }

    /// Worst first.
    pub(super) fn rank(&self) -> u8 {
        match self.level {
            Level::RemovesData => 0,
            Level::Unknown => 1,
            Level::Other => 2,
        }
    }
}
