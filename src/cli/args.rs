//! The command line. Scripts rely on it: add to it freely, and never rename or remove.

use std::{path::PathBuf, time::Duration};

use clap::{Parser, Subcommand};

use super::{
    check::CheckArgs,
    flags::{AppearanceArgs, AuthorityArgs, ChangeArgs, ConnectionArgs},
    ok_to_stop::OkToStopArgs,
    preflight::PreflightArgs,
    serve::ServeArgs,
    wait::WaitArgs,
};
use crate::{config::duration, recording::Position, repairs::Action};

const EXAMPLES: &str = "\
Examples:
  chtriage demo                                 Two staged incidents, with no server
  chtriage --url ch-1 --allow-actions           The console, on the cluster that holds ch-1
  chtriage check --url ch-1 --format json       Exit 0 ok, 1 warning, 2 critical, 3 unknown
  chtriage fix 3f9a1c --url ch-1 --dry-run      The plan for a finding
  chtriage act start-merges app.events --url ch-1 --allow-actions";

/// Names the root cause of a stuck ClickHouse cluster, and cures it safely
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub authority: AuthorityArgs,
    #[command(flatten)]
    pub appearance: AppearanceArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Judge the cluster once; exit 0 ok, 1 warning, 2 critical, 3 unknown
    #[command(after_help = "Example:\n  chtriage check --url ch-1 --format markdown > incident.md")]
    Check(CheckArgs),
    /// Say what a migration will do, without running it; exit 0 ok, 1 a risk, 2 it hangs or is refused, 3 unknown
    #[command(
        after_help = "Examples:\n  chtriage preflight migrations/0042.sql --url ch-1\n  chtriage preflight migrations/*.sql --offline"
    )]
    Preflight(PreflightArgs),
    /// Wait for queues, mutations, DDL and sends; exit 0 settled, 1 out of time, 2 stuck, 3 unknown
    #[command(after_help = "Example:\n  chtriage wait --url ch-1 --table app.events --wait 10m")]
    Wait(WaitArgs),
    /// Say whether nodes can be stopped together; exit 0 safe, 1 with consequences, 2 not safe, 3 unknown
    #[command(after_help = "Example:\n  chtriage ok-to-stop ch-2:8123 --url ch-1")]
    OkToStop(OkToStopArgs),
    /// Run a finding's remedy
    #[command(
        after_help = "Example:\n  chtriage fix 3f9a1c --url ch-1 --remedy lift-freeze --allow-actions"
    )]
    Fix {
        /// As `chtriage check` prints it
        finding_id: String,
        /// Another remedy than the recommended one
        #[arg(long, value_name = "NAME")]
        remedy: Option<String>,
        /// How long to watch before judging
        #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "4s")]
        observe: Duration,
        #[command(flatten)]
        connection: ConnectionArgs,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Run one guarded action
    #[command(
        after_help = "Example:\n  chtriage act start-fetches app.events --url ch-1 --node ch-2:8123 --allow-actions"
    )]
    Act {
        action: Action,
        /// DATABASE.TABLE, unless the action says otherwise
        target: String,
        /// Act on this node only, and not on every node that has the target; repeatable
        #[arg(long = "node", value_name = "NODE_ID")]
        nodes: Vec<String>,
        #[command(flatten)]
        connection: ConnectionArgs,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Watch with no terminal: metrics for Prometheus, and a rolling recording
    #[command(after_help = "Example:\n  chtriage serve --url ch-1 --record-dir /var/lib/chtriage")]
    Serve(ServeArgs),
    /// Open the console on a staged incident
    Demo {
        /// With none, a hung migration and a stuck export at once
        scenario: Option<String>,
        /// Stage it on a throwaway cluster of real servers; needs a clickhouse binary
        #[arg(long)]
        real: bool,
        /// Start on a healthy cluster, and let the fault form a few seconds later
        #[arg(long)]
        before_fault: bool,
        /// List the scenarios
        #[arg(long)]
        list: bool,
        /// Write what is seen and done to this file
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
        #[command(flatten)]
        appearance: AppearanceArgs,
    },
    /// Open a recording in the console
    Replay {
        /// A recording, or the folder of `serve --record-dir`
        #[arg(value_name = "FILE|FOLDER")]
        file: PathBuf,
        /// Open paused at 03:12:45, "2026-06-30 03:12:45" (UTC) or +10m [default: the first incident]
        #[arg(long, value_name = "TIME")]
        at: Option<Position>,
        /// How long without progress makes a wait a fault [default: 5m]
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        stuck_after: Option<Duration>,
        #[command(flatten)]
        appearance: AppearanceArgs,
    },
    /// Say what a kind of finding means, and what to do about it
    #[command(after_help = "Example:\n  chtriage explain merge-freeze-deadlock")]
    Explain {
        /// As `chtriage check` prints it; with none, all are listed
        kind: Option<String>,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}
