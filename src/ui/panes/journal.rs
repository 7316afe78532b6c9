//! What was done, to which node, by whom, and with what outcome. Latest first.

use super::pane::{Item, Pane, Row};
use crate::{
    model::{Attempt, RunState},
    repairs::{self},
    report::{Doc, runs},
    ui::{
        cell::Cell,
        layout::grid::{
            Column,
            Fit::{Fill, Left},
            columns,
        },
        place::{About, Focus},
        scene::Scene,
        theme::Tone,
    },
};

/// The detail has them all.
const MOST_ATTEMPTS: usize = 8;

pub struct Journal;

impl Pane for Journal {
    fn tab(&self) -> &'static str {
        "Journal"
    }

    fn title(&self) -> &'static str {
        "Past actions"
    }

    fn matters(&self, scene: &Scene) -> bool {
        self.has_rows(scene)
    }

    fn columns(&self, _: &Scene) -> Vec<Column> {
        columns([
            ("Outcome", 0, Left),
            ("When, where", 0, Left),
            ("What", 0, Fill(36)),
            ("By", 1, Left),
        ])
    }

    fn items(&self, scene: &Scene, about: &About) -> Vec<Item> {
        let is_wanted =
            |Attempt { step, .. }: &Attempt| about.admits(Some(&step.node), step.statement.table());
        let mut items = Item::all(&scene.history.runs, |run| {
            *about == About::default() || run.attempts.iter().any(is_wanted)
        });
        items.reverse();
        items
    }

    fn row(&self, scene: &Scene, item: Item) -> Option<Row> {
        let run = scene.history.runs.get(item.index())?;
        let (mark, tone) = match run.state {
            RunState::Running => ("▶", Tone::Info),
            RunState::Succeeded => ("✔", Tone::Ok),
            RunState::Failed | RunState::Abandoned => ("✖", Tone::Critical),
        };
        let cells = vec![
            Cell::toned(
                format!(
                    "{mark} {}{}",
                    if run.state == RunState::Succeeded { "steps " } else { "" },
                    run.state
                ),
                tone,
            ),
            Cell::from(run.began.utc().format("%b %d %H:%M:%S").to_string())
                .ranked(run.began.0 as f64),
            Cell::toned(format!("{} {}", run.remedy, run.target), Tone::Title),
            run.operator.as_str().into(),
        ];
        let order = if run.is_stranded() {
            Some(repairs::RESUME.of(&run.id))
        } else {
            run.standing().next().map(|_| repairs::RESTORE.of(&run.id))
        };
        let mut row = Row::new(run.id.to_string(), cells, Focus { order, ..Focus::default() });
        row.lines.extend(run.attempts.iter().take(MOST_ATTEMPTS).map(|attempt| {
            let outcome = match &attempt.outcome {
                Some(outcome) if outcome.is_success() => {
                    Cell::muted(format!("  {}", outcome.label()))
                }
                Some(outcome) => Cell::toned(format!("  {}", outcome.label()), Tone::Critical),
                None => Cell::toned("  no outcome", Tone::Unknown),
            };
            vec![
                outcome,
                scene.short(&attempt.step.node).into(),
                Cell::toned(&attempt.sql, Tone::Code),
            ]
        }));
        let unlisted = run.attempts.len().saturating_sub(MOST_ATTEMPTS);
        row.lines.extend((unlisted > 0).then(|| vec![Cell::muted(format!("  +{unlisted} more"))]));
        Some(row)
    }

    fn detail(&self, scene: &Scene, item: Item) -> Option<Doc> {
        let run = scene.history.runs.get(item.index())?;
        let mut doc = Doc::default();
        doc.heading(format!("{} on {}", run.remedy, run.target)).append(runs::run(run));
        Some(doc)
    }

    fn when_empty(&self, _: &Scene) -> String {
        "Nothing has been done yet.".into()
    }
}
