//! What is drawn over the body: the places to go to, the menu, or the dialog.

use ratatui::layout::{Constraint::Length, Rect};

use super::canvas::{BOX, Canvas, MARGIN, inside, scroll_notes, take};
use crate::ui::{
    cell::{Cell, Line},
    console::Overlay,
    dialog::Dialog,
    goto::GoTo,
    layout::{
        grid::{Column, Fit, Grid, columns},
        text::{continued, words, wrap},
    },
    menu::Menu,
    place::Hit,
    scene::Scene,
    theme::Tone,
};

const WIDEST: u16 = 132;
const MOST_MATCHES: usize = 14;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, overlay: &mut Overlay) {
    match overlay {
        Overlay::Filter => {}
        Overlay::GoTo(go_to) => draw_go_to(canvas, area, go_to),
        Overlay::Menu(menu) => draw_menu(canvas, area, menu),
        Overlay::Dialog(dialog) => draw_dialog(canvas, area, scene, dialog),
    }
}

fn draw_go_to(canvas: &mut Canvas<'_>, area: Rect, go_to: &GoTo) {
    let total = go_to.matches().len();
    let position = (total > 1).then(|| Cell::muted(format!("{} of {total}", go_to.cursor + 1)));
    let mut inner =
        window(canvas, area, "Go to a pane, table, node or finding", 2 + MOST_MATCHES, position);
    let width = usize::from(inner.width);
    canvas.put_lines(
        take(&mut inner, 2),
        [
            vec![Cell::toned(
                format!(":{}", go_to.input.shown(width.saturating_sub(1))),
                Tone::Key,
            )],
            rule(width),
        ],
    );
    if total == 0 {
        return canvas.put(inner, &[Cell::muted("Nothing has such a name.")]);
    }
    let first = (go_to.cursor + 1).saturating_sub(inner.height.into());
    let matches = go_to.matches().skip(first).take(inner.height.into());
    let lines = matches.map(|found| {
        vec![Cell::muted(found.sort), found.name.as_str().into(), Cell::muted(&found.note)]
    });
    let layout = columns([("", 0, Fit::Left), ("", 0, Fit::Name), ("", 0, Fit::Fill(10))]);
    choices(canvas, inner, layout, lines.collect(), first, go_to.cursor);
}

fn draw_menu(canvas: &mut Canvas<'_>, area: Rect, menu: &Menu) {
    let width = text_width(area);
    // The list may shorten what an offer does, so the selected one says it again in full.
    let about =
        words(&menu.offers[menu.cursor].about, width).into_iter().map(|line| vec![line.into()]);
    let foot: Vec<_> = [rule(width)]
        .into_iter()
        .chain(about)
        .chain([vec![Cell::toned(menu.reach(), Tone::Key)]])
        .collect();
    let position = Cell::muted(format!("{} of {}", menu.cursor + 1, menu.offers.len()));
    let mut inner =
        window(canvas, area, &menu.title, menu.offers.len() + foot.len().max(4), Some(position));
    let height = menu.offers.len().min(usize::from(inner.height).saturating_sub(foot.len()));
    let first = (menu.cursor + 1).saturating_sub(height);
    let lines = menu
        .offers
        .iter()
        .skip(first)
        .map(|offer| vec![offer.name.as_str().into(), Cell::muted(&offer.about)]);
    let layout = columns([("", 0, Fit::Left), ("", 0, Fit::Fill(10))]);
    choices(canvas, take(&mut inner, height), layout, lines.collect(), first, menu.cursor);
    canvas.put_lines(inner, foot);
}

fn draw_dialog(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, dialog: &mut Dialog) {
    // A command stands below the box and alone on its lines, so that the terminal can select it.
    let command = continued(dialog.command().unwrap_or_default(), area.width.into());
    let (mut below, width) = (area, text_width(area));
    let area = take(&mut below, usize::from(area.height).saturating_sub(command.len()));
    canvas.cover(below, below);
    canvas.put_lines(below, command.into_iter().map(|line| vec![Cell::toned(line, Tone::Code)]));
    let (body, mut foot) =
        (wrap(&dialog.body.lines(), width), wrap(&dialog.foot(scene).lines(), width));
    if !body.is_empty() {
        foot.insert(0, rule(width));
    }
    let room = usize::from(area.height).saturating_sub(BOX.1 + foot.len());
    dialog.scroll = dialog.scroll.min(body.len().saturating_sub(room));
    let notes = scroll_notes(dialog.scroll, body.len().saturating_sub(dialog.scroll + room));
    let inner = window(canvas, area, &dialog.title, body.len() + foot.len(), notes);
    canvas.put_lines(inner, body.into_iter().skip(dialog.scroll).take(room).chain(foot));
}

/// `lines` start at the choice `first`.
fn choices(
    canvas: &mut Canvas<'_>,
    area: Rect,
    columns: Vec<Column>,
    lines: Vec<Line>,
    first: usize,
    cursor: usize,
) {
    let grid = Grid::new(columns, lines.iter(), usize::from(area.width).saturating_sub(MARGIN));
    for (row, (choice, line)) in area.rows().zip((first..).zip(&lines)) {
        canvas.put_choice(row, &grid.line(line), choice == cursor, ' ');
        canvas.hits.push((row, Hit::Choice(choice)));
    }
}

fn text_width(area: Rect) -> usize {
    inside(Rect { width: area.width.min(WIDEST), ..area })
}

fn rule(width: usize) -> Line {
    vec![Cell::toned("─".repeat(width), Tone::Border)]
}

/// A cleared box in the middle of `area`, with all else there dimmed.
fn window(
    canvas: &mut Canvas<'_>,
    area: Rect,
    title: &str,
    lines: usize,
    notes: impl IntoIterator<Item = Cell>,
) -> Rect {
    let height = (lines + BOX.1).min(area.height.into()) as u16;
    let window = area.centered(Length(area.width.min(WIDEST)), Length(height));
    canvas.cover(area, window);
    canvas.frame(window, title, &Vec::from_iter(notes), true)
}
