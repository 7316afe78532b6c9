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
    load::{Ending, LoadError, Recording, SIZE_LIMIT, Seam, text_size},
};

const PREFIX: &str = "piece-";
/// For the piece that is being written, between its measuring and its reading.
const ROOM_TO_GROW: u64 = 16 << 20;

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
    let (mut first, mut size) = (pieces.len(), ROOM_TO_GROW);
    for piece in pieces.iter().rev() {
        size += text_size(&piece.path).unwrap_or(0);
        if size > SIZE_LIMIT && first < pieces.len() {
            break;
        }
        first -= 1;
    }
    let mut whole = Recording { pieces_left_out: first, ..Recording::default() };
    let mut previous: Option<u64> = None;
    for Piece { path, label, .. } in pieces.drain(first..) {
        let seam = match (previous, whole.ending) {
            (None, _) | (_, Ending::Cut | Ending::Damaged) => Seam::None,
            (Some(number), Ending::Whole)
                if label.is_seamless && number.checked_add(1) == Some(label.number) =>
            {
                Seam::Recap(label.recap)
            }
            (Some(_), Ending::Whole | Ending::Running) => Seam::Gap,
        };
        match whole.append_file(&path, seam) {
            Ok(()) => previous = Some(label.number),
            // It was only just begun, or was deleted while the others were read.
            Err(LoadError::Empty) => {}
            Err(LoadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    if previous.is_none() { Err(LoadError::NoPieces) } else { Ok(whole) }
}
