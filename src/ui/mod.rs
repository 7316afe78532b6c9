//! The console. It builds no SQL and awaits no server: slow work runs behind it, and reports back.

mod dialog;
mod draw;
mod keys;
mod listing;
mod look;
mod panes;
mod scene;
mod session;
mod state;
mod terminal;
mod theme;

pub use look::Look;
pub use session::{Session, run};
#[cfg(feature = "harness")]
pub use state::{Console, Effect};
