//! The pieces of a rolling recording: telling them from other files, and joining them.

use std::{
    fs,
    fs::File,
    io,
    io::BufReader,
    path::{Path, PathBuf},
    time::SystemTime,
};

use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};

use super::{
    Header,
    load::{LoadError, Recording, SIZE_LIMIT},
};
use crate::history::{Event, Update};

const PREFIX: &str = "piece-";

/// What a piece's header says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    /// Its own file name. Under any other it is somebody's copy, which is never deleted.
    pub name: String,
    pub number: u64,
    /// How many of its first events sum up what came before.
    pub recap: usize,
    /// No event was lost between the piece before and this one.
    pub is_seamless: bool,
}

impl Label {
    pub fn new(number: u64, recap: usize, is_seamless: bool) -> Self {
        let time = chrono::Utc::now().format("%Y%m%dT%H%M%SZ");
        Self { name: format!("{PREFIX}{number:06}-{time}.chrec"), number, recap, is_seamless }
    }
}

pub struct Piece {
    pub path: PathBuf,
    pub label: Label,
    pub size: u64,
    pub modified: SystemTime,
}

impl Piece {
    /// `None` for any file that a rolling recording did not write under this name.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str().filter(|name| name.starts_with(PREFIX))?;
        let metadata = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        let mut text = BufReader::new(GzDecoder::new(File::open(path).ok()?));
        let label = Header::read(&mut text)?.piece.filter(|label| label.name == name)?;
        let modified = metadata.modified().ok()?;
        Some(Self { path: path.into(), label, size: metadata.len(), modified })
    }

    /// Oldest first, whatever the clock did meanwhile.
    pub fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let entries = fs::read_dir(folder)?.filter_map(Result::ok);
        let mut pieces: Vec<_> = entries.filter_map(|entry| Self::at(&entry.path())).collect();
        pieces.sort_by_key(|piece| piece.label.number);
        Ok(pieces)
    }
}

/// The newest pieces that fit the size limit, as one recording with its gaps marked.
pub fn join(folder: &Path) -> Result<Recording, LoadError> {
    let mut pieces = Piece::all_in(folder)?;
    let (mut loaded, mut size, mut left_out) = (Vec::new(), 0, 0);
    while let Some(piece) = pieces.pop() {
        let part = match Recording::open(&piece.path) {
            Ok(part) => part,
            // It was only just begun, or was deleted while the others were read.
            Err(LoadError::Empty) => continue,
            Err(LoadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => return Err(error),
        };
        size += part.size;
        if size > SIZE_LIMIT {
            left_out = pieces.len() + 1;
            break;
        }
        loaded.push((piece.label, part));
    }
    let (mut previous, mut whole) = loaded.pop().ok_or(LoadError::NoPieces)?;
    for (label, part) in loaded.into_iter().rev() {
        let follows = previous.number.checked_add(1) == Some(label.number);
        let is_seamless = label.is_seamless && follows && !whole.is_cut;
        let end = whole.end();
        if !is_seamless && !whole.is_cut {
            let why = format!("nothing was recorded until {}", part.start().date_and_time());
            whole.events.push(Event { at: end, update: Update::Interrupted(why.into()) });
        }
        // A piece cut inside its recap still ends with the event that says so.
        let known = if is_seamless { label.recap.min(part.events.len() - 1) } else { 0 };
        let events = part.events.into_iter().skip(known);
        whole.events.extend(events.map(|event| Event { at: event.at.max(end), ..event }));
        (whole.is_cut, whole.size, previous) = (part.is_cut, whole.size + part.size, label);
    }
    Ok(Recording { pieces_left_out: left_out, ..whole })
}
