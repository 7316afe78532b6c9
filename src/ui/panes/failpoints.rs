//! The failpoints that are enabled.

use super::pane::{
    Column,
    Fit::{Fill, Left},
    Pane, Row, Rows, columns,
};
use crate::{
    actions::Order,
    history::NodeHistory,
    model::Failpoint,
    report::Doc,
    sources::{Source, failpoints::WITHHELD},
    ui::{cell::Cell, scene::Scene, theme::Tone},
};

pub struct Failpoints;

impl Pane for Failpoints {
    fn tab(&self) -> &'static str {
        "Failpoints"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Failpoints]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([("Enabled failpoint", 0, Fill(15)), ("Node", 0, Left), ("Type", 1, Left)])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(enabled(scene).enumerate().map(|(index, (node, Failpoint { name, kind, .. }))| {
            let cells = vec![
                Cell::toned(format!("▲ {name}"), Tone::Warning),
                scene.node_cell(&node.id),
                kind.as_str().into(),
            ];
            let row = Row::new(index, format!("{} {name}", node.id), cells);
            Row {
                node: Some(node.id.clone()),
                action: Some(Order::DisableFailpoint(name.clone())),
                ..row
            }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let (node, failpoint) = enabled(scene).nth(index)?;
        let mut doc = Doc::default();
        doc.heading(failpoint.name.to_string())
            .field("Enabled on", &node.id)
            .field("Type", &failpoint.kind);
        doc.text(
            "It makes this server fail on purpose, until it is disabled or the server restarts.",
        );
        Some(doc)
    }

    fn when_empty(&self, scene: &Scene) -> String {
        let unlisted = scene
            .history
            .nodes()
            .filter(|node| node.enabled_failpoints().last_known().is_none())
            .find_map(|node| node.absence(&Source::Failpoints));
        match unlisted {
            Some(WITHHELD) => {
                format!("Unknown: {}. Press L to ask.", WITHHELD)
            }
            Some(why) => format!("Unknown: {why}."),
            None => "No failpoint is enabled.".into(),
        }
    }
}

fn enabled(scene: &Scene) -> impl Iterator<Item = (&NodeHistory, &Failpoint)> {
    scene.history.nodes().flat_map(|node| {
        node.enabled_failpoints()
            .last_known()
            .into_iter()
            .flatten()
            .map(move |failpoint| (node, failpoint))
    })
}
