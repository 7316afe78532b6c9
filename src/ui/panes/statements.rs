//! Running statements with what each waits for or blocks, and syncs that gave up lately.

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::{Finding, Kind, WaitReport},
    history::NodeHistory,
    model::{
        Logged, NodeId, Process, Query, QueryId, QueryKind, Severity, TableName, seconds,
        text::span,
    },
    repairs::{self},
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left, Name, Right},
            columns,
        },
        place::About,
        scene::Scene,
    },
};

pub struct Statements;

pub fn key(node: &NodeId, id: &QueryId) -> String {
    format!("{node} {id}")
}

fn log(node: &NodeHistory) -> &[Logged] {
    node.query_log().last_rows()
}

impl Pane for Statements {
    fn tab(&self) -> &'static str {
        "Statements"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Processes, Source::QueryLog]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Statement", 0, Left),
            ("Table", 0, Name),
            ("User", 2, Left),
            ("Elapsed", 0, Right),
            ("Waits for", 3, Fill(15)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let running = Item::all(&scene.diagnosis.waits, |WaitReport { node, process, .. }| {
            let used = about.table.as_ref().filter(|table| process.tables.contains(table));
            about.admits(Some(node), used.or(process.query.table.as_ref()))
        });
        let mut failed: Vec<_> = Item::on_nodes(scene, about, log)
            .filter(|(_, node, Logged { query, .. })| {
                matches!(query.kind, QueryKind::Sync(_))
                    && about.admits(Some(&node.id), query.table.as_ref())
            })
            .collect();
        failed.sort_by_key(|(_, node, logged)| node.age(logged.at));
        running.into_iter().chain(failed.into_iter().map(|(item, ..)| item)).collect()
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let row =
            |key, node: &NodeId, query: &Query, [state, user, elapsed, outcome]: [Cell; 4]| {
                let table = query.table.as_ref().map(TableName::to_string).unwrap_or_default();
                let cells = vec![
                    state,
                    scene.node_cell(node),
                    what(query).into(),
                    table.into(),
                    user,
                    elapsed,
                    outcome,
                ];
                Row::new(key, cells, About { table: query.table.clone(), node: Some(node.clone()) })
            };
        if item.node(scene).is_some() {
            let (node, logged) = item.find(scene, log)?;
            let state =
                Cell::severe(Severity::Info, format!("failed {} ago", span(node.age(logged.at))));
            let cells = [
                state.ranked(4),
                logged.user.as_str().into(),
                Cell::age(seconds(logged.elapsed)),
                logged.exception.as_str().into(),
            ];
            return Some(row(
                format!("{} {} {}", node.id, logged.at.0, logged.elapsed),
                &node.id,
                &logged.query,
                cells,
            ));
        }
        let wait @ WaitReport { node, process, verdict, .. } =
            scene.diagnosis.waits.get(item.index())?;
        let cells = [
            Cell::verdict(*verdict),
            user(process).into(),
            Cell::age(process.age()),
            awaited(scene, wait).into(),
        ];
        let mut row = row(key(node, &process.query_id), node, &process.query, cells);
        row.focus.finding =
            wait.findings.first().or(blocked_by(scene, wait).map(|finding| &finding.id)).cloned();
        row.focus.order = (!matches!(process.query.kind, QueryKind::Sync(_)))
            .then(|| repairs::KILL_QUERY.of(&process.query_id));
        Some(row)
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let mut doc = Doc::default();
        if item.node(scene).is_some() {
            let (node, logged) = item.find(scene, log)?;
            doc.heading(format!("A sync failed on {}", node.id)).code(&logged.query.text);
            doc.field("Ended", logged.at.date_and_time())
                .field("Took", span(seconds(logged.elapsed)));
            doc.field("User", &logged.user)
                .field("Address", &logged.address)
                .field("Error", &logged.exception);
            return Some(doc);
        }
        let wait @ WaitReport { node, process, .. } = scene.diagnosis.waits.get(item.index())?;
        doc.heading(format!("{} on {node}", what(&process.query))).code(&process.query.text);
        doc.field("Elapsed", span(process.age()))
            .field("User", user(process))
            .field("query_id", &process.query_id)
            .field("DDL task", process.query.task.as_deref().unwrap_or_default());
        if process.cancelled {
            doc.field("is_cancelled", "1, and it still runs; a sync that hangs ignores KILL QUERY");
        }
        let unlisted = wait.awaited_count.saturating_sub(wait.awaited.len() as u64);
        doc.section(
            "It waits for",
            wait.awaited
                .iter()
                .cloned()
                .chain((unlisted > 0).then(|| format!("and {unlisted} more"))),
        );
        Some(doc)
    }

    fn in_brief(&self, scene: &Scene, item: Item) -> Option<String> {
        let row = self.row(scene, item)?;
        let [state, node, what, _, _, elapsed, _] = &row.lines[0][..] else { return None };
        Some(format!("{}: {} on {}, {}", state.text, what.text, node.text, elapsed.text))
    }

    fn when_empty(&self, scene: &Scene) -> String {
        match scene.absence(&Source::QueryLog) {
            Some(why) => format!("No statement waits. Failed syncs are unknown: {why}."),
            None => "No statement waits, and no sync has failed in the last day.".into(),
        }
    }
}

fn user(process: &Process) -> &str {
    match &*process.user {
        _ if process.ours => "(chtriage)",
        "" => "(the DDL worker)",
        user => user,
    }
}

fn what(query: &Query) -> String {
    let scope = match &query.task {
        Some(_) => " (DDL task)",
        None if query.on_cluster => " ON CLUSTER",
        None => "",
    };
    format!("{}{scope}", query.verb())
}

/// The finding of which this statement is the cause.
fn blocked_by<'a>(scene: &'a Scene, wait: &WaitReport) -> Option<&'a Finding> {
    let mut blocked =
        scene.diagnosis.findings.iter().filter(|finding| finding.kind == Kind::StatementBlocked);
    blocked.find(|finding| {
        finding
            .holders()
            .iter()
            .any(|(node, holder)| node.id == wait.node && holder.query_id == wait.process.query_id)
    })
}

fn awaited(scene: &Scene, wait: &WaitReport) -> String {
    if let Some(finding) = blocked_by(scene, wait) {
        return format!("it blocks a statement on {}", finding.title());
    }
    match (wait.awaited.first(), wait.awaited_count) {
        (Some(first), 2..) => format!("{first} and {} more", wait.awaited_count - 1),
        (first, _) => first.cloned().unwrap_or_default(),
    }
}
