//! The nodes, by shard.

use std::time::Duration;

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, with_cause,
};
use crate::{
    diagnosis::Finding,
    foresight::{Outlook, outlook, stopping::Stopping},
    history::NodeHistory,
    model::{
        Member, ReplicaState,
        text::{bytes, span},
    },
    report::{Doc, foresight, topics},
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, severity_mark},
        theme::Tone,
    },
};

pub struct Nodes;

impl Pane for Nodes {
    fn tab(&self) -> &'static str {
        "Nodes"
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Shard", 0, Right),
            ("Node", 0, Left),
            ("State", 0, Left),
            ("Version", 2, Left),
            ("Queue", 0, Right),
            ("Delay", 1, Right),
            ("Read-only", 1, Right),
            ("Note", 0, Fill(15)),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(scene.history.nodes().enumerate().map(|(index, node)| {
            let (load, (mark, tone)) = (node.load().last_known(), mark(scene, node));
            let note = match (
                node.failed_sources().find(|(source, _)| !source.is_detail()),
                topics::relay(&scene.history, node),
            ) {
                (Some((source, error)), _) => Cell::toned(
                    format!("{}: {error}", scene.staleness(node, source)),
                    Tone::Unknown,
                ),
                (None, Some(entry)) => Cell::toned(format!("read through {entry}"), Tone::Muted),
                (None, None) => {
                    worst(scene, node).map(|finding| finding.summary().into()).unwrap_or_default()
                }
            };
            let known =
                |cell: Option<Cell>| cell.unwrap_or_else(|| Cell::toned("?", Tone::Unknown));
            let cells = vec![
                Cell::number(node.shard.into()),
                Cell::toned(format!("{mark} {}", node.id), tone),
                topics::state(node).into(),
                node.pulse().last_known().map_or("", |pulse| &pulse.version).into(),
                known(load.map(|load| Cell::number(load.queue_size))),
                known(load.map(|load| age_cell(Duration::from_secs(load.delay.into())))),
                known(load.map(|load| Cell::number(load.read_only as u64))),
                note,
            ];
            Row {
                finding: worst(scene, node).map(|finding| finding.id.clone()),
                ..Row::new(index, node.id.to_string(), cells)
            }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let node = scene.history.nodes().nth(index)?;
        let mut doc = Doc::default();
        doc.heading(format!("{} in shard {}", node.id, node.shard))
            .field("State", topics::state(node));
        doc.field("Read through", topics::relay(&scene.history, node).unwrap_or_default());
        if let Some(pulse) = node.pulse().last_known() {
            doc.field("Version", &pulse.version).field("Its clock", pulse.now.date_and_time());
            doc.field("Uptime", span(Duration::from_secs(pulse.uptime.into())))
                .field("Tables", node.tables().last_rows().len());
        }
        let stopping = Stopping { snapshot: scene, nodes: std::slice::from_ref(&node.id) };
        let concerns = stopping.concerns();
        doc.append(foresight::stopping(stopping.nodes, &concerns));
        if outlook(&concerns) == Outlook::Unknown {
            doc.text("This reads whatever the console has not:")
                .code(format!("chtriage ok-to-stop {}", node.id));
        }
        doc.section(
            "Cannot be read",
            node.failed_sources().map(|(source, error)| {
                format!("{source} ({}): {error}", scene.staleness(node, source))
            }),
        );
        let replica = |state: &ReplicaState| {
            let mode = if state.read_only { "read-only, " } else { "" };
            format!("{}: {mode}{} queued, {}s behind", state.table, state.queue_size, state.delay)
        };
        doc.section("Replicas that are not idle", node.replicas().last_rows().iter().map(replica));
        doc.section(
            "Disks",
            node.disks().last_rows().iter().map(|disk| {
                format!("{}: {} free of {}", disk.name, bytes(disk.unreserved), bytes(disk.total))
            }),
        );
        Some(with_cause(doc, scene, worst(scene, node).map(|finding| &finding.id)))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Connecting…".into()
    }

    fn glance(&self, scene: &Scene) -> Vec<Vec<Cell>> {
        let line = |shard: &[Member]| {
            let nodes =
                shard.iter().filter_map(|member| scene.history.node(&member.id)).map(|node| {
                    let (mark, tone) = mark(scene, node);
                    let state = match topics::relay(&scene.history, node) {
                        _ if node.is_down() => " down",
                        Some(_) => " (relayed)",
                        None => "",
                    };
                    Cell::toned(format!("{mark} {}{state}", scene.short(&node.id)), tone)
                });
            [Cell::toned(format!("shard {}", shard[0].shard), Tone::Muted)]
                .into_iter()
                .chain(nodes)
                .collect()
        };
        scene.history.topology.shards().take(20).map(line).collect()
    }
}

/// The worst fault whose cause sits on this node. An export's belongs to its whole shard.
fn worst<'a>(scene: &'a Scene, node: &NodeHistory) -> Option<&'a Finding> {
    let mut alarms = scene.diagnosis.findings.iter().take_while(|finding| finding.is_alarm());
    alarms.find(|finding| finding.export().is_none() && finding.nodes.contains(&node.id))
}

fn mark(scene: &Scene, node: &NodeHistory) -> (&'static str, Tone) {
    match worst(scene, node) {
        _ if !node.is_up() => ("?", Tone::Unknown),
        Some(worst) => severity_mark(worst.severity),
        None => ("●", Tone::Ok),
    }
}
