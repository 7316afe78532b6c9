//! A node: its state, whether it can be stopped, and all that goes on in it.

use super::page::Page;
use crate::{
    foresight::stopping::Stopping,
    model::NodeId,
    report::{Doc, foresight},
    ui::{
        place::{About, PaneId, Place},
        scene::Scene,
    },
};

/// An open page keeps at most this many details of tables current. `ok-to-stop` has no such limit.
const MOST_TABLE_DETAILS: usize = 32;
const SECTIONS: [PaneId; 11] = [
    PaneId::Replicas,
    PaneId::Queue,
    PaneId::Mutations,
    PaneId::Statements,
    PaneId::Merges,
    PaneId::Exports,
    PaneId::Feeds,
    PaneId::Failpoints,
    PaneId::Storage,
    PaneId::Errors,
    PaneId::Journal,
];

pub fn page(scene: &Scene, id: &NodeId, blank: Page) -> Option<Page> {
    let (node, about, nodes) = (scene.history.node(id)?, About::node(id), PaneId::Nodes.pane());
    let item = *nodes.items(scene, &about).first()?;
    let name =
        scene.replica_name(node).map_or(id.to_string(), |replica| format!("{id} ({replica})"));
    let mut page = blank.about(name, nodes.row(scene, item)?.focus);
    page.whole(Place::Node(id.clone())).doc(&nodes.detail(scene, item)?).section(
        scene,
        PaneId::Overview,
        &about,
    );
    if node.is_up() {
        add_stop_verdict(&mut page, scene, id);
    }
    SECTIONS.into_iter().for_each(|pane| _ = page.section(scene, pane, &about));
    Some(page)
}

fn add_stop_verdict(page: &mut Page, scene: &Scene, id: &NodeId) {
    let stopping = Stopping { snapshot: scene, nodes: std::slice::from_ref(id) };
    let of_tables = stopping.wanted_of_tables();
    if of_tables.len() > MOST_TABLE_DETAILS {
        let mut doc = Doc::default();
        doc.heading(format!("If you stop {id}: it may not be safe"));
        doc.text(
            "Too many of its tables are stopped, or ahead of their peers, to judge here. Run:",
        );
        page.doc(doc.code(format!("chtriage ok-to-stop {id}")));
    } else {
        page.doc(&foresight::stopping(stopping.nodes, &stopping.concerns()));
        page.wants.extend(stopping.wanted_of_quorums().into_iter().chain(of_tables));
    }
}
