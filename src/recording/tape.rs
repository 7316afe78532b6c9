//! One compressed file of a recording, as it is written.

use std::{fs::File, io, io::Write};

use flate2::{Compression, write::GzEncoder};

use super::{Header, load::SIZE_LIMIT};

pub struct Tape {
    file: GzEncoder<File>,
    /// Before compression.
    pub written: u64,
}

impl Tape {
    pub(super) fn start(file: File, header: &Header) -> io::Result<Self> {
        // It tells a reader that the end is yet to come. Where locks do not work, the file looks cut short.
        let _ = file.try_lock();
        let mut tape = Self { file: GzEncoder::new(file, Compression::default()), written: 0 };
        tape.write(header)?;
        tape.flush()?;
        Ok(tape)
    }

    pub fn write(&mut self, line: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(line)?;
        line.push(b'\n');
        self.written += line.len() as u64;
        if self.written > SIZE_LIMIT {
            return Err(io::Error::other("it has reached the largest size that can be replayed"));
        }
        self.file.write_all(&line)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }

    pub fn size_on_disk(&self) -> io::Result<u64> {
        Ok(self.file.get_ref().metadata()?.len())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.file.try_finish()
    }
}
