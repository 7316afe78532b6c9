//! What was done, to which node, by whom, and with what outcome. Latest first.

use super::pane::{
    Column,
    Fit::{Fill, Left},
    Pane, Row, Rows, columns,
};
use crate::{
    actions::Order,
    model::RunState,
    report::{Doc, topics},
    ui::{cell::Cell, scene::Scene, theme::Tone},
};

/// The detail has them all.
const MOST_ATTEMPTS: usize = 12;

pub struct Journal;

impl Pane for Journal {
    fn tab(&self) -> &'static str {
        "Journal"
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Outcome", 0, Left),
            ("When, where", 0, Left),
            ("What", 0, Fill(36)),
            ("By", 1, Left),
        ])
    }

    fn rows<'a>(&self, scene: &'a Scene) -> Rows<'a> {
        Box::new(scene.history.runs.iter().enumerate().rev().map(|(index, run)| {
            let (mark, tone) = match run.state {
                RunState::Running => ("▶", Tone::Info),
                RunState::Succeeded => ("✔", Tone::Ok),
                RunState::Failed | RunState::Abandoned => ("✖", Tone::Critical),
            };
            let cells = vec![
                Cell::toned(format!("{mark} {}", run.state), tone),
                Cell::from(run.began.utc().format("%m-%d %H:%M:%S").to_string())
                    .ranked(run.began.0 as f64),
                Cell::toned(format!("{} {}", run.remedy, run.target), Tone::Title),
                run.operator.as_str().into(),
            ];
            let mut row = Row::new(index, run.id.to_string(), cells);
            row.lines.extend(run.attempts.iter().take(MOST_ATTEMPTS).map(|attempt| {
                let outcome = match &attempt.outcome {
                    Some(outcome) => Cell::toned(
                        format!("  {}", outcome.label()),
                        if outcome.is_success() { Tone::Muted } else { Tone::Critical },
                    ),
                    None => Cell::toned("  no outcome", Tone::Unknown),
                };
                vec![
                    outcome,
                    scene.short(&attempt.step.node).into(),
                    Cell::toned(&attempt.sql, Tone::Code),
                ]
            }));
            Row { action: run.standing().next().map(|_| Order::Restore(run.id.clone())), ..row }
        }))
    }

    fn detail(&self, scene: &Scene, index: usize) -> Option<Doc> {
        scene.history.runs.get(index).map(topics::run)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Nothing has been done yet.".into()
    }
}
