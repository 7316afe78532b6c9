//! The replication queue: each group's oldest entries, with a verdict for each.

use std::time::Duration;

use super::{
    pane::{Item, MOST_ROWS, Pane, Row},
    search::{Search, mentions},
};
use crate::{
    diagnosis::EntryReport,
    history::Replica,
    model::{
        Entry, EntryName, NodeId, ServerTime, TableName,
        text::{count, list, span},
    },
    report::Doc,
    sources::{Source, queue},
    ui::{
        cell::{Cell, climb, with_pace},
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
    },
};

const WINDOW: Duration = Duration::from_secs(30);

pub struct Queue;

pub fn key(node: &NodeId, table: &TableName, entry: &EntryName) -> String {
    format!("{node} {table} {entry}")
}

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

    fn matters(&self, scene: &Scene) -> bool {
        let mut tables = scene.history.nodes().flat_map(|node| node.tables().last_rows());
        tables.any(|table| table.registration.is_some())
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Table", 0, Name),
            ("Type", 0, Left),
            ("Part", 3, Name),
            ("Postponed", 0, Right),
            ("Trend", 2, Left),
            ("Tries", 5, Right),
            ("Age", 4, Right),
            ("Why", 0, Fill(15)),
            ("Last exception", 6, Left),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let is_all = *about == About::default();
        Item::all(&scene.diagnosis.entries, |report| {
            is_all
                || report
                    .replica(&scene.history)
                    .is_some_and(|replica| about.admits(Some(replica.id()), Some(replica.name())))
        })
    }

    /// There may be a great many, so they are matched without making their cells.
    fn matching(&self, scene: &Scene, about: &About, filter: &str) -> Vec<Item> {
        let mut search = Search::new(filter);
        let matches = |&item: &Item| {
            let Some(report) = scene.diagnosis.entries.get(item.index()) else { return false };
            if search.finds_in(report.verdict.word()) || search.finds_in(&report.why) {
                return true;
            }
            if let Some((node, text)) = report.to_search(&scene.history)
                && !search.finds_in(node)
                && !mentions(text, filter)
            {
                return false;
            }
            report.resolve(&scene.history).is_some_and(|(replica, entry)| {
                search.finds_in(replica.id())
                    || search.finds_table(replica.name())
                    || entry.texts().into_iter().any(|text| mentions(text, filter))
            })
        };
        self.items(scene, about).into_iter().filter(matches).take(MOST_ROWS + 1).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (report, replica, entry) = find(scene, item)?;
        let (node, table) = (replica.node, replica.name());
        let behind = if report.stands_for > 1 {
            format!(" +{} more", report.stands_for - 1)
        } else {
            String::new()
        };
        let cells = vec![
            Cell::verdict(report.verdict),
            scene.node_cell(&node.id),
            table.to_string().into(),
            format!("{}{behind}", entry.kind).into(),
            entry.part.to_string().into(),
            Cell::number(entry.postponements.into()),
            postponement_trend(replica, entry).into(),
            Cell::number(entry.tries.into()),
            Cell::age(node.age(entry.created)),
            with_pace(&report.why, report.verdict).into(),
            Cell::muted(&*entry.exception),
        ];
        let finding = report.finding.clone();
        Some(Row::new(
            key(&node.id, table, &entry.name),
            cells,
            Focus { finding, ..About::replica(&node.id, table).into() },
        ))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (report, replica, entry) = find(scene, item)?;
        let node = replica.node;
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
            "State",
            format!("{}: {}", report.verdict.word(), with_pace(&report.why, report.verdict)),
        );
        doc.field("Table", replica.name())
            .field("new_part_name", &entry.part)
            .field("parts_to_merge", list(&entry.source_parts));
        doc.field("Queued", format!("{} ago", span(node.age(entry.created))));
        doc.field("num_tries", format!("{}{}", entry.tries, ago(entry.attempted)));
        doc.field(
            "num_postponed",
            format!(
                "{}{}  {}",
                entry.postponements,
                ago(entry.postponed),
                postponement_trend(replica, entry)
            )
            .trim_end(),
        );
        doc.field(
            "postpone_reason",
            format!("{}{}", if is_stale { "(no longer applies) " } else { "" }, &*entry.reason),
        );
        doc.field("last_exception", &entry.exception);
        if report.stands_for > 1 {
            doc.field(
                "Behind it",
                format!("{} of the same type and reason", count(report.stands_for - 1, "entry")),
            );
        }
        Some(doc)
    }

    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let (report, replica, entry) = find(scene, item)?;
        Some(format!(
            "{}: {} on {}, postponed {}",
            Cell::verdict(report.verdict).text,
            entry.kind,
            scene.short(replica.id()),
            count(entry.postponements, "time")
        ))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Nothing is queued.".into()
    }
}

fn find(scene: &Scene, item: Item) -> Option<(&EntryReport, Replica<'_>, &Entry)> {
    let report = scene.diagnosis.entries.get(item.index())?;
    let (replica, entry) = report.resolve(&scene.history)?;
    Some((report, replica, entry))
}

fn postponement_trend(replica: Replica<'_>, entry: &Entry) -> String {
    let trend = replica.node.trend(queue::postponements(replica.name(), &entry.name));
    let rate = trend.and_then(|trend| trend.rate(WINDOW)).filter(|&rate| rate > 0.0);
    rate.map(|rate| format!("+{rate:.1}/s {}", climb(trend, WINDOW))).unwrap_or_default()
}
