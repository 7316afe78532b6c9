//! The console. It builds no SQL and awaits no server: slow work runs behind it, and reports back.

mod appearance;
mod cell;
mod dialog;
mod draw;
mod effect;
mod keys;
mod listing;
mod panes;
mod scene;
mod session;
mod state;
mod terminal;
mod theme;

pub use appearance::Appearance;
pub use session::{Session, run};
#[cfg(feature = "harness")]
pub use {effect::Effect, state::Console};
