//! Export tasks: one row for each, however many replicas report it.

use std::time::Duration;

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, with_cause,
};
use crate::{
    actions::Order,
    diagnosis::{ExportReport, Phase},
    model::{
        ExportException, ExportStatus, NodeId, PartName, TimeoutOrigin, Upload, seconds,
        text::{count, span},
    },
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, severity_mark, sparkline},
        theme::Tone,
    },
};

/// Rows lag by up to a minute, so a shorter trend would be noise.
const WINDOW: Duration = Duration::from_secs(600);
const MOST_LISTED: usize = 500;

pub struct Exports;

impl Pane for Exports {
    fn tab(&self) -> &'static str {
        "Exports"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Exports]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Status", 0, Left),
            ("Partition", 0, Left),
            ("Source", 2, Left),
            ("Destination", 1, Left),
            ("Shard", 5, Right),
            ("Phase", 0, Left),
            ("Parts", 3, Right),
            ("Errors", 0, Right),
            ("Age", 6, Right),
            ("Killed in", 0, Left),
            ("Last exception", 4, Fill(15)),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(scene.diagnosis.exports.iter().enumerate().map(|(index, export)| {
            let (task, key) = (&export.task, &export.task.key);
            let cells = vec![
                status(scene, export),
                key.partition.to_string().into(),
                key.source.to_string().into(),
                key.destination.to_string().into(),
                Cell::number(export.shard.into()),
                phase(export).into(),
                progress(export).into(),
                errors(scene, export),
                age_cell(export.age),
                export
                    .time_left()
                    .map(|left| {
                        Cell::from(format!(
                            "{}{}",
                            span(left),
                            if is_guess(export) { "?" } else { "" }
                        ))
                        .ranked(left.as_secs_f64())
                    })
                    .unwrap_or_default(),
                Cell::toned(
                    task.latest_exception().map_or("", |exception| &exception.message),
                    Tone::Muted,
                ),
            ];
            Row {
                finding: export.finding.as_ref().map(|(_, id)| id.clone()),
                table: Some(key.source.clone()),
                node: Some(export.reporter.clone()),
                action: (export.phase != Phase::Ended)
                    .then(|| Order::KillExport(key.transaction.clone())),
                ..Row::new(index, format!("{} {}", export.shard, key.transaction), cells)
            }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let export = scene.diagnosis.exports.get(index)?;
        let (task, key) = (&export.task, &export.task.key);
        let mut doc = Doc::default();
        doc.heading(format!(
            "Export of {} partition {} to {}",
            key.source, key.partition, key.destination
        ));
        doc.field(
            "Status",
            format!("{}, {}; {} parts uploaded", task.status, export.phase, progress(export)),
        );
        doc.field(
            "Task",
            format!(
                "{} in shard {}, begun {} ago (layout {})",
                key.transaction,
                export.shard,
                span(export.age),
                export.generation
            ),
        );
        doc.field("Errors", errors(scene, export).text);
        doc.field(
            "Timeout",
            match (export.timeout, export.time_left()) {
                (Some(timeout), Some(left)) => {
                    format!("kills it in {} ({})", span(left), timeout.origin)
                }
                (Some(timeout), None) if timeout.seconds == 0 => {
                    format!("none ({})", timeout.origin)
                }
                _ => String::new(),
            },
        );
        let holding = |(part, holdings): &(PartName, Vec<_>)| {
            let each = export
                .nodes
                .iter()
                .zip(holdings)
                .map(|(node, holding)| format!("{holding} on {}", scene.short(node)));
            format!("{part}: {}", each.collect::<Vec<_>>().join(", "))
        };
        doc.section("Who holds its parts", export.holdings.iter().take(MOST_LISTED).map(holding));
        let upload = |(node, upload): &(NodeId, Upload)| {
            format!(
                "{} on {node}: {} of {} rows in {}",
                upload.part,
                upload.rows_read,
                upload.rows_total,
                span(seconds(upload.elapsed))
            )
        };
        doc.section("Uploading now", export.uploads.iter().map(upload));
        let exception = |error: &ExportException| {
            format!("{} ({}): {}", error.replica, count(error.count, "error"), error.message)
        };
        doc.section("Last exception of each replica", task.exceptions.iter().map(exception));
        doc.section("Uploaded files", export.files.iter().cloned());
        Some(with_cause(doc, scene, export.finding.as_ref().map(|(_, id)| id)))
    }

    fn when_empty(&self, scene: &Scene) -> String {
        scene
            .absence(&Source::Exports)
            .map_or("No export tasks.".into(), |why| format!("None: {why}."))
    }

    fn glance(&self, scene: &Scene) -> Vec<Vec<Cell>> {
        let lines = |export: &ExportReport| {
            let key = &export.task.key;
            let errors = errors(scene, export);
            let left = export
                .time_left()
                .map(|left| format!("killed in {}", span(left)))
                .unwrap_or_default();
            [
                vec![format!("{} → {}", key.partition, key.destination).into()],
                vec![status(scene, export), phase(export).into(), progress(export).into()],
                vec![Cell::toned("errors", Tone::Muted), errors, Cell::toned(left, Tone::Muted)],
            ]
        };
        scene.diagnosis.exports.iter().take(10).flat_map(lines).collect()
    }
}

fn is_guess(export: &ExportReport) -> bool {
    export.timeout.is_some_and(|timeout| timeout.origin == TimeoutOrigin::Guess)
}

fn status(scene: &Scene, export: &ExportReport) -> Cell {
    let (mark, tone) = match export.finding.as_ref().and_then(|(_, id)| scene.diagnosis.finding(id))
    {
        Some(finding) => severity_mark(finding.severity),
        None if export.task.status == ExportStatus::Completed => ("✔", Tone::Ok),
        None => ("·", Tone::Text),
    };
    Cell::toned(format!("{mark} {}", export.task.status), tone)
}

fn phase(export: &ExportReport) -> String {
    if export.phase == Phase::Ended { String::new() } else { export.phase.to_string() }
}

fn progress(export: &ExportReport) -> String {
    let (read, total) = export.uploads.iter().fold((0.0, 0.0), |(read, total), (_, upload)| {
        (read + upload.rows_read as f64, total + upload.rows_total as f64)
    });
    let running =
        if total > 0.0 { format!(" +{:.0}%", 100.0 * read / total) } else { String::new() };
    format!(
        "{}/{}{running}",
        export.parts_done.map_or("?".into(), |done| done.to_string()),
        export.task.parts_count
    )
}

fn errors(scene: &Scene, export: &ExportReport) -> Cell {
    let (key, errors) = (&export.task.key, export.task.exception_count);

    let trend = scene
        .history
        .node(&export.reporter)
        .and_then(|node| node.trend(crate::sources::exports::exception_count(key)));
    let climbing =
        trend.filter(|trend| trend.since_change().is_some() && export.phase != Phase::Ended);
    Cell::from(format!("{errors} {}", sparkline(climbing, WINDOW)).trim_end()).ranked(errors as f64)
}
