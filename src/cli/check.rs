//! `check`: one verdict, and an exit code for it.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Args, ValueEnum};
use color_eyre::eyre::{Result, eyre};

use super::{
    flags::{AuthorityArgs, ConnectionArgs},
    open,
    output::{UNKNOWN, complain, say},
};
use crate::{
    config::{Config, duration},
    diagnosis::{Filter, Ignore, Snapshot},
    model::Status,
    repairs::table_called,
    report,
};

#[derive(Args)]
pub struct CheckArgs {
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// How long to watch before judging
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "4s")]
    pub observe: Duration,
    /// The journal to search for unfinished remedies
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,
    /// Count only faults of this table, and those of a whole node; repeatable
    #[arg(long = "table", value_name = "DATABASE.TABLE")]
    pub tables: Vec<String>,
    /// List findings of this kind, or this one finding, without counting them; repeatable
    #[arg(long, value_name = "KIND|ID")]
    pub ignore: Vec<Ignore>,
    /// The least severity that makes the exit code 1 or 2
    #[arg(long, value_enum, default_value = "warning")]
    pub fail_on: FailOn,
    #[command(flatten)]
    pub connection: ConnectionArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    /// Markdown without the literals of other people's statements, for sharing
    MarkdownRedacted,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FailOn {
    Warning,
    Critical,
}

pub async fn run(args: CheckArgs) -> Result<ExitCode> {
    let mut filter = Filter { tables: Vec::new(), ignored: args.ignore.clone() };
    let mut snapshot = match open::recording(&args.connection)? {
        Some((recording, stuck_after)) => recording.judge_end(stuck_after),
        None => {
            let config = Config::load(args.connection.config.as_deref())?;
            filter.ignored.extend(config.ignored(args.connection.profile.as_deref()));
            observe(&args, &config).await?
        }
    };
    // With nothing read, the status says so better than an error about a name would.
    for table in args.tables.iter().filter(|_| snapshot.diagnosis.sees_a_node) {
        filter.tables.push(table_called(table, &snapshot.history).map_err(|why| eyre!(why))?);
    }
    filter.apply(&mut snapshot.diagnosis);
    say(&match args.format {
        Format::Text => report::text(&snapshot),
        Format::Json => report::json(&snapshot),
        Format::Markdown => report::markdown(&snapshot),
        Format::MarkdownRedacted => report::markdown_redacted(&snapshot),
    })?;
    Ok(ExitCode::from(match snapshot.diagnosis.status() {
        Status::Ok => 0,
        Status::Warning if args.fail_on == FailOn::Warning => 1,
        Status::Warning if snapshot.diagnosis.gaps.is_empty() => 0,
        Status::Critical => 2,
        Status::Warning | Status::Unknown => UNKNOWN,
    }))
}

async fn observe(args: &CheckArgs, config: &Config) -> Result<Snapshot> {
    let authority = AuthorityArgs { journal: args.journal.clone(), ..AuthorityArgs::default() };
    let live = open::live(&args.connection, config, &authority).await?;
    let span = if live.unreachable.is_some() { Duration::ZERO } else { args.observe };
    let snapshot = live.gate.watch().observe(span).await;
    live.unreachable.iter().for_each(|why| complain(&format!("chtriage: {why}")));
    live.close();
    Ok(snapshot)
}
