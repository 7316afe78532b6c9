//! Reading a recording, as far as it is whole.

use std::{
    fs::File,
    io,
    io::{BufRead, BufReader, Read},
    path::Path,
    time::Duration,
};

use flate2::bufread::MultiGzDecoder;

use super::{Header, VERSION, piece, version_1};
use crate::{
    diagnosis::{Snapshot, Timeline},
    history::{Event, History, Update},
    model::Moment,
};

/// Of the text, uncompressed. A quiet 2×2 cluster reaches it after about a week.
pub const SIZE_LIMIT: u64 = 1 << 30;
const LINE_LIMIT: u64 = 128 << 20;
/// A timeline is rebuilt from at most this many diagnoses.
const MOST_DIAGNOSES: u32 = 2000;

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

pub struct Recording {
    pub events: Vec<Event>,
    /// It ends in the middle of a line, or is damaged from there on.
    pub is_cut: bool,
    /// Of its text, uncompressed.
    pub size: u64,
    /// How many of a folder's oldest pieces did not fit the size limit.
    pub pieces_left_out: usize,
}

impl Recording {
    /// A file, or the folder of a rolling recording.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        if path.is_dir() {
            return piece::join(path);
        }
        let file = File::open(path)?;
        if file.metadata()?.len() > SIZE_LIMIT {
            return Err(LoadError::TooLarge);
        }
        Self::read(BufReader::new(file))
    }

    pub fn read(mut input: impl BufRead) -> Result<Self, LoadError> {
        let is_compressed = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        if is_compressed {
            Self::parse(BufReader::new(MultiGzDecoder::new(input)))
        } else {
            Self::parse(input)
        }
    }

    fn parse(mut text: impl BufRead) -> Result<Self, LoadError> {
        let mut line = Vec::new();
        let header = Header::read(&mut text);
        let decode: fn(&[u8]) -> serde_json::Result<Event> =
            match header.ok_or(LoadError::Foreign)?.version {
                1 => version_1::event,
                VERSION => |line| serde_json::from_slice(line),
                version => return Err(LoadError::Newer(version)),
            };
        let (mut events, mut size) = (Vec::<Event>::new(), 0);
        let is_cut = loop {
            line.clear();
            let Ok(length) = text.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line) else {
                break true;
            };
            size += length as u64;
            if size > SIZE_LIMIT || length as u64 == LINE_LIMIT {
                return Err(LoadError::TooLarge);
            }
            match decode(&line) {
                // Seeking relies on the order.
                Ok(event) => events.push(Event {
                    at: event.at.max(events.last().map_or(event.at, |last| last.at)),
                    ..event
                }),
                Err(_) => break length > 0,
            }
        };
        let (Some(first), Some(last)) = (events.first(), events.last()) else {
            return Err(LoadError::Empty);
        };
        let (start, end) = (first.at, last.at);
        if !matches!(first.update, Update::Expected(_)) {
            events.insert(0, Event { at: start, update: version_1::opening() });
        }
        if is_cut {
            let why = "the recording is cut short or damaged here, so what came next is not known";
            events.push(Event { at: end, update: Update::Interrupted(why.into()) });
        }
        Ok(Self { events, is_cut, size, pieces_left_out: 0 })
    }

    pub fn start(&self) -> Moment {
        self.events.first().map(|event| event.at).unwrap_or_default()
    }

    pub fn end(&self) -> Moment {
        self.events.last().map(|event| event.at).unwrap_or_default()
    }

    /// The cluster as the recording leaves it, with the timeline that led there.
    pub fn judge_end(&self, stuck_after: Duration) -> Snapshot {
        let mut cursor = Cursor::default();
        cursor.advance(self, self.end(), stuck_after);
        Snapshot { timeline: cursor.timeline, ..Snapshot::judge(cursor.history, stuck_after) }
    }
}

/// A point in a recording, and everything up to it.
#[derive(Default)]
pub struct Cursor {
    played: usize,
    /// The last diagnosis on the stride, which is the same however the cursor came here.
    judged: Moment,
    pub history: History,
    pub timeline: Timeline,
}

impl Cursor {
    pub fn advance(
        &mut self,
        recording: &Recording,
        until: Moment,
        stuck_after: Duration,
    ) -> Snapshot {
        let stride =
            (recording.end().since(recording.start()) / MOST_DIAGNOSES).max(Duration::from_secs(1));
        self.judged = self.judged.max(recording.start());
        for event in recording.events[self.played..].iter().take_while(|event| event.at <= until) {
            // What stood before an action or a gap is seen, however briefly it was recorded.
            let is_turn = matches!(event.update, Update::Journal(_) | Update::Interrupted(_))
                && self.history.nodes().any(|node| self.history.has_read(node));
            if event.at.since(self.judged) >= stride || is_turn {
                self.snapshot(stuck_after);
                self.judged = event.at;
            }
            // Watching begins anew after a gap, and no trend reaches across it.
            if self.history.interruption.is_some() && matches!(event.update, Update::Expected(_)) {
                self.history = History::default();
            }
            self.history.apply(event);
            self.played += 1;
        }
        // In a gap, time stands still: nothing was seen to last.
        if self.history.interruption.is_none() {
            self.history.now = self.history.now.max(until);
        }
        self.snapshot(stuck_after)
    }

    fn snapshot(&mut self, stuck_after: Duration) -> Snapshot {
        let mut snapshot = Snapshot::judge(self.history.clone(), stuck_after);
        snapshot.steady(&mut self.timeline);
        snapshot
    }
}
