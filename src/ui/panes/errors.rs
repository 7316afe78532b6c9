//! The errors that the servers have counted in the last day, the most frequent now first.

use std::time::Duration;

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns,
};
use crate::{
    diagnosis::error_codes,
    history::NodeHistory,
    report::Doc,
    sources::{
        Source,
        errors::{CountedError, occurrences},
    },
    ui::{
        cell::Cell,
        scene::{Scene, age_cell},
        theme::Tone,
    },
};

pub struct Errors;

impl Pane for Errors {
    fn tab(&self) -> &'static str {
        "Errors"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Errors]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Error", 0, Left),
            ("Node", 0, Left),
            ("A minute", 0, Right),
            ("Since start", 2, Right),
            ("Last", 1, Right),
            ("Latest message", 0, Fill(20)),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(by_rate(scene).into_iter().enumerate().map(|(index, (node, row, rate))| {
            let cells = vec![
                Cell::toned(&row.name, if rate > 0.0 { Tone::Warning } else { Tone::Text }),
                scene.node_cell(&node.id),
                Cell::from(format!("{rate:.0}")).ranked(rate),
                Cell::number(row.error.count),
                age_cell(node.age(row.error.last)),
                Cell::toned(&row.error.message, Tone::Muted),
            ];
            Row::new(index, format!("{} {} {}", node.id, row.name, row.is_remote), cells)
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let (node, CountedError { name, is_remote, error, .. }, _) = *by_rate(scene).get(index)?;
        let mut doc = Doc::default();
        doc.heading(format!("{name} (code {}) on {}", error.code, node.id))
            .field("Means", error_codes::meaning(error));
        doc.field(
            "Count",
            format!(
                "{} since the server started, the last at {}",
                error.count,
                error.last.date_and_time()
            ),
        );
        doc.field("Raised by", if *is_remote { "another server" } else { "" })
            .field("Latest", &error.message);
        doc.field("Next step", error_codes::next_step(error.code));
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No error in the last day.".into()
    }
}

/// Each with how many came a minute lately. Our own are left out.
fn by_rate(scene: &Scene) -> Vec<(&NodeHistory, &CountedError, f64)> {
    const MINUTE: Duration = Duration::from_secs(60);
    let mut all = Vec::new();
    for node in scene.history.nodes() {
        let rate = |row| {
            node.trend(occurrences(row))
                .and_then(|trend| trend.rate(MINUTE))
                .map_or(0.0, |rate| 60.0 * rate.max(0.0))
        };
        all.extend(
            node.errors()
                .last_rows()
                .iter()
                .filter(|row| !row.is_ours)
                .map(|row| (node, row, rate(row))),
        );
    }
    all.sort_by(|a, b| {
        b.2.total_cmp(&a.2).then(a.0.age(a.1.error.last).cmp(&b.0.age(b.1.error.last)))
    });
    all
}
