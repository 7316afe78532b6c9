//! Whether a text is exactly one statement, with nothing left to fill in.

use super::{
    cursor::Cursor,
    grammar::Parser,
    intent::{Deed, Intent, NotUnderstood},
    lexer::{Spanned, Token, spanned_tokens},
};
use crate::model::text::brief;

/// The words that begin a statement, and stand inside no other but a GRANT, a SHOW or an EXPLAIN.
#[rustfmt::skip]
const OPENINGS: &[&str] = &[
    "ALTER TABLE", "CREATE TABLE", "CREATE OR REPLACE", "CREATE VIEW", "CREATE MATERIALIZED VIEW", "CREATE DICTIONARY",
    "CREATE DATABASE", "CREATE FUNCTION", "CREATE USER", "CREATE ROLE", "DROP TABLE", "DROP VIEW", "DROP DICTIONARY",
    "DROP DATABASE", "DETACH TABLE", "ATTACH TABLE", "RENAME TABLE", "EXCHANGE TABLES", "TRUNCATE TABLE",
    "OPTIMIZE TABLE", "INSERT INTO", "DELETE FROM", "SYSTEM STOP", "SYSTEM START", "SYSTEM SYNC", "SYSTEM FLUSH",
    "SYSTEM RELOAD", "SYSTEM RESTART", "SYSTEM DROP",
];

pub fn parse(text: &str) -> Result<Intent, NotUnderstood> {
    let fail = |offset, why: &str| Err(NotUnderstood::at(text, offset, why));
    if let Some(offset) = line_that(text, is_conflict_marker) {
        return fail(offset, "this line is left from a merge conflict");
    }
    let (tokens, data) = tokens_and_data(text)?;
    if let Some(offset) = line_that(&text[data..], begins_a_statement) {
        return fail(
            data + offset,
            "a statement begins inside the INSERT's data; is a semicolon missing?",
        );
    }
    let all = Cursor { text, rest: &tokens };
    if let Some(offset) = placeholder(all) {
        let name = text[offset..].split_inclusive('}').next().unwrap_or_default();
        let why = format!("the placeholder {} has no value", brief(name, 30));
        return Err(NotUnderstood { is_placeholder: true, ..NotUnderstood::at(text, offset, why) });
    }
    if tokens.iter().map(|(token, _)| token.nesting()).sum::<i32>() != 0 {
        return fail(0, "its brackets do not match");
    }
    let mut parser = Parser::new(all);
    let is_read = parser.statement().is_some();
    if let Some(next) = run_on(all, &parser.intent.deed) {
        return fail(next.offset(), "another statement begins here; is a semicolon missing?");
    }
    let is_at_end = parser.at.rest.is_empty() || parser.at.is_at_settings();
    if is_read && (parser.has_body || is_at_end) {
        return Ok(parser.intent);
    }
    match parser.at.written() {
        "" => fail(text.len(), "it ends too early"),
        rest => fail(parser.at.offset(), &format!("chtriage does not know `{}`", brief(rest, 40))),
    }
}

/// An INSERT up to its rows, or else the whole text.
pub fn without_data(text: &str) -> &str {
    if !spanned_tokens(text).next().is_some_and(|(first, _)| first.is_keyword("INSERT")) {
        return text;
    }
    let (mut depth, mut before) = (0, Token::Symbol(';'));
    let mut tokens = spanned_tokens(text);
    while let Some((token, span)) = tokens.next() {
        // A column or a table may be called `values` too.
        let is_a_name = depth > 0
            || before.is_symbol('.')
            || ["INTO", "TABLE", "FUNCTION"].iter().any(|word| before.is_keyword(word));
        if !is_a_name {
            if token.is_keyword("SELECT") || token.is_keyword("WITH") {
                break;
            } else if token.is_keyword("VALUES") {
                return &text[..span.end];
            } else if token.is_keyword("FORMAT") {
                return tokens.next().map_or(text, |(_, name)| &text[..name.end]);
            }
        }
        (depth, before) = (depth + token.nesting(), token);
    }
    text
}

