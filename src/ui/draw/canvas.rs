//! A buffer and its theme. It also notes what each part of the screen stands for.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::Style,
    text::{self, Span},
    widgets::{Block, BorderType, Clear, Padding, Widget},
};

use crate::{
    model::{
        NodeId,
        text::{more, printable},
    },
    sources::Source,
    ui::{
        cell::{Cell, Line},
        layout::text::{clip, clip_line},
        place::Hit,
        theme::{Theme, Tone},
    },
};

/// The room that a box's border and padding take, across and down.
pub const BOX: (usize, usize) = (4, 2);
/// The room to the left of a line that can be selected.
pub const MARGIN: usize = 2;

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
    pub hits: Vec<(Rect, Hit)>,
    pub wants: Vec<(NodeId, Source)>,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: &'a Theme) -> Self {
        buffer.set_style(buffer.area, theme.style(Tone::Text));
        Self { buffer, theme, hits: Vec::new(), wants: Vec::new() }
    }

    pub fn put(&mut self, area: Rect, line: &[Cell]) {
        let spans: Vec<_> =
            clip_line(line, area.width.into()).iter().map(|cell| self.span(cell)).collect();
        text::Line::from(spans).render(area, self.buffer);
    }

    pub fn put_lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        area.rows().zip(lines).for_each(|(row, line)| self.put(row, &line));
    }

    /// A line behind its margin, which holds the cursor or else `mark`.
    pub fn put_choice(&mut self, area: Rect, line: &[Cell], is_selected: bool, mark: char) {
        let margin = if is_selected {
            Cell::toned("▶ ", Tone::Key)
        } else {
            Cell::muted(format!("{mark} "))
        };
        self.put(area, &[&[margin], line].concat());
        if is_selected {
            self.paint(area, self.theme.style(Tone::Selection));
        }
    }

    pub fn paint(&mut self, area: Rect, style: impl Into<Style>) {
        self.buffer.set_style(area, style);
    }

    pub fn bar(&mut self, area: Rect) {
        self.paint(area, self.theme.style(Tone::Bar));
    }

    /// Draws a titled box with notes on its lower border, and returns its inside.
    pub fn frame(&mut self, area: Rect, title: &str, notes: &[Cell], is_focused: bool) -> Rect {
        let room = usize::from(area.width).saturating_sub(BOX.0);
        let title = Cell::toned(format!(" {} ", clip(title, room)), Tone::Title);
        let notes: Line =
            notes.iter().map(|note| Cell::toned(format!(" {} ", note.text), note.tone)).collect();
        let notes: Vec<_> = clip_line(&notes, room).iter().map(|cell| self.span(cell)).collect();
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.theme.style(if is_focused { Tone::Focus } else { Tone::Border }))
            .padding(Padding::horizontal(1))
            .title(self.span(&title))
            .title_bottom(text::Line::from(notes).right_aligned());
        let inner = block.inner(area);
        block.render(area, self.buffer);
        inner
    }

    /// Dims `area`, takes its clicks away, and clears `window` in it.
    pub fn cover(&mut self, area: Rect, window: Rect) {
        let dimmed = self.theme.style(Tone::Text).patch(self.theme.style(Tone::Border));
        self.paint(area, Style::reset().patch(dimmed));
        self.hits.retain(|(hit, _)| !area.intersects(*hit));
        Clear.render(window, self.buffer);
        self.paint(window, self.theme.style(Tone::Text));
    }

    fn span(&self, cell: &Cell) -> Span<'static> {
        // Plain text takes the style of what is under it: the screen, a bar or the selection.
        let style =
            if cell.tone == Tone::Text { Style::default() } else { self.theme.style(cell.tone) };
        Span::styled(printable(&cell.text).into_owned(), style)
    }
}

/// The width inside a box.
pub fn inside(area: Rect) -> usize {
    usize::from(area.width).saturating_sub(BOX.0)
}

/// Takes up to `height` lines off the top of `area`.
pub fn take(area: &mut Rect, height: usize) -> Rect {
    let height = height.min(area.height.into()) as u16;
    let taken = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    taken
}

/// Says how many of something did not fit, if any.
pub fn unshown(number: usize, noun: &str) -> Option<Cell> {
    (number > 0).then(|| Cell::muted(more(number, noun)))
}

/// Says how many lines of a text are above the screen, and how many below.
pub fn scroll_notes(above: usize, below: usize) -> Line {
    let note = |(arrow, lines)| {
        (lines > 0).then(|| Cell::toned(format!("{arrow} {lines} more"), Tone::Key))
    };
    [('↑', above), ('↓', below)].into_iter().filter_map(note).collect()
}
