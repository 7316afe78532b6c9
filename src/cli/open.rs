//! From the connection flags to something that can be watched.

use std::{io::IsTerminal, sync::Arc, time::Duration};

use color_eyre::eyre::{Result, WrapErr};

use super::{
    args::{AuthorityArgs, ConnectionArgs},
    output::complain,
    scenario::scenario,
};
use crate::{
    actions::{Gate, GateOptions, Journal},
    clickhouse::{ClickHouse, Connection, is_login_refused},
    cluster::{Cluster, Writer},
    config,
    config::{Config, Layer},
    diagnosis::DEFAULT_STUCK_AFTER,
    model::Moment,
    playback::Playback,
    recording::{Recorder, Recording},
    simulator::Simulator,
    watch::{Options, Watch},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(120);

pub struct Live {
    pub gate: Gate,
    pub playback: Option<Arc<dyn Playback>>,
    pub recorder: Option<Recorder>,
    /// Why no address answered, if none did.
    pub unreachable: Option<String>,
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

pub fn recording(args: &ConnectionArgs) -> Result<Option<(Recording, Duration)>> {
    let Some(path) = &args.replay else { return Ok(None) };
    let recording =
        Recording::open(path).wrap_err_with(|| format!("cannot replay {}", path.display()))?;
    Ok(Some((recording, args.stuck_after.unwrap_or(DEFAULT_STUCK_AFTER))))
}

pub async fn live(
    args: &ConnectionArgs,
    config: &Config,
    authority: &AuthorityArgs,
) -> Result<Live> {
    args.log.as_deref().map(super::log::start).transpose()?;
    if let Some(name) = &args.demo {
        let simulator =
            Simulator::new(scenario(name)?, Moment(chrono::Utc::now().timestamp_millis()));
        let subject = Subject::throwaway(
            simulator.clone(),
            simulator.clone(),
            args.stuck_after.unwrap_or(DEFAULT_STUCK_AFTER),
        );
        return Ok(Live { playback: Some(simulator), ..subject.watch(args, authority.wait)? });
    }
    let mut settings = config::resolve(flags(args)?, config, args.profile.as_deref())?;
    for warning in settings.warnings.iter().chain(&settings.overridden_address) {
        complain(&format!("chtriage: warning: {warning}"));
    }
    let cluster = connect(&mut settings.connection).await?;
    let unreachable = cluster.unreachable().map(|error| {
        let url = settings.connection.urls.first().map_or("", url::Url::as_str);
        format!("cannot read {url}: {error}\nName any one node with --url, or run `chtriage demo`, which needs no server.")
    });
    let writer = match (settings.forbid_actions, authority.allow_actions) {
        (true, _) => {
            Err("This profile forbids actions. Copy the SQL, or use another profile.".into())
        }
        (false, false) => Err("Actions are off. To run this, add --allow-actions.".into()),
        (false, true) => Ok(cluster.writer()),
    };
    let journal = Journal::at(authority.journal.clone().unwrap_or_else(config::default_journal));
    let subject = Subject {
        cluster: Arc::new(cluster),
        journal,
        writer,
        warnings: settings.overridden_address.into_iter().collect(),
        user: settings.connection.user,
        stuck_after: settings.stuck_after,
    };
    Ok(Live { unreachable, ..subject.watch(args, authority.wait)? })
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

    pub fn watch(self, args: &ConnectionArgs, wait: Option<Duration>) -> Result<Live> {
        let Self { cluster, journal, writer, warnings, user, stuck_after } = self;
        let start = |path: &std::path::PathBuf| {
            Recorder::start(path).wrap_err_with(|| format!("cannot record to {}", path.display()))
        };
        let recorder = args.record.as_ref().map(start).transpose()?;
        // Looking needs no journal. An action finds out for itself that it has none.
        let runs =
            journal.subscribe().inspect_err(|error| complain(&format!("chtriage: {error}"))).ok();
        let refresh = args.refresh.unwrap_or(Options::default().refresh);
        let watch = Watch::start(
            cluster,
            Options {
                refresh,
                stuck_after,
                journal: runs,
                tap: recorder.as_ref().map(Recorder::tap),
            },
        );
        let account = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        let operator = format!(
            "{} as {user}",
            account.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
        );
        let wait = wait.unwrap_or(DEFAULT_WAIT);
        let gate = Gate::new(watch, GateOptions { writer, journal, wait, operator, warnings });
        Ok(Live { gate, playback: None, recorder, unreachable: None })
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

fn prompt(question: &str) -> Result<secrecy::SecretString> {
    Ok(rpassword::prompt_password(question)
        .wrap_err("cannot ask for a password without a terminal; set CLICKHOUSE_PASSWORD")?
        .into())
}
