//! A table: its replicas side by side, and then all that goes on in it.

use super::page::Page;
use crate::{
    model::{TableName, text::count},
    ui::{
        panes::matrix,
        place::{About, Focus, PaneId, Place},
        scene::Scene,
    },
};

const SECTIONS: [PaneId; 8] = [
    PaneId::Overview,
    PaneId::Queue,
    PaneId::Mutations,
    PaneId::Statements,
    PaneId::Merges,
    PaneId::Exports,
    PaneId::Distributed,
    PaneId::Journal,
];

pub fn page(scene: &Scene, table: &TableName, width: usize) -> Option<Page> {
    let (about, replicas) = (About::table(table), scene.history.tables_named(table));
    let worst =
        scene.diagnosis.findings.iter().find(|finding| finding.table.as_ref() == Some(table));
    // A table that is being dropped is on no node's list, and can still have a finding.
    if replicas.is_empty() && worst.is_none() {
        return None;
    }
    let mut page = Page::new(
        table,
        Focus { finding: worst.map(|finding| finding.id.clone()), ..about.clone().into() },
        width,
    );
    let unread = match scene.unread_nodes() {
        0 => String::new(),
        unread => format!(", and perhaps on {} that cannot be read", count(unread, "node")),
    };
    page.whole(Place::Table(table.clone()))
        .heading(&format!("{table}, on {}{unread}", count(replicas.len(), "node")));
    page.section(scene, PaneId::Replicas, &about);
    if replicas.iter().any(|replica| replica.table.engine.is_merge_tree()) {
        let (columns, lines) = matrix(scene, table);
        page.heading(PaneId::Stops.pane().title()).table(columns, &lines);
    }
    SECTIONS.into_iter().for_each(|pane| _ = page.section(scene, pane, &about));
    Some(page)
}
