//! The replication queue: each group's oldest entries, with a verdict for each.

use std::time::Duration;

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, mentions, with_cause,
};
use crate::{
    diagnosis::EntryReport,
    history::NodeHistory,
    model::{
        Entry, ServerTime, TableName,
        text::{count, list, span},
    },
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, sparkline, verdict_cell, with_pace},
        theme::Tone,
    },
};

const WINDOW: Duration = Duration::from_secs(30);

pub struct Queue;

impl Pane for Queue {
    fn tab(&self) -> &'static str {
        "Queue"
    }

    fn title(&self) -> &'static str {
        "Replication queue"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Queue]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Verdict", 0, Left),
            ("Node", 0, Left),
            ("Table", 1, Left),
            ("Entry", 0, Left),
            ("Postponed", 0, Right),
            ("Tries", 3, Right),
            ("Age", 2, Right),
            ("Why", 0, Fill(15)),
            ("Last exception", 4, Left),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        self.rows_matching(scene, "")
    }

    /// There may be a great many, so they are matched before their cells are made.
    fn rows_matching<'a>(&self, scene: &'a Scene, filter: &'a str) -> Rows<'a> {
        Box::new(scene.diagnosis.entries.iter().enumerate().filter_map(move |(index, report)| {
            let (replica, entry) = report.resolve(&scene.history)?;
            let (node, table) = (replica.node, replica.name());
            let name = [&*table.database, &*table.table].join(".");
            let texts = [
                report.verdict.word(),
                &node.id,
                &name,
                entry.kind.noun(),
                &entry.part,
                &entry.name,
                &report.why,
                &entry.exception,
            ];
            texts.iter().any(|text| mentions(text, filter)).then_some(())?;
            let cells = vec![
                verdict_cell(report.verdict),
                scene.node_cell(&node.id),
                name.into(),
                label(report, entry).into(),
                postponements(node, table, entry),
                Cell::number(entry.tries.into()),
                age_cell(node.age(entry.created)),
                with_pace(&report.why, report.verdict).into(),
                Cell::toned(&entry.exception, Tone::Muted),
            ];
            let row = Row::new(index, format!("{} {table} {}", node.id, entry.name), cells);
            Some(Row {
                finding: report.cause.as_ref().map(|(_, id)| id.clone()),
                table: Some(table.clone()),
                node: Some(node.id.clone()),
                ..row
            })
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let report = scene.diagnosis.entries.get(index)?;
        let (replica, entry) = report.resolve(&scene.history)?;
        let (node, table) = (replica.node, replica.name());
        let ago = |at: ServerTime| {
            if at.is_set() {
                format!(", the last {} ago", span(node.age(at)))
            } else {
                String::new()
            }
        };
        let is_stale = entry.current_reason().is_none() && !entry.reason.is_empty();
        let mut doc = Doc::default();
        doc.heading(format!("{} {} on {}", entry.kind, entry.name, node.id));
        doc.field(
            "Verdict",
            format!("{}: {}", report.verdict.word(), with_pace(&report.why, report.verdict)),
        );
        doc.field("Table", table)
            .field("Part", &entry.part)
            .field("Made from", list(&entry.source_parts));
        doc.field("Queued", format!("{} ago", span(node.age(entry.created))));
        doc.field("Tries", format!("{}{}", entry.tries, ago(entry.attempted)));
        doc.field(
            "Postponed",
            format!("{}{}", postponements(node, table, entry).text, ago(entry.postponed)),
        );
        doc.field(if is_stale { "Old reason" } else { "Reason" }, &*entry.reason)
            .field("Exception", &entry.exception);
        if report.stands_for > 1 {
            doc.field(
                "Behind it",
                format!("{} of the same type and reason", count(report.stands_for - 1, "entry")),
            );
        }
        Some(with_cause(doc, scene, report.cause.as_ref().map(|(_, id)| id)))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Nothing is queued.".into()
    }

    fn glance(&self, scene: &Scene) -> Vec<Vec<Cell>> {
        let lines = |report: &EntryReport| {
            let (replica, entry) = report.resolve(&scene.history)?;
            let (node, table) = (replica.node, replica.name());
            let tone = verdict_cell(report.verdict).tone;
            let first = vec![
                scene.node_cell(&node.id),
                label(report, entry).into(),
                Cell::toned(report.verdict.word(), tone),
            ];
            Some([
                first,
                vec![Cell::toned(" postponed", Tone::Muted), postponements(node, table, entry)],
            ])
        };
        scene.diagnosis.entries.iter().take(20).filter_map(lines).flatten().collect()
    }
}

fn label(report: &EntryReport, entry: &Entry) -> String {
    if report.stands_for > 1 {
        format!("{entry} +{}", report.stands_for - 1)
    } else {
        entry.to_string()
    }
}

fn postponements(node: &NodeHistory, table: &TableName, entry: &Entry) -> Cell {
    let trend = node.trend(crate::sources::queue::postponements(table, &entry.name));
    let movement = match trend.and_then(|trend| trend.rate(WINDOW)) {
        Some(rate) if rate > 0.0 => format!(" +{rate:.1}/s {}", sparkline(trend, WINDOW)),
        _ => String::new(),
    };
    Cell::from(format!("{}{movement}", entry.postponements)).ranked(entry.postponements)
}
