//! A frame, from the console's state.

mod bars;
mod canvas;
mod cards;
mod list;
mod overlay;
mod overview;
mod page;
mod track;

use ratatui::{
    buffer::Buffer,
    layout::{
        Constraint::{Fill, Length},
        Layout,
    },
};

use self::canvas::Canvas;
use super::{
    cell::Cell,
    console::{Console, View},
    layout::text::words_within,
    place::PaneId,
    theme::Tone,
};

impl Console {
    pub fn draw(&mut self, buffer: &mut Buffer) {
        let (area, theme) = (buffer.area, self.appearance.theme().clone());
        let mut canvas = Canvas::new(buffer, &theme);
        let caption = self
            .caption()
            .map(|text| words_within(&text, usize::from(area.width.saturating_sub(2)), 2));
        let caption = caption.unwrap_or_default();
        let track = self.context.playback.as_ref().and_then(|playback| playback.track());
        let heights = [
            Length(1),
            Length(1),
            Fill(1),
            Length(track.is_some().into()),
            Length(caption.len() as u16),
            Length(1),
        ];
        let [header, tabs, body, rail, captions, footer] = Layout::vertical(heights).areas(area);

        self.shown.page_size = page::text_size(body);
        let is_root = self.trail.depth() == 0;
        match &mut self.trail.current {
            View::List(listing) if listing.pane == PaneId::Overview && is_root => {
                overview::draw(&mut canvas, body, &self.scene, listing, &self.vitals)
            }
            View::List(listing) => list::with_preview(&mut canvas, body, &self.scene, listing),
            View::Page(reading) => page::draw(&mut canvas, body, &self.scene, reading),
        }
        bars::header(&mut canvas, header, self);
        if is_root {
            bars::tabs(&mut canvas, tabs, &self.scene, self.trail.pane());
        } else {
            bars::trail(&mut canvas, tabs, self.trail.views().map(View::name).collect());
        }
        if let Some(overlay) = &mut self.overlay {
            overlay::draw(&mut canvas, body, &self.scene, overlay);
        }
        track.inspect(|track| track::draw(&mut canvas, rail, track));
        canvas.put_lines(
            captions,
            caption.iter().map(|line| vec![Cell::toned(format!(" {line}"), Tone::Info)]),
        );
        bars::footer(&mut canvas, footer, self);
        (self.shown.hits, self.shown.wants) = (canvas.hits, canvas.wants);
        self.appearance.finish(buffer);
    }
}
