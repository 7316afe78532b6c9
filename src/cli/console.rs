//! Opening the console.

use std::{io::IsTerminal, process::ExitCode};

use color_eyre::eyre::{Report, Result, bail};

use super::{
    flags::{AppearanceArgs, AuthorityArgs, ConnectionArgs},
    open,
    open::Live,
    output::complain,
    scenario::scenario,
    signals::Signals,
};
use crate::{
    config::Config,
    recording::{Player, Position},
    ui,
    ui::{Appearance, Context, Session},
};

pub async fn open(
    connection: &ConnectionArgs,
    authority: &AuthorityArgs,
    appearance: &AppearanceArgs,
) -> Result<ExitCode> {
    open_at(None, connection, authority, appearance).await
}

/// `at` is where a recording opens.
pub async fn open_at(
    at: Option<Position>,
    connection: &ConnectionArgs,
    authority: &AuthorityArgs,
    appearance: &AppearanceArgs,
) -> Result<ExitCode> {
    let config = Config::load(connection.config.as_deref())?;
    let appearance = appearance_of(appearance, &config)?;
    let recording = open::recording(connection)?;
    let at = at.zip(recording.as_ref()).map(|(at, (recording, _))| at.within(recording));
    let at = at.transpose().map_err(Report::msg)?;
    connection.demo.as_deref().map(scenario).transpose()?;
    need_terminal(&match (&connection.demo, &connection.replay) {
        (Some(scenario), _) => format!("chtriage check --demo {scenario}"),
        (_, Some(file)) => format!("chtriage check --replay {}", file.display()),
        _ => "chtriage check".into(),
    })?;
    let Some((recording, stuck_after)) = recording else {
        let live = open::live(connection, &config, authority).await?;
        return show(live, appearance, Signals::catch()?.next()).await;
    };
    let (player, snapshots) = Player::start(recording, stuck_after, at);
    let session = Session {
        snapshots,
        gate: None,
        recorder: None,
        context: Context { playback: Some(player), ..Context::default() },
    };
    ui::run(session, appearance, Signals::catch()?.next()).await?;
    Ok(ExitCode::SUCCESS)
}

pub async fn show(
    live: Live,
    appearance: Appearance,
    stop: impl Future<Output = ()>,
) -> Result<ExitCode> {
    if let Some(why) = &live.unreachable {
        bail!("{why}");
    }
    let (snapshots, gate) = (live.gate.watch().snapshots(), Some(live.gate.clone()));
    let session = Session {
        snapshots,
        gate,
        recorder: live.recorder.as_ref(),
        context: Context {
            permission: Some(live.gate.permission()),
            flags_to_act: live.flags_to_act.clone(),
            playback: live.playback.clone(),
            demo: live.demo,
        },
    };
    let last_run = ui::run(session, appearance, stop).await;
    live.close();
    if let Some(run) = last_run?.filter(|run| run.leftovers().next().is_some()) {
        complain(&crate::report::runs::left_changed(&run).plain());
    }
    Ok(ExitCode::SUCCESS)
}

pub fn appearance_of(args: &AppearanceArgs, config: &Config) -> Result<Appearance> {
    let theme = args.theme.as_deref().or(config.theme.as_deref());
    let mut appearance = Appearance::for_terminal(theme, args.ascii || config.ascii)?;
    appearance.uses_mouse = !(args.no_mouse || config.no_mouse);
    Ok(appearance)
}

pub fn need_terminal(instead: &str) -> Result<()> {
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        bail!("the console needs a terminal. Without one, run `{instead}`");
    }
    Ok(())
}
