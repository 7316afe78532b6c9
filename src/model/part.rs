//! Data parts, and what their names say.

use serde::{Deserialize, Serialize};

use super::{PartName, PartitionId};

/// A part name taken apart: `PARTITION_FIRST_LAST_LEVEL[_MUTATION]`.
struct Blocks<'a> {
    partition: &'a str,
    first: u64,
    last: u64,
    level: u64,
    mutation: u64,
}

impl PartName {
    fn blocks(&self) -> Option<Blocks<'_>> {
        let mut pieces = self.split('_');
        let partition = pieces.next().filter(|partition| !partition.is_empty())?;
        let mut number = || pieces.next().map(|piece| piece.parse::<u64>().ok());
        let (first, last, level) = (number()??, number()??, number()??);
        let mutation = number().unwrap_or(Some(0))?;
        number().is_none().then_some(Blocks { partition, first, last, level, mutation })
    }

    pub fn is_well_formed(&self) -> bool {
        self.blocks().is_some()
    }

    /// It holds a lightweight UPDATE or DELETE, and no rows of its own.
    pub fn is_patch(&self) -> bool {
        self.starts_with("patch-")
    }

    /// Whether `other`, of the same partition, was left out of a mutation that this part has had.
    pub fn is_mutated_past(&self, other: &Self) -> bool {
        let (Some(this), Some(other)) = (self.blocks(), other.blocks()) else { return false };
        this.partition == other.partition && this.mutation > other.mutation.max(other.first)
    }

    pub fn is_mutated(&self) -> bool {
        self.blocks().is_some_and(|blocks| blocks.mutation > 0)
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        self.blocks().zip(other.blocks()).is_none_or(|(this, other)| this.first > other.last)
    }

    /// How many inserts went into it, at most.
    pub fn block_count(&self) -> u64 {
        self.blocks().map_or(1, |blocks| blocks.last.saturating_sub(blocks.first).saturating_add(1))
    }

    pub fn partition(&self) -> Option<PartitionId> {
        self.blocks().map(|blocks| blocks.partition.into())
    }

    /// Whether `other` lies in this block range, as in the name of a DROP_RANGE entry.
    pub fn spans(&self, other: &Self) -> bool {
        match (self.blocks(), other.blocks()) {
            (Some(range), Some(other)) => {
                range.partition == other.partition
                    && range.first <= other.first
                    && range.last >= other.last
            }
            // A name that cannot be understood may span anything.
            _ => true,
        }
    }

    /// Whether this part is `other`, or one that `other` was merged or mutated into.
    pub fn covers(&self, other: &Self) -> bool {
        match (self.blocks(), other.blocks()) {
            (Some(this), Some(other)) => {
                this.partition == other.partition
                    && this.first <= other.first
                    && this.last >= other.last
                    && this.level >= other.level
                    && this.mutation >= other.mutation
            }
            _ => self == other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: PartName,
    /// An inactive part is outdated: clean-up or a restart will remove it.
    pub active: bool,
    #[serde(default)]
    pub rows: u64,
    #[serde(default)]
    pub bytes: u64,
    /// It still stores rows that a lightweight DELETE hides.
    #[serde(default)]
    pub has_masked_rows: bool,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_merged_part_covers_its_sources_only() {
        let merged = PartName::from("202606_0_153_4");
        assert!(merged.covers(&"202606_7_7_0".into()));
        assert!(!merged.covers(&"202607_7_7_0".into()));
        assert!(!merged.covers(&"202606_150_154_1".into()));
        assert!(!merged.covers(&"202606_0_153_4_200".into()));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_name_covers_itself(name in "\\PC*|[a-z0-9]{0,3}(_[0-9]{0,21}){0,6}") {
            let name = PartName::from(name);
            prop_assert!(name.covers(&name));
        }

        #[test]
        fn covering_follows_the_block_range(a in 0..9u8, b in 9..18u8, block in 0..20u8) {
            let merged = PartName::from(format!("p_{a}_{b}_1"));
            let inserted = PartName::from(format!("p_{block}_{block}_0"));
            prop_assert_eq!(merged.covers(&inserted), (a..=b).contains(&block));
        }
    }
}
