//! One file for each pane. A pane only says what its rows are; listing and drawing are shared.

mod distributed;
mod errors;
mod exports;
mod failpoints;
mod findings;
mod freezes;
mod journal;
mod mutations;
mod nodes;
mod pane;
mod queue;
mod waits;
mod work;

pub use exports::Exports;
pub use findings::Findings;
pub use freezes::Freezes;
pub use journal::Journal;
pub use nodes::Nodes;
pub use pane::{Column, Fit, Pane, Row};
pub use queue::Queue;
pub use waits::Waits;

/// The first nine have digits. The rest are reached with `0` and Tab.
pub const PANES: [&dyn Pane; 12] = [
    &Findings,
    &Queue,
    &Freezes,
    &Exports,
    &Waits,
    &failpoints::Failpoints,
    &Journal,
    &mutations::Mutations,
    &Nodes,
    &work::RunningWork,
    &errors::Errors,
    &distributed::Distributed,
];

pub const NUMBERED_PANES: usize = 9;
