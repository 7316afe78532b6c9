//! The one table of keys. It dispatches them, and the help is made from it.

use crossterm::event::{KeyCode, KeyCode::*, KeyEvent, KeyModifiers};

use crate::{playback::Steering, report::Doc};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Open,
    Fix,
    Actions,
    Back,
    Move(isize),
    Page(isize),
    /// The pane that the digit names.
    Pane,
    NextPane(isize),
    Filter,
    Sort,
    Reverse,
    Copy,
    Pause,
    Refresh,
    ListFailpoints,
    ShowRun,
    SaveReport,
    SaveRecording,
    Theme,
    Steer(Steering),
    Help,
    Quit,
}

pub struct Binding {
    keys: &'static [KeyCode],
    command: Command,
    label: &'static str,
    help: &'static str,
    /// Its word in the footer, if it has a place there.
    hint: Option<&'static str>,
}

const fn bind(
    keys: &'static [KeyCode],
    command: Command,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, command, label, help, hint: None }
}

impl Binding {
    const fn hinted(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}

const DIGITS: [KeyCode; 10] = [
    Char('1'),
    Char('2'),
    Char('3'),
    Char('4'),
    Char('5'),
    Char('6'),
    Char('7'),
    Char('8'),
    Char('9'),
    Char('0'),
];

#[rustfmt::skip]
const BINDINGS: &[Binding] = &[
    bind(&[Enter], Command::Open, "enter", "Open the row: its evidence and full text").hinted("why"),
    bind(&[Char('f')], Command::Fix, "f", "Plan the recommended remedy").hinted("fix"),
    bind(&[Char('a')], Command::Actions, "a", "Choose another remedy or action").hinted("actions"),
    bind(&[Esc], Command::Back, "esc", "Close what is open, or clear the filter"),
    bind(&[Down, Char('j')], Command::Move(1), "↓ j", "Down"),
    bind(&[Up, Char('k')], Command::Move(-1), "↑ k", "Up"),
    bind(&[PageDown], Command::Page(1), "pgdn", "A page down"),
    bind(&[PageUp], Command::Page(-1), "pgup", "A page up"),
    bind(&[Home, Char('g')], Command::Move(isize::MIN), "home g", "To the top"),
    bind(&[End, Char('G')], Command::Move(isize::MAX), "end G", "To the bottom"),
    bind(&DIGITS, Command::Pane, "1-9 0", "Go to a pane; 0 steps through those that have no digit"),
    bind(&[Tab, Right], Command::NextPane(1), "tab →", "The next pane"),
    bind(&[BackTab, Left], Command::NextPane(-1), "←", "The pane before"),
    bind(&[Char('/')], Command::Filter, "/", "Filter the rows").hinted("filter"),
    bind(&[Char('s')], Command::Sort, "s", "Sort by the next column").hinted("sort"),
    bind(&[Char('S')], Command::Reverse, "S", "Reverse the order"),
    bind(&[Char('y')], Command::Copy, "y", "Copy the row's full text (OSC 52)").hinted("copy"),
    bind(&[Char(' '), Char('p')], Command::Pause, "space p", "Pause or resume"),
    bind(&[Char('r')], Command::Refresh, "r", "Read everything now"),
    bind(&[Char('L')], Command::ListFailpoints, "L", "List failpoints on a server where that disarms some"),
    bind(&[Char('R')], Command::ShowRun, "R", "Show the run that Esc has hidden"),
    bind(&[Char('m')], Command::SaveReport, "m", "Save an incident report in Markdown"),
    bind(&[Char('w')], Command::SaveRecording, "w", "Save the history so far as a recording"),
    bind(&[Char('t')], Command::Theme, "t", "The next theme"),
    bind(&[Char('+'), Char('=')], Command::Steer(Steering::Faster), "+", "Demo and replay: faster"),
    bind(&[Char('-')], Command::Steer(Steering::Slower), "-", "Demo and replay: slower"),
    bind(&[Char('.')], Command::Steer(Steering::Jump(2)), ".", "Demo and replay: a step on"),
    bind(&[Char(']')], Command::Steer(Steering::Jump(60)), "]", "Demo and replay: a minute on"),
    bind(&[Char(',')], Command::Steer(Steering::Jump(-2)), ",", "Replay: a step back"),
    bind(&[Char('[')], Command::Steer(Steering::Jump(-60)), "[", "Replay: a minute back"),
    bind(&[Char('n')], Command::Steer(Steering::NextMark), "n", "Replay: the next finding or action"),
    bind(&[Char('N')], Command::Steer(Steering::PreviousMark), "N", "Replay: the one before"),
    bind(&[Char('?')], Command::Help, "?", "This list").hinted("help"),
    bind(&[Char('q')], Command::Quit, "q", "Quit; ctrl-c does so from anywhere").hinted("quit"),
];

pub fn command(key: KeyEvent) -> Option<Command> {
    let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
    BINDINGS
        .iter()
        .find(|binding| !is_chord && binding.keys.contains(&key.code))
        .map(|binding| binding.command)
}

pub fn hints() -> Vec<(&'static str, &'static str)> {
    BINDINGS.iter().filter_map(|binding| Some((binding.label, binding.hint?))).collect()
}

pub fn help() -> Doc {
    let mut doc = Doc::default();
    for binding in BINDINGS {
        doc.field(binding.label, binding.help);
    }
    doc.heading("Symbols")
        .text("✖ critical or stuck   ▲ warning or slow   ○ info   ● up   ? unknown   ≠ differs");
    doc
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        let keys: Vec<_> = BINDINGS.iter().flat_map(|binding| binding.keys).collect();
        assert_eq!(keys.len(), keys.iter().collect::<std::collections::HashSet<_>>().len());
    }
}
