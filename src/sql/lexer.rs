//! ClickHouse's tokens. Text that was cut short ends the last token, and is no error.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword, a bare name or a number.
    Word(&'a str),
    QuotedName(String),
    Literal(String),
    Symbol(char),
}

impl Token<'_> {
    pub fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self, Token::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

pub fn tokens(sql: &str) -> Vec<Token<'_>> {
    spanned_tokens(sql).map(|(token, _)| token).collect()
}

pub fn spanned_tokens(sql: &str) -> impl Iterator<Item = (Token<'_>, Range<usize>)> {
    let mut rest = sql;
    std::iter::from_fn(move || {
        rest = skip_blanks_and_comments(rest);
        let start = sql.len() - rest.len();
        let (token, after) = first_token(rest)?;
        rest = after;
        Some((token, start..sql.len() - rest.len()))
    })
}

fn first_token(text: &str) -> Option<(Token<'_>, &str)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let first = text.chars().next()?;
    let inside = &text[first.len_utf8()..];
    Some(match first {
        '\'' | '`' | '"' => {
            let (value, after) = unquote(inside, first);
            (if first == '\'' { Token::Literal(value) } else { Token::QuotedName(value) }, after)
        }
        c if is_word(c) => {
            let (word, after) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
            (Token::Word(word), after)
        }
        c => (Token::Symbol(c), inside),
    })
}

fn skip_blanks_and_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if ["--", "//", "# ", "#!"].iter().any(|opening| text.starts_with(opening)) {
            text = text.split_once('\n').map_or("", |(_, after)| after);
        } else if text.starts_with("/*") {
            text = skip_nested_comment(text);
        } else {
            return text;
        }
    }
}

fn skip_nested_comment(text: &str) -> &str {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        match pair {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return &text[at + 2..],
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    ""
}

/// The value up to the closing `mark`, and the text after it.
fn unquote(text: &str, mark: char) -> (String, &str) {
    let (mark, bytes) = (mark as u8, text.as_bytes());
    let (mut value, mut at) = (Vec::new(), 0);
    while let Some(&byte) = bytes.get(at) {
        let hex = || u8::from_str_radix(text.get(at + 2..at + 4)?, 16).ok();
        let (decoded, length) = match (byte, bytes.get(at + 1).copied()) {
            (b'\\', Some(b'x')) => hex().map_or((b'x', 2), |byte| (byte, 4)),
            (b'\\', Some(b'n')) => (b'\n', 2),
            (b'\\', Some(b't')) => (b'\t', 2),
            (b'\\', Some(b'r')) => (b'\r', 2),
            (b'\\', Some(b'0')) => (0, 2),
            (b'\\', Some(escaped)) => (escaped, 2),
            (_, next) if byte == mark && next == Some(mark) => (mark, 2),
            _ if byte == mark => return (String::from_utf8_lossy(&value).into(), &text[at + 1..]),
            _ => (byte, 1),
        };
        value.push(decoded);
        at += length;
    }
    (String::from_utf8_lossy(&value).into(), "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{model::text::is_unsafe, sql::quote};

    #[test]
    fn comments_of_every_kind_are_skipped() {
        let sql = "/* a /* nested */ one */ x -- line\n# hash\n'it''s'";
        assert_eq!(tokens(sql), [Token::Word("x"), Token::Literal("it's".into())]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_name_is_one_token_with_its_own_value(name in crate::testing::awkward_text()) {
            let (identifier, literal) = (quote::identifier(&name), quote::literal(&name));
            prop_assert!(!identifier.contains(is_unsafe));
            prop_assert_eq!(tokens(&identifier), [Token::QuotedName(name.clone())]);
            prop_assert_eq!(tokens(&literal), [Token::Literal(name)]);
        }

        #[test]
        fn spans_are_ordered_and_whole(sql in crate::testing::awkward_text()) {
            let mut end = 0;
            for (_, span) in spanned_tokens(&sql) {
                prop_assert!(span.start >= end && sql.get(span.clone()).is_some());
                end = span.end;
            }
        }
    }
}
