//! Standard output and standard error, which may be closed, and never get a secret.

use std::{io::Write, process::ExitCode};

use color_eyre::eyre::Result;

use crate::{model::text::printable, sql::mask_secrets};

/// For usage and config errors too: to a monitoring system, 2 means critical.
pub const UNKNOWN: u8 = 3;

/// A reader that has gone away, as `head` does, is no error.
pub fn say(text: &str) -> Result<ExitCode> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(color_eyre::Report::new(error).wrap_err("cannot write the output"))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub fn complain(message: &str) {
    for line in mask_secrets(message).lines() {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }
}
