//! `preflight`: what a migration will do, without running any of it.

use std::{
    fs::File,
    io::{IsTerminal, Read, stdin},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::Args;
use color_eyre::eyre::{Result, WrapErr, ensure};

use super::{
    flags::{ConnectionArgs, PlainFormat},
    open,
    output::say,
};
use crate::{
    config::duration,
    foresight::{
        Outlook, preflight,
        preflight::{Line, Prediction},
    },
    report::foresight,
};

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Args)]
pub struct PreflightArgs {
    /// In the order in which they run; `-` or none for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Statements to judge, after those of any file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sql: Option<String>,
    /// Where unqualified tables are
    #[arg(long, value_name = "NAME", default_value = "default")]
    database: String,
    /// Use no server, and find only mistakes of order and form
    #[arg(long, conflicts_with_all = ["urls", "demo", "replay", "profile"])]
    offline: bool,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    /// How long to watch before judging
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2s")]
    observe: Duration,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub async fn run(args: PreflightArgs) -> Result<ExitCode> {
    let lines = preflight::read(&texts(&args)?, &args.database);
    let predictions =
        if args.offline { preflight::offline(&lines) } else { online(&args, &lines).await? };
    let overall = Outlook::worst(predictions.iter().filter_map(|prediction| prediction.outlook));
    say(&match args.format {
        PlainFormat::Text => foresight::preflight(&predictions, overall).plain(),
        PlainFormat::Json => foresight::preflight_json(&predictions, overall),
    })?;
    Ok(overall.exit_code().into())
}

async fn online(args: &PreflightArgs, lines: &[Line]) -> Result<Vec<Prediction>> {
    let live = open::present(&args.connection).await?;
    let watch = live.gate.watch();
    let seen = watch.observe(args.observe).await;
    ensure!(seen.diagnosis.sees_a_node, "no node can be read; --offline needs none");
    let snapshot =
        watch.judge(watch.read_where_up(preflight::wanted(lines, &seen.history)).await).await;
    let entry = match &args.connection.urls[..] {
        [url] => url
            .rsplit(['@', '/'])
            .find(|piece| !piece.is_empty())
            .and_then(|address| open::node_called(address, &snapshot.history).ok()),
        _ => None,
    };
    live.close();
    Ok(preflight::online(lines, &snapshot, entry.as_ref()))
}

fn texts(args: &PreflightArgs) -> Result<Vec<(String, String)>> {
    let mut texts = args.files.iter().map(|path| text_of(path)).collect::<Result<Vec<_>>>()?;
    texts.extend(args.sql.clone().map(|sql| ("--sql".into(), sql)));
    if texts.is_empty() {
        ensure!(
            !stdin().is_terminal(),
            "there is nothing to judge: name a file, use --sql, or pipe statements in"
        );
        texts.push(text_of(Path::new("-"))?);
    }
    Ok(texts)
}

fn text_of(path: &Path) -> Result<(String, String)> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "stdin".into() } else { path.display().to_string() };
    let mut bytes = Vec::new();
    let read = match is_stdin {
        true => stdin().take(LARGEST_FILE + 1).read_to_end(&mut bytes),
        false => {
            File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        }
    };
    read.wrap_err_with(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= LARGEST_FILE,
        "{name} is over the limit of {} MiB; leave out its data",
        LARGEST_FILE >> 20
    );
    ensure!(!bytes.contains(&0), "{name} is not text, or is in UTF-16; save it as UTF-8");
    Ok((name, String::from_utf8_lossy(&bytes).into()))
}
