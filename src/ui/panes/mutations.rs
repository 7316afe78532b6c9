//! Unfinished mutations, with a verdict for each.

use super::pane::{Item, Pane, Row};
use crate::{
    diagnosis::MutationReport,
    model::{
        Mutation, MutationId, NodeId, TableName,
        text::{list, span},
    },
    repairs::{self},
    report::Doc,
    sources::Source,
    ui::{
        cell::{Cell, with_pace},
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

pub struct Mutations;

pub fn key(node: &NodeId, table: &TableName, id: &MutationId) -> String {
    format!("{node} {table} {id}")
}

impl Pane for Mutations {
    fn tab(&self) -> &'static str {
        "Mutations"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Mutations]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("State", 0, Left),
            ("Node", 0, Name),
            ("Table", 0, Name),
            ("Id", 3, Left),
            ("Parts to do", 2, Right),
            ("Age", 4, Right),
            ("Why", 1, Left),
            ("Command", 0, Fill(24)),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        Item::all(&scene.diagnosis.mutations, |report| {
            about.admits(Some(&report.node), Some(&report.mutation.table))
        })
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let MutationReport { node, mutation, verdict, why, finding } =
            scene.diagnosis.mutations.get(item.index())?;
        let Mutation { table, id, .. } = mutation;
        let cells = vec![
            Cell::verdict(*verdict),
            scene.node_cell(node),
            table.to_string().into(),
            id.to_string().into(),
            Cell::number(mutation.parts_to_do),
            Cell::age(scene.history.node(node)?.age(mutation.created)),
            with_pace(why, *verdict).into(),
            Cell::toned(&mutation.command, Tone::Code),
        ];
        let order = Some(repairs::KILL_MUTATION.on(table).about(id));
        Some(Row::new(
            key(node, table, id),
            cells,
            Focus { finding: finding.clone(), about: About::replica(node, table), order },
        ))
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let MutationReport { node, mutation, verdict, why, .. } =
            scene.diagnosis.mutations.get(item.index())?;
        let mut doc = Doc::default();
        doc.heading(format!("Mutation {} of {} on {node}", mutation.id, mutation.table))
            .code(&mutation.command);
        doc.field("State", format!("{}: {}", verdict.word(), with_pace(why, *verdict)));
        doc.field(
            "Created",
            format!("{} ago", span(scene.history.node(node)?.age(mutation.created))),
        );
        doc.field("parts_to_do", mutation.parts_to_do)
            .field("Why parts are skipped", list(&mutation.postpone_reasons));
        doc.field("latest_failed_part", &mutation.failed_part)
            .field("latest_fail_reason", &mutation.failure);
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No mutation is unfinished.".into()
    }
}
