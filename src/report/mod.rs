//! A snapshot as text, JSON or Markdown, and the documents that the console shows too.

mod doc;
pub mod foresight;
pub mod github;
mod json;
mod markdown;
mod postmortem;
mod redact;
pub mod runs;
pub mod topics;

use std::collections::BTreeSet;

pub use doc::{Doc, Line, Role};
pub use json::json;
pub use markdown::{markdown, markdown_redacted};

use crate::{
    diagnosis::{Finding, Snapshot, promises},
    history::History,
    model::{
        Status,
        text::{brief, count},
    },
    repairs,
    sources::Source,
};

pub fn text(snapshot: &Snapshot) -> String {
    let Snapshot { diagnosis, .. } = snapshot;
    let mut doc = Doc::default();
    doc.text(format!("{}: {}", diagnosis.status().to_string().to_uppercase(), headline(snapshot)));
    if diagnosis.status() == Status::Ok {
        for account in promises(snapshot) {
            doc.text(format!("{}: {}.", account.promise, account.in_words()));
        }
        doc.text(coverage(&snapshot.history));
    }
    for finding in &diagnosis.findings {
        doc.heading(format!("[{}] {}: {}", finding.severity, finding.title(), finding.summary()));
        doc.append(topics::finding(finding));
        if repairs::recommended(finding).is_some() {
            doc.heading("To see the plan, with the same connection flags")
                .code(format!("chtriage fix {} --dry-run", finding.id));
        }
    }
    let ignored = |finding: &Finding| {
        format!(
            "[{}] {}: {} ({}, {})",
            finding.severity,
            finding.title(),
            finding.summary(),
            finding.id,
            finding.kind
        )
    };
    doc.section("Ignored", diagnosis.ignored.iter().map(ignored));
    doc.section("Not seen", diagnosis.gaps.iter().map(topics::gap));
    doc.section("Nodes", topics::nodes(&snapshot.history));
    doc.section("Notes", diagnosis.notes.iter().cloned());
    doc.plain()
}

fn headline(Snapshot { history, diagnosis, .. }: &Snapshot) -> String {
    let alarms = diagnosis.findings.iter().filter(|finding| finding.is_alarm()).count();
    let worst = diagnosis.findings.first().filter(|finding| finding.is_alarm());
    let worst = worst
        .map(|finding| format!("{}: {}", finding.title(), finding.summary()))
        .or(diagnosis.gaps.first().map(topics::gap));
    let worst = worst.map(|text| format!("; {}", brief(&text, 120))).unwrap_or_default();
    let up = history.nodes().filter(|node| node.is_up()).count();
    format!(
        "{}, {up} of {} up{worst}",
        count(alarms, "fault"),
        count(history.nodes().count(), "node")
    )
}

/// The tables that those checks read.
fn coverage(history: &History) -> String {
    let (mut checked, mut lacking) = (BTreeSet::new(), BTreeSet::new());
    for node in history.nodes() {
        for source in node.sources().filter(|source| !source.is_detail()) {
            let has_no_queue = *source == Source::Queue && node.is_of_cloud();
            let list = if has_no_queue || node.absence(source).is_some() {
                &mut lacking
            } else {
                &mut checked
            };
            list.extend(source.terms().system_table());
        }
    }
    let names = |tables: &BTreeSet<&str>| tables.iter().copied().collect::<Vec<_>>().join(", ");
    let lacking = if lacking.is_empty() {
        String::new()
    } else {
        format!(" Not shown by every server: {}.", names(&lacking))
    };
    format!("Checked these system tables: {}.{lacking}", names(&checked))
}
