//! The flags that several commands share.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};

use crate::{
    config::{duration, positive_duration},
    repairs::CopyWhen,
};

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
    /// When to keep a table as it is, by hard links, before it is changed
    #[arg(long, value_name = "WHEN", value_enum, default_value_t)]
    pub safety_copy: CopyWhen,
    /// Bounds a sync, and any other long step [default: 2m]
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
    /// Go ahead in spite of the dangers that the plan lists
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}
