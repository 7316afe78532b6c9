//! What can be made of a table's definition, as the server writes it.

use itertools::Itertools;

use super::{cursor::Cursor, lexer::spanned_tokens, query::tables_used};
use crate::model::TableName;

/// What another table must repeat to take this one's parts.
#[derive(Debug, PartialEq)]
pub struct Likeness {
    /// PARTITION BY, ORDER BY and their kin, spelt as they are: added brackets make another key.
    pub keys: String,
    /// Each name, and its whole assignment.
    pub settings: Vec<(String, String)>,
}

pub fn likeness(definition: &str) -> Option<Likeness> {
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let storage = Cursor { text: definition, rest: &tokens }.after("ENGINE")?;
    let is_comment = |mut place: Cursor<'_>| place.accept("COMMENT") && place.rest.len() == 1;
    let storage = storage.until(is_comment);
    let first = storage
        .outermost()
        .find(|place| place.is_at_any(&["PARTITION BY", "PRIMARY KEY", "ORDER BY"]))?;
    let keys = first.until(|place| place.is_at("TTL") || place.is_at_settings()).written().into();
    let mut settings = Vec::new();
    if let Some(mut clause) = storage.outermost().find(|place| place.is_at_settings()) {
        clause.name();
        for item in clause.split() {
            settings.push((item.clone().name()?, item.written().into()));
        }
    }
    Some(Likeness { keys, settings })
}

/// The replica's name in a `Replicated…MergeTree(path, name, …)`, with its macros.
pub fn replica_argument(definition: &str) -> Option<String> {
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let mut at = Cursor { text: definition, rest: &tokens }.after("ENGINE")?;
    at.accept_symbol('=');
    if !at.name()?.starts_with("Replicated") || !at.accept_symbol('(') {
        return None;
    }
    at.name();
    at.accept_symbol(',');
    at.name()
}

/// The same CREATE, for a table with this UUID.
pub fn with_uuid(definition: &str, uuid: uuid::Uuid) -> Option<String> {
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let all = Cursor { text: definition, rest: &tokens };
    let mut at = all.outermost().find(|place| place.is_at_any(&["TABLE", "VIEW", "DICTIONARY"]))?;
    at.name();
    at.table()?;
    if uuid.is_nil() || at.is_at("UUID") {
        return Some(definition.into());
    }
    let (head, tail) = definition.split_at(at.offset());
    Some(format!("{head}UUID '{uuid}' {tail}"))
}

/// The tables that a view reads, and then the one that it writes.
pub fn dependencies(definition: &str, database: &str) -> (Vec<TableName>, Option<TableName>) {
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let all = Cursor { text: definition, rest: &tokens };
    let head = all.until(|place| place.is_at_any(&["AS", "ENGINE"]));
    let target = head.after("TO").and_then(|mut at| at.table());
    (tables_used(definition, database).into_iter().unique().collect(), target)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "CREATE TABLE a.t (`ttl` Date TTL d) ENGINE = ReplicatedMergeTree('/p/{uuid}', '{replica}') \
        PARTITION BY toYYYYMM(d) ORDER BY (id, d) TTL d + toIntervalDay(1) \
        SETTINGS storage_policy = 'a, b', index_granularity = 8 COMMENT 'x'";

    #[test]
    fn a_copy_takes_the_keys_and_settings_and_no_ttl() {
        let Likeness { keys, settings } = likeness(TABLE).unwrap();
        assert_eq!(keys, "PARTITION BY toYYYYMM(d) ORDER BY (id, d)");
        assert_eq!(
            settings.iter().map(|set| &set.1).join("; "),
            "storage_policy = 'a, b'; index_granularity = 8"
        );
        assert_eq!(replica_argument(TABLE).unwrap(), "{replica}");
        assert!(
            with_uuid(TABLE, uuid::Uuid::max())
                .unwrap()
                .starts_with("CREATE TABLE a.t UUID 'ffffffff-")
        );
    }
}
