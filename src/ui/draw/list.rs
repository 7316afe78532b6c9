//! A pane in its box, and the selected row's text below it.

use ratatui::layout::Rect;

use super::canvas::{BOX, Canvas, MARGIN, inside, take, unshown};
use crate::{
    model::Status,
    report::Role,
    ui::{
        cell::Cell,
        layout::{
            grid::{Grid, MOST_WRAPPED},
            text,
        },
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
    let needed = lines_needed(scene, listing, area) + BOX.1 + 1;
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

/// How many lines its rows would take in a box as wide as `area`, up to its height.
pub fn lines_needed(scene: &Scene, listing: &Listing, area: Rect) -> usize {
    let most = usize::from(area.height);
    if listing.len() >= most {
        return most;
    }
    let rows: Vec<_> = (0..listing.len()).filter_map(|at| listing.row(scene, at)).collect();
    let lines = || rows.iter().flat_map(|row| &row.lines);
    let room = inside(area).saturating_sub(MARGIN);
    let grid = Grid::new(listing.pane.pane().columns(scene), lines(), room);
    let wrapped = lines().map(|line| grid.wrapped(line, MOST_WRAPPED).len());
    wrapped.sum::<usize>().clamp(1, most.max(1))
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
    let detail = pane.wants(scene);
    let unread = detail.as_ref().and_then(|(node, source)| scene.history.node(node)?.error(source));
    let trouble = unread.map(|error| format!("? not current: {error}"));
    let trouble = trouble.or_else(|| scene.caveat(pane.sources()));
    canvas.wants.extend(detail);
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
    let lines: Vec<_> = rows.iter().map(|row| &row.lines[..]).collect();
    let fitted = grid.fitted(&lines, inner.height.into(), listing.cursor - listing.top);
    for ((position, row), lines) in (listing.top..).zip(rows).zip(fitted) {
        let own = take(&mut inner, lines.len());
        for (index, (area, line)) in own.rows().zip(&lines).enumerate() {
            canvas.put_choice(area, line, position == listing.cursor && index == 0, ' ');
        }
        canvas.hits.push((own, Hit::Choice(position)));
        canvas.wants.extend(row.wants);
    }
}

/// An empty pane is good news only where its sources could be read.
fn why_empty(pane: &dyn Pane, scene: &Scene, listing: &Listing) -> Cell {
    let is_known =
        |source| scene.history.nodes().any(|node| node.state_of(source).fresh().is_some());
    let detail =
        pane.wants(scene).and_then(|(node, source)| Some((scene.history.node(&node)?, source)));
    if let Some((node, source)) = detail {
        match (node.absence(&source), node.error(&source)) {
            (Some(why), _) => return Cell::muted(format!("None: {why}.")),
            (_, Some(error)) => return Cell::toned(format!("Unknown: {error}"), Tone::Unknown),
            _ if !node.has_answered(&source) => return Cell::muted("Reading…"),
            _ => {}
        }
    }
    if !listing.filter.text().is_empty() {
        Cell::muted("Nothing here matches the filter. Esc clears it.")
    } else if !pane.sources().first().is_none_or(is_known)
        || (listing.pane == PaneId::Ddl && !scene.diagnosis.sees_a_node)
    {
        Cell::toned("Unknown: it has not been read.", Tone::Unknown)
    } else {
        let is_verdict = listing.pane == PaneId::Overview && scene.diagnosis.status() == Status::Ok;
        Cell::toned(pane.when_empty(scene), if is_verdict { Tone::Ok } else { Tone::Muted })
    }
}
