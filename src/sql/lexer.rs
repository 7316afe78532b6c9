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
    pub fn is_symbol(&self, symbol: char) -> bool {
        *self == Token::Symbol(symbol)
    }

    /// 1 for a bracket that opens, and -1 for one that closes.
    pub fn nesting(&self) -> i32 {
        match self {
            Token::Symbol('(' | '[' | '{') => 1,
            Token::Symbol(')' | ']' | '}') => -1,
            _ => 0,
        }
    }

    pub fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self, Token::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

pub fn tokens(sql: &str) -> Vec<Token<'_>> {
    spanned_tokens(sql).map(|(token, _)| token).collect()
}

pub type Spanned<'a> = (Token<'a>, Range<usize>);

pub fn spanned_tokens(sql: &str) -> Lexer<'_> {
    Lexer { sql, at: 0, left_open: None }
}

pub struct Lexer<'a> {
    sql: &'a str,
    pub at: usize,
    /// Where a quote or a comment begins that the text does not close.
    pub left_open: Option<usize>,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Spanned<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_blanks_and_comments();
        let start = self.at;
        let (token, after) = first_token(&self.sql[start..])?;
        self.go_to(after);
        Some((token, start..self.at))
    }
}

impl Lexer<'_> {
    /// `None` is the end of the text, reached inside something that is still open.
    fn go_to(&mut self, rest: Option<&str>) {
        if rest.is_none() {
            self.left_open = Some(self.at);
        }
        self.at = self.sql.len() - rest.map_or(0, str::len);
    }

    fn skip_blanks_and_comments(&mut self) {
        loop {
            let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
            let text = self.sql[self.at..].trim_start_matches(is_blank);
            self.go_to(Some(text));
            if ["--", "//", "# ", "#!"].iter().any(|opening| text.starts_with(opening)) {
                self.go_to(Some(text.split_once('\n').map_or("", |(_, after)| after)));
            } else if text.starts_with("/*") {
                self.go_to(after_nested_comment(text));
            } else {
                return;
            }
        }
    }
}

/// A string between two equal tags, such as `$$` or `$body$`.
fn heredoc(text: &str) -> Option<(&str, Option<&str>)> {
    let is_in_tag = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let body = text.strip_prefix('$')?.trim_start_matches(is_in_tag).strip_prefix('$')?;
    Some(match body.split_once(&text[..text.len() - body.len()]) {
        Some((value, after)) => (value, Some(after)),
        None => (body, None),
    })
}

fn first_token(text: &str) -> Option<(Token<'_>, Option<&str>)> {
    if let Some((value, after)) = heredoc(text) {
        return Some((Token::Literal(value.into()), after));
    }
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
            (Token::Word(word), Some(after))
        }
        c => (Token::Symbol(c), Some(inside)),
    })
}

fn after_nested_comment(text: &str) -> Option<&str> {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        match pair {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(&text[at + 2..]),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    None
}

/// The value up to the closing `mark`, and the text after it.
fn unquote(text: &str, mark: char) -> (String, Option<&str>) {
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
            _ if byte == mark => {
                return (String::from_utf8_lossy(&value).into(), Some(&text[at + 1..]));
            }
            _ => (byte, 1),
        };
        value.push(decoded);
        at += length;
    }
    (String::from_utf8_lossy(&value).into(), None)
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
