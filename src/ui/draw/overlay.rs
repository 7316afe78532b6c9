//! What is drawn over the body: a page of text, a menu or the dialog.

use ratatui::{
    layout::{Constraint::Length, Rect},
    style::Style,
    text::Line,
    widgets::{Clear, Widget},
};

use super::{Canvas, text::clip};
use crate::{
    report::{Doc, Role},
    ui::{
        state::{Console, Overlay},
        theme::Tone,
    },
};

const WIDEST: u16 = 132;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, console: &mut Console) {
    let height = match &mut console.overlay {
        None | Some(Overlay::Filter) => return,
        Some(Overlay::Page { doc, scroll, row }) => {
            page(canvas, area, if row.is_some() { "Detail" } else { "Keys" }, doc, scroll, None)
        }
        Some(Overlay::Dialog(dialog)) => {
            let prompt = dialog.prompt();
            page(canvas, area, &dialog.title, &dialog.body, &mut dialog.scroll, Some(prompt))
        }
        Some(Overlay::Menu { items, cursor }) => {
            let inner = window(canvas, area, "Actions", items.len(), None);
            let first = (*cursor + 1).saturating_sub(inner.height.into());
            for (row, (index, (label, _))) in inner.rows().zip(items.iter().enumerate().skip(first))
            {
                let label = format!("{} {label}", if index == *cursor { "▶" } else { " " });
                canvas.put(row, canvas.span(&clip(&label, inner.width.into()), Tone::Text));
                if index == *cursor {
                    canvas.buffer.set_style(row, canvas.theme.style(Tone::Selection));
                }
            }
            inner.height.into()
        }
    };
    console.page_height = height;
}

/// Returns how many lines of the document fit.
fn page(
    canvas: &mut Canvas<'_>,
    area: Rect,
    title: &str,
    doc: &Doc,
    scroll: &mut usize,
    prompt: Option<(Role, String)>,
) -> usize {
    let width = area.width.min(WIDEST).saturating_sub(4);
    let lines = canvas.wrap(&doc.lines(), width);
    let mut foot = prompt
        .map(|(role, text)| canvas.wrap(&Doc::default().line(role, text).lines(), width))
        .unwrap_or_default();
    if !foot.is_empty() && !lines.is_empty() {
        foot.insert(0, canvas.span(&"─".repeat(width.into()), Tone::Border).into());
    }
    let room = usize::from(area.height).saturating_sub(2 + foot.len());
    *scroll = (*scroll).min(lines.len().saturating_sub(room));
    let below = lines.len().saturating_sub(*scroll + room);
    let note = (below > 0).then(|| format!("↓ {below} more"));
    let inner = window(canvas, area, title, lines.len() + foot.len(), note.as_deref());
    let shown: Vec<Line<'static>> =
        lines.into_iter().skip(*scroll).take(room).chain(foot).collect();
    canvas.put_lines(inner, shown);
    room
}

/// A cleared box in the middle of `area`, with all else there dimmed.
fn window(
    canvas: &mut Canvas<'_>,
    area: Rect,
    title: &str,
    lines: usize,
    note: Option<&str>,
) -> Rect {
    let height = u16::try_from(lines + 2).unwrap_or(u16::MAX).min(area.height);
    let window = area.centered(Length(area.width.min(WIDEST)), Length(height));
    let dimmed = canvas.theme.style(Tone::Text).patch(canvas.theme.style(Tone::Border));
    canvas.buffer.set_style(area, Style::reset().patch(dimmed));
    Clear.render(window, canvas.buffer);
    canvas.buffer.set_style(window, canvas.theme.style(Tone::Text));
    canvas.frame(window, title, note.map(|note| (note, Tone::Key)), true)
}
