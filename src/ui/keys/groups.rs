//! The bindings, in the groups from which the layers are put together.

use crossterm::event::KeyCode::{
    BackTab, Char, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Tab, Up,
};

use super::binding::{
    Command, Group,
    Key::{self, Ctrl, Plain},
    Motion::{Bottom, Lines, Pages, Top},
    bind,
};
use crate::playback::Steering;

#[rustfmt::skip]
const DIGITS: [Key; 10] = [
    Plain(Char('1')), Plain(Char('2')), Plain(Char('3')), Plain(Char('4')), Plain(Char('5')),
    Plain(Char('6')), Plain(Char('7')), Plain(Char('8')), Plain(Char('9')), Plain(Char('0')),
];

#[rustfmt::skip]
pub const SELECTION: Group = ("Pane, page", &[
    bind(&[Plain(Enter)], Command::Accept, "Open what is selected").hinted("open"),
    bind(&[Plain(Esc)], Command::Back, "Clear the filter, or go back").hinted("back"),
    bind(&[Plain(Char('f'))], Command::Fix, "Show the plan of the recommended remedy").hinted("fix"),
    bind(&[Plain(Char('a'))], Command::Actions, "Choose a remedy or another action").hinted("actions"),
    bind(&[Plain(Char(':'))], Command::GoTo, "Go to a pane, table, node or finding").hinted("go to"),
]);

#[rustfmt::skip]
pub const LIST: Group = ("Pane", &[
    bind(&[Plain(Char('/'))], Command::Filter, "Filter the rows").hinted("filter"),
    bind(&[Plain(Char('s'))], Command::Sort, "Sort by the next column").hinted("sort"),
    bind(&[Plain(Char('S'))], Command::Reverse, "Reverse the order"),
]);

#[rustfmt::skip]
pub const PAGE: Group = ("Page", &[
    bind(&[Plain(Char('/'))], Command::Filter, "Keep only the lines that match").hinted("filter"),
]);

#[rustfmt::skip]
pub const CONSOLE: Group = ("Pane, page", &[
    bind(&DIGITS, Command::Pane, "Go to a pane; 0 steps through the rest"),
    bind(&[Plain(Tab), Plain(Right)], Command::Sideways(1), "The next pane"),
    bind(&[Plain(BackTab), Plain(Left)], Command::Sideways(-1), "The previous pane"),
    bind(&[Plain(Char('y'))], Command::Copy, "Copy the full text").hinted("copy"),
    bind(&[Plain(Char(' ')), Plain(Char('p'))], Command::Pause, "Pause or resume"),
    bind(&[Plain(Char('r'))], Command::Refresh, "Read everything now"),
    bind(&[Plain(Char('L'))], Command::ListFailpoints, "List failpoints on a server before 26.5"),
    bind(&[Plain(Char('R'))], Command::ShowRun, "Show the run that Esc has hidden"),
    bind(&[Plain(Char('m'))], Command::SaveReport, "Save an incident report in Markdown"),
    bind(&[Plain(Char('w'))], Command::SaveRecording, "Save the last hour as a recording"),
    bind(&[Plain(Char('t'))], Command::Theme, "The next theme"),
    bind(&[Plain(Char('M'))], Command::Mouse, "Turn the mouse off or on"),
    bind(&[Plain(Char('?'))], Command::Help, "This list").hinted("help"),
    bind(&[Plain(Char('q'))], Command::Quit, "Go back, or quit; ctrl-c quits anywhere").hinted("quit"),
]);

#[rustfmt::skip]
pub const ARROWS: Group = ("Anywhere", &[
    bind(&[Plain(Down), Ctrl('n')], Command::Move(Lines(1)), "Down"),
    bind(&[Plain(Up), Ctrl('p')], Command::Move(Lines(-1)), "Up"),
    bind(&[Plain(PageDown)], Command::Move(Pages(1)), "A screen down"),
    bind(&[Plain(PageUp)], Command::Move(Pages(-1)), "A screen up"),
]);

#[rustfmt::skip]
pub const LETTERS: Group = ("Not typing", &[
    bind(&[Plain(Char('j'))], Command::Move(Lines(1)), "Down"),
    bind(&[Plain(Char('k'))], Command::Move(Lines(-1)), "Up"),
    bind(&[Plain(Home), Plain(Char('g'))], Command::Move(Top), "To the top"),
    bind(&[Plain(End), Plain(Char('G'))], Command::Move(Bottom), "To the bottom"),
]);

