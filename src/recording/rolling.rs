//! A folder of pieces that each open alone, bounded in size and age.

use std::{
    collections::VecDeque,
    fs,
    fs::{DirBuilder, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use tokio::sync::watch;

use super::{
    Header,
    piece::{Label, Piece},
    tape::Tape,
};
use crate::history::{Event, History};

/// A piece is this share of the bounds, so that deleting one loses little.
const PIECES: u32 = 8;
const LONGEST_PIECE: Duration = Duration::from_secs(3600);
/// Before compression, so that any piece opens quickly.
const LARGEST_PIECE: u64 = 64 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub bytes: u64,
    pub age: Duration,
}

pub struct Rolling {
    folder: PathBuf,
    retention: Retention,
    /// The system releases it however the process ends.
    _lock: File,
    /// What the events so far add up to, for the next piece to open with.
    history: History,
    /// Oldest first.
    closed: VecDeque<Piece>,
    current: Option<Current>,
    next_number: u64,
    retry_at: Instant,
    setback: watch::Sender<Option<String>>,
}

struct Current {
    tape: Tape,
    path: PathBuf,
    opened: Instant,
    /// On disk, after its recap.
    opening_size: u64,
}

impl Rolling {
    pub fn open(
        folder: &Path,
        retention: Retention,
        setback: watch::Sender<Option<String>>,
    ) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = File::open(folder)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                io::Error::other("another chtriage records there; choose another folder")
            }
            TryLockError::Error(error) => error,
        })?;
        rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?;
        let closed = VecDeque::from(Piece::all_in(folder)?);
        Ok(Self {
            folder: folder.into(),
            retention,
            _lock: lock,
            history: History::default(),
            next_number: closed.back().map_or(1, |last| last.label.number.saturating_add(1)),
            closed,
            current: None,
            retry_at: Instant::now(),
            setback,
        })
    }

    /// A write that fails ends its piece. Another is tried a little later.
    pub fn record(&mut self, events: &[Event]) {
        if Instant::now() >= self.retry_at {
            match self.write(events) {
                Ok(()) if self.setback.send_replace(None).is_some() => {
                    tracing::info!("recording again");
                }
                Ok(()) => {}
                Err(error) => {
                    let _ = self.close();
                    self.retry_at = Instant::now() + RETRY_AFTER;
                    if self.setback.send_replace(Some(error.to_string())).is_none() {
                        tracing::error!("cannot record, and will keep trying: {error}");
                    }
                }
            }
        }
        events.iter().for_each(|event| self.history.apply_untracked(event));
        self.prune();
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.close()?;
        self.setback.borrow().clone().map_or(Ok(()), |why| Err(io::Error::other(why)))
    }

    fn write(&mut self, events: &[Event]) -> io::Result<()> {
        let is_full = self.is_full()?;
        if is_full {
            self.close()?;
        }
        let current = match self.current.take() {
            Some(current) => current,
            None => self.begin(is_full)?,
        };
        let tape = &mut self.current.insert(current).tape;
        events.iter().try_for_each(|event| tape.write(event))?;
        tape.flush()
    }

    fn is_full(&self) -> io::Result<bool> {
        let Some(Current { tape, path, opened, opening_size }) = &self.current else {
            return Ok(false);
        };
        if !path.exists() {
            return Err(io::Error::other(format!("{} was removed", path.display())));
        }
        // Without the second bound, a large cluster would write little but recaps.
        let most_bytes = (self.retention.bytes / u64::from(PIECES)).max(2 * opening_size);
        Ok(tape.size_on_disk()? >= most_bytes
            || tape.written >= LARGEST_PIECE
            || opened.elapsed() >= (self.retention.age / PIECES).min(LONGEST_PIECE))
    }

    fn begin(&mut self, is_seamless: bool) -> io::Result<Current> {
        let has_begun = !self.history.expected.is_empty();
        let recap = if has_begun { self.history.to_events() } else { Vec::new() };
        let label = Label::new(self.next_number, recap.len(), is_seamless);
        self.next_number = self.next_number.saturating_add(1);
        let path = self.folder.join(&label.name);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        let fill = || {
            let mut tape = Tape::start(file, &Header::new(Some(label)))?;
            for event in recap {
                // All at one moment, so that no half of it is ever judged.
                tape.write(&Event { at: self.history.now, ..event })?;
            }
            tape.flush()?;
            Ok((tape.size_on_disk()?, tape))
        };
        let (opening_size, tape) =
            fill().inspect_err(|_: &io::Error| _ = fs::remove_file(&path))?;
        Ok(Current { tape, path, opened: Instant::now(), opening_size })
    }

    fn close(&mut self) -> io::Result<()> {
        let Some(Current { tape, path, .. }) = self.current.take() else { return Ok(()) };
        let finished = tape.finish();
        self.closed.extend(Piece::at(&path));
        finished
    }

    fn prune(&mut self) {
        let open = self.current.as_ref().and_then(|current| current.tape.size_on_disk().ok());
        let mut total = open.unwrap_or(0) + self.closed.iter().map(|piece| piece.size).sum::<u64>();
        let is_old = |piece: &Piece| {
            SystemTime::now()
                .duration_since(piece.modified)
                .is_ok_and(|age| age > self.retention.age)
        };
        while let Some(oldest) =
            self.closed.pop_front_if(|oldest| total > self.retention.bytes || is_old(oldest))
        {
            total -= oldest.size;
            // Someone may have put a file of their own in its place since.
            if Piece::at(&oldest.path).is_some()
                && let Err(error) = fs::remove_file(&oldest.path)
            {
                tracing::warn!("cannot delete {}: {error}", oldest.path.display());
            }
        }
    }
}
