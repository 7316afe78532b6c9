//! What the free text of a table's definition says: its settings, its TTL, its target.

use super::{
    alter::deleting_rules,
    cursor::Cursor,
    lexer::{Token, spanned_tokens, tokens},
};
use crate::model::{Settings, TableName};

pub fn table_settings(engine_full: &str) -> Settings {
    let tokens: Vec<_> = spanned_tokens(engine_full).collect();
    known_settings(Cursor { text: engine_full, rest: &tokens })
}

pub(super) fn known_settings(definition: Cursor<'_>) -> Settings {
    let known =
        |(name, value): (String, String)| Some((name.parse().ok()?, setting_value(&value)?));
    definition.settings().into_iter().filter_map(known).collect()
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

/// The table in `Distributed('cluster', 'database', 'table', …)`. The server writes all as literals.
pub fn distributed_target(engine_full: &str, own_database: &str) -> Option<TableName> {
    let tokens = tokens(engine_full.strip_prefix("Distributed(")?);
    let [_, _, Token::Literal(database), _, Token::Literal(table), ..] = &tokens[..] else {
        return None;
    };
    Some(TableName::new(if database.is_empty() { own_database } else { database }, table))
}

/// The name in a CREATE DATABASE.
pub fn created_database(text: &str) -> Option<String> {
    let tokens: Vec<_> = spanned_tokens(text).take(6).collect();
    let mut at = Cursor { text, rest: &tokens };
    if !at.accept("CREATE DATABASE") {
        return None;
    }
    at.accept("IF NOT EXISTS");
    at.name()
}

/// The TTL rules that destroy data. Those that move or recompress it are left out.
#[derive(Debug, Default, PartialEq)]
pub struct TtlRules {
    pub removes_rows: bool,
    pub columns: Vec<String>,
}

/// From a CREATE TABLE as the server writes it, where column names are in backticks.
pub fn ttl_rules(definition: &str) -> TtlRules {
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let all = Cursor { text: definition, rest: &tokens };
    let mut rules = TtlRules::default();
    if let Some(clause) = all.after("ENGINE").and_then(|engine| engine.after("TTL")) {
        rules.removes_rows = !deleting_rules(clause.until(Cursor::is_at_settings)).is_empty();
    }
    let Some(list) = all.outermost().find(|place| place.peek() == Some(&Token::Symbol('('))) else {
        return rules;
    };
    for mut column in list.until(|place| place.offset() > list.offset()).unwrapped().split() {
        let name = column.name();
        if column.after("TTL").is_some() {
            rules.columns.extend(name);
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{model::Setting, sql::quote};

    #[test]
    fn a_ttl_that_only_moves_destroys_nothing() {
        let rules = |columns: &str, ttl: &str| {
            ttl_rules(&format!(
                "CREATE TABLE a.t (`at` DateTime, {columns}) ENGINE = MergeTree ORDER BY at {ttl} SETTINGS a = 1, b = 2"
            ))
        };
        assert_eq!(
            rules("`n` String DEFAULT 'TTL'", "TTL at + toIntervalDay(1) TO VOLUME 'cold'"),
            TtlRules::default()
        );
        assert!(rules("`n` String", "TTL at TO DISK 'x', at + toIntervalDay(9)").removes_rows);
        assert_eq!(
            rules("`n` String TTL `at` + toIntervalDay(1)", ""),
            TtlRules { removes_rows: false, columns: vec!["n".into()] }
        );
    }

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
