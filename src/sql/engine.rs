//! A table's own settings, from the free text of `engine_full`.

use super::lexer::{Token, tokens};
use crate::model::Settings;

pub fn table_settings(engine_full: &str) -> Settings {
    let tokens = tokens(engine_full);
    // A column may be called `settings` too, but only the clause is followed by `name =`.
    let clause = tokens.windows(3).rposition(|three| {
        matches!(three, [Token::Word("SETTINGS"), Token::Word(_), Token::Symbol('=')])
    });
    let mut depth = 0_i32;
    let outermost = tokens[clause.map_or(tokens.len(), |at| at + 1)..].iter().filter(|token| {
        depth +=
            i32::from(**token == Token::Symbol('(')) - i32::from(**token == Token::Symbol(')'));
        depth == 0
    });
    let outermost: Vec<_> = outermost.collect();
    let assignments = outermost.windows(3).filter_map(|three| {
        let [Token::Word(name), Token::Symbol('='), value] = three else { return None };
        let value = match value {
            Token::Word(text) => setting_value(text),
            Token::Literal(text) => setting_value(text),
            _ => None,
        };
        Some((name.parse().ok()?, value?))
    });
    assignments.collect()
}

/// A number, a boolean, or a size with a suffix such as `10Gi`.
pub fn setting_value(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    if let Ok(flag) = text.parse::<bool>() {
        return Some(flag.into());
    }
    let (digits, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let base: u64 = if suffix.ends_with('i') { 1024 } else { 1000 };
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .zip(0..)
        .find(|(unit, _)| **unit == suffix.trim_end_matches('i'))?
        .1;
    digits.parse::<u64>().ok()?.checked_mul(base.pow(power))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{model::Setting, sql::quote};

    #[test]
    fn values_come_in_three_spellings() {
        let settings = table_settings(
            "MergeTree ORDER BY id SETTINGS always_fetch_merged_part = false, \
             max_replicated_merges_in_queue = '100', disk = disk(max_parts_in_total = 5), \
             max_bytes_to_merge_at_max_space_in_pool = '2Ki'",
        );
        let expected = [
            (Setting::AlwaysFetchMergedPart, 0),
            (Setting::MaxReplicatedMergesInQueue, 100),
            (Setting::MaxBytesToMergeAtMaxSpaceInPool, 2048),
        ];
        assert_eq!(settings, expected.into());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_literal_can_pose_as_a_setting(noise in crate::testing::awkward_text(), value: u64) {
            let decoy = quote::literal(&format!("{noise} SETTINGS always_fetch_merged_part = 1"));
            let engine = format!(
                "ReplicatedMergeTree({decoy}, 'r') ORDER BY settings \
                 SETTINGS storage_policy = {decoy}, max_replicated_merges_in_queue = {value}"
            );
            let expected = [(Setting::MaxReplicatedMergesInQueue, value)];
            prop_assert_eq!(table_settings(&engine), expected.into());
            prop_assert!(table_settings(&decoy).is_empty());
        }

        #[test]
        fn a_value_with_no_leading_digit_is_no_number(text in "[^0-9tTfF\\s]\\PC*") {
            prop_assert_eq!(setting_value(&text), None);
        }
    }
}