/// The tokens, and where the data of an INSERT begins, which is no SQL.
fn tokens_and_data(text: &str) -> Result<(Vec<Spanned<'_>>, usize), NotUnderstood> {
    let (mut lexer, mut insert, mut tokens) = (spanned_tokens(text), Insert::default(), Vec::new());
    for (token, span) in lexer.by_ref() {
        // Two stray quotes make one string of all that lies between them.
        if let Token::Literal(inside) = &token
            && text[span.start..].starts_with('\'')
            && inside.split(";\n").skip(1).any(begins_a_statement)
        {
            return Err(NotUnderstood::at(text, span.start, "a quote is not closed"));
        }
        let (reaches_data, end) = (insert.reaches_data(&token), span.end);
        tokens.push((token, span));
        if reaches_data {
            return Ok((tokens, end));
        }
    }
    match lexer.left_open {
        Some(offset) => {
            let what = if text[offset..].starts_with("/*") { "comment" } else { "quote" };
            Err(NotUnderstood::at(text, offset, format!("a {what} is not closed")))
        }
        None => Ok((tokens, text.len())),
    }
}

/// Follows a statement's tokens up to `INSERT … FORMAT name`.
#[derive(Default)]
pub enum Insert {
    #[default]
    NotBegun,
    Head,
    AfterFormat,
    HasNoData,
}

impl Insert {
    pub fn reaches_data(&mut self, token: &Token<'_>) -> bool {
        *self = match self {
            Self::NotBegun if token.is_keyword("INSERT") => Self::Head,
            Self::AfterFormat if matches!(token, Token::Word(_)) && !token.is_keyword("VALUES") => {
                return true;
            }
            Self::Head if token.is_keyword("FORMAT") => Self::AfterFormat,
            Self::Head | Self::AfterFormat
                if !token.is_keyword("VALUES") && !token.is_keyword("SELECT") =>
            {
                Self::Head
            }
            Self::NotBegun | Self::Head | Self::AfterFormat | Self::HasNoData => Self::HasNoData,
        };
        false
    }
}

pub fn begins_a_statement(text: &str) -> bool {
    let tokens: Vec<_> = spanned_tokens(text).take(3).collect();
    Cursor { text, rest: &tokens }.is_at_any(OPENINGS)
}

fn is_conflict_marker(line: &str) -> bool {
    line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")
}

fn line_that(text: &str, holds: fn(&str) -> bool) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if holds(line) {
            return Some(offset);
        }
        offset += line.len();
    }
    None
}

/// `${NAME}`, `$NAME`, `{{ NAME }}`, `{NAME}`, `?NAME`, or a query parameter outside a view.
fn placeholder(all: Cursor<'_>) -> Option<usize> {
    let takes_parameters =
        all.is_at_any(&["CREATE VIEW", "CREATE OR REPLACE VIEW"]) && all.after("AS").is_some();
    let body =
        all.after("AS").filter(|_| takes_parameters).map_or(usize::MAX, |body| body.offset());
    let is_one = |tokens: &[Spanned<'_>]| match tokens {
        [(Token::Word(word), _), ..] => word.starts_with('$'),
        [(Token::Symbol('{'), _), (Token::Symbol('{' | '%'), _), ..] => true,
        [(Token::Symbol('{'), span), (Token::Word(name), _), ..] => {
            span.start < body && !name.starts_with(|c: char| c.is_ascii_digit())
        }
        [(Token::Symbol('?'), mark), (Token::Word(name), span), ..] => {
            mark.end == span.start && name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
        }
        _ => false,
    };
    (0..all.rest.len())
        .find(|&index| is_one(&all.rest[index..]))
        .map(|index| all.rest[index].1.start)
}

