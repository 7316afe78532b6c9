//! The console. It builds no SQL and awaits no server: slow work runs behind it, and reports back.
//!
//! `panes` and `pages` say what there is to show, `layout` fits it into a width, `console` holds
//! where the user is and obeys the keys, and `draw` paints it.

mod appearance;
mod cell;
mod console;
mod dialog;
mod draw;
mod effect;
mod goto;
mod input;
mod keys;
mod layout;
mod listing;
mod menu;
mod narration;
mod pages;
mod panes;
mod place;
mod reading;
mod run_status;
mod scene;
mod session;
mod tabs;
mod terminal;
mod theme;
mod vitals;

pub use appearance::Appearance;
pub use console::Context;
pub use narration::Demo;
pub use session::{Session, run};
#[cfg(feature = "harness")]
pub use {console::Console, effect::Effect};
