//! The merges, mutations and fetches that are running, oldest first.

use super::pane::{Item, Pane, Row};
use crate::{
    history::NodeHistory,
    model::{
        Trend, Work, seconds,
        text::{bytes, span},
    },
    report::Doc,
    sources::{Source, work::progress},
    ui::{
        cell::{Cell, progress_bar},
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::About,
        scene::Scene,
    },
};

pub struct RunningWork;

fn running(node: &NodeHistory) -> &[Work] {
    node.work().last_rows()
}

impl Pane for RunningWork {
    fn tab(&self) -> &'static str {
        "Merges"
    }

    fn title(&self) -> &'static str {
        "Running merges and fetches"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Work]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Kind", 0, Left),
            ("Node", 0, Name),
            ("Table", 0, Name),
            ("Part", 1, Name),
            ("Progress", 0, Left),
            ("Elapsed", 2, Right),
            ("Time left", 3, Fill(9)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let mut all: Vec<_> = Item::on_nodes(scene, about, running)
            .filter(|(_, node, work)| about.admits(Some(&node.id), Some(&work.table)))
            .collect();
        all.sort_by(|(.., a), (.., b)| b.elapsed.total_cmp(&a.elapsed));
        all.into_iter().map(|(item, ..)| item).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, work) = item.find(scene, running)?;
        let cells = vec![
            work.kind.to_string().into(),
            scene.node_cell(&node.id),
            work.table.to_string().into(),
            work.part.to_string().into(),
            Cell::from(progress_bar(work.progress)).ranked(work.progress),
            Cell::age(seconds(work.elapsed)),
            work.time_left().map(Cell::age).unwrap_or_default(),
        ];
        Some(Row::new(
            format!("{} {} {}", node.id, work.table, work.part),
            cells,
            About::replica(&node.id, &work.table),
        ))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, work) = item.find(scene, running)?;
        let quiet = node.trend(progress(work)).map(Trend::quiet).filter(|quiet| !quiet.is_zero());
        let mut doc = Doc::default();
        doc.heading(format!("The {} of {} in {} on {}", work.kind, work.part, work.table, node.id));
        doc.field(
            "Progress",
            format!("{} after {}", progress_bar(work.progress), span(seconds(work.elapsed))),
        );
        doc.field("Read and written", bytes(work.bytes))
            .field("No data moved for", quiet.map(span).unwrap_or_default())
            .field("From", &work.sender);
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No merge, mutation or fetch is running.".into()
    }
}
