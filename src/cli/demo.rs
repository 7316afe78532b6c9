//! Staged incidents: their list, and those on a throwaway cluster of real servers.

use std::{path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use color_eyre::eyre::{Result, bail};
use strum::{EnumMessage, IntoEnumIterator};

use super::{
    args::{AppearanceArgs, ConnectionArgs},
    console,
    open::Subject,
    output::complain,
    scenario::scenario,
    signals::Signals,
};
use crate::{
    clickhouse::{ClickHouse, Connection},
    config::Config,
    diagnosis::DEFAULT_STUCK_AFTER,
    sandbox::{Incident, Layout, Sandbox},
    simulator::Scenario,
};

pub fn list() -> String {
    let line = |name: String, about: Option<&str>| Some(format!("  {name:30}{}\n", about?.trim()));
    let simulated: String = Scenario::iter()
        .filter_map(|scenario| line(scenario.to_string(), scenario.get_documentation()))
        .collect();
    let real: String = Incident::iter()
        .filter_map(|incident| line(incident.to_string(), incident.get_documentation()))
        .collect();
    format!(
        "Simulated; all but the exports can also be staged with --real:\n{simulated}\nOnly with --real:\n{real}"
    )
}

pub async fn real(
    name: Option<&str>,
    record: Option<PathBuf>,
    appearance: &AppearanceArgs,
) -> Result<ExitCode> {
    let incident = match name.filter(|&name| name != Scenario::Both.to_string()) {
        None => Some(Incident::MergeFreezeDeadlock),
        Some(name) => name.parse().map(Some).or_else(|_| scenario(name).map(|_| None))?,
    };
    let appearance = console::appearance_of(appearance, &Config::load(None)?)?;
    crate::sandbox::find_binary()?;
    console::need_terminal("chtriage check --demo SCENARIO")?;
    let mut signals = Signals::catch()?;
    complain("Starting a throwaway cluster on loopback…");
    let sandbox = tokio::select! {
        sandbox = stage(incident) => sandbox?,
        () = signals.next() => bail!("interrupted; the cluster is removed"),
    };
    // Incidents spare the second server, where there is one.
    let entry = sandbox.servers.get(1).unwrap_or(&sandbox.servers[0]);
    // No variable or file of the user's has a say in where this connects.
    let connection = Connection {
        urls: vec![entry.url().parse()?],
        user: "default".into(),
        password: None,
        cluster: None,
        tls: Default::default(),
        timeout: Duration::from_secs(5),
    };
    let cluster = Arc::new(ClickHouse::connect(&connection).await?);
    let subject = Subject::throwaway(cluster.clone(), cluster.writer(), DEFAULT_STUCK_AFTER);
    console::show(
        subject.watch(&ConnectionArgs { record, ..ConnectionArgs::default() }, None)?,
        appearance,
        &mut signals,
    )
    .await
}

/// `None` stands for the export scenarios.
async fn stage(incident: Option<Incident>) -> Result<Sandbox> {
    let layout = incident.map_or_else(|| Layout::new(1, 1), Incident::layout);
    let mut sandbox = Sandbox::start(&layout).await?;
    let Some(incident) = incident else {
        let has_exports = sandbox.servers[0].sql("EXISTS TABLE system.exports").await? == "1";
        let lack = if has_exports {
            "the sandbox has no Iceberg store to export to"
        } else {
            "this ClickHouse binary lacks EXPORT PARTITION, a feature of Altinity Antalya"
        };
        bail!("{lack}. Run the scenario without --real");
    };
    if incident == Incident::MergeFreezeDeadlock {
        sandbox.hang_migration_on_cluster(&incident.table()).await?;
    } else {
        incident.stage(&mut sandbox).await?;
    }
    Ok(sandbox)
}
