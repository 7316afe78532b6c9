//! Unfinished mutations, with a verdict for each.

use super::pane::{
    Column,
    Fit::{Fill, Left, Right},
    Pane, Row, Rows, columns, with_cause,
};
use crate::{
    actions::Order,
    diagnosis::MutationReport,
    model::{
        Mutation,
        text::{list, span},
    },
    report::Doc,
    sources::Source,
    ui::{
        cell::Cell,
        scene::{Scene, age_cell, verdict_cell, with_pace},
        theme::Tone,
    },
};

pub struct Mutations;

impl Pane for Mutations {
    fn tab(&self) -> &'static str {
        "Mutations"
    }

    fn sources(&self) -> &'static [Source] {
        &[Source::Mutations]
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Verdict", 0, Left),
            ("Node", 0, Left),
            ("Table", 0, Left),
            ("Id", 3, Left),
            ("Parts", 2, Right),
            ("Age", 4, Right),
            ("Why", 1, Left),
            ("Command", 0, Fill(24)),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(scene.diagnosis.mutations.iter().enumerate().filter_map(|(index, report)| {
            let MutationReport { node, mutation, verdict, why, finding } = report;
            let Mutation { table, id, .. } = mutation;
            let cells = vec![
                verdict_cell(*verdict),
                scene.node_cell(node),
                table.to_string().into(),
                id.to_string().into(),
                Cell::number(mutation.parts_to_do),
                age_cell(scene.history.node(node)?.age(mutation.created)),
                with_pace(why, *verdict).into(),
                Cell::toned(&mutation.command, Tone::Code),
            ];
            Some(Row {
                finding: finding.clone(),
                table: Some(table.clone()),
                node: Some(node.clone()),
                action: Some(Order::KillMutation(table.clone(), Some(id.clone()))),
                ..Row::new(index, format!("{node} {table} {id}"), cells)
            })
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        let MutationReport { node, mutation, verdict, why, finding } =
            scene.diagnosis.mutations.get(index)?;
        let mut doc = Doc::default();
        doc.heading(format!("Mutation {} of {} on {node}", mutation.id, mutation.table))
            .code(&mutation.command);
        doc.field("Verdict", format!("{}: {}", verdict.word(), with_pace(why, *verdict)));
        doc.field(
            "Created",
            format!("{} ago", span(scene.history.node(node)?.age(mutation.created))),
        );
        doc.field("Parts to do", mutation.parts_to_do)
            .field("Passed over", list(&mutation.postpone_reasons));
        doc.field("Failed part", &mutation.failed_part).field("Failure", &mutation.failure);
        Some(with_cause(doc, scene, finding.as_ref()))
    }

    fn when_empty(&self, _: &Scene) -> String {
        "No mutation is unfinished.".into()
    }
}
