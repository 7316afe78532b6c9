//! A snapshot as text, JSON or Markdown, and the documents that the console shows too.

mod doc;
mod json;
mod markdown;
pub mod topics;

pub use doc::{Doc, Line, Role};
pub use json::json;
pub use markdown::markdown;

use crate::{
    diagnosis::Snapshot,
    model::text::{brief, count},
};

pub fn text(snapshot: &Snapshot) -> String {
    let Snapshot { diagnosis, .. } = snapshot;
    let mut doc = Doc::default();
    doc.text(format!("{}: {}", diagnosis.status().to_string().to_uppercase(), headline(snapshot)));
    for finding in &diagnosis.findings {
        doc.heading(format!("[{}] {}: {}", finding.severity, finding.title(), finding.summary()));
        doc.append(topics::finding(finding));
        if !finding.cures().is_empty() {
            doc.heading("To see the plan, with the same connection flags")
                .code(format!("chtriage fix {} --dry-run", finding.id));
        }
    }
    doc.section("Not seen", diagnosis.gaps.iter().map(topics::gap));
    doc.section("Nodes", topics::nodes(&snapshot.history));
    doc.section("Notes", diagnosis.notes.iter().cloned());
    doc.plain()
}

fn headline(Snapshot { history, diagnosis, .. }: &Snapshot) -> String {
    let alarms = diagnosis.findings.iter().filter(|finding| finding.is_alarm()).count();
    let unseen = diagnosis
        .gaps
        .first()
        .map(|gap| format!("; {}", brief(&topics::gap(gap), 100)))
        .unwrap_or_default();
    let up = history.nodes().filter(|node| node.is_up()).count();
    format!(
        "{}, {up} of {} up{unseen}",
        count(alarms, "fault"),
        count(history.nodes().count(), "node")
    )
}
