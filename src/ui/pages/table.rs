//! A table: its replicas side by side, and then all that goes on in it.

use super::page::Page;
use crate::{
    history::Replica,
    model::{
        TableName,
        text::{bytes, count},
    },
    report::Doc,
    sources::Source,
    ui::{
        layout::grid::{
            Fit::{Fill, Name, Right},
            columns,
        },
        panes::matrix,
        place::{About, Focus, PaneId, Place},
        scene::Scene,
    },
};

/// How many replicas are asked for their detached parts.
const MOST_ASKED: usize = 16;
const SECTIONS: [PaneId; 8] = [
    PaneId::Overview,
    PaneId::Queue,
    PaneId::Mutations,
    PaneId::Statements,
    PaneId::Merges,
    PaneId::Exports,
    PaneId::Feeds,
    PaneId::Journal,
];

pub fn page(scene: &Scene, table: &TableName, blank: Page) -> Option<Page> {
    let (about, replicas) = (About::table(table), scene.history.tables_named(table));
    let worst =
        scene.diagnosis.findings.iter().find(|finding| finding.table.as_ref() == Some(table));
    // A table that is being dropped is on no node's list, and can still have a finding.
    if replicas.is_empty() && worst.is_none() {
        return None;
    }
    let mut page = blank.about(
        table,
        Focus { finding: worst.map(|finding| finding.id.clone()), ..about.clone().into() },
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
    add_detached_parts(&mut page, scene, &replicas);
    Some(page)
}

fn add_detached_parts(page: &mut Page, scene: &Scene, replicas: &[Replica<'_>]) {
    let (mut lines, mut notes, mut total) = (Vec::new(), Doc::default(), 0u64);
    let with_parts = replicas.iter().filter(|replica| replica.table.engine.is_merge_tree());
    for replica in with_parts.clone().take(MOST_ASKED) {
        let (node, table) = (replica.node, replica.name());
        let source = Source::DetachedParts(table.clone());
        let parts = node.detached_parts(table.clone());
        if let (Err(unknown), true) = (parts.complete(), node.has_answered(&source)) {
            notes.text(format!("? not complete on {}: {}", scene.short(&node.id), unknown.why));
        }
        for part in parts.last_rows() {
            let reason =
                if part.reason.is_empty() { "detached by a statement" } else { &part.reason };
            let size = bytes(part.bytes).into();
            lines.push(vec![
                scene.node_cell(&node.id),
                part.folder.as_str().into(),
                size,
                reason.into(),
            ]);
            total = total.saturating_add(part.bytes);
        }
        page.wants.push((node.id.clone(), source));
    }
    if with_parts.count() > MOST_ASKED {
        notes.text(format!("Only the first {MOST_ASKED} nodes are asked."));
    }
    if !lines.is_empty() || notes != Doc::default() {
        let titles =
            [("Node", 0, Name), ("Folder", 0, Name), ("Size", 0, Right), ("Reason", 0, Fill(12))];
        page.heading(&format!("Detached parts: {}, in {}", lines.len(), bytes(total)));
        page.doc(&notes).table(columns(titles), &lines);
    }
}
