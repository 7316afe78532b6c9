//! One migration file, read within the limits.

use std::{
    fs::File,
    io::{Read, stdin},
    path::{Path, PathBuf},
};

use color_eyre::eyre::{Result, WrapErr, ensure};
use regex::Regex;

use super::{
    name::{Name, Role, Version},
    sections::{self, Section},
    variables::Variable,
};
use crate::model::Runner;

pub const LARGEST_FILE: usize = 16 << 20;
const LARGEST_TOTAL: usize = 64 << 20;

pub struct Script {
    pub path: PathBuf,
    /// What reports call it.
    pub file: String,
    /// `None` for plain SQL.
    pub runner: Option<Runner>,
    pub role: Role,
    pub version: Option<Version>,
    /// As Flyway has it: the CRC-32 of the lines, without their ends.
    pub checksum: i32,
    pub sections: Vec<Section>,
    /// The values that the file itself gives to placeholders.
    pub properties: Vec<Variable>,
}

impl Script {
    pub fn new(path: &Path, file: String, text: &str) -> Self {
        // `cat *.sql` leaves byte order marks between the files.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let text = text.trim_start_matches('\u{feff}');
        let mut checksum = flate2::Crc::new();
        for line in text.lines() {
            checksum.update(line.as_bytes());
        }
        let name = Name::of(&path.file_name().unwrap_or_default().to_string_lossy());
        let layout = sections::cut(text);
        Self {
            path: path.into(),
            file,
            runner: layout.runner.or(name.runner),
            role: if layout.is_checkpoint { Role::Checkpoint } else { name.role },
            version: name.version,
            checksum: checksum.sum().cast_signed(),
            sections: layout.sections,
            properties: layout.properties,
        }
    }

    /// Liquibase also runs plain SQL files, and Atlas's are plain but for their number.
    pub fn possible_runners(&self) -> Vec<Runner> {
        match (self.runner, &self.version) {
            (Some(runner), _) => vec![runner],
            (None, Some(_)) => vec![Runner::Atlas, Runner::Liquibase],
            (None, None) => Vec::new(),
        }
    }
}

/// Counts what it has read.
#[derive(Default)]
pub struct Reader {
    total: usize,
}

impl Reader {
    pub fn script(&mut self, path: &Path) -> Result<Script> {
        let mut script = Script::new(path, name_of(path), &self.text(path)?);
        if script.runner.is_none()
            && script.version.is_some()
            && path.with_file_name("atlas.sum").exists()
        {
            script.runner = Some(Runner::Atlas);
        }
        Ok(script)
    }

    pub fn text(&mut self, path: &Path) -> Result<String> {
        let (name, most) = (name_of(path), LARGEST_FILE as u64 + 1);
        let mut bytes = Vec::new();
        let read = if path == Path::new("-") {
            stdin().take(most).read_to_end(&mut bytes)
        } else {
            File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
        };
        self.total += read.wrap_err_with(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() <= LARGEST_FILE,
            "{name} is over the limit of {} MiB; leave out its data",
            LARGEST_FILE >> 20
        );
        ensure!(
            self.total <= LARGEST_TOTAL,
            "{name} takes the files over the limit of {} MiB in all; name only the new ones",
            LARGEST_TOTAL >> 20
        );
        ensure!(!bytes.contains(&0), "{name} is not text, or is in UTF-16; save it as UTF-8");
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "stdin".into() } else { path.display().to_string() }
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and tests use each")]
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
