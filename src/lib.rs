//! A terminal console that names the root cause of a stuck ClickHouse cluster, and cures it safely.
//!
//! The command line is the interface. This library offers only its entry point.

mod actions;
mod cli;
mod clickhouse;
mod cluster;
mod config;
mod diagnosis;
mod foresight;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod harness;
mod history;
mod migrations;
mod model;
mod operations;
mod playback;
mod questions;
mod recording;
mod rehearsal;
mod repairs;
mod report;
mod sandbox;
mod serve;
mod simulator;
mod sources;
mod sql;
#[cfg(test)]
mod testing;
mod ui;
mod watch;

/// Runs `chtriage` with the process's own arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
