//! Whether a text can make a server reach beyond its own tables: to a host, a file or a program.

use std::collections::HashSet;

use super::{
    cursor::Cursor,
    lexer::{Spanned, Token, spanned_tokens},
};

/// The table functions that make their rows out of nothing.
const OF_NOTHING: [&str; 11] = [
    "numbers",
    "numbers_mt",
    "zeros",
    "zeros_mt",
    "values",
    "sqlstandardvalues",
    "null",
    "format",
    "generaterandom",
    "generateseries",
    "generate_series",
];
/// Those that read the tables of the server, or of the clusters in its config.
const OF_OWN_TABLES: [&str; 6] =
    ["view", "viewifpermitted", "merge", "dictionary", "cluster", "clusterallreplicas"];
/// The ordinary functions that need a name server, a file or Keeper. So do those that begin with `ai`.
const ORDINARY: [&str; 5] =
    ["disk", "file", "reversednsquery", "catboostevaluate", "generateserialid"];

/// The functions that are not known to stay inside, in lower case.
pub struct Reach(HashSet<String>);

impl Reach {
    /// From all the table functions that the server has, so that one that is new counts as outside.
    pub fn beyond_own_tables(functions: impl IntoIterator<Item = String>) -> Self {
        let mut reach = Self::beyond_named_tables(functions);
        reach.0.retain(|name| !OF_OWN_TABLES.contains(&name.as_str()));
        reach
    }

    /// Also counts the functions that read a table without naming it after FROM.
    pub fn beyond_named_tables(functions: impl IntoIterator<Item = String>) -> Self {
        let mut names: HashSet<_> = functions.into_iter().map(|name| name.to_lowercase()).collect();
        names.retain(|name| !OF_NOTHING.contains(&name.as_str()));
        names.extend(ORDINARY.map(String::from));
        Self(names)
    }

    /// The first thing in the text that may lead outside, such as `s3()`.
    pub fn way_out(&self, text: &str) -> Option<String> {
        let tokens: Vec<_> = spanned_tokens(text).collect();
        for (index, (token, _)) in tokens.iter().enumerate() {
            let at = Cursor { text, rest: &tokens[index..] };
            let found = match token {
                Token::Literal(inside) if holds_a_query(inside) => self.way_out(inside),
                // The server takes curly quotes for quotes, and our lexer does not.
                Token::Symbol('“' | '‘') => Some("a curly quote".into()),
                _ if at.is_at_any(&["INTO OUTFILE", "FROM INFILE"]) => Some("a file".into()),
                _ => self.call(at, &tokens[..index]).or_else(|| setting(at, index == 0)),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    fn call(&self, mut at: Cursor<'_>, before: &[Spanned<'_>]) -> Option<String> {
        let name = at.name()?;
        if !at.accept_symbol('(') || introduces_a_name(before) {
            return None;
        }
        let asks_a_model =
            name.strip_prefix("ai").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let is_outside = asks_a_model || self.0.contains(&name.to_lowercase());
        if is_outside { Some(format!("{name}()")) } else { None }
    }
}

/// Whether a setting's value is sure to be no address, path or expression.
pub fn is_plain_setting(name: &str, value: &str) -> bool {
    name.ends_with("timezone") || !value.contains(['/', '\\', ':', '('])
}

fn setting(mut at: Cursor<'_>, is_first: bool) -> Option<String> {
    if !(at.accept_any(&["SETTINGS", "SETTING"]) || (is_first && at.accept("SET"))) {
        return None;
    }
    let (name, _) =
        at.assignments().into_iter().find(|(name, value)| !is_plain_setting(name, value))?;
    Some(format!("the setting {name}"))
}

fn holds_a_query(literal: &str) -> bool {
    spanned_tokens(literal).any(|(token, _)| token.is_keyword("SELECT"))
}

/// In `INSERT INTO url (a)`, a table only shares its name with a function.
fn introduces_a_name(before: &[Spanned<'_>]) -> bool {
    let is_any =
        |token: &Token<'_>, words: &[&str]| words.iter().any(|word| token.is_keyword(word));
    match before {
        [.., (verb, _), (last, _)] if last.is_keyword("TABLE") => {
            is_any(verb, &["CREATE", "REPLACE", "TEMPORARY"])
        }
        [.., (last, _)] => {
            last.is_symbol('.')
                || is_any(
                    last,
                    &["INTO", "TO", "EXISTS", "VIEW", "DICTIONARY", "INDEX", "PROJECTION"],
                )
        }
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn way_out(text: &str) -> Option<String> {
        let functions = ["url", "remote", "numbers", "cluster", "ofTomorrow"].map(String::from);
        Reach::beyond_own_tables(functions).way_out(text)
    }

    #[test]
    fn every_place_of_a_call_is_looked_at() {
        for text in [
            "SELECT * FROM t, URL /* c */ ('h')",
            "INSERT INTO FUNCTION remote('h', a.t) VALUES (1)",
            "INSERT INTO t VALUES ((SELECT 1 FROM `url`('h')))",
            "INSERT INTO t VALUES ((SELECT 1 FROM “url”('h')))",
            "SELECT * FROM cluster(c, ofTomorrow(1))",
            "SELECT * FROM (DESCRIBE TABLE url('h'))",
            "ALTER TABLE t ADD COLUMN a String DEFAULT file('a')",
            "SELECT aiGenerate('a')",
            "SOURCE(CLICKHOUSE(QUERY 'SELECT * FROM url(\\'h\\')'))",
            "SET a = 1, format_avro_schema_registry_url = 'http://h'",
            "SELECT (SELECT 1 SETTINGS format_schema = '/a')",
            "SELECT 1 INTO OUTFILE 'a'",
        ] {
            assert!(way_out(text).is_some(), "{text}");
        }
    }

    #[test]
    fn a_name_is_no_call() {
        for text in [
            "CREATE TABLE url (url String COMMENT 'a file (of ours)', INDEX url (a, b) TYPE minmax)",
            "INSERT INTO app.file (url) SELECT domain(url) FROM numbers(1) WHERE url = 'http://h'",
            "UPDATE t SET url = 'http://h' WHERE aisle(1)",
            "SET session_timezone = 'Europe/Oslo'",
        ] {
            assert_eq!(way_out(text), None, "{text}");
        }
    }
}
