//! The mouse selects, opens and scrolls. Nothing here can confirm a change.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{
    state::{Console, Overlay},
    trail::View,
};
use crate::ui::{effect::Effect, goto::GoTo, keys::Motion, place::Hit};

impl Console {
    pub fn point(&mut self, event: MouseEvent) -> Option<Effect> {
        if !matches!(event.kind, MouseEventKind::Up(_)) {
            self.message = None;
        }
        // Text scrolls faster than a cursor should move.
        let is_text = matches!(
            (&self.overlay, &self.trail.current),
            (Some(Overlay::Dialog(_)), _) | (None, View::Page(_))
        );
        let lines = if is_text { 3 } else { 1 };
        match event.kind {
            MouseEventKind::ScrollDown => self.step(Motion::Lines(lines)),
            MouseEventKind::ScrollUp => self.step(Motion::Lines(-lines)),
            MouseEventKind::Down(MouseButton::Left) => {
                return self.click(Position::new(event.column, event.row));
            }
            _ => {}
        }
        None
    }

    fn click(&mut self, at: Position) -> Option<Effect> {
        if let Some(Overlay::Dialog(_)) = self.overlay {
            return None;
        }
        let (_, hit) = self.shown.hits.iter().rfind(|(area, _)| area.contains(at))?;
        match hit.clone() {
            Hit::Go(place) => self.go(place),
            Hit::GoTo => self.overlay = Some(Overlay::GoTo(GoTo::new(&self.scene))),
            Hit::Crumb(depth) => {
                self.overlay = None;
                self.trail.back_to(&self.scene, depth);
            }
            Hit::Choice(choice) if self.choose(choice) => return self.open(),
            Hit::Choice(_) => {}
        }
        None
    }

    /// Says whether it was chosen already.
    fn choose(&mut self, choice: usize) -> bool {
        let before = match (&mut self.overlay, &mut self.trail.current) {
            (Some(Overlay::Dialog(_)), _) => None,
            (Some(Overlay::GoTo(go_to)), _) => Some(std::mem::replace(&mut go_to.cursor, choice)),
            (Some(Overlay::Menu(menu)), _) => Some(std::mem::replace(&mut menu.cursor, choice)),
            (Some(Overlay::Filter) | None, View::List(listing)) => {
                let before = listing.cursor;
                listing.select(&self.scene, choice);
                Some(before)
            }
            (Some(Overlay::Filter) | None, View::Page(reading)) => {
                Some(std::mem::replace(&mut reading.cursor, choice))
            }
        };
        before == Some(choice)
    }
}
