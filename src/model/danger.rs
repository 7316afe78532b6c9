//! What takes `--force`.

use super::{NodeId, TableName, Unknown};

#[derive(Clone, Debug, PartialEq)]
pub struct Danger {
    /// What `--force` waives. It stays the same while the counts in the text move.
    key: String,
    pub text: String,
    pub harm: Harm,
    /// The tables whose data it puts at stake, and which a safety copy can keep.
    pub stakes: Vec<(NodeId, TableName)>,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    RemovesData,
    Unknown,
    Other,
}

impl Danger {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { key: text.clone(), text, harm: Harm::Other, stakes: Vec::new() }
    }

    /// `question` is what a guard could not answer, such as "Whether a sync waits on app.events".
    pub fn unknown(question: &str, node: &NodeId, unknown: Unknown<'_>) -> Self {
        let text = format!(
            "{question} on {node} is not known, because this could not be read in full: {unknown}."
        );
        Self { key: format!("{question} {node}"), text, harm: Harm::Unknown, stakes: Vec::new() }
    }

    pub fn keyed(self, key: String) -> Self {
        Self { key, ..self }
    }

    pub fn removing_data(self) -> Self {
        Self { harm: Harm::RemovesData, ..self }
    }

    pub fn staking(mut self, node: &NodeId, table: &TableName) -> Self {
        self.stakes.push((node.clone(), table.clone()));
        self
    }

    pub fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.key == self.key)
    }

    /// Worst first, and each once, with all that is at stake.
    pub fn merged(mut all: Vec<Self>) -> Vec<Self> {
        all.sort_by_key(|danger| danger.harm);
        let mut merged = Vec::<Self>::new();
        for danger in all {
            match merged.iter_mut().find(|known| known.key == danger.key) {
                Some(known) => known.stakes.extend(danger.stakes),
                None => merged.push(danger),
            }
        }
        merged
    }
}
