//! The single gate that every change passes: plan, check, journal, run, verify, undo.

mod aftermath;
mod evidence;
mod gate;
mod guards;
mod journal;
mod plan;
mod request;
mod runner;
mod tally;

pub use aftermath::Aftermath;
pub use gate::{Gate, GateOptions, Permission, RunReport};
pub use guards::release;
pub use journal::Journal;
pub use plan::{Confirmed, Halt, Plan};
pub use request::Request;
pub use runner::{Progress, Supervision};
pub use tally::{Kept, Recount};
