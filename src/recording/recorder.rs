//! Writing a recording, on a thread of its own so that a slow or full disk holds up nothing.

use std::{
    fs::{File, OpenOptions},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Arc, OnceLock, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use super::{
    Header,
    rolling::{Retention, Rolling},
    tape::Tape,
};
use crate::{history::Event, watch::Tap};

/// A crash loses at most this much.
const FLUSH_EVERY: Duration = Duration::from_millis(500);
const BACKLOG: usize = 65_536;

/// `None` ends the recording.
type Inbox = mpsc::Receiver<Option<Event>>;

/// The file is finished when this is dropped.
pub struct Recorder {
    events: mpsc::SyncSender<Option<Event>>,
    /// Why it has stopped for good.
    failure: Arc<OnceLock<String>>,
    /// Why a folder takes nothing for now.
    setback: watch::Receiver<Option<String>>,
    writer: Option<JoinHandle<()>>,
}

impl Recorder {
    pub fn start(path: &Path) -> io::Result<Self> {
        let file = create(path)?;
        Ok(Self::spawn(watch::channel(None).1, move |inbox| {
            let mut tape = Tape::start(file, &Header::new(None))?;
            for batch in batches(&inbox) {
                batch.iter().try_for_each(|event| tape.write(event))?;
                tape.flush()?;
            }
            tape.finish()
        }))
    }

    /// Records in pieces, and deletes the oldest of them.
    pub fn start_rolling(folder: &Path, retention: Retention) -> io::Result<Self> {
        let (setbacks, setback) = watch::channel(None);
        let mut rolling = Rolling::open(folder, retention, setbacks)?;
        Ok(Self::spawn(setback, move |inbox| {
            for batch in batches(&inbox) {
                rolling.record(&batch);
            }
            rolling.finish()
        }))
    }

    fn spawn(
        setback: watch::Receiver<Option<String>>,
        write: impl FnOnce(Inbox) -> io::Result<()> + Send + 'static,
    ) -> Self {
        let (events, inbox) = mpsc::sync_channel(BACKLOG);
        let failure = Arc::new(OnceLock::new());
        let failed = failure.clone();
        let writer = std::thread::spawn(move || {
            if let Err(error) = write(inbox) {
                stop(&failed, error.to_string());
            }
        });
        Self { events, failure, setback, writer: Some(writer) }
    }

    pub fn tap(&self) -> Tap {
        let (events, failure) = (self.events.clone(), self.failure.clone());
        Box::new(move |event| {
            // Events after a gap would be misread, so the first that is lost is the end.
            if failure.get().is_none()
                && matches!(events.try_send(Some(event.clone())), Err(mpsc::TrySendError::Full(_)))
            {
                stop(&failure, "the disk cannot keep up".into());
            }
        })
    }

    /// Why the recording has stopped for good, if it has.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Tells, from any thread, whether events reach the disk.
    pub fn probe(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let (failure, setback) = (self.failure.clone(), self.setback.clone());
        move || failure.get().is_none() && setback.borrow().is_none()
    }

    /// Completes the file, and says why not if that failed.
    pub fn finish(&mut self) -> Option<&str> {
        if let Some(writer) = self.writer.take() {
            let _ = self.events.send(None);
            let _ = writer.join();
        }
        self.failure()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.finish();
    }
}

pub fn save(path: &Path, events: &[Event]) -> io::Result<()> {
    let mut tape = Tape::start(create(path)?, &Header::new(None))?;
    events.iter().try_for_each(|event| tape.write(event))?;
    tape.finish()
}

fn stop(failure: &OnceLock<String>, why: String) {
    tracing::error!("the recording has stopped: {why}");
    let _ = failure.set(why);
}

fn create(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "it exists; choose another name"));
    }
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// What is flushed together: an event, and those that follow it closely.
fn batches(inbox: &Inbox) -> impl Iterator<Item = Vec<Event>> {
    let mut has_ended = false;
    std::iter::from_fn(move || {
        if has_ended {
            return None;
        }
        let mut batch = vec![inbox.recv().ok()??];
        let deadline = Instant::now() + FLUSH_EVERY;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match inbox.recv_timeout(left) {
                Ok(Some(event)) => batch.push(event),
                Ok(None) => {
                    has_ended = true;
                    break;
                }
                Err(_) => break,
            }
        }
        Some(batch)
    })
}
