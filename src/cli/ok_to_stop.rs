//! `ok-to-stop`: whether some nodes can be stopped together.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use color_eyre::eyre::{Result, ensure};
use tokio::time::{Instant, sleep};

use super::{
    flags::{ConnectionArgs, PlainFormat},
    open,
    output::say,
};
use crate::{
    config::duration,
    diagnosis::Snapshot,
    foresight::{Concern, outlook, stopping::Stopping},
    model::NodeId,
    report::foresight,
    watch::Watch,
};

const PAUSE: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct OkToStopArgs {
    /// As `chtriage check` prints them
    #[arg(value_name = "NODE_ID", required = true)]
    nodes: Vec<String>,
    /// How long the parts that only these nodes have may take to reach a peer
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
    wait: Duration,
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
    let concerns = judge(watch, &seen, &nodes, args.wait).await;
    live.close();
    say(&match args.format {
        PlainFormat::Text => foresight::stopping(&nodes, &concerns).plain(),
        PlainFormat::Json => foresight::stopping_json(&nodes, &concerns),
    })?;
    Ok(outlook(&concerns).exit_code().into())
}

async fn judge(watch: &Watch, seen: &Snapshot, nodes: &[NodeId], wait: Duration) -> Vec<Concern> {
    let (began, mut handover) = (Instant::now(), Stopping { snapshot: seen, nodes }.handover());
    let mut has_waited = false;
    loop {
        watch.read_where_up(handover.wanted_of_givers()).await;
        handover.look(&watch.read_where_up(handover.wanted_of_takers()).await);
        if !handover.is_under_way() || began.elapsed() >= wait {
            break;
        }
        sleep(PAUSE).await;
        has_waited = true;
    }
    let later = if has_waited { Some(watch.examine_all().await) } else { None };
    let stopping = Stopping { snapshot: later.as_ref().unwrap_or(seen), nodes };
    let wanted = [stopping.wanted_of_quorums(), stopping.wanted_of_stops()].concat();
    let snapshot = watch.judge(watch.read_where_up(wanted).await).await;
    Stopping { snapshot: &snapshot, nodes }.concerns_after(&handover)
}
