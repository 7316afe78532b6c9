//! What the console shows, and what the user does to it. Anything slow is asked for as an effect.

mod keyboard;
mod mouse;
mod planning;
mod state;
mod trail;

pub use state::{Console, Context, Overlay};
pub use trail::View;