/// Where a second statement begins.
fn run_on<'a>(all: Cursor<'a>, deed: &Deed) -> Option<Cursor<'a>> {
    let holds_a_query = matches!(deed, Deed::Select | Deed::Insert | Deed::Create { .. })
        || all.is_at_any(&["EXPLAIN", "DESCRIBE", "DESC"])
        || all.after("MODIFY QUERY").is_some();
    let names_statements = all.is_at_any(&["GRANT", "REVOKE", "SHOW", "EXPLAIN", "CHECK GRANT"]);
    let takes_set = all.is_at("UPDATE") || all.after("GROUP BY").is_some();
    all.outermost().skip(1).find(|&place| {
        let begins_a_line = all.text[..place.offset()].ends_with('\n');
        let is_lone_word = place.is_at_any(&["USE", "GRANT", "REVOKE", "TRUNCATE"])
            || (place.is_at("SET") && !takes_set)
            || (place.is_at("SELECT") && !holds_a_query);
        (place.is_at_any(OPENINGS) && (begins_a_line || !names_statements))
            || (is_lone_word && begins_a_line)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sql::{Alteration, Change, statements};

    fn doubt(file: &str) -> (usize, String) {
        let failure = |(line, text): (usize, String)| {
            parse(&text).err().map(|doubt| (line + doubt.lines_in, doubt.why))
        };
        statements(file).into_iter().find_map(failure).unwrap_or_default()
    }

    #[test]
    fn what_is_not_understood_is_named_with_its_line() {
        for (file, line, words) in [
            (
                "SELECT 1;\nALTER TABLE t COMMENT COLUMN c 'user's page';\nDROP TABLE t;",
                2,
                "quote is not closed",
            ),
            ("SELECT 'a;\nDROP TABLE t;\nSELECT b';", 1, "quote is not closed"),
            ("SELECT 1;\n/* DROP TABLE t;", 2, "comment is not closed"),
            ("SELECT $$a;\nDROP TABLE t;", 1, "quote is not closed"),
            ("SYSTEM STOP MERGES a.t\nALTER TABLE a.t DELETE WHERE 1", 2, "semicolon"),
            ("CREATE TABLE t (a Int8) ENGINE = Log\n\nset a = 1", 3, "semicolon"),
            ("INSERT INTO t FORMAT CSV\n1,a\nDROP TABLE t", 3, "semicolon"),
            ("DELETE FROM {{ .DB }}.t WHERE 1", 1, "placeholder"),
            ("DELETE FROM {db:Identifier}.t WHERE 1", 1, "placeholder"),
            ("DROP TABLE ${DB}.t", 1, "${DB}"),
            ("CREATE TABLE t\n?ON_CLUSTER (a Int8)", 2, "placeholder"),
            ("CREATE TABLE t (\n<<<<<<< HEAD\na Int8)", 2, "merge conflict"),
            ("ALTER TABLE t ADD COLUMN a Int8,\nPOLISH COLUMN b", 2, "POLISH"),
            ("DROP TABLE a, b", 1, "does not know"),
            ("Please run this first;", 1, "does not know"),
        ] {
            let (found, why) = doubt(file);
            assert!(found == line && why.contains(words), "{file}: line {found}, {why}");
        }
    }

    #[test]
    fn their_look_alikes_are_understood() {
        for file in [
            "SELECT $$it's$$; SELECT $a$ $$ $a$",
            "INSERT INTO t FORMAT CSV\n1,O'Brien\n;\nDROP TABLE t",
            "INSERT INTO t VALUES ({'a': 1}, {2: 3}, 'DROP TABLE t')",
            "GRANT ALTER TABLE, CREATE TABLE ON a.* TO u",
            "CREATE VIEW v AS\nSELECT a ? b : c FROM t WHERE a = {a:Int8}",
            "CREATE TABLE t ON CLUSTER '{cluster}' (a Date) ENGINE = MergeTree ORDER BY a TTL a GROUP BY a\nSET b = 1",
            "ALTER TABLE t UPDATE a = 1, comment = 2 WHERE 1, MODIFY TTL a TO DISK 'd', a + 1 DELETE",
            "SELECT 1;\n\u{feff}SELECT 2",
        ] {
            assert_eq!(doubt(file), (0, String::new()), "{file}");
        }
    }

    #[test]
    fn an_insert_is_cut_before_its_rows() {
        for (head, rows) in [
            ("INSERT INTO a.values (values, format) VALUES", " (1, 2)"),
            ("insert into format format CSV", "\n1,O'B"),
            ("INSERT INTO t SELECT format FROM values('a Int8', 1)", ""),
        ] {
            assert_eq!(without_data(&format!("{head}{rows}")), head);
        }
    }

    #[test]
    fn every_command_of_an_alter_is_read() {
        let alter = "alter table a.t add column c Int8 default rand() after b, modify setting \
                     always_fetch_merged_part = 1, x = 2, (modify column d UInt8) settings alter_sync = 2";
        let intent = parse(alter).unwrap();
        assert_eq!(intent.deed, Deed::Alter(Alteration::Rewrite));
        assert_eq!(intent.settings, [("alter_sync".into(), "2".into())]);
        let changes: Vec<_> = intent.commands.into_iter().map(|command| command.change).collect();
        let [
            Change::Column { default, .. },
            Change::Settings(set),
            Change::Column { new_type, .. },
        ] = &changes[..]
        else {
            panic!("{changes:?}")
        };
        assert_eq!(
            (default.as_deref(), set.len(), new_type.as_deref()),
            (Some("rand()"), 1, Some("UInt8"))
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_panics(opening in prop::sample::select(OPENINGS), rest in crate::testing::awkward_text()) {
            for (_, text) in statements(&format!("{opening} t {rest}")) {
                prop_assert!(parse(&text).err().is_none_or(|doubt| !doubt.why.is_empty()));
            }
        }
    }
}
