//! Rows under their columns, in whatever width there is.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::{Canvas, text::clip};
use crate::{
    model::text::printable,
    ui::{
        cell::Cell,
        listing::{Listing, MOST_ROWS},
        panes::{Column, Fit, Pane, Row},
        scene::Scene,
        theme::Tone,
    },
};

const GAP: usize = 2;
const WIDEST: usize = 44;

/// A pane's box, with its cursor. Returns how many lines it has for rows.
pub fn listing(
    canvas: &mut Canvas<'_>,
    area: Rect,
    pane: &dyn Pane,
    scene: &Scene,
    listing: &mut Listing,
    headed: bool,
) -> usize {
    let mut columns = pane.columns(scene);
    let arrow = if listing.reversed { '↓' } else { '↑' };
    let order = listing.sort.and_then(|column| columns.get_mut(column)).map(|column| {
        column.spare = 0;
        format!("  {arrow} {}", column.title)
    });
    let filter =
        if listing.filter.is_empty() { String::new() } else { format!("  /{}", listing.filter) };
    let title = format!(
        "{}{}{filter}",
        pane.title(),
        order.unwrap_or_else(|| if listing.reversed {
            format!("  {arrow}")
        } else {
            String::new()
        })
    );
    let (trouble, total) =
        (scene.trouble(pane.sources()).filter(|_| !pane.sources().is_empty()), listing.rows.len());
    let position = format!(
        "{} of {}{total}",
        listing.cursor + 1,
        if total == MOST_ROWS { "the first " } else { "" }
    );
    let note = trouble
        .as_deref()
        .map(|trouble| (trouble, Tone::Unknown))
        .or((total > 1).then_some((&position, Tone::Muted)));
    let inner = canvas.frame(area, &title, note, true);
    let height = usize::from(inner.height).saturating_sub(headed.into());
    listing.reveal(height);
    match &listing.rows[listing.top..] {
        [] if listing.filter.is_empty() => nothing(canvas, inner, pane, scene),
        [] => canvas.paragraph(inner, "Nothing matches the filter. Esc clears it.", Tone::Muted),
        rows => table(canvas, inner, &columns, rows, headed, Some(listing.cursor - listing.top)),
    }
    height
}

/// A pane's box on the overview.
pub fn summary(canvas: &mut Canvas<'_>, area: Rect, pane: &dyn Pane, scene: &Scene) {
    let trouble = scene.trouble(pane.sources());
    let inner = canvas.frame(
        area,
        pane.title(),
        trouble.as_deref().map(|trouble| (trouble, Tone::Unknown)),
        false,
    );
    let mut lines = 0;
    let starts_in_view = |row: &Row| {
        lines += row.lines.len();
        lines - row.lines.len() < usize::from(inner.height)
    };
    let rows: Vec<_> = pane.rows(scene).take_while(starts_in_view).collect();
    let glance = if inner.width < 60 { pane.glance(scene) } else { Vec::new() };
    if rows.is_empty() {
        nothing(canvas, inner, pane, scene);
    } else if glance.is_empty() {
        table(canvas, inner, &pane.columns(scene), &rows, true, None);
    }
    for (line, cells) in inner.rows().zip(glance) {
        let mut room = usize::from(line.width);
        let spans = cells.iter().map(|cell| {
            let text = clip(&printable(&cell.text), room);
            room = room.saturating_sub(text.width() + 1);
            canvas.span(&(text + " "), cell.tone)
        });
        let spans: Vec<_> = spans.collect();
        canvas.put(line, spans);
    }
}

/// An empty pane is good news only where its sources could be read.
fn nothing(canvas: &mut Canvas<'_>, area: Rect, pane: &dyn Pane, scene: &Scene) {
    let is_read = scene.history.nodes().any(|node| {
        pane.sources().iter().take(1).all(|source| node.state_of(source).fresh().is_some())
    });
    let text = if is_read || pane.sources().is_empty() {
        pane.when_empty(scene)
    } else {
        "Unknown: it has not been read.".into()
    };
    canvas.paragraph(area, &text, if text.starts_with('✔') { Tone::Ok } else { Tone::Muted });
}

fn table(
    canvas: &mut Canvas<'_>,
    area: Rect,
    columns: &[Column],
    rows: &[Row],
    headed: bool,
    cursor: Option<usize>,
) {
    let heading: Vec<_> =
        columns.iter().map(|column| Cell::toned(&column.title, Tone::Muted)).collect();
    let body = rows.iter().enumerate().flat_map(|(index, row)| {
        row.lines
            .iter()
            .enumerate()
            .map(move |(line, cells)| (cells, cursor == Some(index) && line == 0))
    });
    let lines: Vec<_> = headed
        .then_some((&heading, false))
        .into_iter()
        .chain(body)
        .take(area.height.into())
        .collect();
    let margin = if cursor.is_some() { 2 } else { 0 };
    let widths = widths(columns, &lines, usize::from(area.width).saturating_sub(margin));
    for (line, (cells, is_selected)) in area.rows().zip(lines) {
        let mut spans = vec![
            canvas.span(&format!("{:margin$}", if is_selected { "▶" } else { "" }), Tone::Key),
        ];
        for ((cell, column), &width) in
            cells.iter().zip(columns).zip(&widths).filter(|(_, width)| **width > 0)
        {
            let text = clip(&printable(&cell.text), width);
            let padding = " ".repeat(width.saturating_sub(text.width()));
            let text = if column.fit == Fit::Right {
                format!("{padding}{text}{:GAP$}", "")
            } else {
                format!("{text}{padding}{:GAP$}", "")
            };
            spans.push(canvas.span(&text, cell.tone));
        }
        canvas.put(line, spans);
        if is_selected {
            canvas.buffer.set_style(line, canvas.theme.style(Tone::Selection));
        }
    }
}

/// 0 for a column that is left out.
fn widths(columns: &[Column], lines: &[(&Vec<Cell>, bool)], room: usize) -> Vec<usize> {
    let natural = |index: usize| {
        lines
            .iter()
            .filter_map(|(cells, _)| cells.get(index))
            .map(|cell| cell.text.width())
            .max()
            .unwrap_or(0)
    };
    let wanted = |(index, column): (usize, &Column)| {
        natural(index).min(if let Fit::Fill(least) = column.fit { least } else { WIDEST })
    };
    let mut widths: Vec<_> = columns.iter().enumerate().map(wanted).collect();
    let total = |widths: &[usize]| {
        widths
            .iter()
            .filter(|&&width| width > 0)
            .map(|width| width + GAP)
            .sum::<usize>()
            .saturating_sub(GAP)
    };
    while total(&widths) > room {
        let shown = (0..columns.len()).filter(|&index| widths[index] > 0);
        match shown
            .clone()
            .filter(|&index| columns[index].spare > 0)
            .max_by_key(|&index| columns[index].spare)
        {
            Some(spare) => widths[spare] = 0,
            None => shown
                .max_by_key(|&index| widths[index])
                .into_iter()
                .for_each(|widest| widths[widest] -= 1),
        }
    }
    if let Some(fill) = (0..columns.len())
        .find(|&index| matches!(columns[index].fit, Fit::Fill(_)) && widths[index] > 0)
    {
        widths[fill] += room - total(&widths);
    }
    widths
}
