//! Cuts a file at its runner's markers, and leaves out what does not run on the way up.
//!
//! Runners go by lines, and know nothing of quotes, so neither does this.

use std::sync::LazyLock;

use regex::Regex;

use super::{script::pattern, variables::Variable};
use crate::model::Runner;

/// Drizzle puts it behind a statement, on the same line.
const BREAKPOINT: &str = "--> statement-breakpoint";

/// No statement reaches from one into the next.
pub struct Section {
    pub line: usize,
    pub text: String,
    pub changeset: Option<Changeset>,
}

/// Liquibase keeps track of these, and not of files.
#[derive(Clone)]
pub struct Changeset {
    /// `author:id`.
    pub key: String,
    /// The name under which the ledger has its file, if that is not the file's own.
    pub logical_file: Option<String>,
    /// It may run again though it has been applied.
    pub recurs: bool,
}

#[derive(Default)]
pub struct Layout {
    pub runner: Option<Runner>,
    pub is_checkpoint: bool,
    pub sections: Vec<Section>,
    pub properties: Vec<Variable>,
}

#[derive(Default)]
struct Cutter {
    layout: Layout,
    /// The section so far, and its first line.
    open: Option<(usize, String)>,
    /// In a down section, or an ignored changeset.
    is_off: bool,
    lines_to_ignore: usize,
    changeset: Option<Changeset>,
    logical_file: Option<String>,
    /// What ends a statement in place of a semicolon.
    delimiter: Option<String>,
}

pub fn cut(text: &str) -> Layout {
    let mut cutter = Cutter::default();
    for (index, line) in text.lines().enumerate() {
        cutter.take(index + 1, line);
    }
    cutter.close();
    cutter.layout
}

impl Cutter {
    fn take(&mut self, number: usize, line: &str) {
        if let Some(comment) = line.trim().strip_prefix("--")
            && self.obey(comment.trim_start())
        {
            return;
        }
        if self.lines_to_ignore > 0 {
            self.lines_to_ignore -= 1;
            self.add(number, "");
        } else if let Some(last) = self.before_delimiter(line) {
            self.add(number, last);
            self.close();
        } else {
            self.add(number, line);
        }
    }

    fn before_delimiter<'a>(&self, line: &'a str) -> Option<&'a str> {
        let line = line.trim_end();
        if let Some(last) = line.strip_suffix(BREAKPOINT) {
            return Some(last);
        }
        let delimiter = self.delimiter.as_deref()?;
        let last = line.strip_suffix(delimiter)?;
        if delimiter.is_empty() && !line.is_empty() {
            return None;
        }
        // `GO` does not end `CARGO`, nor `/` a comment.
        let is_glued = delimiter.starts_with(|c: char| c.is_alphanumeric() || c == '/')
            && last.ends_with(|c: char| !c.is_whitespace() && c != ';');
        if is_glued { None } else { Some(last) }
    }

    /// Whether the comment is a marker that ends the section.
    fn obey(&mut self, comment: &str) -> bool {
        let lower = comment.to_lowercase();
        let words: Vec<_> = lower.split_whitespace().take(2).collect();
        let (runner, is_off) = match words[..] {
            ["+goose", way @ ("up" | "down")] => (Some(Runner::Goose), way == "down"),
            ["+migrate", way @ ("up" | "down")] => (None, way == "down"),
            ["migrate:up", ..] => (Some(Runner::Dbmate), false),
            ["migrate:down", ..] => (Some(Runner::Dbmate), true),
            ["+goose" | "+migrate", "statementend"] | ["migration:split" | "bun:split"] => {
                (None, self.is_off)
            }
            ["changeset", _] => return self.begin_changeset(comment),
            _ => {
                self.note_directive(&words, comment);
                return false;
            }
        };
        self.close();
        self.layout.runner = self.layout.runner.or(runner);
        self.is_off = is_off;
        true
    }

    fn note_directive(&mut self, words: &[&str], comment: &str) {
        match words {
            ["liquibase", "formatted"] => {
                self.layout.runner = Some(Runner::Liquibase);
                self.logical_file = attribute(comment, "logicalFilePath");
            }
            ["property", _] => {
                if let (Some(name), Some(value)) =
                    (attribute(comment, "name"), attribute(comment, "value"))
                {
                    self.layout.properties.push(Variable { name, value });
                }
            }
            ["atlas:checkpoint", ..] => self.layout.is_checkpoint = true,
            ["atlas:delimiter", _] => {
                // Blank lines as a delimiter are written `\n\n`, and match the empty line.
                let delimiter = comment.split_once(' ').map_or("", |(_, rest)| rest);
                self.delimiter = Some(delimiter.replace("\\n", "").trim().into());
            }
            [word] => match word.strip_prefix("ignorelines:") {
                Some("start") => self.lines_to_ignore = usize::MAX,
                Some(lines) => {
                    self.lines_to_ignore = lines.parse().map_or(0, |n: usize| n.saturating_add(1))
                }
                None => {}
            },
            _ => {}
        }
    }

    fn begin_changeset(&mut self, comment: &str) -> bool {
        static KEY: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^\S+\s+("[^"]+"|[^:]+):\s*("[^"]+"|\S+)(.*)"#));
        let Some(found) = KEY.captures(comment) else { return false };
        self.close();
        let (author, id, rest) =
            (found[1].trim_matches('"'), found[2].trim_matches('"'), &found[3]);
        let is_set =
            |name| attribute(rest, name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        self.layout.runner = Some(Runner::Liquibase);
        self.is_off = is_set("ignore");
        self.delimiter =
            attribute(rest, "endDelimiter").filter(|end| !end.is_empty() && end != ";");
        self.changeset = Some(Changeset {
            key: format!("{author}:{id}"),
            logical_file: attribute(rest, "logicalFilePath").or(self.logical_file.clone()),
            recurs: is_set("runAlways") || is_set("runOnChange"),
        });
        true
    }

    fn add(&mut self, number: usize, line: &str) {
        if self.is_off {
            return;
        }
        let (_, text) = self.open.get_or_insert((number, String::new()));
        text.push_str(line);
        text.push('\n');
    }

    fn close(&mut self) {
        if let Some((line, text)) = self.open.take()
            && !text.trim().is_empty()
        {
            self.layout.sections.push(Section { line, text, changeset: self.changeset.clone() });
        }
    }
}

/// The value of Liquibase's `name:value`.
fn attribute(comment: &str, wanted: &str) -> Option<String> {
    for word in comment.split_whitespace() {
        if let Some((name, value)) = word.split_once(':')
            && name.eq_ignore_ascii_case(wanted)
        {
            return Some(value.trim_matches('"').into());
        }
    }
    None
}
