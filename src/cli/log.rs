//! `--log`: a file, and never the screen.

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path, sync::Mutex};

use color_eyre::eyre::{Result, WrapErr};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
};

/// `CHTRIAGE_LOG=debug` adds every request.
pub fn start(path: &Path) -> Result<()> {
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .wrap_err_with(|| format!("cannot write the log {}", path.display()))?;
    let level = std::env::var("CHTRIAGE_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(LevelFilter::INFO);
    // Ours only: what the HTTP libraries log can hold the login.
    let ours = Targets::new().with_target(env!("CARGO_PKG_NAME"), level);
    let writer = tracing_subscriber::fmt::layer()
        .with_writer(Mutex::new(file))
        .with_ansi(false)
        .log_internal_errors(false);
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(writer).with(ours),
    )?;
    tracing::info!("chtriage {} starts", env!("CARGO_PKG_VERSION"));
    Ok(())
}
