//! A node: its state, whether it can be stopped, and all that goes on in it.

use super::page::Page;
use crate::{
    foresight::{Outlook, outlook, stopping::Stopping},
    model::NodeId,
    report::{Doc, foresight},
    ui::{
        place::{About, PaneId, Place},
        scene::Scene,
    },
};

/// An open page lists the parts of at most this many replicas. `ok-to-stop` has no such limit.
const MOST_TABLE_DETAILS: usize = 16;
const SECTIONS: [PaneId; 10] = [
    PaneId::Replicas,
    PaneId::Queue,
    PaneId::Mutations,
    PaneId::Statements,
    PaneId::Merges,
    PaneId::Exports,
    PaneId::Distributed,
    PaneId::Failpoints,
    PaneId::Errors,
    PaneId::Journal,
];

pub fn page(scene: &Scene, id: &NodeId, width: usize) -> Option<Page> {
    let (node, about, nodes) = (scene.history.node(id)?, About::node(id), PaneId::Nodes.pane());
    let item = *nodes.items(scene, &about).first()?;
    let name =
        scene.replica_name(node).map_or(id.to_string(), |replica| format!("{id} ({replica})"));
    let mut page = Page::new(name, nodes.row(scene, item)?.focus, width);
    page.whole(Place::Node(id.clone())).doc(&nodes.detail(scene, item)?).section(
        scene,
        PaneId::Overview,
        &about,
    );
    if node.is_up() {
        let stopping = Stopping { snapshot: scene, nodes: std::slice::from_ref(id) };
        let concerns = stopping.concerns();
        page.doc(&foresight::stopping(stopping.nodes, &concerns));
        let (of_quorums, of_tables) =
            (stopping.wanted_of_quorums(), stopping.wanted_of_tables().concat());
        if of_tables.len() <= MOST_TABLE_DETAILS {
            page.wants.extend(of_quorums.into_iter().chain(of_tables));
        } else if outlook(&concerns) == Outlook::Unknown {
            page.doc(
                Doc::default()
                    .text("This command reads all that it needs:")
                    .code(format!("chtriage ok-to-stop {id}")),
            );
        }
    }
    SECTIONS.into_iter().for_each(|pane| _ = page.section(scene, pane, &about));
    Some(page)
}
