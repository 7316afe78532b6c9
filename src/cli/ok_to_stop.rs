//! `ok-to-stop`: whether some nodes can be stopped together.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use color_eyre::eyre::{Result, ensure};

use super::{
    flags::{ConnectionArgs, PlainFormat},
    open,
    output::say,
};
use crate::{
    foresight::{outlook, stopping::Stopping},
    report::foresight,
};

#[derive(Args)]
pub struct OkToStopArgs {
    /// As `chtriage check` prints them
    #[arg(value_name = "NODE_ID", required = true)]
    nodes: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub async fn run(args: OkToStopArgs) -> Result<ExitCode> {
    let live = open::present(&args.connection).await?;
    let watch = live.gate.watch();
    let seen = watch.observe(Duration::ZERO).await;
    ensure!(
        seen.diagnosis.sees_a_node,
        "no node can be read, so it is not known what a stop would do"
    );
    let nodes = args
        .nodes
        .iter()
        .map(|name| open::node_called(name, &seen.history))
        .collect::<Result<Vec<_>>>()?;
    let stopping = Stopping { snapshot: &seen, nodes: &nodes };
    let (own, of_peers): (Vec<_>, Vec<_>) = stopping.wanted_of_tables().unzip();
    watch.read_where_up([stopping.wanted_of_quorums(), own.concat()].concat()).await;
    let snapshot = watch.judge(watch.read_where_up(of_peers.concat()).await).await;
    live.close();
    let concerns = Stopping { snapshot: &snapshot, nodes: &nodes }.concerns();
    say(&match args.format {
        PlainFormat::Text => foresight::stopping(&nodes, &concerns).plain(),
        PlainFormat::Json => foresight::stopping_json(&nodes, &concerns),
    })?;
    Ok(outlook(&concerns).exit_code().into())
}
