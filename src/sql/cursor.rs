//! A place among a statement's tokens, and the small pieces that every statement is made of.

use std::ops::Range;

use super::lexer::{Spanned, Token};
use crate::model::TableName;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub rest: &'a [Spanned<'a>],
}

impl<'a> Cursor<'a> {
    pub fn peek(&self) -> Option<&'a Token<'a>> {
        self.rest.first().map(|(token, _)| token)
    }

    pub fn offset(&self) -> usize {
        self.rest.first().map_or(self.text.len(), |(_, span)| span.start)
    }

    /// What is left, as it was written.
    pub fn written(&self) -> &'a str {
        self.rest.last().map_or("", |(_, last)| &self.text[self.offset()..last.end])
    }

    pub fn is_at(mut self, keywords: &str) -> bool {
        self.accept(keywords)
    }

    pub fn is_at_any(self, choices: &[&str]) -> bool {
        choices.iter().any(|keywords| self.is_at(keywords))
    }

    pub fn accept(&mut self, keywords: &str) -> bool {
        let mut rest = self.rest.iter();
        for word in keywords.split(' ') {
            if !rest.next().is_some_and(|(next, _)| next.is_keyword(word)) {
                return false;
            }
        }
        self.rest = rest.as_slice();
        true
    }

    pub fn accept_any(&mut self, choices: &[&str]) -> bool {
        let found = choices.iter().find(|keywords| self.is_at(keywords));
        found.is_some_and(|keywords| self.accept(keywords))
    }

    pub fn accept_symbol(&mut self, symbol: char) -> bool {
        let is_next = self.peek() == Some(&Token::Symbol(symbol));
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    pub fn name(&mut self) -> Option<String> {
        let name = match self.peek()? {
            Token::Word(word) => word.to_string(),
            Token::QuotedName(name) | Token::Literal(name) => name.clone(),
            Token::Symbol(_) => return None,
        };
        self.rest = &self.rest[1..];
        Some(name)
    }

    /// Its database is empty where none is named.
    pub fn table(&mut self) -> Option<TableName> {
        let first = self.name()?;
        if self.accept_symbol('.') {
            return Some(TableName::new(&first, &self.name()?));
        }
        Some(TableName::new("", &first))
    }

    /// A cursor at each token that is outside all brackets, an opening one included.
    pub fn outermost(self) -> impl Iterator<Item = Self> {
        let mut places = Vec::new();
        let mut depth = 0;
        for (index, (token, _)) in self.rest.iter().enumerate() {
            if depth == 0 {
                places.push(Self { rest: &self.rest[index..], ..self });
            }
            depth += token.nesting();
        }
        places.into_iter()
    }

    /// A cursor at each token, however deep.
    pub fn everywhere(self) -> impl Iterator<Item = Self> {
        (0..self.rest.len()).map(move |count| self.skip(count))
    }

    pub fn skip(self, count: usize) -> Self {
        Self { rest: self.rest.get(count..).unwrap_or_default(), ..self }
    }

    /// What the round bracket that opens here holds, and the span from it to its closing one.
    pub fn bracket(self) -> Option<(Self, Range<usize>)> {
        if self.peek() != Some(&Token::Symbol('(')) {
            return None;
        }
        let mut depth = 0;
        for (index, (token, span)) in self.rest.iter().enumerate() {
            depth += token.nesting();
            if depth == 0 {
                return Some((
                    Self { rest: &self.rest[1..index], ..self },
                    self.offset()..span.end,
                ));
            }
        }
        None
    }

    /// At the AS that brings in the query of a view or a table.
    pub fn is_at_a_query(mut self) -> bool {
        self.accept("AS")
            && (self.is_at_any(&["SELECT", "WITH", "FROM"]) || self.accept_symbol('('))
    }

    /// Just past these keywords, where they stand outside all brackets.
    pub fn after(self, keywords: &str) -> Option<Self> {
        let mut found = self.outermost().find(|place| place.is_at(keywords))?;
        found.accept(keywords);
        Some(found)
    }

    /// The tokens before the first outermost place that ends them.
    pub fn until(self, is_end: impl Fn(Self) -> bool) -> Self {
        let left = self.outermost().find(|&place| is_end(place)).map_or(0, |end| end.rest.len());
        Self { rest: &self.rest[..self.rest.len() - left], ..self }
    }

    /// The items of a list.
    pub fn split(self) -> Vec<Self> {
        let (mut items, mut start) = (Vec::new(), 0);
        for comma in self.outermost().filter(|place| place.peek() == Some(&Token::Symbol(','))) {
            let end = self.rest.len() - comma.rest.len();
            items.push(Self { rest: &self.rest[start..end], ..self });
            start = end + 1;
        }
        items.push(Self { rest: &self.rest[start..], ..self });
        items
    }

    /// Without the brackets, if one pair holds all of it.
    pub fn unwrapped(self) -> Self {
        match self.rest {
            [(Token::Symbol('('), _), rest @ .., (Token::Symbol(')'), _)]
                if self.outermost().count() == 1 =>
            {
                Self { rest, ..self }
            }
            _ => self,
        }
    }

    /// A list of `name = value`. A value that is one string loses its quotes.
    pub fn assignments(self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for mut item in self.split() {
            let Some(name) = item.name() else { continue };
            if !item.accept_symbol('=') {
                continue;
            }
            all.push(match item.peek() {
                Some(Token::Literal(value)) => (name, value.clone()),
                Some(Token::Word(value)) => (name, value.to_string()),
                _ => (name, item.written().into()),
            });
        }
        all
    }

    /// A column may be called `settings` too, but only the clause goes on with `name =`.
    pub fn is_at_settings(mut self) -> bool {
        self.accept("SETTINGS") && self.name().is_some() && self.accept_symbol('=')
    }

    /// The assignments of every SETTINGS clause.
    pub fn settings(self) -> Vec<(String, String)> {
        let clauses = self.outermost().filter(|place| place.is_at_settings());
        clauses.flat_map(|clause| Self { rest: &clause.rest[1..], ..self }.assignments()).collect()
    }
}
