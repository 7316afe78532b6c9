//! The inserts that Distributed tables have yet to send.

use std::cmp::Reverse;

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::Finding,
    history::NodeHistory,
    model::text::{bytes, count},
    report::Doc,
    sources::{Source, distribution::SendQueue},
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
        theme::Tone,
    },
};

pub struct Distributed;

fn queues(node: &NodeHistory) -> &[SendQueue] {
    node.distribution().last_rows()
}

impl Pane for Distributed {
    fn tab(&self) -> &'static str {
        "Distributed"
    }

    fn title(&self) -> &'static str {
        "Unsent inserts of Distributed tables"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Distribution]
    }

    fn matters(&self, scene: &Scene) -> bool {
        self.has_rows(scene)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Table", 0, Name),
            ("Target", 1, Name),
            ("Unsent", 0, Right),
            ("Size", 2, Right),
            ("Last exception", 3, Fill(15)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let mut all: Vec<_> = Item::on_nodes(scene, about, queues)
            .filter(|(_, node, queue)| about.admits(Some(&node.id), Some(&queue.table)))
            .collect();
        all.sort_by_key(|(.., queue)| Reverse((queue.is_blocked, queue.files)));
        all.into_iter().map(|(item, ..)| item).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, queue) = item.find(scene, queues)?;
        let is_about_it = |finding: &&Finding| {
            finding.table.as_ref() == Some(&queue.table) && finding.nodes.contains(&node.id)
        };
        let finding = scene.diagnosis.findings.iter().find(is_about_it);
        let state = match finding {
            _ if queue.is_blocked => Cell::toned("▲ stopped", Tone::Warning),
            Some(finding) if finding.is_alarm() => Cell::toned("▲ failing", Tone::Warning),
            _ => Cell::muted("· sending"),
        };
        let cells = vec![
            state,
            scene.node_cell(&node.id),
            queue.table.to_string().into(),
            queue.target.as_str().into(),
            Cell::from(count(queue.files, "file")).ranked(queue.files as f64),
            Cell::from(bytes(queue.bytes)).ranked(queue.bytes as f64),
            Cell::muted(&queue.exception),
        ];
        let focus = Focus {
            finding: finding.map(|finding| finding.id.clone()),
            ..About::replica(&node.id, &queue.table).into()
        };
        Some(Row::new(format!("{} {} {}", node.id, queue.table, queue.target), cells, focus))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, queue) = item.find(scene, queues)?;
        let mut doc = Doc::default();
        doc.heading(format!("{} on {}, for {}", queue.table, node.id, queue.target));
        doc.field("Unsent", format!("{}, {}", count(queue.files, "file"), bytes(queue.bytes)))
            .field("broken_data_files", queue.broken_files);
        doc.field("is_blocked", u8::from(queue.is_blocked))
            .field("error_count", queue.errors)
            .field("last_exception", &queue.exception);
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No Distributed table has anything to send.".into()
    }
}
