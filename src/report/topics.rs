//! The documents for a finding, a gap and the nodes.

use super::Doc;
use crate::{
    diagnosis::{Finding, Kind},
    history::{History, NodeHistory},
    model::{
        Gap, Route,
        text::{list, span},
    },
    repairs,
    sources::Source,
};

pub fn finding(finding: &Finding) -> Doc {
    let (mut doc, chain) = (finding_fields(finding), finding.chain());
    if !chain.is_empty() {
        doc.heading("Who waits for what").chain(&chain);
    }
    doc.append(evidence_and_cures(finding));
    doc
}

/// A kind's entry in the manual.
pub fn kind(kind: Kind) -> Doc {
    let (mut doc, [meaning, evidence, to_do]) = (Doc::default(), kind.manual());
    doc.text(format!("{kind}: {meaning}")).field("At least", kind.traits().least);
    doc.heading("Evidence").text(evidence).heading("What to do").text(to_do);
    doc
}

pub fn kinds() -> Doc {
    let mut doc = Doc::default();
    for kinds in Kind::ALL.chunk_by(|a, b| a.traits().topic == b.traits().topic) {
        let line = |kind: &Kind| format!("{kind}: {}", kind.manual()[0]);
        doc.section(kinds[0].traits().topic, kinds.iter().map(line));
    }
    doc
}

pub fn finding_fields(finding: &Finding) -> Doc {
    let mut doc = Doc::default();
    doc.field("Finding", format!("{} ({}, {})", finding.id, finding.kind, finding.severity));
    doc.field("Where", list(finding.nodes.iter()))
        .field("Age", finding.age.map(span).unwrap_or_default());
    doc
}

pub fn evidence_and_cures(finding: &Finding) -> Doc {
    let mut doc = Doc::default();
    doc.section("Evidence", finding.evidence());
    doc.section("What to do", finding.advice());
    let recommended =
        finding.is_alarm().then_some("  (recommended)").into_iter().chain(std::iter::repeat(""));
    doc.section(
        "Remedies",
        repairs::of_finding(finding)
            .iter()
            .zip(recommended)
            .map(|(remedy, mark)| format!("{}: {}{mark}", remedy.name, remedy.summary)),
    );
    doc.section(
        "Orphaned files, which chtriage never deletes",
        finding.orphaned_files().iter().cloned(),
    );
    doc.heading("About this kind of finding").code(format!("chtriage explain {}", finding.kind));
    doc
}

pub fn gap(gap: &Gap) -> String {
    let nodes =
        if gap.nodes.is_empty() { String::new() } else { format!(" ({})", list(&gap.nodes)) };
    format!("{}{nodes}: {}", gap.what, gap.cause)
}

pub fn nodes(history: &History) -> impl Iterator<Item = String> {
    history.nodes().map(|node| {
        let version = node
            .pulse()
            .last_known()
            .map(|pulse| format!(", {}", pulse.version))
            .unwrap_or_default();
        let route =
            relay(history, node).map(|entry| format!(", read through {entry}")).unwrap_or_default();
        format!("{}: shard {}, {}{version}{route}", node.id, node.shard, state(node))
    })
}

pub fn state(node: &NodeHistory) -> &'static str {
    match node.error(&Source::Pulse) {
        Some(_) => "down",
        None if node.is_up() => "up",
        None => "connecting",
    }
}

pub fn relay<'a>(history: &'a History, node: &NodeHistory) -> Option<&'a str> {
    match &history.topology.member(&node.id)?.route {
        Route::Through(entry) => Some(entry),
        Route::Direct => None,
    }
}
