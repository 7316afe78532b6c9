//! A line of text that is edited as in a shell.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use tui_input::{InputRequest, backend::crossterm::to_input_request};

const LONGEST: usize = 1000;

#[derive(Default)]
pub struct Input(tui_input::Input);

impl Input {
    pub fn text(&self) -> &str {
        self.0.value()
    }

    pub fn edit(&mut self, key: KeyEvent) {
        // The crate looks for these under Meta, and terminals send Alt.
        let request = match (key.code, key.modifiers) {
            (KeyCode::Char('b') | KeyCode::Left, KeyModifiers::ALT) => {
                Some(InputRequest::GoToPrevWord)
            }
            (KeyCode::Char('f') | KeyCode::Right, KeyModifiers::ALT) => {
                Some(InputRequest::GoToNextWord)
            }
            (KeyCode::Char('d'), KeyModifiers::ALT) => Some(InputRequest::DeleteNextWord),
            (KeyCode::Char('d'), KeyModifiers::CONTROL) => Some(InputRequest::DeleteNextChar),
            _ => to_input_request(&Event::Key(key)),
        };
        request.into_iter().for_each(|request| self.handle(request));
    }

    pub fn paste(&mut self, text: &str) {
        let printable = text.trim().chars().filter(|c| !c.is_control()).take(LONGEST);
        printable.for_each(|c| self.handle(InputRequest::InsertChar(c)));
    }

    /// The text with its cursor. Where it is longer than `width`, its start gives way.
    pub fn shown(&self, width: usize) -> String {
        let (cursor, chars) = (self.0.cursor(), self.text().chars());
        let cut = (cursor + 2).saturating_sub(width.max(3));
        let before = chars.clone().take(cursor).skip(cut);
        (cut > 0)
            .then_some('…')
            .into_iter()
            .chain(before)
            .chain(['█'])
            .chain(chars.skip(cursor))
            .collect()
    }

    fn handle(&mut self, request: InputRequest) {
        if self.text().len() < LONGEST
            || !matches!(request, InputRequest::InsertChar(_) | InputRequest::Yank)
        {
            self.0.handle(request);
        }
    }
}
