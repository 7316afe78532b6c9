//! Plain data. Nothing here does IO or imports another folder.

mod activity;
mod chain;
pub mod code;
mod error;
mod export;
mod holding;
mod interned;
mod ledger;
mod names;
mod part;
mod queue;
mod reason;
mod remedy;
mod run;
mod seen;
mod server;
mod verdict;

mod statement;
mod table;
pub mod text;
mod time;
mod topology;
mod trend;

pub use activity::*;
pub use chain::*;
pub use error::*;
pub use export::*;
pub use holding::{Held, Holding, Holdings};
pub use interned::intern;
pub use ledger::*;
pub use names::*;
pub use part::*;
pub use queue::*;
pub use reason::*;
pub use remedy::*;
pub use run::*;
pub use seen::*;
pub use server::*;
pub use verdict::*;

pub use statement::*;
pub use table::*;
pub use time::*;
pub use topology::*;
pub use trend::*;
