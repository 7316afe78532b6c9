//! What a text needs around it: the tables that it may name, and the names from a server's config.

use std::collections::{BTreeSet, HashSet};

use regex::Regex;

use super::{
    cursor::Cursor,
    lexer::{Token, spanned_tokens},
};
use crate::model::TableName;

/// Errs on the side of too many: a table is named in a dozen ways, half of them inside strings.
#[derive(Default)]
pub struct Mentions {
    /// Also the database that the text runs in.
    words: HashSet<String>,
    /// Those of a Merge table, or of `merge()`.
    patterns: Vec<Regex>,
    pub keeper_paths: Vec<String>,
}

impl Mentions {
    pub fn of(text: &str, database: &str) -> Self {
        let mut mentions = Self { words: [database.into()].into(), ..Self::default() };
        mentions.add(text, true);
        mentions
    }

    fn add(&mut self, text: &str, opens_strings: bool) {
        let tokens: Vec<_> = spanned_tokens(text).collect();
        let mut is_in_a_list = false;
        for at in (Cursor { text, rest: &tokens }).everywhere() {
            match at.rest {
                // A column with its type, as a server writes it.
                [(Token::QuotedName(_), _), (Token::Word(kind), _), ..]
                    if is_in_a_list && kind.contains(char::is_lowercase) => {}
                [(Token::Literal(inside), _), ..] if opens_strings => {
                    self.words.insert(inside.clone());
                    self.add(inside, false);
                }
                _ => self.words.extend(at.clone().name()),
            }
            is_in_a_list = matches!(at.peek(), Some(Token::Symbol('(' | ',')));
            let Some((name, arguments)) = call(at) else { continue };
            if name.eq_ignore_ascii_case("merge") {
                let pattern = arguments.last().and_then(|last| last.clone().name());
                self.patterns.extend(pattern.and_then(|pattern| Regex::new(&pattern).ok()));
            } else if name.starts_with("Replicated") {
                let path = arguments[0].clone().name();
                self.keeper_paths
                    .extend(path.filter(|path| path.contains('/') && !path.contains("{uuid}")));
            }
        }
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub fn has(&self, name: &TableName) -> bool {
        self.has_word(&name.database)
            && (self.has_word(&name.table)
                || self.patterns.iter().any(|pattern| pattern.is_match(&name.table)))
    }
}

/// The names that only a server's config can give a meaning.
#[derive(Debug, Default)]
pub struct ConfigNames {
    /// As they are written, with any macro in them.
    pub clusters: BTreeSet<String>,
    pub macros: BTreeSet<String>,
    /// Those of `macros` that stand for a cluster.
    pub cluster_macros: BTreeSet<String>,
    pub policies: BTreeSet<String>,
    pub volumes: BTreeSet<String>,
    pub disks: BTreeSet<String>,
}

impl ConfigNames {
    pub fn add(&mut self, text: &str) {
        let tokens: Vec<_> = spanned_tokens(text).collect();
        for mut at in (Cursor { text, rest: &tokens }).everywhere() {
            if at.accept("ON CLUSTER") {
                self.add_cluster(at.name());
            } else if at.accept("TO VOLUME") {
                self.volumes.extend(literal(at));
            } else if at.accept("TO DISK") || (at.accept("disk") && at.accept_symbol('=')) {
                self.disks.extend(literal(at));
            } else if at.accept("storage_policy") && at.accept_symbol('=') {
                self.policies.extend(literal(at));
            } else if let Some((name, arguments)) = call(at) {
                let mut values = arguments.into_iter().map(|mut argument| argument.name());
                match name.as_str() {
                    "Distributed" | "cluster" | "clusterAllReplicas" => {
                        self.add_cluster(values.next().flatten());
                        self.policies.extend(values.nth(3).flatten());
                    }
                    "getMacro" => self.macros.extend(values.flatten()),
                    _ if name.starts_with("Replicated") => {
                        self.macros.extend(values.flatten().flat_map(|value| macros_in(&value)));
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_cluster(&mut self, name: Option<String>) {
        let Some(name) = name else { return };
        let macros = macros_in(&name);
        self.macros.extend(macros.iter().cloned());
        self.cluster_macros.extend(macros);
        self.clusters.insert(name);
    }
}

/// Without those that the server fills by itself.
pub fn macros_in(text: &str) -> Vec<String> {
    let names = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let own = ["database", "table", "uuid", "server_uuid"];
    names.filter(|name| !own.contains(name)).map(Into::into).collect()
}

fn call(mut at: Cursor<'_>) -> Option<(String, Vec<Cursor<'_>>)> {
    let Some(Token::Word(name)) = at.peek() else { return None };
    // Finding the arguments takes a pass over them, which only these are worth.
    let openings = ["Replicated", "Distributed", "cluster", "getMacro", "Merge", "merge"];
    if !openings.iter().any(|opening| name.starts_with(opening)) {
        return None;
    }
    Some((at.name()?, at.bracket()?.0.split()))
}

fn literal(mut at: Cursor<'_>) -> Option<String> {
    at.accept("IF EXISTS");
    if let Some(Token::Literal(value)) = at.peek() { Some(value.clone()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_found_however_it_is_named() {
        let users = TableName::new("app", "users");
        for text in [
            "SELECT 1 FROM `app`.users",
            "ENGINE = Distributed('c', 'app', 'users')",
            "dictGet('app.users', 'name', id)",
            "SOURCE(CLICKHOUSE(QUERY 'SELECT id FROM app.users'))",
            "ENGINE = Merge('app', '^use')",
        ] {
            assert!(Mentions::of(text, "other").has(&users), "{text}");
        }
        assert!(!Mentions::of("SELECT 1 FROM users", "other").has(&users));
        assert!(!Mentions::of("CREATE TABLE app.t (`users` UInt8)", "app").has(&users));
    }

    #[test]
    fn a_macro_in_a_login_is_not_needed() {
        let mut names = ConfigNames::default();
        names.add(
            "CREATE TABLE t ON CLUSTER '{cluster}' ENGINE = ReplicatedMergeTree('/{layer}/{table}', '{replica}') \
             TTL a TO VOLUME 'cold' SETTINGS storage_policy = 'tiers', kafka_sasl_password = '{word}'",
        );
        assert_eq!(Vec::from_iter(names.macros), ["cluster", "layer", "replica"]);
        assert!(names.volumes.contains("cold") && names.policies.contains("tiers"));
    }
}
