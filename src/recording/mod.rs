//! Recordings: the events of a watch, one JSON line each, compressed. See `docs/formats.md`.

mod cursor;
mod load;
mod marks;
mod piece;
mod player;
mod position;
mod recorder;
mod reel;
mod rolling;
mod tape;
mod version_1;

use std::io::{BufRead, Read};

#[cfg(feature = "harness")]
pub use load::Ending;
pub use load::Recording;
pub use player::Player;
pub use position::Position;
pub use recorder::{Recorder, save};
pub use rolling::Retention;
use serde::{Deserialize, Serialize};

use self::piece::Label;

const FORMAT: &str = "chtriage-recording";
const VERSION: u32 = 3;

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    /// Only in a rolling recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    piece: Option<Label>,
}

impl Header {
    const LONGEST: u64 = 1024;

    fn new(piece: Option<Label>) -> Self {
        Self { format: FORMAT.into(), version: VERSION, piece }
    }

    fn read(text: &mut impl BufRead) -> Option<Self> {
        let mut line = Vec::new();
        let _ = text.take(Self::LONGEST).read_until(b'\n', &mut line);
        serde_json::from_slice::<Self>(&line).ok().filter(|header| header.format == FORMAT)
    }
}

#[cfg(test)]
mod tests;
