//! Narrowing a check to some tables, and setting known findings aside.

use std::str::FromStr;

use super::{
    finding::Finding,
    kind::{Kind, Scope},
    snapshot::Diagnosis,
};
use crate::model::{FindingId, TableName};

#[derive(Clone, Debug, PartialEq)]
pub enum Ignore {
    Kind(Kind),
    Id(FindingId),
}

impl FromStr for Ignore {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_id = text.len() >= 6 && text.chars().all(|c| c.is_ascii_hexdigit());
        match text.parse() {
            Ok(kind) => Ok(Self::Kind(kind)),
            Err(_) if is_id => Ok(Self::Id(text.into())),
            Err(_) => Err(format!(
                "`{text}` is no kind of finding and no finding's id; `chtriage check` prints both"
            )),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Empty for all.
    pub tables: Vec<TableName>,
    pub ignored: Vec<Ignore>,
}

impl Filter {
    /// Moves what it leaves out to `ignored`, where it no longer counts for the status.
    pub fn apply(&self, diagnosis: &mut Diagnosis) {
        let left_out = diagnosis
            .findings
            .extract_if(.., |finding| self.ignores(finding) || !self.concerns(finding));
        diagnosis.ignored.extend(left_out);
    }

    fn ignores(&self, finding: &Finding) -> bool {
        self.ignored.contains(&Ignore::Kind(finding.kind))
            || self.ignored.contains(&Ignore::Id(finding.id.clone()))
    }

    /// A fault of a whole node or cluster concerns every table, whichever has felt it so far.
    fn concerns(&self, finding: &Finding) -> bool {
        let is_wide = finding.table.is_none() || finding.scope == Scope::Node;
        self.tables.is_empty()
            || is_wide
            || finding.table.as_ref().is_some_and(|table| self.tables.contains(table))
    }
}
