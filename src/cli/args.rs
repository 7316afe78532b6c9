//! The command line. Scripts rely on it: add to it freely, and never rename or remove.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{ok_to_stop::OkToStopArgs, preflight::PreflightArgs, serve::ServeArgs, wait::WaitArgs};
use crate::{
    actions::Action,
    config::{duration, positive_duration},
    diagnosis::Ignore,
    recording::Position,
};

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
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// Any one node: HOST, HOST:PORT or a URL; repeatable [default: http://localhost:8123]
    #[arg(long = "url", value_name = "URL")]
    pub urls: Vec<String>,
    /// The ClickHouse login [default: default]
    #[arg(long)]
    pub user: Option<String>,
    /// Other users of this machine can see it; prefer --ask-password or CLICKHOUSE_PASSWORD
    #[arg(long, allow_hyphen_values = true)]
    pub password: Option<String>,
    /// Read the password from this file, such as a mounted secret
    #[arg(long, value_name = "FILE", conflicts_with_all = ["password", "ask_password"])]
    pub password_file: Option<PathBuf>,
    /// Prompt for the password
    #[arg(long, conflicts_with = "password")]
    pub ask_password: bool,
    /// The name in system.clusters [default: the largest that holds the node]
    #[arg(long)]
    pub cluster: Option<String>,
    /// A profile of the config file, or a connection of clickhouse-client's
    #[arg(long)]
    pub profile: Option<String>,
    /// [default: chtriage/config.toml in the XDG config folder]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Trust this PEM authority beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// A PEM client certificate
    #[arg(long, value_name = "FILE")]
    pub client_cert: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, value_name = "FILE")]
    pub client_key: Option<PathBuf>,
    /// Bounds one read [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    pub timeout: Option<Duration>,
    /// How long without progress makes a wait a fault [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub stuck_after: Option<Duration>,
    /// How often each node is read [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    pub refresh: Option<Duration>,
    /// Write what is seen and done to this file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Log what chtriage does to this file
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// A simulated incident, in place of a server
    #[arg(long, value_name = "SCENARIO", conflicts_with_all = ["urls", "profile", "replay"])]
    pub demo: Option<String>,
    /// A recording, in place of a server
    #[arg(long, value_name = "FILE|FOLDER", conflicts_with_all = ["urls", "profile", "record"])]
    pub replay: Option<PathBuf>,
    /// Set by `demo --before-fault`.
    #[arg(skip)]
    pub before_fault: bool,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Changes")]
pub struct AuthorityArgs {
    /// Without this, nothing is ever changed
    #[arg(long)]
    pub allow_actions: bool,
    /// [default: chtriage/journal.jsonl in the XDG state folder]
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,
    /// Bounds a sync [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    pub wait: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Changes")]
pub struct ChangeArgs {
    #[command(flatten)]
    pub authority: AuthorityArgs,
    /// Stands for the typed confirmation
    #[arg(long)]
    pub yes: bool,
    /// Print the plan, and stop
    #[arg(long)]
    pub dry_run: bool,
    /// Override a check that predicts a hang or warns of harm
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Display")]
pub struct AppearanceArgs {
    /// dark, light, high-contrast, colour-blind-safe, terminal, or a file of your own
    #[arg(long, value_name = "NAME|FILE")]
    pub theme: Option<String>,
    /// Draw with ASCII characters only
    #[arg(long)]
    pub ascii: bool,
    /// Leave the mouse to the terminal, for selecting text
    #[arg(long)]
    pub no_mouse: bool,
}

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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}
