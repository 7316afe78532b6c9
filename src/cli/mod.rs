//! The commands, and how each ends.

mod args;
mod change;
mod check;
mod console;
mod demo;
mod explain;
mod flags;
mod log;
mod ok_to_stop;
mod open;
mod output;
mod preflight;
mod relaunch;
mod scenario;
mod serve;
mod signals;
mod wait;

use std::{io::Write, process::ExitCode, time::Duration};

use clap::{CommandFactory, Parser};
use color_eyre::eyre::Result;

use self::{
    args::{Cli, Command},
    flags::{AuthorityArgs, ConnectionArgs},
    output::{UNKNOWN, complain, say},
};
use crate::{actions::Request, history::History};

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            complain(&error.to_string());
            return UNKNOWN.into();
        }
        Err(help) => return help.print().map_or(UNKNOWN.into(), |()| ExitCode::SUCCESS),
    };
    let _ = color_eyre::install();
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(cli));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        complain(&format!("chtriage: {error:#}"));
        UNKNOWN.into()
    })
}

async fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => console::open(&cli.connection, &cli.authority, &cli.appearance).await,
        Some(Command::Check(args)) => check::run(args).await,
        Some(Command::Preflight(args)) => preflight::run(args).await,
        Some(Command::Wait(args)) => wait::run(args).await,
        Some(Command::OkToStop(args)) => ok_to_stop::run(args).await,
        Some(Command::Fix { finding_id, remedy, observe, connection, change }) => {
            let request = |_: &History| Ok(Request::Fix { finding: finding_id.into(), remedy });
            change::run(request, observe, &connection, &change).await
        }
        Some(Command::Act { action, target, nodes, connection, change }) => {
            let nodes = nodes.into_iter().map(Into::into).collect();
            let request = |history: &History| {
                Ok(Request::Act { order: action.order(&target, history)?, nodes })
            };
            change::run(request, Duration::ZERO, &connection, &change).await
        }
        Some(Command::Serve(args)) => serve::run(args).await,
        Some(Command::Demo { list: true, .. }) => say(&demo::list()),
        Some(Command::Demo { scenario, real: true, before_fault, record, appearance, .. }) => {
            demo::real(scenario.as_deref(), before_fault, record, &appearance).await
        }
        Some(Command::Demo { scenario, before_fault, record, appearance, .. }) => {
            let demo =
                Some(scenario.unwrap_or_else(|| crate::simulator::Scenario::default().to_string()));
            console::open(
                &ConnectionArgs { demo, before_fault, record, ..ConnectionArgs::default() },
                &AuthorityArgs::default(),
                &appearance,
            )
            .await
        }
        Some(Command::Replay { file, at, stuck_after, appearance }) => {
            let connection =
                ConnectionArgs { replay: Some(file), stuck_after, ..ConnectionArgs::default() };
            console::open_at(at, &connection, &AuthorityArgs::default(), &appearance).await
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "chtriage", &mut script);
            say(&String::from_utf8_lossy(&script))
        }
        Some(Command::Explain { kind }) => explain::run(kind.as_deref()),
        Some(Command::Man) => say(&manual()?),
    }
}

/// One page, with a section for each command.
fn manual() -> Result<String> {
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::command()).render(&mut page)?;
    for command in Cli::command().get_subcommands() {
        writeln!(page, ".SH \"CHTRIAGE {}\"", command.get_name().to_uppercase())?;
        let help = command
            .clone()
            .bin_name(format!("chtriage {}", command.get_name()))
            .term_width(72)
            .render_long_help()
            .to_string();
        writeln!(page, ".nf\n{}\n.fi", help.replace('\\', "\\e").replace('-', "\\-"))?;
    }
    Ok(String::from_utf8_lossy(&page).into())
}
