//! A short document, built once and shown as plain text, as Markdown or in the console.

use crate::model::{ChainLine, ChainLink, text::printable};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Doc(pub(super) Vec<Block>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Block {
    Line(Role, String),
    Field(String, String),
    Chain(Vec<ChainLink>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Heading,
    Text,
    Bullet,
    Code,
    Success,
    Warning,
    Failure,
    /// The end of a wait chain.
    Root,
}

/// One line that is safe to print. If it is wrapped, the rest is indented as far as `lead`.
#[derive(Clone, Debug)]
pub struct Line {
    pub role: Role,
    pub lead: String,
    pub text: String,
}

impl Doc {
    pub fn line(&mut self, role: Role, text: impl Into<String>) -> &mut Self {
        self.0.push(Block::Line(role, text.into()));
        self
    }

    pub fn heading(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(Role::Heading, text)
    }

    pub fn text(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(Role::Text, text)
    }

    pub fn code(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(Role::Code, text)
    }

    /// Left out when the value is empty.
    pub fn field(&mut self, name: &str, value: impl ToString) -> &mut Self {
        let value = value.to_string();
        self.0.extend((!value.is_empty()).then(|| Block::Field(name.into(), value)));
        self
    }

    pub fn chain(&mut self, links: &[ChainLink]) -> &mut Self {
        self.0.push(Block::Chain(links.into()));
        self
    }

    /// A heading over bullets, or nothing when there are none.
    pub fn section(&mut self, title: &str, items: impl IntoIterator<Item = String>) -> &mut Self {
        self.marked(title, Role::Bullet, items)
    }

    pub fn marked(
        &mut self,
        title: &str,
        role: Role,
        items: impl IntoIterator<Item = String>,
    ) -> &mut Self {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.heading(title);
        }
        self.0.extend(items.map(|item| Block::Line(role, item)));
        self
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.0.extend(other.0);
        self
    }

    pub fn lines(&self) -> Vec<Line> {
        let names = self.0.iter().filter_map(|block| {
            if let Block::Field(name, _) = block { Some(name.chars().count()) } else { None }
        });
        let width = names.max().unwrap_or(0);
        let mut lines = Vec::new();
        for block in &self.0 {
            match block {
                Block::Line(role, text) => {
                    if *role == Role::Heading && !lines.is_empty() {
                        lines.push(Line::new(Role::Text, "", ""));
                    }
                    lines.push(Line::new(*role, role.mark(), text));
                }
                Block::Field(name, value) => {
                    lines.push(Line::new(Role::Text, &format!("{name:width$}  "), value))
                }
                Block::Chain(links) => lines.extend(ChainLink::lines(links).iter().map(Line::from)),
            }
        }
        lines
    }

    pub fn plain(&self) -> String {
        self.lines().iter().map(|line| format!("{}{}\n", line.lead, line.text)).collect()
    }
}

impl Role {
    /// A symbol carries whatever a colour does.
    fn mark(self) -> &'static str {
        match self {
            Self::Heading | Self::Text | Self::Root => "",
            Self::Bullet => "• ",
            Self::Code => "    ",
            Self::Success => "✔ ",
            Self::Warning => "▲ ",
            Self::Failure => "✖ ",
        }
    }
}

impl Line {
    fn new(role: Role, lead: &str, text: &str) -> Self {
        Self { role, lead: printable(lead).into(), text: printable(text).into() }
    }
}

impl From<&ChainLine<'_>> for Line {
    fn from(ChainLine { lead, text, link }: &ChainLine<'_>) -> Self {
        Self::new(if link.is_root_cause() { Role::Root } else { Role::Text }, lead, text)
    }
}
