//! A replay's timeline: what happened when, and where the screen is in it.

use ratatui::layout::Rect;

use super::canvas::Canvas;
use crate::{
    model::{Moment, Severity},
    playback::{MarkKind, Track},
    ui::{cell::Cell, theme::Tone},
};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, track: &Track) {
    let [from, to] = [track.start, track.end].map(|at| format!(" {} ", at.time_of_day()));
    let Some(last) = usize::from(area.width).checked_sub(from.len() + to.len() + 1) else { return };
    let length = track.end.since(track.start).as_millis().max(1);
    let column = |at: Moment| {
        ((at.since(track.start).as_millis() * last as u128 / length) as usize).min(last)
    };
    let mut marks = vec![None; last + 1];
    for mark in track.marks.iter() {
        let shown = &mut marks[column(mark.at)];
        *shown = Some(mark.kind).max(*shown);
    }
    let here = column(track.at);
    let mut cells = vec![Cell::muted(from)];
    for (index, mark) in marks.into_iter().enumerate() {
        let (symbol, tone) = match mark {
            _ if index == here => ("█", Tone::Key),
            Some(MarkKind::Fault(Severity::Critical)) => ("✖", Tone::Critical),
            Some(MarkKind::Fault(Severity::Warning | Severity::Info)) => ("▲", Tone::Warning),
            Some(MarkKind::Action) => ("▶", Tone::Info),
            Some(MarkKind::Cleared) => ("✔", Tone::Ok),
            Some(MarkKind::Gap) => ("?", Tone::Unknown),
            None => ("─", Tone::Border),
        };
        cells.push(Cell::toned(symbol, tone));
    }
    cells.push(Cell::muted(to));
    canvas.put(area, &cells);
}
