//! `preflight`: what a migration will do, without running any of it on the cluster.

use std::{
    io::{IsTerminal, stdin},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Args, ValueEnum};
use color_eyre::eyre::{Result, bail, ensure};
use tokio::sync::watch;

use super::{
    flags::ConnectionArgs,
    open,
    output::{complain, say},
    signals::Signals,
};
use crate::{
    config::{duration, positive_duration},
    foresight::{
        Outlook, preflight,
        preflight::{Line, Prediction},
    },
    history::History,
    migrations::{Account, Migrations, Variable, Whereabouts},
    model::{NodeId, TableName},
    questions,
    rehearsal::{Blueprint, Rehearsal},
    report::{foresight, github},
    sandbox::find_binary,
    sql::parse_table_name,
};

const PROGRESS_EVERY: Duration = Duration::from_secs(3);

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
    /// Run the statements on a throwaway cluster, from $CLICKHOUSE_BIN or `clickhouse` on PATH
    #[arg(long, conflicts_with_all = ["demo", "replay"])]
    rehearse: bool,
    /// Bounds the rehearsal
    #[arg(long, value_name = "DURATION", value_parser = positive_duration, default_value = "10m", requires = "rehearse")]
    wait: Duration,
    /// Use no server: find mistakes of order and form, and rehearse from nothing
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
    if args.rehearse {
        find_binary()?;
    }
    let (lines, mut predictions, account) = if args.offline {
        offline(&args, migrations).await?
    } else {
        online(&args, migrations).await?
    };
    for (line, prediction) in lines.iter().zip(&mut predictions) {
        if line.accepts_risk {
            prediction.accept_risks();
        }
    }
    let of_files = account.remarks.iter().map(|remark| remark.concern.outlook);
    let overall = Outlook::worst(predictions.iter().filter_map(|one| one.outlook).chain(of_files));
    say(&match args.format {
        Format::Text => foresight::preflight(&predictions, &account, overall).plain(),
        Format::Json => foresight::preflight_json(&predictions, &account, overall),
        Format::Github => github::preflight(&predictions, &account, overall),
    })?;
    Ok(overall.exit_code().into())
}

type Judged = (Vec<Line>, Vec<Prediction>, Account);

async fn offline(args: &PreflightArgs, migrations: Migrations) -> Result<Judged> {
    let (pieces, mut account) = migrations.pending(None, args.all, &args.variables)?;
    let lines = preflight::read(&pieces, &args.database);
    let mut predictions = preflight::offline(&lines);
    account.doubt_unfilled(&lines, &mut predictions);
    if args.rehearse && !lines.is_empty() {
        let blueprint = Blueprint::made_up(&lines, &args.database);
        rehearse(args, &blueprint, &lines, &mut predictions, &mut account).await?;
    }
    Ok((lines, predictions, account))
}

async fn online(args: &PreflightArgs, migrations: Migrations) -> Result<Judged> {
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
    let (pieces, mut account) = migrations.pending(Some(&ledgers), args.all, &args.variables)?;
    let lines = preflight::read(&pieces, &args.database);

    let snapshot =
        watch.judge(watch.read_where_up(preflight::wanted(&lines, &seen.history)).await).await;
    let mut predictions = preflight::online(&lines, &snapshot, entry.as_ref());
    account.doubt_unfilled(&lines, &mut predictions);
    account.notes.extend(preflight::note_on_missing_logs(&snapshot.history));

    let mut up = snapshot.history.nodes().filter(|node| node.is_up());
    let node = up.find(|node| entry.as_ref().is_none_or(|entry| *entry == node.id));
    let node = node.or_else(|| snapshot.history.nodes().find(|node| node.is_up()));
    let mut blueprint = None;
    if let (Some(queries), Some(node), false) = (watch.queries(), node, lines.is_empty()) {
        questions::ask(queries, &node.id, &lines, &mut predictions).await;
        if args.rehearse {
            blueprint = Some(Blueprint::surveyed(queries, node, &snapshot.history, &lines).await?);
        }
    }
    live.close();
    if let Some(blueprint) = blueprint {
        rehearse(args, &blueprint, &lines, &mut predictions, &mut account).await?;
    }
    Ok((lines, predictions, account))
}

/// However it ends, the rehearsal is dropped, and its cluster with it.
async fn rehearse(
    args: &PreflightArgs,
    blueprint: &Blueprint,
    lines: &[Line],
    predictions: &mut [Prediction],
    account: &mut Account,
) -> Result<()> {
    let mut signals = Signals::catch()?;
    let (progress, mut step) = watch::channel(String::new());
    let tell_progress = async {
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            if step.has_changed().unwrap_or(false) {
                complain(&format!("chtriage: {}…", *step.borrow_and_update()));
            }
        }
    };
    let rehearsal = Rehearsal { blueprint, lines, limit: args.wait, progress };
    tokio::select! {
        ended = rehearsal.run(predictions, account) => ended,
        () = signals.next() => bail!("interrupted; the rehearsal's cluster is removed"),
        never = tell_progress => never,
    }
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
