//! Keeps a check's recording in `tests/recordings`, for the kind that `CHTRIAGE_RECORD` names.

use std::{
    env, fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use tempfile::TempDir;

use crate::common::Report;

/// The recording of one check.
pub struct Tape {
    kind: String,
    folder: TempDir,
}

impl Tape {
    pub fn if_asked_for() -> Option<Self> {
        let kind = env::var("CHTRIAGE_RECORD").ok()?;
        Some(Self { kind, folder: tempfile::tempdir().unwrap() })
    }

    pub fn flag(&self) -> String {
        format!("--record {}", self.folder.path().join("tape").display())
    }

    /// The first check in which the kind is an alarm stays. Until then, any that shows it will do.
    pub fn keep_if_shown(&self, report: &Report, flags: &str) {
        static HAS_ALARM: AtomicBool = AtomicBool::new(false);
        let is_shown = report.findings().iter().any(|finding| finding["kind"] == self.kind);
        if !is_shown || HAS_ALARM.load(Ordering::Relaxed) {
            return;
        }
        HAS_ALARM.store(report.alarms().contains(&self.kind.as_str()), Ordering::Relaxed);

        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings").join(&self.kind);
        let recording = fs::read(self.folder.path().join("tape")).unwrap();
        fs::write(path.with_extension("chrec"), recording).unwrap();
        // A recording does not hold the threshold that it was judged by.
        let flags_file = path.with_extension("flags");
        if let Some(span) = flags.split(' ').skip_while(|flag| *flag != "--stuck-after").nth(1) {
            fs::write(flags_file, format!("--stuck-after {span}\n")).unwrap();
        } else if flags_file.exists() {
            fs::remove_file(flags_file).unwrap();
        }
    }
}
