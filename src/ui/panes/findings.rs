//! The findings, worst first, and then what could not be seen.

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns,
};
use crate::{
    model::{NodeId, text::count},
    report::{Doc, topics},
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, severity_mark},
        theme::Tone,
    },
};

pub struct Findings;

impl Pane for Findings {
    fn tab(&self) -> &'static str {
        "Overview"
    }

    fn title(&self) -> &'static str {
        "Findings"
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Table", 0, Left),
            ("What", 0, Fill(50)),
            ("Kind", 3, Left),
            ("Where", 1, Left),
            ("For", 2, Right),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        let diagnosis = &scene.diagnosis;
        let findings = diagnosis.findings.iter().enumerate().map(|(index, finding)| {
            let (mark, tone) = severity_mark(finding.severity);
            let cells = vec![
                Cell::toned(format!("{mark} {}", finding.title()), tone),
                finding.summary().into(),
                Cell::toned(finding.kind.to_string(), Tone::Muted),
                location_cell(scene, &finding.nodes),
                finding.age.map(age_cell).unwrap_or_default(),
            ];
            Row {
                finding: Some(finding.id.clone()),
                table: finding.table.clone(),
                ..Row::new(index, finding.id.to_string(), cells)
            }
        });
        let gaps = (diagnosis.findings.len()..).zip(&diagnosis.gaps).map(|(index, gap)| {
            let what = Cell::toned(format!("? {}", gap.what), Tone::Unknown);
            let cells = vec![
                what,
                gap.cause.clone().into(),
                Cell::default(),
                location_cell(scene, &gap.nodes),
                Cell::default(),
            ];
            Row::new(
                index,
                format!("{} {}", gap.what, gap.nodes.first().map_or("", |node| node)),
                cells,
            )
        });
        // What is unknown matters more than what is merely of note.
        let alarms = diagnosis.findings.partition_point(|finding| finding.is_alarm());
        Box::new(findings.clone().take(alarms).chain(gaps).chain(findings.skip(alarms)))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let mut doc = Doc::default();
        let findings = &scene.diagnosis.findings;
        match findings.get(index) {
            Some(finding) => doc
                .heading(format!("{}: {}", finding.title(), finding.summary()))
                .append(topics::finding(finding)),
            None => doc
                .heading("Not seen, and so not known to be healthy")
                .text(topics::gap(scene.diagnosis.gaps.get(index - findings.len())?)),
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

fn location_cell(scene: &Scene, nodes: &[NodeId]) -> Cell {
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
