//! Plain data. Nothing here does IO or imports another folder.

mod activity;
pub mod code;
mod export;
mod finding;
mod history;
mod names;
mod part;
mod queue;
mod reason;
mod remedy;
mod run;
mod server;
mod source;
mod statement;
mod table;
pub mod text;
mod time;
mod topology;
mod trend;

pub use activity::*;
pub use export::*;
pub use finding::*;
pub use history::*;
pub use names::*;
pub use part::*;
pub use queue::*;
pub use reason::*;
pub use remedy::*;
pub use run::*;
pub use server::*;
pub use source::*;
pub use statement::*;
pub use table::*;
pub use time::*;
pub use topology::*;
pub use trend::*;
