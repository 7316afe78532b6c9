//! Staged incidents: their list, and those on a throwaway cluster of real servers.

use std::{path::PathBuf, process::ExitCode, sync::Arc, time::Duration};

use color_eyre::eyre::{Report, Result, bail, eyre};
use strum::{EnumMessage, IntoEnumIterator};

use super::{
    console,
    flags::{AppearanceArgs, ConnectionArgs},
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
    ui::Demo,
};

/// How long an audience sees the healthy cluster.
const CALM: Duration = Duration::from_secs(6);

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
    is_before_fault: bool,
    record: Option<PathBuf>,
    appearance: &AppearanceArgs,
) -> Result<ExitCode> {
    let incident = match name.filter(|&name| name != Scenario::Both.to_string()) {
        None => Some(Incident::MergeFreezeDeadlock),
        Some(name) => name.parse().map(Some).or_else(|_| scenario(name).map(|_| None))?,
    };
    let appearance = console::appearance_of(appearance, &Config::load(None)?)?;
    crate::sandbox::find_binary()
        .map_err(|missing| eyre!("{missing}. `chtriage demo` without --real needs none"))?;
    console::need_terminal("chtriage check --demo SCENARIO")?;
    let mut signals = Signals::catch()?;
    complain("Starting a throwaway cluster on loopback…");
    let prepare = async {
        let (mut sandbox, incident) = start(incident).await?;
        if !is_before_fault {
            stage(&mut sandbox, incident).await?;
        }
        Ok::<_, Report>((sandbox, incident))
    };
    let (mut sandbox, incident) = tokio::select! {
        prepared = prepare => prepared?,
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
    let mut live = subject.watch(
        &ConnectionArgs { record, ..ConnectionArgs::default() },
        &super::flags::AuthorityArgs::default(),
    )?;
    live.demo = Some(Demo {
        is_before_fault: is_before_fault && incident != Incident::Healthy,
        is_simulated: false,
    });
    let (watch, mut failure) = (live.gate.watch().clone(), None);
    let form_fault = async {
        if is_before_fault {
            watch.until_all_read().await;
            tokio::time::sleep(CALM).await;
            failure = stage(&mut sandbox, incident).await.err();
        }
        if failure.is_none() {
            std::future::pending().await
        }
    };
    let stop = async {
        tokio::select! {
            () = signals.next() => {}
            () = form_fault => {}
        }
    };
    let code = console::show(live, appearance, stop).await?;
    failure.map_or(Ok(code), Err)
}

/// `None` stands for the export scenarios.
async fn start(incident: Option<Incident>) -> Result<(Sandbox, Incident)> {
    let layout = incident.map_or_else(|| Layout::new(1, 1), Incident::layout);
    let sandbox = Sandbox::start(&layout).await?;
    let Some(incident) = incident else {
        let has_exports = sandbox.servers[0].sql("EXISTS TABLE system.exports").await? == "1";
        let lack = if has_exports {
            "the sandbox has no Iceberg store to export to"
        } else {
            "this ClickHouse binary lacks EXPORT PARTITION, a feature of Altinity Antalya"
        };
        bail!("{lack}. Run the scenario without --real");
    };
    Ok((sandbox, incident))
}

async fn stage(sandbox: &mut Sandbox, incident: Incident) -> Result<()> {
    if incident == Incident::MergeFreezeDeadlock {
        sandbox.hang_migration_on_cluster(&incident.table()).await.map(drop)
    } else {
        incident.stage(sandbox).await.map(drop)
    }
}
