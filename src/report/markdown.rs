//! The incident report, set in Markdown.

use super::{
    Doc, Role,
    doc::Block,
    postmortem::{Chapter, chapters},
    redact::without_literals,
};
use crate::{diagnosis::Snapshot, model::text::printable};

/// What every line passes through that may quote somebody's statement.
type Filter = fn(&str) -> String;

pub fn markdown(snapshot: &Snapshot) -> String {
    set(snapshot, str::to_owned)
}

/// For sharing: without the literals of other people's statements.
pub fn markdown_redacted(snapshot: &Snapshot) -> String {
    set(snapshot, without_literals)
}

fn set(snapshot: &Snapshot, filter: Filter) -> String {
    let set_chapter = |Chapter { depth, title, body }| {
        format!("{} {}\n{}", "#".repeat(depth), escape(&filter(&title)), render(&body, filter))
    };
    chapters(snapshot).into_iter().map(set_chapter).collect::<Vec<_>>().join("\n")
}

fn render(doc: &Doc, filter: Filter) -> String {
    let (mut out, mut in_list) = (String::new(), false);
    let prose = |text: &str| escape(&filter(text));
    for block in &doc.0 {
        let text = match block {
            Block::Field(name, value) => format!("- {name}: {}", prose(value)),
            Block::Line(Role::Heading, text) => format!("**{}**", prose(text)),
            Block::Line(Role::Text, text) => prose(text),
            // Code is what chtriage itself sent, or suggests.
            Block::Line(Role::Code, text) => fenced(&format!("{}\n", printable(text))),
            Block::Line(_, text) => format!("- {}", prose(text)),
            Block::Chain(links) => {
                let drawn = Doc::default().chain(links).plain();
                fenced(&drawn.lines().map(|line| filter(line) + "\n").collect::<String>())
            }
        };
        let was_in_list = std::mem::replace(&mut in_list, text.starts_with("- "));
        out += &format!("{}{text}\n", if was_in_list && in_list { "" } else { "\n" });
    }
    out
}

/// The fence is longer than any run of backticks inside it.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}{fence}")
}

/// Server text stays text: no link, image, tag or emphasis comes of it.
fn escape(text: &str) -> String {
    let chars: Vec<_> = printable(text).trim().chars().collect();
    let is_word =
        |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if is_word(at.checked_sub(1)) && is_word(Some(at + 1)) => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => escaped.extend(['\\', c]),
            '-' | '+' if at == 0 => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_text_stays_text() {
        let hostile = "![x](http://h) <script>\n# _a_ max_parts `b`";
        assert_eq!(escape(hostile), r"!\[x\](http://h) &lt;script&gt; \# \_a\_ max_parts \`b\`");
        assert_eq!(fenced("a ```` b\n"), "`````text\na ```` b\n`````");
    }
}
