//! `explain`: the manual's entry for a kind of finding.

use std::process::ExitCode;

use color_eyre::eyre::{Result, eyre};

use super::output::say;
use crate::{diagnosis::Kind, report::topics};

pub fn run(name: Option<&str>) -> Result<ExitCode> {
    let Some(name) = name else { return say(&topics::kinds().plain()) };
    let kind: Kind = name.parse().map_err(|_| {
        eyre!("`{name}` is no kind of finding; `chtriage explain` lists them, and `chtriage check` prints one beside each id")
    })?;
    say(&topics::kind(kind).plain())
}
