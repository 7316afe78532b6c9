//! From the connection flags to something that can be watched.

use std::{
    fs::File,
    io::{IsTerminal, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use color_eyre::eyre::{Result, WrapErr, ensure};
use secrecy::SecretString;

use super::{
    flags::{AuthorityArgs, ConnectionArgs},
    output::complain,
    relaunch,
    scenario::scenario,
};
use crate::{
    actions::{Gate, GateOptions, Journal},
    clickhouse::{ClickHouse, Connection, is_login_refused},
    cluster::{Cluster, Writer},
    config,
    config::{Config, Layer, Settings},
    diagnosis::DEFAULT_STUCK_AFTER,
    history::{History, NodeHistory},
    model::{Moment, NodeId, text, text::count},
    playback::Playback,
    recording::{Recorder, Recording},
    simulator::{Scenario, Simulator},
    ui::Demo,
    watch::{Options, Watch},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(120);
const LONGEST_PASSWORD: u64 = 64 << 10;

pub struct Live {
    pub gate: Gate,
    pub playback: Option<Arc<dyn Playback>>,
    pub recorder: Option<Recorder>,
    /// Why no address answered, if none did.
    pub unreachable: Option<String>,
    /// While actions are off: the flags with which another terminal may act.
    pub flags_to_act: Option<Vec<String>>,
    pub demo: Option<Demo>,
}

/// What is to be watched, and on what terms.
pub struct Subject {
    pub cluster: Arc<dyn Cluster>,
    pub journal: Arc<Journal>,
    /// `Err` says why nothing can be changed.
    pub writer: Result<Arc<dyn Writer>, String>,
    pub warnings: Vec<String>,
    pub user: String,
    pub stuck_after: Duration,
}

/// A cluster that can only be looked at.
pub struct Watched {
    pub watch: Watch,
    /// How long one round of reads may take.
    pub round: Duration,
    /// Why no address answered, if none did.
    pub unreachable: Option<String>,
}

pub fn recording(args: &ConnectionArgs) -> Result<Option<(Recording, Duration)>> {
    let Some(path) = &args.replay else { return Ok(None) };
    let recording =
        Recording::open(path).wrap_err_with(|| format!("cannot replay {}", path.display()))?;
    if recording.pieces_left_out > 0 {
        let older = count(recording.pieces_left_out, "older piece");
        complain(&format!(
            "chtriage: warning: too large to open whole, so this leaves out {older}. Each opens alone."
        ));
    }
    Ok(Some((recording, args.stuck_after.unwrap_or(DEFAULT_STUCK_AFTER))))
}

pub async fn live(
    args: &ConnectionArgs,
    config: &Config,
    authority: &AuthorityArgs,
) -> Result<Live> {
    args.log.as_deref().map(super::log::start).transpose()?;
    if let Some(name) = &args.demo {
        let simulator = simulate(name, args)?;
        let subject = Subject::throwaway(
            simulator.clone(),
            simulator.clone(),
            args.stuck_after.unwrap_or(DEFAULT_STUCK_AFTER),
        );
        let demo = Some(Demo {
            is_before_fault: args.before_fault && scenario(name)? != Scenario::Healthy,
            is_simulated: true,
        });
        return Ok(Live { playback: Some(simulator), demo, ..subject.watch(args, authority)? });
    }
    let (cluster, settings, unreachable) = reach(args, config).await?;
    let unreachable = unreachable.map(|why| {
        format!(
            "{why}\nName any one node with --url, or run `chtriage demo`, which needs no server."
        )
    });
    let writer = match (settings.forbid_actions, authority.allow_actions) {
        (true, _) => {
            Err("This profile forbids actions. Copy the SQL, or use another profile.".into())
        }
        (false, false) => Err("Actions are off. To run this, add --allow-actions.".into()),
        (false, true) => Ok(cluster.writer()),
    };
    let flags_to_act =
        (!settings.forbid_actions).then(|| relaunch::flags(args, authority, &settings.connection));
    let journal = Journal::at(authority.journal.clone().unwrap_or_else(config::default_journal));
    let subject = Subject {
        cluster: Arc::new(cluster),
        journal,
        writer,
        warnings: settings.overridden_address.into_iter().collect(),
        user: settings.connection.user,
        stuck_after: settings.stuck_after,
    };
    Ok(Live { unreachable, flags_to_act, ..subject.watch(args, authority)? })
}

/// Like `live`, with no writer and no gate.
pub async fn watch_only(
    args: &ConnectionArgs,
    config: &Config,
    journal: Option<PathBuf>,
    recorder: Option<&Recorder>,
) -> Result<Watched> {
    let refresh = args.refresh.unwrap_or(Options::default().refresh);
    if let Some(name) = &args.demo {
        let stuck_after = args.stuck_after.unwrap_or(DEFAULT_STUCK_AFTER);
        let watch =
            start_watch(simulate(name, args)?, args, stuck_after, &Journal::in_memory(), recorder);
        return Ok(Watched { watch, round: refresh, unreachable: None });
    }
    let (cluster, settings, unreachable) = reach(args, config).await?;
    let journal = Journal::at(journal.unwrap_or_else(config::default_journal));
    let watch = start_watch(Arc::new(cluster), args, settings.stuck_after, &journal, recorder);
    Ok(Watched { watch, round: refresh.saturating_add(settings.connection.timeout), unreachable })
}

pub fn recorder(args: &ConnectionArgs) -> Result<Option<Recorder>> {
    let start = |path: &PathBuf| {
        Recorder::start(path).wrap_err_with(|| format!("cannot record to {}", path.display()))
    };
    args.record.as_ref().map(start).transpose()
}

fn simulate(name: &str, args: &ConnectionArgs) -> Result<Arc<Simulator>> {
    let start = if args.before_fault { Simulator::before_fault } else { Simulator::new };
    Ok(start(scenario(name)?, Moment(chrono::Utc::now().timestamp_millis())))
}

/// The cluster, the settings that led to it, and why no address answered, if none did.
async fn reach(
    args: &ConnectionArgs,
    config: &Config,
) -> Result<(ClickHouse, Settings, Option<String>)> {
    let mut settings = config::resolve(flags(args)?, config, args.profile.as_deref())?;
    for warning in settings.warnings.iter().chain(&settings.overridden_address) {
        complain(&format!("chtriage: warning: {warning}"));
    }
    let cluster = connect(&mut settings.connection).await?;
    let url = settings.connection.urls.first().map_or("", url::Url::as_str);
    let unreachable = cluster.unreachable().map(|error| format!("cannot read {url}: {error}"));
    Ok((cluster, settings, unreachable))
}

fn start_watch(
    cluster: Arc<dyn Cluster>,
    args: &ConnectionArgs,
    stuck_after: Duration,
    journal: &Arc<Journal>,
    recorder: Option<&Recorder>,
) -> Watch {
    // Looking needs no journal. An action finds out for itself that it has none.
    let journal =
        journal.subscribe().inspect_err(|error| complain(&format!("chtriage: {error}"))).ok();
    let refresh = args.refresh.unwrap_or(Options::default().refresh);
    Watch::start(
        cluster,
        Options { refresh, stuck_after, journal, tap: recorder.map(Recorder::tap) },
    )
}

/// The person behind this process, as far as the system tells.
fn account() -> String {
    let variable = |name: &&str| std::env::var(name).ok().filter(|value| !value.is_empty());
    ["SUDO_USER", "USER", "LOGNAME"].iter().find_map(variable).unwrap_or_else(|| {
        let uid = rustix::process::getuid().as_raw().to_string();
        let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
        let own = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid));
        own.and_then(|line| line.split(':').next()).map_or(format!("uid {uid}"), Into::into)
    })
}

impl Subject {
    /// A cluster that is ours to break: actions are on, and stay out of the real journal.
    pub fn throwaway(
        cluster: Arc<dyn Cluster>,
        writer: Arc<dyn Writer>,
        stuck_after: Duration,
    ) -> Self {
        Self {
            cluster,
            journal: Journal::in_memory(),
            writer: Ok(writer),
            warnings: Vec::new(),
            user: "demo".into(),
            stuck_after,
        }
    }

    pub fn watch(self, args: &ConnectionArgs, authority: &AuthorityArgs) -> Result<Live> {
        let Self { cluster, journal, writer, warnings, user, stuck_after } = self;
        let recorder = recorder(args)?;
        let watch = start_watch(cluster, args, stuck_after, &journal, recorder.as_ref());
        let operator = format!("{} as {user}", account());
        let (wait, copies) = (authority.wait.unwrap_or(DEFAULT_WAIT), authority.safety_copy);
        let gate =
            Gate::new(watch, GateOptions { writer, journal, wait, copies, operator, warnings });
        Ok(Live {
            gate,
            playback: None,
            recorder,
            unreachable: None,
            flags_to_act: None,
            demo: None,
        })
    }
}

impl Live {
    pub fn close(mut self) {
        if let Some(failure) = self.recorder.as_mut().and_then(Recorder::finish) {
            complain(&format!("chtriage: the recording stopped early: {failure}"));
        }
    }
}

fn flags(args: &ConnectionArgs) -> Result<Layer> {
    Ok(Layer {
        urls: args.urls.clone(),
        user: args.user.clone(),
        password: if args.ask_password {
            Some(prompt("ClickHouse password: ")?)
        } else if let Some(path) = &args.password_file {
            Some(read_password(path).wrap_err_with(|| {
                format!("cannot use {} as the --password-file", path.display())
            })?)
        } else {
            args.password.clone().map(Into::into)
        },
        storage: None,
        cluster: args.cluster.clone(),
        ca_cert: args.ca_cert.clone(),
        client_cert: args.client_cert.clone(),
        client_key: args.client_key.clone(),
        timeout: args.timeout,
        stuck_after: args.stuck_after,
        forbid_actions: false,
    })
}

/// Asks for a password if the server wants one, none was given, and someone is there to ask.
async fn connect(connection: &mut Connection) -> Result<ClickHouse> {
    let cluster = ClickHouse::connect(connection).await?;
    let is_attended = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !(is_attended
        && connection.password.is_none()
        && cluster.unreachable().as_ref().is_some_and(is_login_refused))
    {
        return Ok(cluster);
    }
    drop(cluster);
    connection.password = Some(prompt(&format!("Password for {}: ", connection.user))?);
    Ok(ClickHouse::connect(connection).await?)
}

/// The line break that an editor or `echo` leaves at the end is no part of it.
fn read_password(path: &Path) -> Result<SecretString> {
    let mut text = String::new();
    let length = File::open(path)?.take(LONGEST_PASSWORD).read_to_string(&mut text)?;
    ensure!(
        (length as u64) < LONGEST_PASSWORD,
        "it is too long; it should hold the password alone"
    );
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

fn prompt(question: &str) -> Result<SecretString> {
    Ok(rpassword::prompt_password(question)
        .wrap_err("cannot ask for a password without a terminal; set CLICKHOUSE_PASSWORD")?
        .into())
}

/// For a command that asks about the cluster as it is now.
pub async fn present(args: &ConnectionArgs) -> Result<Live> {
    if args.replay.is_some() {
        color_eyre::eyre::bail!(
            "a recording cannot answer this; name a server with --url, or a scenario with --demo"
        );
    }
    let live =
        live(args, &Config::load(args.config.as_deref())?, &AuthorityArgs::default()).await?;
    live.unreachable.iter().for_each(|why| complain(&format!("chtriage: {why}")));
    Ok(live)
}

/// The node with this id, or the only one with this host or replica name.
pub fn node_called(name: &str, history: &History) -> Result<NodeId> {
    let ids = || history.nodes().map(|node| &node.id);
    let is_it = |node: &&NodeHistory| {
        &*node.id == name
            || node.id.host() == name
            || node.replica_name().is_some_and(|own| &**own == name)
    };
    match history.nodes().filter(is_it).map(|node| &node.id).collect::<Vec<_>>()[..] {
        [id] => Ok(id.clone()),
        _ => color_eyre::eyre::bail!(
            "`{name}` does not name one node; the nodes are {}",
            text::list(ids())
        ),
    }
}
