//! Running statements with what each waits for or blocks, and syncs that gave up lately.

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, with_cause,
};
use crate::{
    actions::Order,
    diagnosis::{Finding, Kind, WaitReport},
    history::NodeHistory,
    model::{
        Logged, NodeId, Query, QueryKind, TableName, seconds,
        text::{count, span},
    },
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, verdict_cell},
        theme::Tone,
    },
};

pub struct Waits;

impl Pane for Waits {
    fn tab(&self) -> &'static str {
        "Waits"
    }

    fn title(&self) -> &'static str {
        "Running statements"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Processes, Source::QueryLog]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Left),
            ("What", 0, Left),
            ("Table", 1, Left),
            ("User", 2, Left),
            ("Took", 0, Right),
            ("Why", 0, Fill(15)),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        let waits = &scene.diagnosis.waits;
        let row =
            |index, key, node: &NodeId, query: &Query, [state, user, took, outcome]: [Cell; 4]| {
                let table = query.table.as_ref().map(TableName::to_string).unwrap_or_default();
                let cells = vec![
                    state,
                    scene.node_cell(node),
                    what(query).into(),
                    table.into(),
                    user,
                    took,
                    outcome,
                ];
                Row {
                    table: query.table.clone(),
                    node: Some(node.clone()),
                    ..Row::new(index, key, cells)
                }
            };
        let running = waits.iter().enumerate().map(move |(index, wait)| {
            let WaitReport { node, process, verdict, .. } = wait;
            let user = if process.ours { "chtriage" } else { &process.user };
            let cells = [
                verdict_cell(*verdict),
                user.into(),
                age_cell(process.age()),
                awaited(scene, wait).into(),
            ];
            Row {
                finding: wait
                    .findings
                    .first()
                    .or(blocked_by(scene, wait).map(|finding| &finding.id))
                    .cloned(),
                action: (!matches!(process.query.kind, QueryKind::Sync(_)))
                    .then(|| Order::KillQuery(process.query_id.clone())),
                ..row(index, format!("{node} {}", process.query_id), node, &process.query, cells)
            }
        });
        let failed =
            (waits.len()..).zip(failed_syncs(scene)).map(move |(index, (node, logged))| {
                let state =
                    Cell::toned(format!("○ failed {} ago", span(node.age(logged.at))), Tone::Info)
                        .ranked(3);
                let cells = [
                    state,
                    logged.user.as_str().into(),
                    age_cell(seconds(logged.elapsed)),
                    logged.exception.as_str().into(),
                ];
                row(
                    index,
                    format!("{} {} {}", node.id, logged.at.0, logged.elapsed),
                    &node.id,
                    &logged.query,
                    cells,
                )
            });
        Box::new(running.chain(failed))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let mut doc = Doc::default();
        let Some(wait) = scene.diagnosis.waits.get(index) else {
            let (node, logged) = *failed_syncs(scene).get(index - scene.diagnosis.waits.len())?;
            doc.heading(format!("A sync failed on {}", node.id)).code(&logged.query.text);
            doc.field("Ended", logged.at.date_and_time())
                .field("Took", span(seconds(logged.elapsed)));
            doc.field("User", format!("{} from {}", logged.user, logged.address))
                .field("Error", &logged.exception);
            return Some(doc);
        };
        let process = &wait.process;
        doc.heading(format!("Running on {} for {}", wait.node, span(process.age())))
            .code(&process.query.text);
        doc.field("User", &process.user)
            .field("Query id", &process.query_id)
            .field("DDL task", process.query.task.as_deref().unwrap_or_default());
        doc.field(
            "Cancelled",
            if process.cancelled {
                "yes, and it still runs; a hung sync ignores KILL QUERY"
            } else {
                ""
            },
        );
        doc.section(
            &format!("It waits for {}", count(wait.awaited_count, "thing")),
            wait.awaited.iter().cloned(),
        );
        Some(with_cause(doc, scene, wait.findings.first()))
    }

    fn when_empty(&self, scene: &Scene) -> String {
        match scene.absence(&Source::QueryLog) {
            Some(why) => format!("No statement waits. Failed syncs are unknown: {why}."),
            None => "No statement waits, and no sync has failed in the last day.".into(),
        }
    }
}

/// Latest first.
fn failed_syncs(scene: &Scene) -> Vec<(&NodeHistory, &Logged)> {
    let logged = scene
        .history
        .nodes()
        .flat_map(|node| node.query_log().last_rows().iter().map(move |logged| (node, logged)));
    let mut failed: Vec<_> =
        logged.filter(|(_, logged)| matches!(logged.query.kind, QueryKind::Sync(_))).collect();
    failed.sort_by_key(|(node, logged)| node.age(logged.at));
    failed
}

fn what(query: &Query) -> String {
    let scope = if query.on_cluster || query.task.is_some() { " on cluster" } else { "" };
    match query.kind {
        QueryKind::Sync(mode) => format!("{mode} sync{scope}"),
        _ => format!(
            "{}{scope}",
            query
                .text
                .split_whitespace()
                .find(|word| word.chars().all(char::is_alphabetic))
                .unwrap_or("statement")
        ),
    }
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