#[rustfmt::skip]
pub const TIME: Group = ("Demo, replay", &[
    bind(&[Plain(Char('+')), Plain(Char('='))], Command::Steer(Steering::Faster), "Faster"),
    bind(&[Plain(Char('-'))], Command::Steer(Steering::Slower), "Slower"),
    bind(&[Plain(Char('.'))], Command::Steer(Steering::Jump(2)), "A step forward"),
    bind(&[Plain(Char(']'))], Command::Steer(Steering::Jump(60)), "A minute forward"),
]);

#[rustfmt::skip]
pub const REPLAY: Group = ("Replay", &[
    bind(&[Plain(Char(','))], Command::Steer(Steering::Jump(-2)), "A step back"),
    bind(&[Plain(Char('['))], Command::Steer(Steering::Jump(-60)), "A minute back"),
    bind(&[Plain(Char('n'))], Command::Steer(Steering::NextMark), "To the next finding or action"),
    bind(&[Plain(Char('N'))], Command::Steer(Steering::PreviousMark), "To the previous one"),
]);

#[rustfmt::skip]
pub const FILTER: Group = ("Filter", &[
    bind(&[Plain(Enter)], Command::Accept, "Keep the filter").hinted("keep"),
    bind(&[Plain(Esc)], Command::Back, "Clear the filter").hinted("clear"),
]);

#[rustfmt::skip]
pub const GO_TO: Group = ("Go to", &[
    bind(&[Plain(Enter)], Command::Accept, "Go to the selected match").hinted("go"),
    bind(&[Plain(Tab)], Command::Move(Lines(1)), "The next match").hinted("next"),
    bind(&[Plain(BackTab)], Command::Move(Lines(-1)), "The previous match"),
    bind(&[Plain(Esc)], Command::Back, "Close").hinted("close"),
]);

#[rustfmt::skip]
pub const MENU: Group = ("Actions", &[
    bind(&[Plain(Enter)], Command::Accept, "Show the plan; nothing is sent yet").hinted("show the plan"),
    bind(&[Plain(Right), Plain(Tab)], Command::Sideways(1), "On the next node, or on all").hinted("choose the node"),
    bind(&[Plain(Left), Plain(BackTab)], Command::Sideways(-1), "On the previous node, or on all"),
]);

#[rustfmt::skip]
pub const BARRED: Group = ("Plan", &[
    bind(&[Plain(Char('y'))], Command::Copy, "Copy the SQL of a plan that cannot run here").hinted("copy the SQL"),
]);

#[rustfmt::skip]
pub const BARRED_HERE: Group = ("Plan", &[
    bind(&[Plain(Char('c'))], Command::CopyCommandLine, "Copy the command for another terminal").hinted("copy the command"),
]);

#[rustfmt::skip]
pub const CLOSE: Group = ("Actions, plan", &[
    bind(&[Plain(Esc), Plain(Char('q'))], Command::Back, "Close").hinted("close"),
]);

#[rustfmt::skip]
pub const DISMISS: Group = ("Plan", &[
    bind(&[Plain(Enter)], Command::Back, "Close a plan that has ended or cannot run"),
]);

#[rustfmt::skip]
pub const CONFIRM: Group = ("Confirming", &[
    bind(&[Plain(Enter)], Command::Accept, "Confirm with what you have typed").hinted("confirm"),
    bind(&[Ctrl('y')], Command::Copy, "Copy the SQL").hinted("copy the SQL"),
    bind(&[Plain(Esc)], Command::Back, "Cancel; nothing is sent").hinted("cancel"),
]);

#[rustfmt::skip]
pub const RUN: Group = ("Run", &[
    bind(&[Plain(Esc)], Command::Back, "Hide the run; it goes on").hinted("hide; it goes on"),
    bind(&[Plain(Char('x'))], Command::StopRun, "Stop the run, after a question").hinted("stop the run"),
]);

#[rustfmt::skip]
pub const ASK_TO_STOP: Group = ("Run, after x", &[
    bind(&[Plain(Char('y'))], Command::Accept, "Stop it, and undo what it has changed").hinted("stop, and undo"),
    bind(&[Plain(Char('n')), Plain(Esc)], Command::Back, "Let it go on").hinted("go on"),
]);
