//! A key, and what it means.

use crossterm::event::KeyCode::{self, BackTab, Char, Down, Enter, Left, Right, Up};

use crate::playback::Steering;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Whatever Enter means on the layer: open, keep, plan or confirm.
    Accept,
    Back,
    Move(Motion),
    /// The next or the previous pane; in the menu, node.
    Sideways(isize),
    /// The pane that the digit names.
    Pane,
    GoTo,
    Fix,
    Actions,
    Filter,
    Sort,
    Reverse,
    Copy,
    CopyCommandLine,
    StopRun,
    ShowRun,
    Pause,
    Refresh,
    ListFailpoints,
    SaveReport,
    SaveRecording,
    Theme,
    Mouse,
    Steer(Steering),
    Help,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    /// Where it leads from `position`, with no regard to the end.
    pub fn from(self, position: usize, page: usize) -> usize {
        match self {
            Self::Lines(by) => position.saturating_add_signed(by),
            Self::Pages(by) => position.saturating_add_signed(by * page.max(1) as isize),
            Self::Top => 0,
            Self::Bottom => usize::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Plain(KeyCode),
    Ctrl(char),
}

pub struct Binding {
    pub keys: &'static [Key],
    pub command: Command,
    pub help: &'static str,
    /// Its word in the footer, if it has a place there.
    pub hint: Option<&'static str>,
}

/// Bindings that come together, and where the help says that they work.
pub type Group = (&'static str, &'static [Binding]);

pub const fn bind(keys: &'static [Key], command: Command, help: &'static str) -> Binding {
    Binding { keys, command, help, hint: None }
}

impl Binding {
    pub const fn hinted(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub fn label(&self) -> String {
        if self.command == Command::Pane {
            return "1-9 0".into();
        }
        self.keys.iter().map(|key| key.label()).collect::<Vec<_>>().join(" ")
    }
}

impl Key {
    pub fn label(self) -> String {
        match self {
            Self::Ctrl(c) => format!("ctrl-{c}"),
            Self::Plain(Char(' ')) => "space".into(),
            Self::Plain(Char(c)) => c.into(),
            Self::Plain(Enter) => "enter".into(),
            Self::Plain(BackTab) => "shift-tab".into(),
            Self::Plain(Up) => "↑".into(),
            Self::Plain(Down) => "↓".into(),
            Self::Plain(Left) => "←".into(),
            Self::Plain(Right) => "→".into(),
            Self::Plain(other) => other.to_string().to_lowercase().replace(' ', "-"),
        }
    }
}
