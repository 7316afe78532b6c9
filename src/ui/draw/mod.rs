//! A frame, from the console's state.

mod bars;
mod grid;
mod overlay;
mod overview;
mod text;
mod track;

use ratatui::{
    buffer::Buffer,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    text::{Line, Span},
    widgets::{Block, BorderType, Padding, Widget},
};

use super::{
    state::Console,
    theme::{Theme, Tone},
};
use crate::model::text::printable;

/// A buffer, and the theme to paint it with.
pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    theme: &'a Theme,
}

impl Canvas<'_> {
    fn span(&self, text: &str, tone: Tone) -> Span<'static> {
        // Plain text takes the style of what is under it: the screen, a bar or the selection.
        Span::styled(
            printable(text).into_owned(),
            if tone == Tone::Text { Default::default() } else { self.theme.style(tone) },
        )
    }

    fn put(&mut self, area: Rect, line: impl Into<Line<'static>>) {
        line.into().render(area, self.buffer);
    }

    /// Draws a titled box, and returns its inside.
    fn frame(
        &mut self,
        area: Rect,
        title: &str,
        note: Option<(&str, Tone)>,
        is_focused: bool,
    ) -> Rect {
        let border = self.theme.style(if is_focused { Tone::Focus } else { Tone::Border });
        let mut block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(border)
            .padding(Padding::horizontal(1));
        block = block.title(self.span(&format!(" {title} "), Tone::Title));
        if let Some((note, tone)) = note {
            let note = text::clip(&printable(note), usize::from(area.width.saturating_sub(4)));
            block = block
                .title_bottom(Line::from(self.span(&format!(" {note} "), tone)).right_aligned());
        }
        let inner = block.inner(area);
        block.render(area, self.buffer);
        inner
    }
}

impl Console {
    pub fn draw(&mut self, buffer: &mut Buffer) {
        let (area, theme) = (buffer.area, self.appearance.theme().clone());
        buffer.set_style(area, theme.style(Tone::Text));
        let canvas = &mut Canvas { buffer, theme: &theme };
        let narration = self.playback.as_ref().and_then(|playback| playback.narration());
        let heights =
            [Length(1), Length(1), Fill(1), Length(narration.is_some().into()), Length(1)];
        let [header, tabs, body, narrator, footer] = Layout::vertical(heights).areas(area);
        let track = self.playback.as_ref().and_then(|playback| playback.track());
        let [body, rail] = Layout::vertical([Fill(1), Length(track.is_some().into())]).areas(body);
        track.inspect(|track| track::draw(canvas, rail, track));
        bars::header(canvas, header, self);
        bars::tabs(canvas, tabs, self.pane);
        if self.pane == 0 {
            overview::draw(canvas, body, self);
        } else {
            overview::pane_with_preview(canvas, body, self);
        }
        overlay::draw(canvas, body, self);
        canvas.put(
            narrator,
            canvas.span(
                &text::clip(&format!(" {}", narration.unwrap_or_default()), area.width.into()),
                Tone::Info,
            ),
        );
        bars::footer(canvas, footer, self);
        self.appearance.finish(buffer);
    }
}
