//! `fix` and `act`: the gate, driven from the command line.

use std::{io::IsTerminal, process::ExitCode, time::Duration};

use color_eyre::eyre::{Result, bail};
use tokio::sync::watch;

use super::{
    args::{ChangeArgs, ConnectionArgs},
    complain, open, say,
    signals::Signals,
};
use crate::{
    actions::{Gate, Halt, Permission, Plan, Request, Supervision},
    config::Config,
    model::{RunState, text::printable},
    report::topics,
};

pub async fn run(
    request: &Request,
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
    live.gate.watch.observe(observe).await;
    let outcome = pass(&live.gate, request, change).await;
    live.close();
    match outcome {
        Ok(RunState::Succeeded) => return Ok(ExitCode::SUCCESS),
        Ok(_) => complain("chtriage: it did not succeed; the steps above say where"),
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

async fn pass(gate: &Gate, request: &Request, change: &ChangeArgs) -> Result<RunState, Halt> {
    let plan = gate.plan(request).await?;
    show(&plan);
    // A dry run ends as the real one would at the gate, so that a script can ask first.
    plan.admit(change.force)?;
    if change.dry_run {
        print("\nThis was a dry run: nothing was sent.\n");
        return Ok(RunState::Succeeded);
    }
    if let Permission::Denied(why) = &gate.permission {
        return Err(Halt::Refused(why.clone()));
    }
    if !change.yes {
        confirm(&plan)?;
    }
    let mut signals = Signals::catch()
        .map_err(|error| Halt::Refused(format!("Signals cannot be caught: {error}")))?;
    let (stop, interrupt) = watch::channel(false);
    let listener = tokio::spawn(async move {
        signals.next().await;
        complain("chtriage: interrupted; taking back what was changed");
        stop.send_replace(true);
    });
    print("\n");
    let report = Box::new(|progress| print(&topics::progress(&progress).plain()));
    let run = gate.run(&plan, Supervision { force: change.force, report, interrupt }).await;
    listener.abort();
    let run = run?;
    print(&format!("\nRun {} {}.\n{}", run.id, run.state, topics::aftermath(&run).plain()));
    // The recording should end with the run, and with the cluster as the run left it.
    let mut snapshots = gate.watch.snapshots();
    let is_recorded = snapshots.wait_for(|snapshot| snapshot.history.runs.contains(&run));
    let _ = tokio::time::timeout(Duration::from_secs(1), is_recorded).await;
    Ok(run.state)
}

fn show(plan: &Plan) {
    print(&format!(
        "Plan: {} on {}\n{}",
        plan.remedy.name,
        printable(&plan.remedy.target),
        topics::plan(plan).plain()
    ));
}

fn confirm(plan: &Plan) -> Result<(), Halt> {
    if !std::io::stdin().is_terminal() {
        return Err(Halt::Refused(
            "There is no terminal to confirm on. In a script, add --yes.".into(),
        ));
    }
    print(&format!("\nType {} to go ahead: ", plan.confirmation()));
    let mut typed = String::new();
    let _ = std::io::stdin().read_line(&mut typed);
    if plan.is_confirmed_by(&typed) {
        Ok(())
    } else {
        Err(Halt::Refused("That was not the confirmation.".into()))
    }
}

/// A terminal that has gone away must not stop a run halfway.
fn print(text: &str) {
    let _ = say(text);
}
