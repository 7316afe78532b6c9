//! Export tasks: one row for each, however many replicas report it.

use std::time::Duration;

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::{ExportReport, Phase},
    model::{
        ExportException, ExportKey, ExportStatus, NodeId, PartName, TimeoutOrigin, TransactionId,
        Upload, seconds,
        text::{count, span},
    },
    repairs::{self},
    report::Doc,
    sources::{Source, exports},
    ui::{
        cell::{Cell, climb},
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
        theme::Tone,
    },
};

/// Rows lag by up to a minute, so a shorter trend would be noise.
const WINDOW: Duration = Duration::from_secs(600);
const MOST_LISTED: usize = 500;

pub struct Exports;

pub fn key(shard: u32, transaction: &TransactionId) -> String {
    format!("{shard} {transaction}")
}

impl Pane for Exports {
    fn tab(&self) -> &'static str {
        "Exports"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Exports]
    }

    fn matters(&self, scene: &Scene) -> bool {
        self.has_rows(scene)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Status", 0, Left),
            ("Partition", 0, Name),
            ("Source", 1, Name),
            ("Destination", 2, Name),
            ("Shard", 5, Right),
            ("Phase", 0, Left),
            ("Parts", 3, Right),
            ("Exceptions", 0, Right),
            ("Age", 6, Right),
            ("Time left", 0, Left),
            ("Last exception", 4, Fill(15)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        Item::all(&scene.diagnosis.exports, |export| {
            about.admits_any(&export.nodes, Some(&export.task.key.source))
        })
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let export = scene.diagnosis.exports.get(item.index())?;
        let ExportKey { partition, source, destination, transaction } = &export.task.key;
        let cells = vec![
            status(scene, export),
            partition.to_string().into(),
            source.to_string().into(),
            destination.to_string().into(),
            Cell::number(export.shard.into()),
            phase(export).into(),
            progress(export).into(),
            errors(scene, export),
            Cell::age(export.age),
            time_left(export).unwrap_or_default(),
            Cell::muted(export.task.latest_exception().map_or("", |exception| &exception.message)),
        ];
        let focus = Focus {
            finding: export.finding.as_ref().map(|(_, id)| id.clone()),
            about: About::replica(&export.reporter, source),
            order: (export.phase != Phase::Ended).then(|| repairs::KILL_EXPORT.of(transaction)),
        };
        Some(Row::new(key(export.shard, transaction), cells, focus))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let export = scene.diagnosis.exports.get(item.index())?;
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
                "{} in shard {}, begun {} ago",
                key.transaction,
                export.shard,
                span(export.age)
            ),
        );
        doc.field("exception_count", errors(scene, export).text);
        doc.field(
            "Timeout",
            match (export.timeout, export.time_left()) {
                (Some(timeout), Some(left)) => {
                    format!("{} left, then the server kills it ({})", span(left), timeout.origin)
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
        let unlisted = export.holdings.get(MOST_LISTED..).filter(|rest| !rest.is_empty());
        let unlisted = unlisted.map(|rest| format!("and {} more", rest.len()));
        doc.section(
            "Who holds its parts",
            export.holdings.iter().take(MOST_LISTED).map(holding).chain(unlisted),
        );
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
        Some(doc)
    }

    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let export = scene.diagnosis.exports.get(item.index())?;
        let left =
            time_left(export).map(|left| format!(", {} left", left.text)).unwrap_or_default();
        let exceptions = count(export.task.exception_count, "exception");
        Some(format!(
            "{}: {}, {exceptions}{left}",
            status(scene, export).text,
            export.task.key.partition
        ))
    }

    fn when_empty(&self, scene: &Scene) -> String {
        scene
            .absence(&Source::Exports)
            .map_or("No export tasks.".into(), |why| format!("None: {why}."))
    }
}

fn time_left(export: &ExportReport) -> Option<Cell> {
    let is_guess = export.timeout.is_some_and(|timeout| timeout.origin == TimeoutOrigin::Guess);
    let left = export.time_left()?;
    Some(
        Cell::from(format!("{}{}", if is_guess { "about " } else { "" }, span(left)))
            .ranked(left.as_secs_f64()),
    )
}

fn status(scene: &Scene, export: &ExportReport) -> Cell {
    let status = &export.task.status;
    match export.finding.as_ref().and_then(|(_, id)| scene.diagnosis.finding(id)) {
        Some(finding) => Cell::severe(finding.severity, status),
        None if *status == ExportStatus::Completed => Cell::toned(format!("✔ {status}"), Tone::Ok),
        None => format!("· {status}").into(),
    }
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
        .and_then(|node| node.trend(exports::exception_count(key)));
    let climbing =
        trend.filter(|trend| trend.since_change().is_some() && export.phase != Phase::Ended);
    Cell::from(format!("{errors} {}", climb(climbing, WINDOW)).trim_end()).ranked(errors as f64)
}
