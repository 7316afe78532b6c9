//! The merges, mutations and fetches that are running, oldest first.

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns,
};
use crate::{
    history::NodeHistory,
    model::{
        Trend, Work, seconds,
        text::{bytes, span},
    },
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        scene::{Scene, age_cell},
    },
};

pub struct RunningWork;

impl Pane for RunningWork {
    fn tab(&self) -> &'static str {
        "Merges"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Work]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Kind", 0, Left),
            ("Node", 0, Left),
            ("Table", 0, Left),
            ("Part", 1, Left),
            ("Progress", 0, Left),
            ("Took", 2, Right),
            ("Left", 0, Fill(8)),
        ])
    }

    fn title(&self) -> &'static str {
        "Merges and fetches"
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(running(scene).into_iter().enumerate().map(|(index, (node, work))| {
            let cells = vec![
                work.kind.to_string().into(),
                scene.node_cell(&node.id),
                work.table.to_string().into(),
                work.part.to_string().into(),
                Cell::from(progress_bar(work.progress)).ranked(work.progress),
                age_cell(seconds(work.elapsed)),
                work.time_left().map(age_cell).unwrap_or_default(),
            ];
            Row {
                table: Some(work.table.clone()),
                node: Some(node.id.clone()),
                ..Row::new(index, format!("{} {} {}", node.id, work.table, work.part), cells)
            }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let (node, work) = *running(scene).get(index)?;
        let quiet = node
            .trend(crate::sources::work::progress(work))
            .map(Trend::quiet)
            .filter(|quiet| !quiet.is_zero());
        let mut doc = Doc::default();
        doc.heading(format!("The {} of {} in {} on {}", work.kind, work.part, work.table, node.id));
        doc.field(
            "Progress",
            format!("{} after {}", progress_bar(work.progress), span(seconds(work.elapsed))),
        );
        doc.field("Handled", bytes(work.bytes))
            .field("No data moved for", quiet.map(span).unwrap_or_default())
            .field("From", &work.sender);
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No merge, mutation or fetch is running.".into()
    }
}

fn running(scene: &Scene) -> Vec<(&NodeHistory, &Work)> {
    let mut all: Vec<_> = scene
        .history
        .nodes()
        .flat_map(|node| node.work().last_rows().iter().map(move |work| (node, work)))
        .collect();
    all.sort_by(|(_, a), (_, b)| b.elapsed.total_cmp(&a.elapsed));
    all
}

fn progress_bar(progress: f64) -> String {
    let filled = (progress.clamp(0.0, 1.0) * 10.0) as usize;
    format!("{}{} {:3.0}%", "█".repeat(filled), "·".repeat(10 - filled), progress * 100.0)
}
