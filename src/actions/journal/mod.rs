//! The append-only record of every change. Several processes may share one.

mod format;

use std::{
    fs,
    fs::{File, OpenOptions},
    io,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use format::Fault;
pub use format::Record;
use tokio::sync::{Notify, watch};

use crate::model::{Run, RunId, RunState, short_hash};

const SIZE_LIMIT: u64 = 256 << 20;
/// Of the runs that left nothing changed, only the latest are shown.
const SHOWN_RUNS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot use the journal {path}: {1}. Nothing is changed without one: name a writable file with --journal", path = .0.display())]
    Io(PathBuf, io::Error),
    #[error("the journal {path} has version {1}, which needs a newer chtriage", path = .0.display())]
    Newer(PathBuf, u32),
    #[error("line {1} of the journal {path} cannot be read: {2}. It may tell of a change that is still in force. Mend it, or name another file with --journal", path = .0.display())]
    Unreadable(PathBuf, usize, String),
}

pub struct Journal {
    store: Store,
    appended: Notify,
}

enum Store {
    File(PathBuf),
    Memory(Mutex<String>),
}

/// A lock that ends with the process and so tells a dead run from a live one.
pub struct Claim {
    lock: Option<(PathBuf, File)>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.lock {
            let _ = fs::remove_file(path);
        }
    }
}

impl Journal {
    /// Touches nothing until there is something to write.
    pub fn at(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { store: Store::File(path), appended: Notify::new() })
    }

    pub fn in_memory() -> Arc<Self> {
        Arc::new(Self { store: Store::Memory(Mutex::default()), appended: Notify::new() })
    }

    pub(super) fn new_id(&self) -> RunId {
        let seed = match &self.store {
            Store::File(_) => format!("{:?} {}", std::time::SystemTime::now(), std::process::id()),
            Store::Memory(_) => self.runs().map_or(0, |runs| runs.len()).to_string(),
        };
        format!("{}{}", short_hash(&seed), &short_hash(&format!("{seed}+"))[..2]).into()
    }

    pub(super) fn claim(&self, run: &RunId) -> Result<Claim, JournalError> {
        let Store::File(journal) = &self.store else { return Ok(Claim { lock: None }) };
        let path = lock_path(journal, run);
        let locked = create(&path, false).and_then(|mut file| {
            file.lock()?;
            file.write_all(run.as_bytes())?;
            Ok(file)
        });
        let file = locked.map_err(|error| JournalError::Io(journal.clone(), error))?;
        Ok(Claim { lock: Some((path, file)) })
    }

    /// Returns once the record is on disk.
    pub(super) fn append(&self, run: &RunId, record: Record) -> Result<(), JournalError> {
        let at = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        let line = serde_json::to_string(&format::Line {
            version: format::VERSION,
            at,
            run: run.clone(),
            record,
        });
        match &self.store {
            Store::File(path) => {
                let written =
                    line.map_err(io::Error::from).and_then(|line| append_line(path, &line));
                written.map_err(|error| JournalError::Io(path.clone(), error))?;
            }
            Store::Memory(text) => text
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push_str(&(line.unwrap_or_default() + "\n")),
        }
        self.appended.notify_one();
        Ok(())
    }

    pub fn runs(&self) -> Result<Vec<Run>, JournalError> {
        let path = match &self.store {
            Store::Memory(text) => {
                return Ok(format::parse(&text.lock().unwrap_or_else(PoisonError::into_inner))
                    .unwrap_or_default());
            }
            Store::File(path) => path,
        };
        let load = || {
            let text = read(path).map_err(|error| JournalError::Io(path.clone(), error))?;
            format::parse(&text).map_err(|fault| match fault {
                Fault::Newer(version) => JournalError::Newer(path.clone(), version),
                Fault::Unreadable(line, why) => JournalError::Unreadable(path.clone(), line, why),
            })
        };
        let is_dead = |run: &&Run| run.state == RunState::Running && !is_alive(path, run);
        let mut runs = load()?;
        let dead: Vec<_> = runs.iter().filter(is_dead).map(|run| run.id.clone()).collect();
        if !dead.is_empty() {
            // It may have ended between the reading and the test of its lock.
            runs = load()?;
            let abandoned = runs
                .iter_mut()
                .filter(|run| run.state == RunState::Running && dead.contains(&run.id));
            abandoned.for_each(|run| run.state = RunState::Abandoned);
        }
        Ok(runs)
    }

    /// The recent and the unfinished runs, kept current with every process that writes here.
    pub fn subscribe(self: &Arc<Self>) -> Result<watch::Receiver<Arc<[Run]>>, JournalError> {
        let (mut size, journal) = (self.size(), self.clone());
        let (sender, receiver) = watch::channel(worth_showing(self.runs()?));
        tokio::spawn(async move {
            while !sender.is_closed() {
                let is_ours =
                    tokio::time::timeout(Duration::from_secs(1), journal.appended.notified())
                        .await
                        .is_ok();
                let may_have_died =
                    sender.borrow().iter().any(|run| run.state == RunState::Running);
                let has_grown = journal.size() != size;
                size = journal.size();
                if (is_ours || has_grown || may_have_died)
                    && let Ok(runs) = journal.runs()
                {
                    let runs = worth_showing(runs);
                    if *sender.borrow() != runs {
                        sender.send_replace(runs);
                    }
                }
            }
        });
        Ok(receiver)
    }

    fn size(&self) -> u64 {
        match &self.store {
            Store::File(path) => fs::metadata(path).map_or(0, |metadata| metadata.len()),
            Store::Memory(_) => 0,
        }
    }
}

fn worth_showing(runs: Vec<Run>) -> Arc<[Run]> {
    let recent = runs.len().saturating_sub(SHOWN_RUNS);
    runs.into_iter()
        .enumerate()
        .filter(|(index, run)| {
            *index >= recent || run.is_stranded() || run.standing().next().is_some()
        })
        .map(|(_, run)| run)
        .collect()
}

fn lock_path(journal: &Path, name: &str) -> PathBuf {
    let mut folder = journal.as_os_str().to_owned();
    folder.push(".locks");
    Path::new(&folder).join(short_hash(name))
}

/// A run of journal version 1 names its lock after its target.
fn is_alive(journal: &Path, run: &Run) -> bool {
    [&*run.id, &run.target].into_iter().any(|name| {
        let Ok(mut lock) = File::open(lock_path(journal, name)) else { return false };
        let mut holder = String::new();
        lock.try_lock_shared().is_err()
            && lock.read_to_string(&mut holder).is_ok()
            && holder == *run.id
    })
}

fn create(path: &Path, append: bool) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    OpenOptions::new()
        .create(true)
        .read(true)
        .write(true)
        .append(append)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

fn append_line(path: &Path, line: &str) -> io::Result<()> {
    let mut file = create(path, true)?;
    file.lock()?;
    // A writer that died may have left half a line, which must not swallow this one.
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    file.write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())?;
    file.sync_all()
}

fn read(path: &Path) -> io::Result<String> {
    let file = match File::open(path) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            return Ok(String::new());
        }
        file => file?,
    };
    let size = file.metadata()?.len();
    if size > SIZE_LIMIT {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", SIZE_LIMIT >> 20)));
    }
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
