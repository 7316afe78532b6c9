//! A pane in its box, and the selected row's text below it.

use ratatui::layout::Rect;

use super::canvas::{BOX, Canvas, MARGIN, inside, take, unshown};
use crate::{
    model::Status,
    report::Role,
    ui::{
        cell::Cell,
        layout::{grid::Grid, text},
        listing::Listing,
        panes::Pane,
        place::{Hit, PaneId},
        scene::Scene,
        theme::Tone,
    },
};

/// From this height on, the selected row's text gets room however many rows there are.
pub const TALL: usize = 32;
const LEAST_PREVIEW: usize = 6;

pub fn with_preview(canvas: &mut Canvas<'_>, mut area: Rect, scene: &Scene, listing: &mut Listing) {
    let whole = usize::from(area.height);
    let needed = lines_needed(scene, listing, whole) + BOX.1 + 1;
    let height = if whole >= TALL { needed.min(whole * 3 / 5) } else { needed };
    let has_preview = height + LEAST_PREVIEW <= whole && listing.pane != PaneId::Keys;
    let preview = listing.selected().filter(|_| has_preview).and_then(|(item, row)| {
        let mut doc = listing.pane.pane().detail(scene, item)?;
        let finding = row.focus.finding.as_ref().and_then(|id| scene.diagnosis.finding(id));
        if let Some(finding) = finding.filter(|_| listing.pane != PaneId::Overview) {
            doc.heading("Root cause")
                .line(Role::Root, format!("{}: {}", finding.title(), finding.summary()));
        }
        Some(doc)
    });
    let Some(doc) = preview else { return draw(canvas, area, scene, listing, true) };
    draw(canvas, take(&mut area, height), scene, listing, true);
    let lines = text::wrap(&doc.lines(), inside(area));
    let notes = Vec::from_iter(unshown(
        lines.len().saturating_sub(usize::from(area.height) - BOX.1),
        "line",
    ));
    let inner = canvas.frame(area, "Selected row", &notes, false);
    canvas.put_lines(inner, lines);
}

/// How many lines its rows take, up to `most`.
pub fn lines_needed(scene: &Scene, listing: &Listing, most: usize) -> usize {
    if listing.len() >= most {
        return most;
    }
    (0..listing.len())
        .filter_map(|position| listing.row(scene, position))
        .map(|row| row.lines.len())
        .sum::<usize>()
        .clamp(1, most.max(1))
}

pub fn draw(
    canvas: &mut Canvas<'_>,
    area: Rect,
    scene: &Scene,
    listing: &mut Listing,
    is_headed: bool,
) {
    let pane = listing.pane.pane();
    let rows = listing
        .window(scene, usize::from(area.height).saturating_sub(BOX.1 + usize::from(is_headed)));
    let (mut columns, mut title) = (pane.columns(scene), pane.title().to_owned());
    match listing.sort.and_then(|column| columns.get_mut(column)) {
        Some(column) => {
            column.spare = 0;
            title +=
                &format!(", by {} {}", column.title, if listing.is_reversed { '↓' } else { '↑' });
        }
        None if listing.is_reversed => title += ", reversed",
        None => {}
    }
    if !listing.filter.text().is_empty() {
        title += &format!("  /{}", listing.filter.text());
    }
    let grid = Grid::new(
        columns,
        rows.iter().flat_map(|row| &row.lines),
        inside(area).saturating_sub(MARGIN),
    );
    let first = if listing.selection.is_capped { "the first " } else { "" };
    let position = (listing.len() > 1)
        .then(|| Cell::muted(format!("{} of {first}{}", listing.cursor + 1, listing.len())));
    let trouble = scene.caveat(pane.sources());
    let notes = [
        position,
        unshown(grid.hidden, "column"),
        trouble.map(|text| Cell::toned(text, Tone::Unknown)),
    ];
    let mut inner =
        canvas.frame(area, &title, &notes.into_iter().flatten().collect::<Vec<_>>(), true);
    if rows.is_empty() {
        let note = why_empty(pane, scene, listing);
        let lines = text::words(&note.text, inner.width.into());
        return canvas
            .put_lines(inner, lines.into_iter().map(|line| vec![Cell::toned(line, note.tone)]));
    }
    if is_headed {
        canvas.put_choice(take(&mut inner, 1), &grid.heading(), false, ' ');
    }
    for (position, row) in (listing.top..).zip(rows) {
        let own = take(&mut inner, row.lines.len());
        for (index, (area, line)) in own.rows().zip(&row.lines).enumerate() {
            canvas.put_choice(
                area,
                &grid.line(line),
                position == listing.cursor && index == 0,
                ' ',
            );
        }
        canvas.hits.push((own, Hit::Choice(position)));
        canvas.wants.extend(row.wants);
    }
}

/// An empty pane is good news only where its sources could be read.
fn why_empty(pane: &dyn Pane, scene: &Scene, listing: &Listing) -> Cell {
    let is_known =
        |source| scene.history.nodes().any(|node| node.state_of(source).fresh().is_some());
    if !listing.filter.text().is_empty() {
        Cell::muted("Nothing here matches the filter. Esc clears it.")
    } else if !pane.sources().first().is_none_or(is_known) {
        Cell::toned("Unknown: it has not been read.", Tone::Unknown)
    } else {
        let is_verdict = listing.pane == PaneId::Overview && scene.diagnosis.status() == Status::Ok;
        Cell::toned(pane.when_empty(scene), if is_verdict { Tone::Ok } else { Tone::Muted })
    }
}
