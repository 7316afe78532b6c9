//! The failpoints that are enabled.

use super::pane::{Item, Pane, Row};
use crate::{
    history::NodeHistory,
    model::{Failpoint, Severity},
    repairs::{self},
    report::Doc,
    sources::{Source, failpoints::WITHHELD},
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Name},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
    },
};

pub struct Failpoints;

impl Pane for Failpoints {
    fn tab(&self) -> &'static str {
        "Failpoints"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Failpoints]
    }

    fn matters(&self, scene: &Scene) -> bool {
        self.has_rows(scene)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([("Enabled failpoint", 0, Name), ("Node", 0, Name), ("Type", 1, Fill(8))])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let of_node =
            |node| (0..enabled(node).count()).map(move |index| Item::on_node(node, index));
        scene
            .history
            .nodes()
            .filter(|node| about.admits(Some(&node.id), None))
            .flat_map(of_node)
            .collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, Failpoint { name, kind, .. }) = find(scene, item)?;
        let cells = vec![
            Cell::severe(Severity::Warning, name),
            scene.node_cell(&node.id),
            kind.as_str().into(),
        ];
        let focus = Focus {
            order: Some(repairs::DISABLE_FAILPOINT.of(name)),
            ..About::node(&node.id).into()
        };
        Some(Row::new(format!("{} {name}", node.id), cells, focus))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, failpoint) = find(scene, item)?;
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
                format!("Unknown: {WITHHELD}. Press L to ask.")
            }
            Some(why) => format!("Unknown: {why}."),
            None => "No failpoint is enabled.".into(),
        }
    }
}

fn enabled(node: &NodeHistory) -> impl Iterator<Item = &Failpoint> {
    node.enabled_failpoints().last_known().into_iter().flatten()
}

fn find(scene: &Scene, item: Item) -> Option<(&NodeHistory, &Failpoint)> {
    let node = item.node(scene)?;
    Some((node, enabled(node).nth(item.index())?))
}
