//! The incident report: the first half of a post-mortem.

use super::{Doc, Role, doc::Block, headline, topics};
use crate::{
    diagnosis::{Change, Snapshot},
    model::text::printable,
};

pub fn markdown(snapshot: &Snapshot) -> String {
    let Snapshot { history, diagnosis, timeline } = snapshot;
    let cluster = history.topology.cluster.as_deref().unwrap_or("a lone server");
    let mut out = format!("# Incident report: {}\n\n", escape(cluster));
    out += &format!(
        "**{}** at {}: {}\n",
        diagnosis.status(),
        history.now.date_and_time(),
        escape(&headline(snapshot))
    );
    out += &bullets("Topology", topics::nodes(history));

    out += "\n## Findings\n";
    for finding in &diagnosis.findings {
        out += &format!(
            "\n### {}: {}\n{}",
            escape(&finding.title()),
            escape(&finding.summary()),
            render(&topics::finding(finding))
        );
    }
    out += if diagnosis.findings.is_empty() { "\nNone.\n" } else { "" };
    out += &bullets("Not seen", diagnosis.gaps.iter().map(topics::gap));
    // A finding is known to have cleared only a while after it did.
    let mut changes: Vec<_> = timeline.changes().iter().collect();
    changes.sort_by_key(|change| change.at);
    out += &bullets("Timeline", changes.into_iter().map(change));

    out += "\n## Actions\n";
    let on_this_cluster = history.runs.iter().filter(|run| {
        run.attempts.iter().any(|attempt| history.node(&attempt.step.node).is_some())
    });
    let runs: String = on_this_cluster
        .map(|run| format!("\n### {}\n{}", escape(&run.remedy), render(&topics::run(run))))
        .collect();
    out + if runs.is_empty() { "\nNone.\n" } else { &runs }
}

fn change(change: &Change) -> String {
    let what = change.severity.map_or("cleared".into(), |severity| format!("seen as {severity}"));
    format!("{}, {what}: {}", change.at.date_and_time(), change.text)
}

fn bullets(title: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("- {}\n", escape(&item))).collect();
    format!("\n## {title}\n\n{}", if items.is_empty() { "None.\n" } else { &items })
}

fn render(doc: &Doc) -> String {
    let (mut out, mut in_list) = (String::new(), false);
    for block in &doc.0 {
        let text = match block {
            Block::Field(name, value) => format!("- {name}: {}", escape(value)),
            Block::Line(Role::Heading, text) => format!("**{}**", escape(text)),
            Block::Line(Role::Text, text) => escape(text),
            Block::Line(Role::Code, text) => fenced(&format!("{}\n", printable(text))),
            Block::Line(_, text) => format!("- {}", escape(text)),
            Block::Chain(links) => fenced(&Doc::default().chain(links).plain()),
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
