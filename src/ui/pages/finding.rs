//! A finding: its chain, its evidence, and what to do.

use super::page::Page;
use crate::{
    diagnosis::Finding,
    report::{Doc, topics},
    sources::Source,
    ui::scene::Scene,
};

pub fn page(scene: &Scene, finding: &Finding, width: usize) -> Page {
    let mut page = Page::new(finding.kind, finding.into(), width);
    page.heading(&format!("{}: {}", finding.title(), finding.summary()))
        .doc(&topics::finding_fields(finding))
        .chain(&finding.chain())
        .doc(&topics::evidence_and_cures(finding));
    let nodes = || finding.nodes.iter().filter_map(|id| scene.history.node(id));
    let down =
        nodes().filter_map(|node| Some(format!("{}: {}", node.id, node.error(&Source::Pulse)?)));
    page.doc(Doc::default().section("Down", down));
    page.go_to(None, finding.table.as_ref(), nodes().map(|node| &node.id));
    page.wants = finding.details_wanted();
    page
}
