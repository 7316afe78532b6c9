//! Reading a recording, as far as it is whole.

use std::{
    fs::{File, TryLockError},
    io,
    io::{BufRead, BufReader, Read},
    path::Path,
    time::Duration,
};

use flate2::bufread::MultiGzDecoder;

use super::{Header, VERSION, cursor::Cursor, piece, reel::Reel, version_1};
use crate::{
    diagnosis::Snapshot,
    history::{Event, Update},
    model::Moment,
};

/// Of the text, uncompressed. A quiet 2×2 cluster reaches it after about a week.
pub const SIZE_LIMIT: u64 = 1 << 30;
const LINE_LIMIT: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a chtriage recording; --record FILE makes one")]
    Foreign,
    #[error("it has version {0}, which needs a newer chtriage")]
    Newer(u32),
    #[error("it holds no readings")]
    Empty,
    #[error("the folder holds no recording; `chtriage serve --record-dir FOLDER` makes one")]
    NoPieces,
    #[error("it is over the limit of 1 GiB uncompressed, or 128 MiB in one line")]
    TooLarge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Whole,
    /// Its writer is still at work.
    Running,
    /// Its writer ended without closing it.
    Cut,
    Damaged,
}

#[derive(Default)]
pub struct Recording {
    pub(super) reel: Reel,
    pub ending: Ending,
    /// How many of a folder's oldest pieces did not fit the size limit.
    pub pieces_left_out: usize,
}

impl Recording {
    /// A file, or the folder of a rolling recording.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        if path.is_dir() {
            return piece::join(path);
        }
        // A pipe can be read only once.
        if path.is_file() && text_size(path)? > SIZE_LIMIT + Header::LONGEST {
            return Err(LoadError::TooLarge);
        }
        let mut recording = Self::default();
        recording.append_file(path, Seam::None)?;
        Ok(recording)
    }

    /// Leaves it as it was if the file has no event.
    pub(super) fn append_file(&mut self, path: &Path, seam: Seam) -> Result<(), LoadError> {
        let file = File::open(path)?;
        let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        self.append(BufReader::new(file), seam, is_running)
    }

    pub(super) fn append(
        &mut self,
        input: impl BufRead,
        seam: Seam,
        is_running: bool,
    ) -> Result<(), LoadError> {
        let mut text = text_of(input)?;
        let decode: fn(&[u8]) -> serde_json::Result<Event> =
            match Header::read(&mut text).ok_or(LoadError::Foreign)?.version {
                1 => version_1::event,
                2..=VERSION => |line| serde_json::from_slice(line),
                version => return Err(LoadError::Newer(version)),
            };
        let known = if let Seam::Recap(events) = seam { events } else { 0 };
        let unfinished = if is_running { Ending::Running } else { Ending::Cut };
        let (mut line, mut count) = (Vec::new(), 0);
        let ending = loop {
            line.clear();
            let length = match text.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line) {
                Ok(0) if !is_running => break Ending::Whole,
                Ok(length) => length as u64,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break unfinished,
                Err(_) => break Ending::Damaged,
            };
            if self.reel.size + length > SIZE_LIMIT || length == LINE_LIMIT {
                return Err(LoadError::TooLarge);
            }
            let Ok(event) = decode(&line) else {
                break if line.ends_with(b"\n") { Ending::Damaged } else { unfinished };
            };
            if count == 0 {
                self.begin_with(&event, seam)?;
            }
            count += 1;
            if count > known {
                self.reel.push(event, length)?;
            }
        };
        if count == 0 {
            return Err(LoadError::Empty);
        }
        self.ending = ending;
        match ending {
            Ending::Whole | Ending::Running => Ok(()),
            Ending::Cut => {
                self.interrupt("the recording is cut short here, so what came next is not known")
            }
            Ending::Damaged => {
                self.interrupt("the recording is damaged here, so what came next is not known")
            }
        }
    }

    fn begin_with(&mut self, first: &Event, seam: Seam) -> Result<(), LoadError> {
        if seam == Seam::Gap {
            self.interrupt(&format!("nothing was recorded until {}", first.at.date_and_time()))?;
        }
        if !matches!(first.update, Update::Expected(_)) && !matches!(seam, Seam::Recap(_)) {
            self.reel.push(Event { at: first.at, update: version_1::opening() }, 0)?;
        }
        Ok(())
    }

    fn interrupt(&mut self, why: &str) -> Result<(), LoadError> {
        Ok(self.reel.push(Event { at: self.end(), update: Update::Interrupted(why.into()) }, 0)?)
    }

    pub fn start(&self) -> Moment {
        self.reel.span.unwrap_or_default().0
    }

    pub fn end(&self) -> Moment {
        self.reel.span.unwrap_or_default().1
    }

    /// The cluster as the recording leaves it, with the timeline that led there.
    pub fn judge_end(&self, stuck_after: Duration) -> Snapshot {
        let mut snapshot = Cursor::new(self, stuck_after).judge_end(|_| {});
        if self.ending == Ending::Running {
            let note = format!(
                "this is still being recorded, and runs up to {}",
                self.end().date_and_time()
            );
            snapshot.diagnosis.notes.insert(note);
        }
        snapshot
    }

    #[cfg(feature = "harness")]
    pub fn events(&self) -> io::Result<Vec<Event>> {
        let blocks = (0..self.reel.block_count()).map(|index| self.reel.block(index));
        Ok(blocks.collect::<io::Result<Vec<_>>>()?.concat())
    }
}

/// How a file follows what was read before it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seam {
    /// It is the first, or what came before says itself that it breaks off.
    None,
    Gap,
    /// It goes straight on, after this many events that sum up what came before.
    Recap(usize),
}

/// The size of a file's text, or a little over the limit. Measuring is far quicker than reading.
pub(super) fn text_size(path: &Path) -> io::Result<u64> {
    let mut text = text_of(BufReader::new(File::open(path)?))?;
    let mut size = 0;
    while size <= SIZE_LIMIT + Header::LONGEST
        && let Ok(length @ 1..) = text.fill_buf().map(<[u8]>::len)
    {
        text.consume(length);
        size += length as u64;
    }
    Ok(size)
}

fn text_of<'a>(mut input: impl BufRead + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    if input.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        Ok(Box::new(BufReader::new(MultiGzDecoder::new(input))))
    } else {
        Ok(Box::new(input))
    }
}
