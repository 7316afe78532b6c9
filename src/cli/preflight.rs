//! `preflight`: what a migration will do, without running any of it.

use std::{
    io::{IsTerminal, stdin},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Args, ValueEnum};
use color_eyre::eyre::{Result, ensure};

use super::{flags::ConnectionArgs, open, output::say};
use crate::{
    config::duration,
    foresight::{Outlook, preflight, preflight::Prediction},
    history::History,
    migrations::{Account, Migrations, Variable, Whereabouts},
    model::{NodeId, TableName},
    report::{foresight, github},
    sql::parse_table_name,
};

#[derive(Args)]
pub struct PreflightArgs {
    /// Files in the order in which they run, or a runner's folder; `-` or none for standard input
    #[arg(value_name = "FILE|FOLDER")]
    files: Vec<PathBuf>,
    /// Statements to judge, after those of any file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sql: Option<String>,
    /// Where unqualified tables are
    #[arg(long, value_name = "NAME", default_value = "default")]
    database: String,
    /// Fills ${NAME}, {{ NAME }} and their kin; repeatable
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<Variable>,
    /// Also judge the files that the runner's ledger has as applied
    #[arg(long)]
    all: bool,
    /// The runner's ledger, if it is not in --database under its usual name
    #[arg(long, value_name = "DATABASE.TABLE", value_parser = table_name, conflicts_with = "offline")]
    ledger: Option<TableName>,
    /// Use no server, and find only mistakes of order and form
    #[arg(long, conflicts_with_all = ["urls", "demo", "replay", "profile"])]
    offline: bool,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// How long to watch before judging
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2s")]
    observe: Duration,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// Annotations of GitHub Actions
    Github,
}

pub async fn run(args: PreflightArgs) -> Result<ExitCode> {
    let migrations = migrations(&args)?;
    let (mut predictions, account) =
        if args.offline { offline(&args, migrations)? } else { online(&args, migrations).await? };
    account.doubt_unfilled(&mut predictions);
    let of_files = account.remarks.iter().map(|remark| remark.concern.outlook);
    let overall = Outlook::worst(predictions.iter().filter_map(|one| one.outlook).chain(of_files));
    say(&match args.format {
        Format::Text => foresight::preflight(&predictions, &account, overall).plain(),
        Format::Json => foresight::preflight_json(&predictions, &account, overall),
        Format::Github => github::preflight(&predictions, &account, overall),
    })?;
    Ok(overall.exit_code().into())
}

fn offline(args: &PreflightArgs, migrations: Migrations) -> Result<(Vec<Prediction>, Account)> {
    let (pieces, account) = migrations.pending(None, args.all, &args.variables)?;
    Ok((preflight::offline(&preflight::read(&pieces, &args.database)), account))
}

async fn online(
    args: &PreflightArgs,
    migrations: Migrations,
) -> Result<(Vec<Prediction>, Account)> {
    let live = open::present(&args.connection).await?;
    let watch = live.gate.watch();
    let seen = watch.observe(args.observe).await;
    ensure!(seen.diagnosis.sees_a_node, "no node can be read; --offline needs none");
    let entry = entry(args, &seen.history);

    let whereabouts = Whereabouts {
        runners: migrations.runners(),
        database: &args.database,
        named: args.ledger.clone(),
    };
    let ledgers = whereabouts
        .read(&watch.read_where_up(whereabouts.wanted(&seen.history)).await, entry.as_ref());
    let (pieces, account) = migrations.pending(Some(&ledgers), args.all, &args.variables)?;
    let lines = preflight::read(&pieces, &args.database);

    let snapshot =
        watch.judge(watch.read_where_up(preflight::wanted(&lines, &seen.history)).await).await;
    live.close();
    Ok((preflight::online(&lines, &snapshot, entry.as_ref()), account))
}

/// The node that the migration is sent to, if `--url` names one.
fn entry(args: &PreflightArgs, history: &History) -> Option<NodeId> {
    let [url] = &args.connection.urls[..] else { return None };
    let address = url.rsplit(['@', '/']).find(|piece| !piece.is_empty())?;
    open::node_called(address, history).ok()
}

fn migrations(args: &PreflightArgs) -> Result<Migrations> {
    if args.files.is_empty() && args.sql.is_none() {
        ensure!(
            !stdin().is_terminal(),
            "there is nothing to judge: name a file or a folder, use --sql, or pipe statements in"
        );
        return Migrations::read(&["-".into()]);
    }
    let mut migrations = Migrations::read(&args.files)?;
    if let Some(sql) = &args.sql {
        migrations.add_text("--sql", sql);
    }
    Ok(migrations)
}

fn table_name(text: &str) -> Result<TableName, &'static str> {
    parse_table_name(text).ok_or("write DATABASE.TABLE")
}
