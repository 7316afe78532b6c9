//! The inserts that Distributed tables have yet to send.

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, with_cause,
};
use crate::{
    diagnosis::Finding,
    history::NodeHistory,
    model::text::{bytes, count},
    report::Doc,
    sources::{Source, distribution::SendQueue},
    ui::{cell::Cell, scene::Scene, theme::Tone},
};

pub struct Distributed;

impl Pane for Distributed {
    fn tab(&self) -> &'static str {
        "Distributed"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Distribution]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Left),
            ("Table", 0, Left),
            ("Target", 1, Left),
            ("Files", 0, Right),
            ("Size", 2, Right),
            ("Last exception", 3, Fill(15)),
        ])
    }

    fn title(&self) -> &'static str {
        "Distributed queues"
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(queues(scene).enumerate().map(|(index, (node, queue))| {
            let finding = finding_of(scene, node, queue);
            let state = match finding {
                _ if queue.is_blocked => Cell::toned("▲ stopped", Tone::Warning),
                Some(finding) if finding.is_alarm() => Cell::toned("▲ failing", Tone::Warning),
                _ => Cell::toned("· sending", Tone::Muted),
            };
            let cells = vec![
                state,
                scene.node_cell(&node.id),
                queue.table.to_string().into(),
                queue.target.as_str().into(),
                Cell::number(queue.files),
                Cell::from(bytes(queue.bytes)).ranked(queue.bytes as f64),
                Cell::toned(&queue.exception, Tone::Muted),
            ];
            let row =
                Row::new(index, format!("{} {} {}", node.id, queue.table, queue.target), cells);
            Row {
                finding: finding.map(|finding| finding.id.clone()),
                table: Some(queue.table.clone()),
                node: Some(node.id.clone()),
                ..row
            }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let (node, queue) = queues(scene).nth(index)?;
        let mut doc = Doc::default();
        doc.heading(format!("{} on {}, for {}", queue.table, node.id, queue.target));
        doc.field("Waiting", format!("{}, {}", count(queue.files, "file"), bytes(queue.bytes)))
            .field("Broken files", queue.broken_files);
        doc.field("is_blocked", u8::from(queue.is_blocked))
            .field("error_count", queue.errors)
            .field("Last exception", &queue.exception);
        Some(with_cause(doc, scene, finding_of(scene, node, queue).map(|finding| &finding.id)))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No Distributed table has anything to send.".into()
    }
}

fn queues(scene: &Scene) -> impl Iterator<Item = (&NodeHistory, &SendQueue)> {
    scene
        .history
        .nodes()
        .flat_map(|node| node.distribution().last_rows().iter().map(move |queue| (node, queue)))
}

fn finding_of<'a>(scene: &'a Scene, node: &NodeHistory, queue: &SendQueue) -> Option<&'a Finding> {
    scene.diagnosis.findings.iter().find(|finding| {
        finding.table.as_ref() == Some(&queue.table) && finding.nodes.contains(&node.id)
    })
}
