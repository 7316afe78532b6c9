//! `wait`: returns once the cluster has settled, or is seen never to.

use std::{
    io::{IsTerminal, Write, stderr},
    process::ExitCode,
    time::Duration,
};

use clap::Args;
use color_eyre::eyre::{Result, eyre};
use tokio::time::{Instant, sleep};

use super::{
    flags::{ConnectionArgs, PlainFormat},
    open,
    output::{complain, say},
};
use crate::{
    config::duration,
    diagnosis::DEBOUNCE,
    foresight::{
        Outlook, outlook,
        settling::{Progress, Settling},
    },
    model::text::{brief, list, printable, span},
    repairs::table_called,
    report::foresight,
    watch::Watch,
};

const PAUSE: Duration = Duration::from_secs(1);
/// Where the output is no terminal, a line is printed this often.
const LINE_EVERY: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct WaitArgs {
    /// Wait for this table only; repeatable
    #[arg(long = "table", value_name = "DATABASE.TABLE")]
    tables: Vec<String>,
    /// Wait for this node only; repeatable
    #[arg(long = "node", value_name = "NODE_ID")]
    nodes: Vec<String>,
    /// How long to wait at most
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "10m")]
    wait: Duration,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub async fn run(args: WaitArgs) -> Result<ExitCode> {
    let live = open::present(&args.connection).await?;
    let mut meter = Meter { began: Instant::now(), most: 0, last_line: None };
    let ended = settle(&args, live.gate.watch(), &mut meter).await;
    meter.clear();
    live.close();
    let (progress, outlook) = ended?;
    say(&match args.format {
        PlainFormat::Text => foresight::settling(&progress, outlook).plain(),
        PlainFormat::Json => foresight::settling_json(&progress, outlook),
    })?;
    Ok(outlook.exit_code().into())
}

async fn settle(args: &WaitArgs, watch: &Watch, meter: &mut Meter) -> Result<(Progress, Outlook)> {
    let is_late = || meter.began.elapsed() >= args.wait;
    let mut seen = watch.observe(Duration::ZERO).await;
    // Names can be checked only against a cluster that answers, and its entry may still be starting.
    while !seen.diagnosis.sees_a_node && !is_late() {
        sleep(PAUSE).await;
        seen = watch.observe(Duration::ZERO).await;
    }
    let mut settling = Settling::default();
    if seen.diagnosis.sees_a_node {
        settling.nodes = args
            .nodes
            .iter()
            .map(|name| open::node_called(name, &seen.history))
            .collect::<Result<_>>()?;
        let tables = args
            .tables
            .iter()
            .map(|name| table_called(name, &seen.history).map_err(|why| eyre!(why)));
        settling.tables = tables.collect::<Result<_>>()?;
    }
    let (mut was_clear, mut stuck_since) = (false, None);
    loop {
        let progress = settling.progress(&seen);
        let outlook = outlook(&progress.concerns);
        let is_clear = outlook == Outlook::Clear && progress.pending.is_empty();
        let is_late = meter.began.elapsed() >= args.wait;
        // Sources are read apart, so each answer has to hold for more than one look.
        stuck_since = stuck_since.or(Some(Instant::now())).filter(|_| outlook == Outlook::Blocked);
        if is_clear && was_clear {
            return Ok((progress, Outlook::Clear));
        } else if stuck_since.is_some_and(|since| since.elapsed() >= DEBOUNCE)
            || (is_late && !is_clear)
        {
            return Ok((progress, Outlook::worst([outlook, Outlook::Risk])));
        }
        was_clear = is_clear;
        if !is_clear {
            meter.show(&progress, args.wait);
            sleep(PAUSE).await;
        }
        watch.read_where_up(settling.wanted(&seen)).await;
        seen = watch.examine_all().await;
    }
}

/// Tells how far the wait has come, on standard error.
struct Meter {
    began: Instant,
    most: u64,
    last_line: Option<Instant>,
}

impl Meter {
    fn show(&mut self, progress: &Progress, limit: Duration) {
        let (left, elapsed) = (progress.items(), self.began.elapsed());
        self.most = self.most.max(left);
        let estimate = match self.most - left {
            0 => String::new(),
            done => format!("about {} to go, ", span(elapsed.mul_f64(left as f64 / done as f64))),
        };
        let state = match progress.concerns.first() {
            Some(concern) if progress.pending.is_empty() => concern.reason.clone(),
            _ => format!("waiting for {}", list(progress.pending.iter().map(|(what, _)| what))),
        };
        let line =
            format!("{estimate}gives up in {}; {state}", span(limit.saturating_sub(elapsed)));
        if stderr().is_terminal() {
            let width = crossterm::terminal::size().map_or(80, |(width, _)| usize::from(width));
            let _ = write!(stderr(), "\r\x1b[K{}", brief(&printable(&line), width.max(20) - 2));
        } else if self.last_line.is_none_or(|at| at.elapsed() >= LINE_EVERY) {
            self.last_line = Some(Instant::now());
            complain(&line);
        }
    }

    fn clear(&self) {
        if stderr().is_terminal() {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}
