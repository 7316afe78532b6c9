//! Fills the placeholders that a runner or a deploy script would.

use std::{collections::HashMap, str::FromStr, sync::LazyLock};

use color_eyre::eyre::{Result, ensure};
use regex::{Captures, Regex};

use super::script::{LARGEST_FILE, pattern};

/// More would only repeat the news.
const MOST_UNFILLED: usize = 1000;

/// What is not plain SQL. Each may be left open, so that the text is gone through only once.
static ISLANDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?sx) (?: -- | // | \#[\ !] ) [^\n]* | /\* .*? (?: \*/ | \z )
        | ' (?: [^'\\] | \\. )* '? | " (?: [^"\\] | \\. )* "? | ` (?: [^`\\] | \\. )* `?
        | \$\$ .*? (?: \$\$ | \z )
        | \$\{ [^{}\n]{1,200} \} | \{\{ [^{}\n]{1,200} \}\}"#,
    )
});

static PLACEHOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u) \$\{ (?<shell> \w+ (?: [.:] \w+ )* ) (?u: :?[-=] (?<default> [^{}\n]* ) | :?\? [^{}\n]* )? \}
        | \{\{ -? \ * \.? (?<template> [\w.]+ ) \ * -? \}\}
        | (?<logic> (?u: \{\{ [^{}\n]* \}\} | \{% [^{}\n]* %\} ) )
        | \{ (?<braced> [A-Za-z_]\w* ) (?<tail> (?u: : [^{}\n]* ) )? \}
        | [$?] (?<marked> [A-Za-z_]\w* )",
    )
});

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl FromStr for Variable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            None | Some(("", _)) => Err("write NAME=VALUE; the value may be empty"),
            Some((_, value)) if value.contains(['\n', '\r']) => Err("write the value on one line"),
            Some((name, value)) => Ok(Self { name: name.into(), value: value.into() }),
        }
    }
}

pub struct Values(HashMap<String, String>);

pub struct Placeholder {
    pub text: String,
    pub name: String,
}

#[derive(Default)]
pub struct Filled {
    pub text: String,
    /// Each with the number of lines before its own.
    pub unfilled: Vec<(usize, Placeholder)>,
    lines: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Code,
    Quotes,
}

enum Filling<'a> {
    Value(&'a str),
    Missing(&'a str),
    /// It only looks like a placeholder.
    Literal,
}

impl Values {
    pub fn new(given: &[Variable]) -> Self {
        Self(given.iter().map(|one| (one.name.clone(), one.value.clone())).collect())
    }

    /// As in Liquibase, the first value of a name stays.
    pub fn add_defaults(&mut self, defaults: &[Variable]) {
        for Variable { name, value } in defaults {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    pub fn fill(&self, text: &str) -> Result<Filled> {
        let (mut filled, mut done) = (Filled::default(), 0);
        for island in ISLANDS.find_iter(text) {
            self.fill_in(&text[done..island.start()], Place::Code, &mut filled)?;
            done = island.end();
            match island.as_str().as_bytes() {
                [b'$' | b'{', b'{', ..] => {
                    self.fill_in(island.as_str(), Place::Code, &mut filled)?
                }
                [b'\'' | b'"' | b'`' | b'$', ..] => {
                    self.fill_in(island.as_str(), Place::Quotes, &mut filled)?
                }
                _ => filled.push(island.as_str()),
            }
        }
        self.fill_in(&text[done..], Place::Code, &mut filled)?;
        Ok(filled)
    }

    fn fill_in(&self, text: &str, place: Place, filled: &mut Filled) -> Result<()> {
        let mut done = 0;
        for found in PLACEHOLDERS.captures_iter(text) {
            let whole = found.get_match();
            filled.push(&text[done..whole.start()]);
            done = whole.end();
            match self.filling(&found, place) {
                Filling::Value(value) => filled.push(value),
                Filling::Literal => filled.push(whole.as_str()),
                Filling::Missing(name) => filled.leave_unfilled(whole.as_str(), name),
            }
            ensure!(
                filled.text.len() <= LARGEST_FILE,
                "with its values filled in, a file is over the limit of {} MiB; shorten them",
                LARGEST_FILE >> 20
            );
        }
        filled.push(&text[done..]);
        Ok(())
    }

    fn filling<'a>(&'a self, found: &Captures<'a>, place: Place) -> Filling<'a> {
        let group = |name| found.name(name).map(|part| part.as_str());
        let is_code = place == Place::Code;
        let is_upper = |name: &str| !name.contains(|c: char| c.is_ascii_lowercase());
        // Its name, and whether it can be nothing but a placeholder.
        let (name, is_sure) = if let Some(name) = group("shell").or(group("template")) {
            (name, true)
        } else if let Some(name) = group("braced") {
            // These are the server's own: a macro in quotes, and a view's `{name:Type}`.
            let is_plain = is_code && group("tail").is_none();
            if !is_plain && !is_upper(name) {
                return Filling::Literal;
            }
            (name, is_plain)
        } else if let Some(name) = group("marked") {
            if found[0].starts_with('?') && !is_upper(name) {
                return Filling::Literal;
            }
            (name, is_code && is_upper(name))
        } else {
            (group("logic").unwrap_or_default().trim_matches(['{', '}', '%', ' ']), is_code)
        };
        match self.0.get(name).map(String::as_str).or(group("default")) {
            Some(value) => Filling::Value(value),
            None if is_sure => Filling::Missing(name),
            None => Filling::Literal,
        }
    }
}

impl Filled {
    fn push(&mut self, text: &str) {
        self.lines += text.matches('\n').count();
        self.text.push_str(text);
    }

    fn leave_unfilled(&mut self, text: &str, name: &str) {
        if self.unfilled.len() < MOST_UNFILLED {
            self.unfilled.push((self.lines, Placeholder { text: text.into(), name: name.into() }));
        }
        self.push(text);
    }
}
