//! The findings, worst first, with what could not be seen.

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::{Diagnosis, Finding},
    model::{Gap, NodeId, text::count},
    report::Doc,
    report::topics,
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

pub struct Findings;

enum Entry<'a> {
    Finding(&'a Finding),
    Gap(&'a Gap),
}

impl Pane for Findings {
    fn tab(&self) -> &'static str {
        "Overview"
    }

    fn title(&self) -> &'static str {
        "Findings"
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Table", 0, Name),
            ("What", 0, Fill(45)),
            ("Kind", 4, Left),
            ("Where", 2, Left),
            ("Age", 3, Right),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let Diagnosis { findings, gaps, .. } = &scene.diagnosis;
        let mut items =
            Item::all(findings, |finding| about.admits_any(&finding.nodes, finding.table.as_ref()));
        let unseen = Item::all(gaps, |gap| {
            about.admits_any(&gap.nodes, None) && !is_told_by_a_finding(scene, gap)
        });
        // What is unknown matters more than what is merely of note.
        let alarms = items.partition_point(|item| findings[item.index()].is_alarm());
        items.splice(
            alarms..alarms,
            unseen.into_iter().map(|item| Item::at(findings.len() + item.index())),
        );
        items
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        Some(match entry(scene, item)? {
            Entry::Finding(finding) => {
                let cells = vec![
                    Cell::severe(finding.severity, finding.title()),
                    finding.summary().into(),
                    finding
                        .table
                        .as_ref()
                        .map(|_| Cell::muted(finding.kind.to_string()))
                        .unwrap_or_default(),
                    location(scene, &finding.nodes),
                    finding.age.map(Cell::age).unwrap_or_default(),
                ];
                Row::new(finding.id.to_string(), cells, finding)
                    .leading_to(Place::Finding(finding.id.clone()))
            }
            Entry::Gap(gap) => {
                let cells = vec![
                    Cell::toned(format!("? {}", gap.what), Tone::Unknown),
                    format!(
                        "{}{}",
                        only_node(&gap.nodes)
                            .map(|node| format!("{}: ", scene.short(&node)))
                            .unwrap_or_default(),
                        gap.cause
                    )
                    .into(),
                    Cell::default(),
                    location(scene, &gap.nodes),
                ];
                let key = format!("{} {}", gap.what, gap.nodes.first().map_or("", |node| node));
                Row::new(key, cells, About { table: None, node: only_node(&gap.nodes) })
            }
        })
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let mut doc = Doc::default();
        match entry(scene, item)? {
            Entry::Finding(finding) => doc
                .heading(format!("{}: {}", finding.title(), finding.summary()))
                .append(topics::finding(finding)),
            Entry::Gap(gap) => {
                doc.heading("Not seen, and so not known to be healthy").text(topics::gap(gap))
            }
        };
        Some(doc)
    }

    fn when_empty(&self, scene: &Scene) -> String {
        if scene.history.nodes().next().is_none() {
            "Connecting…".into()
        } else {
            "✔ Nothing is stuck.".into()
        }
    }
}

impl From<&Finding> for Focus {
    fn from(finding: &Finding) -> Self {
        let about = About { table: finding.table.clone(), node: only_node(&finding.nodes) };
        Self { finding: Some(finding.id.clone()), about, order: None }
    }
}

fn entry(scene: &Scene, item: Item) -> Option<Entry<'_>> {
    let Diagnosis { findings, gaps, .. } = &scene.diagnosis;
    match findings.get(item.index()) {
        Some(finding) => Some(Entry::Finding(finding)),
        None => gaps.get(item.index() - findings.len()).map(Entry::Gap),
    }
}

/// A node that is down gets one line: that of the finding which says so, if there is one.
fn is_told_by_a_finding(scene: &Scene, gap: &Gap) -> bool {
    let is_told = |id: &NodeId| {
        scene.history.node(id).is_some_and(|node| node.is_down())
            && scene.absent_replica(id).is_some()
    };
    !gap.nodes.is_empty() && gap.nodes.iter().all(is_told)
}

fn only_node(nodes: &[NodeId]) -> Option<NodeId> {
    nodes.first().filter(|_| nodes.len() == 1).cloned()
}

fn location(scene: &Scene, nodes: &[NodeId]) -> Cell {
    let shard = |id: &NodeId| scene.history.node(id).map(|node| node.shard);
    match nodes {
        [] => Cell::default(),
        [node] => scene.short(node).into(),
        [first, rest @ ..] if rest.iter().all(|node| shard(node) == shard(first)) => {
            format!("shard {}", shard(first).unwrap_or(0)).into()
        }
        _ => count(nodes.len(), "node").into(),
    }
}
