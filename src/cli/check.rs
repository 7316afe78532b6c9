//! `check`: one verdict, and an exit code for it.

use std::{process::ExitCode, time::Duration};

use color_eyre::eyre::{Result, eyre};

use super::{
    args::{AuthorityArgs, CheckArgs, FailOn, Format},
    open,
    output::{UNKNOWN, complain, say},
};
use crate::{
    actions::table_called,
    config::Config,
    diagnosis::{Filter, Snapshot},
    model::Status,
    report,
};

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
