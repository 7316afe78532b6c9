//! Recordings: the events of a watch, one JSON line each, compressed. See `docs/formats.md`.

mod load;
mod player;
mod recorder;
mod version_1;

pub use load::Recording;
pub use player::Player;
pub use recorder::{Recorder, save};
use serde::{Deserialize, Serialize};

const FORMAT: &str = "chtriage-recording";
const VERSION: u32 = 2;

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[cfg(test)]
mod tests;
