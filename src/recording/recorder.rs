//! Writing a recording, on a thread of its own so that a slow or full disk holds up nothing.

use std::{
    fs::{File, OpenOptions},
    io,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Arc, OnceLock, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use flate2::{Compression, write::GzEncoder};

use super::{FORMAT, Header, VERSION, load::SIZE_LIMIT};
use crate::{history::Event, watch::Tap};

/// A crash loses at most this much.
const FLUSH_EVERY: Duration = Duration::from_millis(500);
const BACKLOG: usize = 65_536;

/// The file is finished when this is dropped.
pub struct Recorder {
    /// `None` ends the recording.
    events: mpsc::SyncSender<Option<Event>>,
    failure: Arc<OnceLock<String>>,
    writer: Option<JoinHandle<()>>,
}

impl Recorder {
    pub fn start(path: &Path) -> io::Result<Self> {
        let file = create(path)?;
        let (events, inbox) = mpsc::sync_channel(BACKLOG);
        let failure = Arc::new(OnceLock::new());
        let failed = failure.clone();
        let writer = std::thread::spawn(move || {
            if let Err(error) = Tape::fill(file, |tape| tape.drain(&inbox)) {
                let _ = failed.set(error.to_string());
            }
        });
        Ok(Self { events, failure, writer: Some(writer) })
    }

    pub fn tap(&self) -> Tap {
        let (events, failure) = (self.events.clone(), self.failure.clone());
        Box::new(move |event| {
            // Events after a gap would be misread, so the first that is lost is the end.
            if failure.get().is_none()
                && matches!(events.try_send(Some(event.clone())), Err(mpsc::TrySendError::Full(_)))
            {
                let _ = failure.set("the disk cannot keep up".into());
            }
        })
    }

    /// Why the recording has stopped, if it has.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Completes the file, and says why not if that failed.
    pub fn finish(&mut self) -> Option<&str> {
        let _ = self.events.send(None);
        self.writer.take().map(JoinHandle::join);
        self.failure()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.finish();
    }
}

pub fn save(path: &Path, events: &[Event]) -> io::Result<()> {
    Tape::fill(create(path)?, |tape| events.iter().try_for_each(|event| tape.write(event)))
}

fn create(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists; choose another name"));
    }
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

struct Tape {
    file: GzEncoder<File>,
    written: u64,
}

impl Tape {
    fn fill(file: File, body: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut tape = Self { file: GzEncoder::new(file, Compression::default()), written: 0 };
        tape.write(&Header { format: FORMAT.into(), version: VERSION })?;
        body(&mut tape)?;
        tape.file.try_finish()
    }

    fn write(&mut self, line: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(line)?;
        line.push(b'\n');
        self.written += line.len() as u64;
        if self.written > SIZE_LIMIT {
            return Err(io::Error::other("it has reached the largest size that can be replayed"));
        }
        self.file.write_all(&line)
    }

    fn drain(&mut self, inbox: &mpsc::Receiver<Option<Event>>) -> io::Result<()> {
        self.file.flush()?;
        while let Ok(Some(first)) = inbox.recv() {
            self.write(&first)?;
            let deadline = Instant::now() + FLUSH_EVERY;
            while let Some(Ok(event)) =
                deadline.checked_duration_since(Instant::now()).map(|left| inbox.recv_timeout(left))
            {
                let Some(event) = event else { return Ok(()) };
                self.write(&event)?;
            }
            self.file.flush()?;
        }
        Ok(())
    }
}
