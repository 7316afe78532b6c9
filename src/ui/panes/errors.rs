//! The errors that the servers have counted in the last day, the most frequent now first.

use std::time::Duration;

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::error_codes,
    history::NodeHistory,
    model::text::span,
    report::Doc,
    sources::{
        Source,
        errors::{CountedError, occurrences},
    },
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::About,
        scene::Scene,
        theme::Tone,
    },
};

const MINUTE: Duration = Duration::from_secs(60);

pub struct Errors;

fn counted(node: &NodeHistory) -> &[CountedError] {
    node.errors().last_rows()
}

/// Our own are left out.
pub fn errors_a_minute(node: &NodeHistory) -> f64 {
    counted(node).iter().filter(|row| !row.is_ours).map(|row| rate(node, row)).sum()
}

impl Pane for Errors {
    fn tab(&self) -> &'static str {
        "Errors"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Errors]
    }

    /// Errors come and go, and would shuffle the tabs.
    fn is_urgent(&self, _: &Scene) -> bool {
        false
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Error", 0, Left),
            ("Node", 0, Name),
            ("Per minute", 0, Right),
            ("Since start", 2, Right),
            ("Last seen", 1, Right),
            ("Last message", 3, Fill(20)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let others = Item::on_nodes(scene, about, counted)
            .filter(|(.., row)| !row.is_ours && about.table.is_none());
        let mut all: Vec<_> = others
            .map(|(item, node, row)| (rate(node, row), node.age(row.error.last), item))
            .collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        all.into_iter().map(|(.., item)| item).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, row) = item.find(scene, counted)?;
        let (rate, age) = (rate(node, row), node.age(row.error.last));
        // One that came just before the first reading has no rate yet.
        let is_known = node.errors().fresh().is_some() && (rate > 0.0 || age >= MINUTE);
        let cells = vec![
            Cell::toned(&row.name, if rate > 0.0 { Tone::Warning } else { Tone::Text }),
            scene.node_cell(&node.id),
            if is_known { Cell::from(format!("{rate:.0}")).ranked(rate) } else { Cell::unknown() },
            Cell::number(row.error.count),
            Cell::from(format!("{} ago", span(age))).ranked(age.as_secs_f64()),
            Cell::muted(&row.error.message),
        ];
        Some(Row::new(
            format!("{} {} {}", node.id, row.error.code, u8::from(row.is_remote)),
            cells,
            About::node(&node.id),
        ))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, CountedError { name, is_remote, error, .. }) = item.find(scene, counted)?;
        let mut doc = Doc::default();
        doc.heading(format!("{name} (code {}) on {}", error.code, node.id))
            .field("It means", error_codes::meaning(error));
        doc.field(
            "Count",
            format!(
                "{} since the server started, the last at {}",
                error.count,
                error.last.date_and_time()
            ),
        );
        doc.field("Raised by", if *is_remote { "another server" } else { "" })
            .field("Last message", &error.message);
        doc.field("Next step", error_codes::next_step(error.code));
        Some(doc)
    }

    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let (node, row) = item.find(scene, counted)?;
        let when = match rate(node, row) {
            rate if rate > 0.0 => format!("{rate:.0} per minute"),
            _ => format!("{} ago", span(node.age(row.error.last))),
        };
        Some(format!("{} on {}, {when}", row.name, scene.node_cell(&node.id).text))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No error in the last day.".into()
    }
}

/// 0 for a node that no longer answers, whose last rate says nothing of the present.
fn rate(node: &NodeHistory, row: &CountedError) -> f64 {
    if node.errors().fresh().is_none() {
        return 0.0;
    }
    let per_second = node.trend(occurrences(row)).and_then(|trend| trend.rate(MINUTE));
    per_second.map_or(0.0, |rate| 60.0 * rate.max(0.0))
}
