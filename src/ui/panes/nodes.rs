//! The nodes, by shard.

use std::{collections::BTreeSet, time::Duration};

use super::pane::{Item, Pane, Row};
use crate::{
    history::Replica,
    model::text::{bytes, list, span},
    report::Doc,
    report::topics,
    sources::Source,
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus, Place},
        scene::Scene,
        theme::Tone,
    },
};

pub struct Nodes;

impl Pane for Nodes {
    fn tab(&self) -> &'static str {
        "Nodes"
    }

    /// The findings tell of whatever it marks.
    fn is_urgent(&self, _: &Scene) -> bool {
        false
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Shard", 0, Right),
            ("Node", 0, Name),
            ("Replica", 0, Name),
            ("State", 0, Left),
            ("Version", 3, Left),
            ("Queue", 0, Right),
            ("Delay", 1, Right),
            ("Read-only tables", 4, Right),
            ("Note", 2, Fill(15)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        Item::all(&scene.history.topology.members, |member| about.admits(Some(&member.id), None))
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let node = scene.history.node_at(item.index())?;
        let (load, worst) = (node.load().last_known(), scene.worst_on(&node.id));
        let failed = node.failed_sources().find(|(source, _)| !source.is_detail());
        let is_seen = failed.is_none()
            && scene.history.has_read(node)
            && scene.history.interruption.is_none();
        let name = match worst.filter(|_| node.is_up()) {
            Some(worst) => Cell::severe(worst.severity, &node.id),
            None if is_seen => Cell::toned(format!("● {}", node.id), Tone::Ok),
            None => Cell::toned(format!("? {}", node.id), Tone::Unknown),
        };
        let note = match (failed, worst, topics::relay(&scene.history, node)) {
            _ if node.is_down() => Cell::muted(
                node.read_at(&Source::Pulse).map_or("it has never answered".into(), |at| {
                    format!("no answer for {}", span(scene.history.now.since(at)))
                }),
            ),
            (Some((source, error)), ..) => {
                Cell::toned(format!("cannot read {source}: {error}"), Tone::Unknown)
            }
            (_, Some(worst), _) => worst.summary().into(),
            (.., Some(entry)) => Cell::muted(format!("read through {entry}")),
            (None, None, None) => Cell::default(),
        };
        let cells = vec![
            Cell::number(node.shard.into()),
            name,
            scene.replica_name(node).map_or("", |name| name).into(),
            topics::state(node).into(),
            node.pulse().last_known().map_or("", |pulse| &pulse.version).into(),
            load.map_or_else(Cell::unknown, |load| Cell::number(load.queue_size)),
            load.map_or_else(Cell::unknown, |load| {
                Cell::age(Duration::from_secs(load.delay.into()))
            }),
            load.map_or_else(Cell::unknown, |load| Cell::number(load.read_only as u64)),
            note,
        ];
        let focus = Focus {
            finding: worst.map(|finding| finding.id.clone()),
            ..About::node(&node.id).into()
        };
        Some(Row::new(node.id.to_string(), cells, focus).leading_to(Place::Node(node.id.clone())))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let node = scene.history.node_at(item.index())?;
        let names: BTreeSet<_> = node
            .all_tables()
            .filter_map(Replica::replica_name)
            .chain(scene.replica_name(node))
            .collect();
        let mut doc = Doc::default();
        doc.heading(format!("{} in shard {}", node.id, node.shard))
            .field("Replica name", list(names));
        let error =
            node.error(&Source::Pulse).map(|error| format!(": {error}")).unwrap_or_default();
        doc.field("State", format!("{}{error}", topics::state(node)));
        doc.field("Read through", topics::relay(&scene.history, node).unwrap_or_default());
        if let Some(pulse) = node.pulse().last_known() {
            doc.field("Version", &pulse.version).field("Its clock", pulse.now.date_and_time());
            doc.field("Uptime", span(Duration::from_secs(pulse.uptime.into())));
        }
        for disk in node.disks().last_rows() {
            doc.field(
                &format!("Disk {}", disk.name),
                format!("{} free of {}", bytes(disk.unreserved), bytes(disk.total)),
            );
        }
        let failed = node.failed_sources().filter(|_| node.is_up());
        doc.section(
            "Cannot be read",
            failed.map(|(source, error)| {
                format!("{source} ({}): {error}", scene.staleness(node, source))
            }),
        );
        Some(doc)
    }

    /// The header counts the nodes already.
    fn in_brief(&self, _: &Scene, _: Item) -> Option<String> {
        None
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Connecting…".into()
    }
}
