//! Whatever moves rows with no client waiting: Kafka, S3Queue, Buffer and Distributed tables, async
//! inserts, and refreshable views. Those that fail come first.

use std::cmp::Reverse;

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::Finding,
    history::NodeHistory,
    model::{
        Engine, Feed, ServerTime, Severity, TableName,
        text::{bytes, count, span},
    },
    report::Doc,
    sources::{Source, distribution::SendQueue},
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
    },
};

pub struct Feeds;

#[derive(Clone, Copy)]
enum Listed<'a> {
    Feed(&'a Feed),
    /// A Distributed table has a row for each target for which it has files.
    Sends(&'a SendQueue),
}

fn listed(node: &NodeHistory) -> impl Iterator<Item = Listed<'_>> {
    let sends = node.distribution().last_rows().iter().map(Listed::Sends);
    node.feeds().last_rows().iter().map(Listed::Feed).chain(sends)
}

fn find(scene: &Scene, item: Item) -> Option<(&NodeHistory, Listed<'_>)> {
    let node = item.node(scene)?;
    Some((node, listed(node).nth(item.index())?))
}

impl<'a> Listed<'a> {
    fn table(self) -> &'a TableName {
        match self {
            Self::Feed(feed) => &feed.table,
            Self::Sends(queue) => &queue.table,
        }
    }

    fn is_stopped(self) -> bool {
        match self {
            Self::Feed(feed) => feed.remark == "Disabled",
            Self::Sends(queue) => queue.is_blocked,
        }
    }

    fn is_failing(self) -> bool {
        match self {
            Self::Feed(feed) => feed.is_failing,
            Self::Sends(queue) => queue.errors > 0 && queue.files > 0,
        }
    }

    /// How much waits, and of what.
    fn backlog(self) -> Option<(u64, &'static str)> {
        match self {
            Self::Feed(feed) => Some((feed.backlog?, feed.kind.unit())),
            Self::Sends(queue) => Some((queue.files, "file")),
        }
    }

    fn kind(self) -> String {
        match self {
            Self::Feed(feed) => feed.kind.to_string(),
            Self::Sends(_) => "Distributed".into(),
        }
    }

    /// Its latest error, and when that came.
    fn error(self) -> Option<(&'a str, ServerTime)> {
        match self {
            Self::Feed(feed) => feed.error.as_ref().map(|error| (&*error.message, error.last)),
            Self::Sends(queue) if queue.exception.is_empty() => None,
            Self::Sends(queue) => Some((&queue.exception, queue.exception_time)),
        }
    }
}

/// The worst finding that is about this table on this node.
fn finding_of<'a>(scene: &'a Scene, node: &NodeHistory, table: &TableName) -> Option<&'a Finding> {
    let is_about_it = |finding: &&Finding| {
        finding.table.as_ref() == Some(table) && finding.nodes.contains(&node.id)
    };
    scene.diagnosis.findings.iter().find(is_about_it)
}

impl Pane for Feeds {
    fn tab(&self) -> &'static str {
        "Feeds"
    }

    fn title(&self) -> &'static str {
        "Feeds: Kafka, S3Queue, Buffer, Distributed, views"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Distribution, Source::Feeds]
    }

    /// A Distributed table's files come and go, and its tab should not.
    fn matters(&self, scene: &Scene) -> bool {
        let mut tables = scene.history.nodes().take(1).flat_map(|node| node.tables().last_rows());
        self.has_rows(scene) || tables.any(|table| table.engine == Engine::Distributed)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Table", 0, Name),
            ("Kind", 1, Left),
            ("Target", 2, Name),
            ("Delivered", 0, Right),
            ("Backlog", 0, Right),
            ("Last error", 0, Fill(10)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let alarmed: foldhash::HashSet<_> =
            scene.alarms().filter_map(|finding| finding.table.as_ref()).collect();
        let mut all = Vec::new();
        for node in about.nodes(&scene.history) {
            for (index, own) in listed(node).enumerate() {
                if about.admits(Some(&node.id), Some(own.table())) {
                    let trouble =
                        (own.is_failing() || own.is_stopped(), alarmed.contains(own.table()));
                    all.push((Reverse(trouble), Item::on_node(node, index)));
                }
            }
        }
        all.sort_by_key(|&(trouble, _)| trouble);
        all.into_iter().map(|(_, item)| item).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let (node, own) = find(scene, item)?;
        let finding = finding_of(scene, node, own.table());
        let alarm = finding.filter(|finding| finding.is_alarm()).map(|finding| finding.severity);
        let state = match alarm {
            _ if !node.is_up() => Cell::unknown(),
            _ if own.is_stopped() => Cell::severe(alarm.unwrap_or(Severity::Info), "stopped"),
            _ if own.is_failing() => Cell::severe(alarm.unwrap_or(Severity::Warning), "failing"),
            Some(severity) => Cell::severe(severity, "stalled"),
            None if own.backlog().is_some_and(|(waiting, _)| waiting > 0) => {
                Cell::muted("· working")
            }
            None => Cell::muted("· no fault"),
        };
        let (target, delivered) = match own {
            Listed::Feed(feed) if feed.delivered.is_set() => {
                let age = node.age(feed.delivered);
                ("", Cell::from(format!("{} ago", span(age))).ranked(age.as_secs_f64()))
            }
            Listed::Feed(_) => ("", Cell::unknown()),
            Listed::Sends(queue) => (&*queue.target, Cell::unknown()),
        };
        let backlog = own
            .backlog()
            .map(|(waiting, unit)| Cell::from(count(waiting, unit)).ranked(waiting as f64));
        // An error that is long past is for the row's own page.
        let error = own.error().filter(|_| own.is_failing() || alarm.is_some());
        let cells = vec![
            state,
            scene.node_cell(&node.id),
            own.table().to_string().into(),
            own.kind().into(),
            target.into(),
            delivered,
            backlog.unwrap_or_else(Cell::unknown),
            Cell::muted(error.map_or("", |(message, _)| message)),
        ];
        let focus = Focus {
            finding: finding.map(|finding| finding.id.clone()),
            ..About::replica(&node.id, own.table()).into()
        };
        Some(Row::new(format!("{} {} {} {target}", node.id, own.table(), own.kind()), cells, focus))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let (node, own) = find(scene, item)?;
        let ago = |at: ServerTime| format!("{} ago, at {}", span(node.age(at)), at.date_and_time());
        let backlog = own.backlog().map(|(waiting, unit)| count(waiting, unit));
        let mut doc = Doc::default();
        doc.heading(format!("{} on {} ({})", own.table(), node.id, own.kind()));
        doc.field("Backlog", backlog.unwrap_or("the server does not say".into()));
        match own {
            Listed::Feed(feed) => {
                let unknown = "none since the server started, or it does not say";
                let delivered =
                    if feed.delivered.is_set() { ago(feed.delivered) } else { unknown.into() };
                doc.field("Last delivery", delivered).field("State", &feed.remark);
                if feed.waiting_since.is_set() {
                    doc.field("Waiting since", ago(feed.waiting_since));
                }
            }
            Listed::Sends(queue) => {
                doc.field("Target", &queue.target).field("Size", bytes(queue.bytes));
                doc.field("broken_data_files", queue.broken_files);
                doc.field("is_blocked", u8::from(queue.is_blocked))
                    .field("error_count", queue.errors);
            }
        }
        if let Some((message, at)) = own.error() {
            doc.field("Last error", message);
            if at.is_set() {
                doc.field("It came", ago(at));
            }
        }
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No Kafka, S3Queue or Buffer table, no refreshable view, and no Distributed table with anything to send.".into()
    }
}
