//! The single gate that every change passes: plan, check, journal, run, verify, undo.

mod aftermath;
mod gate;
mod guards;
mod journal;
mod order;
mod plan;
mod request;
mod runner;
mod verify;

pub use aftermath::Aftermath;
pub use gate::{Gate, GateOptions, Permission, RunReport};
pub use guards::release;
pub use journal::Journal;
pub use order::{Action, Order, table_called};
pub use plan::{Confirmed, Halt, Plan};
pub use request::Request;
pub use runner::{Progress, Supervision};
