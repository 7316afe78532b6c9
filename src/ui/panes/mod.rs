//! One file for each pane. A pane only says what its rows are; listing and drawing are shared.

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

pub use exports::Exports;
pub use findings::Findings;
pub use freezes::Freezes;
pub use journal::Journal;
pub use nodes::Nodes;
pub use pane::{Column, Fit, Pane, Row};
pub use queue::Queue;
pub use waits::Waits;

/// In the order of their digits.
pub const PANES: [&dyn Pane; 9] = [
    &Findings,
    &Queue,
    &Freezes,
    &Exports,
    &Waits,
    &failpoints::Failpoints,
    &Journal,
    &mutations::Mutations,
    &Nodes,
];
