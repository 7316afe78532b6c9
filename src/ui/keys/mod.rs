//! One keymap for each layer. It dispatches the keys, and the hints and the help are made from it.

mod binding;
mod groups;

use std::collections::HashSet;

pub use binding::{Command, Motion};
use crossterm::event::{KeyCode::Char, KeyEvent, KeyModifiers};
use strum::IntoEnumIterator;

use self::{
    binding::{Binding, Group, Key},
    groups::{
        ARROWS, ASK_TO_STOP, BARRED, BARRED_HERE, CLOSE, CONFIRM, CONSOLE, DISMISS, FILTER, GO_TO,
        LETTERS, LIST, MENU, PAGE, REPLAY, RUN, SELECTION, TIME,
    },
};

/// What is on top of the screen, and so takes the keys.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub enum Layer {
    List,
    Page,
    Filter,
    GoTo,
    Menu,
    /// A plan that is being made, or a run that has ended.
    Notice,
    /// A plan that cannot be run here.
    Barred,
    /// The same, where another terminal can run it.
    BarredHere,
    Confirm,
    Run,
    AskToStop,
}

impl Layer {
    fn groups(self) -> &'static [Group] {
        match self {
            Self::List => &[SELECTION, LIST, CONSOLE, ARROWS, LETTERS, TIME, REPLAY],
            Self::Page => &[SELECTION, PAGE, CONSOLE, ARROWS, LETTERS, TIME, REPLAY],
            Self::Filter => &[FILTER, ARROWS],
            Self::GoTo => &[GO_TO, ARROWS],
            Self::Menu => &[MENU, CLOSE, ARROWS, LETTERS],
            Self::Notice => &[CLOSE, DISMISS, ARROWS, LETTERS],
            Self::Barred => &[BARRED, CLOSE, DISMISS, ARROWS, LETTERS],
            Self::BarredHere => &[BARRED_HERE, BARRED, CLOSE, DISMISS, ARROWS, LETTERS],
            Self::Confirm => &[CONFIRM, ARROWS],
            Self::Run => &[RUN, ARROWS, LETTERS],
            Self::AskToStop => &[ASK_TO_STOP],
        }
    }

    fn bindings(self) -> impl Iterator<Item = &'static Binding> {
        self.groups().iter().flat_map(|&(_, bindings)| bindings)
    }

    /// `None` for a key that is text, or nothing.
    pub fn command(self, event: KeyEvent) -> Option<Command> {
        let key = match (event.code, event.modifiers - KeyModifiers::SHIFT) {
            (code, KeyModifiers::NONE) => Key::Plain(code),
            (Char(c), KeyModifiers::CONTROL) => Key::Ctrl(c),
            _ => return None,
        };
        self.bindings().find(|binding| binding.keys.contains(&key)).map(|binding| binding.command)
    }

    /// Each with its key.
    pub fn hints(self) -> Vec<(String, &'static str)> {
        self.bindings()
            .filter_map(|binding| Some((binding.keys.first()?.label(), binding.hint?)))
            .collect()
    }
}

/// Every binding once, with where it works.
pub fn all() -> impl Iterator<Item = (&'static str, &'static Binding)> {
    let groups = Layer::iter().flat_map(Layer::groups);
    let mut listed = HashSet::new();
    groups
        .flat_map(|&(place, bindings)| bindings.iter().map(move |binding| (place, binding)))
        .filter(move |&(place, binding)| listed.insert((place, binding.keys)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_layer_binds_a_key_twice() {
        for layer in Layer::iter() {
            let keys: Vec<_> = layer.bindings().flat_map(|binding| binding.keys).collect();
            assert_eq!(keys.len(), keys.iter().collect::<HashSet<_>>().len(), "{layer:?}");
        }
    }

    #[test]
    fn a_layer_that_takes_text_binds_no_letter() {
        for layer in [Layer::Filter, Layer::GoTo, Layer::Confirm] {
            assert!((' '..='~').all(|c| layer.command(Char(c).into()).is_none()), "{layer:?}");
        }
    }
}
