//! A finding: its chain, its evidence, and what to do.

use super::page::Page;
use crate::{
    diagnosis::Finding,
    report::{Doc, topics},
    sources::Source,
    ui::{
        panes::is_about_the_queue,
        place::{About, PaneId, Place},
        scene::Scene,
    },
};

pub fn page(scene: &Scene, finding: &Finding, blank: Page) -> Page {
    let mut page = blank.about(finding.kind, finding.into());
    page.heading(&format!("{}: {}", finding.title(), finding.summary()))
        .doc(&topics::finding_fields(finding))
        .chain(&finding.chain())
        .doc(&topics::evidence_and_cures(finding));
    let nodes = || finding.nodes.iter().filter_map(|id| scene.history.node(id));
    let down =
        nodes().filter_map(|node| Some(format!("{}: {}", node.id, node.error(&Source::Pulse)?)));
    page.doc(Doc::default().section("Down", down));
    page.go_to(None, finding.table.as_ref(), nodes().map(|node| &node.id));
    if is_about_the_queue(finding) {
        page.link("The DDL queue", PaneId::Ddl.into());
    }
    for (node, source) in finding.details_wanted() {
        if source == Source::Storage {
            page.link("What fills its disks", Place::List(PaneId::Storage, About::node(&node)));
        }
    }
    let [meaning, evidence, to_do] = finding.kind.manual();
    page.heading(&format!("From the manual: chtriage explain {}", finding.kind)).doc(
        Doc::default()
            .field("Meaning", meaning)
            .field("Evidence", evidence)
            .field("What to do", to_do),
    );
    page.wants = finding.details_wanted();
    page
}
