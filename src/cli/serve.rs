//! `serve`: watching with no terminal.

use std::{
    io,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
    process::ExitCode,
    sync::mpsc,
    time::Duration,
};

use clap::Args;
use color_eyre::eyre::{Result, WrapErr, bail};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
};

use super::{flags::ConnectionArgs, log, open, output::complain, signals::Signals};
use crate::{
    config::{Config, positive_duration},
    model::text::printable,
    recording::{Recorder, Retention},
    serve,
    serve::Pages,
};

/// Beyond three rounds of reads: a busy machine, or a long diagnosis, is no stall.
const STALL_MARGIN: Duration = Duration::from_secs(30);
/// How long a hung disk or a full pipe may hold up the exit.
const CLOSE_WITHIN: Duration = Duration::from_secs(5);
const LOG_BACKLOG: usize = 4096;
const SMALLEST_FOLDER: u64 = 64 << 10;

#[derive(Args)]
pub struct ServeArgs {
    /// Where to serve /metrics, /check.json and /healthz; there is no login
    #[arg(long, value_name = "ADDRESS", value_parser = address, default_value = "127.0.0.1:9474")]
    listen: SocketAddr,
    /// Keep a rolling recording in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "record")]
    record_dir: Option<PathBuf>,
    /// Delete the oldest pieces past this size
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MiB", requires = "record_dir")]
    record_max_size: u64,
    /// Delete the pieces that are older
    #[arg(long, value_name = "DURATION", value_parser = positive_duration, default_value = "24h", requires = "record_dir")]
    record_max_age: Duration,
    /// The journal whose actions are recorded, and whose unfinished remedies are reported
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub async fn run(args: ServeArgs) -> Result<ExitCode> {
    let connection = &args.connection;
    if let Some(path) = &connection.replay {
        bail!("serve watches a cluster. For a recording, run `chtriage replay {}`", path.display());
    }
    let mut signals = Signals::catch()?;
    let config = Config::load(connection.config.as_deref())?;
    let listener = TcpListener::bind(args.listen)
        .wrap_err_with(|| format!("cannot listen on {}; choose another --listen", args.listen))?;
    let address = listener.local_addr()?;
    let recorder = recorder(&args)?;
    let stderr = match &connection.log {
        Some(path) => log::start(path).map(|()| None)?,
        None => Some(log_to_stderr()?),
    };
    let watched = tokio::select! {
        watched = open::watch_only(connection, &config, args.journal.clone(), recorder.as_ref()) => watched?,
        () = signals.next() => return Ok(ExitCode::SUCCESS),
    };
    let (watch, round) = (watched.watch, watched.round);
    let is_recording = recorder.as_ref().map(|recorder| Box::new(recorder.probe()) as _);
    let stall_after = STALL_MARGIN.saturating_add(round.saturating_mul(3));
    let snapshots = watch.snapshots();
    let pages = Pages::new(snapshots, Box::new(move || watch.now()), stall_after, is_recording);
    serve::start(listener, pages)?;

    complain(&format!("chtriage: listening on http://{address}"));
    if !address.ip().is_loopback() {
        complain("chtriage: warning: whoever reaches this address sees table names and statements");
    }
    if let Some(why) = watched.unreachable {
        complain(&format!("chtriage: {why}; the status is unknown until it answers"));
    }
    signals.next().await;
    tracing::info!("stopping");
    let closing = tokio::task::spawn_blocking(move || {
        drop(recorder);
        stderr.map(StderrLog::close)
    });
    let _ = tokio::time::timeout(CLOSE_WITHIN, closing).await;
    Ok(ExitCode::SUCCESS)
}

fn recorder(args: &ServeArgs) -> Result<Option<Recorder>> {
    let Some(folder) = &args.record_dir else { return open::recorder(&args.connection) };
    let retention = Retention { bytes: args.record_max_size, age: args.record_max_age };
    let recorder = Recorder::start_rolling(folder, retention)
        .wrap_err_with(|| format!("cannot use {} as the --record-dir", folder.display()))?;
    Ok(Some(recorder))
}

/// Lines are printed by a thread of their own, and dropped while nobody reads them.
struct StderrLog {
    lines: LineSender,
    printer: std::thread::JoinHandle<()>,
}

/// `None` ends the log.
#[derive(Clone)]
struct LineSender(mpsc::SyncSender<Option<String>>);

fn log_to_stderr() -> Result<StderrLog> {
    let (sender, inbox) = mpsc::sync_channel::<Option<String>>(LOG_BACKLOG);
    let printer = std::thread::spawn(move || {
        while let Ok(Some(line)) = inbox.recv() {
            complain(&printable(line.trim_end()));
        }
    });
    let (lines, writer) = (LineSender(sender.clone()), LineSender(sender));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(move || writer.clone())
        .with_ansi(false)
        .with_target(false);
    // Ours only: what the HTTP libraries log can hold the login.
    let ours = Targets::new().with_target(env!("CARGO_PKG_NAME"), LevelFilter::INFO);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer).with(ours))?;
    Ok(StderrLog { lines, printer })
}

impl StderrLog {
    fn close(self) {
        let _ = self.lines.0.send(None);
        let _ = self.printer.join();
    }
}

impl io::Write for LineSender {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(Some(String::from_utf8_lossy(line).into()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A port alone means loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found
        .ok_or("write PORT or HOST:PORT, such as 127.0.0.1:9474, or 0.0.0.0:9474 for every network")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let unit = match text[digits..].trim().to_lowercase().as_str() {
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        _ => None,
    };
    unit.and_then(|unit| text[..digits].parse::<u64>().ok()?.checked_mul(unit))
        .filter(|&bytes| bytes >= SMALLEST_FOLDER)
        .ok_or("write a whole number of KiB, MiB or GiB, such as 500MiB, and at least 64KiB")
}
