//! `fix` and `act`: the gate, driven from the command line.

use std::{io::IsTerminal, process::ExitCode, time::Duration};

use color_eyre::eyre::{Result, bail};
use tokio::sync::watch;

use super::{
    flags::{ChangeArgs, ConnectionArgs},
    open,
    output::{complain, say},
    signals::Signals,
};
use crate::{
    actions::{Aftermath, Confirmed, Gate, Halt, Permission, Plan, Request, Supervision},
    config::Config,
    history::History,
    model::{RunState, text::printable},
    report::runs,
};

/// `request` is made once the cluster has been read, since a target is looked up by its name.
pub async fn run(
    request: impl FnOnce(&History) -> Result<Request, String>,
    observe: Duration,
    connection: &ConnectionArgs,
    change: &ChangeArgs,
) -> Result<ExitCode> {
    if connection.replay.is_some() {
        bail!("a recording cannot be acted on; `chtriage check --replay FILE` judges it");
    }
    let live =
        open::live(connection, &Config::load(connection.config.as_deref())?, &change.authority)
            .await?;
    if let Some(why) = &live.unreachable {
        bail!("{why}");
    }
    let snapshot = live.gate.watch().observe(observe).await;
    let outcome = match request(&snapshot.history) {
        Ok(request) => pass(&live.gate, &request, change).await,
        Err(why) => Err(Halt::Refused(why)),
    };
    live.close();
    match outcome {
        Ok(code) => return Ok(code),
        Err(Halt::Changed(plan)) => {
            show(&plan);
            complain(
                "chtriage: the cluster changed after the first plan was shown, so nothing was sent. Run this again",
            );
        }
        Err(halt) => complain(&format!("chtriage: nothing was sent. {halt}")),
    }
    Ok(ExitCode::FAILURE)
}

async fn pass(gate: &Gate, request: &Request, change: &ChangeArgs) -> Result<ExitCode, Halt> {
    let plan = gate.plan(request).await?;
    show(&plan);
    // A dry run ends as the real one would at the gate, so that a script can ask first.
    plan.admit(change.force)?;
    if change.dry_run {
        print("\nThis was a dry run: nothing was sent.\n");
        return Ok(ExitCode::SUCCESS);
    }
    if let Permission::Denied(why) = gate.permission() {
        return Err(Halt::Refused(why));
    }
    let confirmed = if change.yes { plan.confirm_by_flag() } else { confirm(&plan)? };
    let mut signals = Signals::catch()
        .map_err(|error| Halt::Refused(format!("Signals cannot be caught: {error}")))?;
    let (stop, interrupt) = watch::channel(false);
    let listener = tokio::spawn(async move {
        signals.next().await;
        complain("chtriage: interrupted; stopping, and taking back what can be");
        stop.send_replace(true);
    });
    print("\n");
    let report = Box::new(|progress| print(&runs::progress(&progress).plain()));
    let ended = gate.run(confirmed.forced(change.force), Supervision { report, interrupt }).await;
    listener.abort();
    let ended = ended?;
    let (run, (role, verdict)) = (&ended.run, runs::aftermath(&ended.aftermath));
    print(&format!("\n{}", runs::run_end(&ended).line(role, verdict).plain()));
    // The recording should end with the run, and with the cluster as the run left it.
    let mut snapshots = gate.watch().snapshots();
    let is_recorded = snapshots.wait_for(|snapshot| snapshot.history.runs.contains(run));
    let _ = tokio::time::timeout(Duration::from_secs(1), is_recorded).await;
    let still_stands = matches!(
        (request, &ended.aftermath),
        (Request::Fix { .. }, Aftermath::StillThere(_)) | (_, Aftermath::Harmed(_))
    );
    Ok(if run.state == RunState::Succeeded && !still_stands {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn show(plan: &Plan) {
    print(&format!(
        "Plan: {} on {}\n{}",
        plan.remedy.name,
        printable(&plan.remedy.target),
        runs::plan(plan).plain()
    ));
}

fn confirm(plan: &Plan) -> Result<Confirmed, Halt> {
    if !std::io::stdin().is_terminal() {
        return Err(Halt::Refused(
            "There is no terminal to confirm on. In a script, add --yes.".into(),
        ));
    }
    print(&format!("\nType {} to go ahead: ", plan.confirmation()));
    let mut typed = String::new();
    let _ = std::io::stdin().read_line(&mut typed);
    plan.confirm(&typed).ok_or_else(|| Halt::Refused("That was not the confirmation.".into()))
}

/// A terminal that has gone away must not stop a run halfway.
fn print(text: &str) {
    let _ = say(text);
}
