//! Settings, from flags, variables and files, in that order of strength.

mod address;
mod client;
pub mod file;
mod password;
mod profiles;
#[cfg(test)]
mod tests;
mod tree;

use std::{collections::HashSet, path::PathBuf, time::Duration};

use etcetera::BaseStrategy;
pub use profiles::Config;
use secrecy::SecretString;
use url::Url;

use self::{address::Address, password::Storage};
use crate::{
    clickhouse::{Connection, TlsFiles},
    diagnosis::DEFAULT_STUCK_AFTER,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// It names the cause and the next step, and never a password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// What one source of settings says.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub urls: Vec<String>,
    pub user: Option<String>,
    pub password: Option<SecretString>,
    /// Set for a file, whose password is not for every address.
    pub storage: Option<Storage>,
    pub cluster: Option<String>,
    pub ca_cert: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub stuck_after: Option<Duration>,
    pub forbid_actions: bool,
}

pub struct Settings {
    pub connection: Connection,
    pub stuck_after: Duration,
    pub forbid_actions: bool,
    /// A sentence that says so, when `CLICKHOUSE_HOST` has replaced the address of `--profile`.
    pub overridden_address: Option<String>,
    /// What was found in a file and left unused, and why.
    pub warnings: Vec<String>,
}

impl Layer {
    fn addresses(&self) -> Result<Vec<Address>, ConfigError> {
        self.urls.iter().map(|text| Address::parse(text)).collect()
    }

    fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            urls: variable("CLICKHOUSE_HOST").into_iter().collect(),
            user: variable("CLICKHOUSE_USER"),
            password: variable("CLICKHOUSE_PASSWORD").map(Into::into),
            ..Self::default()
        }
    }
}

/// `profile` names one of the config's profiles, or a connection of `clickhouse-client`'s.
pub fn resolve(
    flags: Layer,
    config: &Config,
    profile: Option<&str>,
) -> Result<Settings, ConfigError> {
    resolve_with(flags, Layer::from_environment(), config, profile, client::load)
}

fn resolve_with(
    flags: Layer,
    environment: Layer,
    config: &Config,
    profile: Option<&str>,
    load_client: impl Fn(Option<&str>, Option<&str>) -> Result<Option<Layer>, ConfigError>,
) -> Result<Settings, ConfigError> {
    let is_host_from_environment = flags.urls.is_empty() && !environment.urls.is_empty();
    let own = config.profile(profile);
    let mut layers: Vec<_> = [flags, environment].into_iter().chain(own.clone()).collect();
    let given = layers
        .iter()
        .find_map(|layer| layer.urls.first())
        .map(|text| Address::parse(text))
        .transpose()?;
    let wanted = profile.filter(|_| own.is_none());
    let host = given.as_ref().and_then(|address| address.url.host_str());
    let (client, skipped) = match (load_client(wanted, host), wanted) {
        (Ok(None), Some(name)) => return Err(config.no_such_profile(name)),
        (Ok(client), _) => (client, None),
        (Err(error), Some(_)) => return Err(error),
        (Err(error), None) => (None, Some(format!("{error}. Going on without it."))),
    };
    layers.extend(client.clone());
    let mut settings = merge(layers)?;
    settings.warnings.extend(skipped);
    if is_host_from_environment && let (Some(name), Some(asked)) = (profile, own.or(client)) {
        settings.overridden_address = describe_override(name, &asked, &settings.connection.urls);
    }
    Ok(settings)
}

/// `None` when the profile has no address, or has the one that is used.
fn describe_override(name: &str, profile: &Layer, used: &[Url]) -> Option<String> {
    let (own, used) = (profile.addresses().ok()?, used.first()?);
    let stored = &own.first()?.url;
    own.iter().all(|address| address.url != *used).then(|| {
        format!(
            "CLICKHOUSE_HOST has overridden the address of --profile {name}, \
             so this is {used} and not {stored}."
        )
    })
}

/// The addresses of the strongest layer that has any. A login inside them becomes that layer's.
fn take_targets(layers: &mut [Layer]) -> Result<Vec<Address>, ConfigError> {
    let Some(layer) = layers.iter_mut().find(|layer| !layer.urls.is_empty()) else {
        return Ok(vec![Address::parse("localhost")?]);
    };
    let mut targets = layer.addresses()?;
    for target in &mut targets {
        layer.user = layer.user.take().or(target.user.take());
        layer.password = layer.password.take().or(target.password.take());
    }
    Ok(targets)
}

/// A password, and the URLs that it may go to.
struct Login {
    urls: Vec<Url>,
    password: Option<SecretString>,
    /// Why stored passwords were passed over, if that left none.
    withheld: Vec<String>,
}

fn choose_login(layers: &[Layer], user: &str, targets: &[Address]) -> Login {
    let as_given: Vec<_> = targets.iter().map(|target| target.url.clone()).collect();
    let mut withheld = Vec::new();
    for layer in layers {
        // A password that was stored for one user is not tried for another.
        if layer.password.is_none() || layer.user.as_ref().is_some_and(|own| own != user) {
            continue;
        }
        let route = match (&layer.storage, layer.addresses()) {
            (None, _) => Ok(as_given.clone()),
            (Some(storage), Ok(own)) => storage.route(&own, targets),
            (Some(storage), Err(error)) => {
                Err(format!("The password in {} is not used, as {error}.", storage.origin))
            }
        };
        match route {
            Ok(urls) => {
                return Login { urls, password: layer.password.clone(), withheld: Vec::new() };
            }
            Err(reason) => withheld.push(reason),
        }
    }
    Login { urls: as_given, password: None, withheld }
}

/// The strongest layer comes first.
fn merge(mut layers: Vec<Layer>) -> Result<Settings, ConfigError> {
    let targets = take_targets(&mut layers)?;
    let user =
        layers.iter().find_map(|layer| layer.user.clone()).unwrap_or_else(|| "default".into());
    let Login { mut urls, password, withheld } = choose_login(&layers, &user, &targets);
    let mut seen = HashSet::new();
    urls.retain(|url| seen.insert(url.clone()));
    let path =
        |of: fn(&Layer) -> &Option<PathBuf>| layers.iter().find_map(|layer| of(layer).clone());
    let identity = match (path(|layer| &layer.client_cert), path(|layer| &layer.client_key)) {
        // One PEM file may hold both.
        (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
        (None, Some(_)) => {
            return Err(ConfigError(
                "a client key needs its certificate: add --client-cert".into(),
            ));
        }
        (None, None) => None,
    };
    Ok(Settings {
        connection: Connection {
            urls,
            user,
            password,
            cluster: layers.iter().find_map(|layer| layer.cluster.clone()),
            tls: TlsFiles { ca: path(|layer| &layer.ca_cert), identity },
            timeout: layers.iter().find_map(|layer| layer.timeout).unwrap_or(DEFAULT_TIMEOUT),
        },
        stuck_after: layers
            .iter()
            .find_map(|layer| layer.stuck_after)
            .unwrap_or(DEFAULT_STUCK_AFTER),
        forbid_actions: layers.iter().any(|layer| layer.forbid_actions),
        overridden_address: None,
        warnings: withheld,
    })
}

/// `90s`, `5m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(365 * 86_400);
    let parsed = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match parsed.or_else(|| humantime::parse_duration(text).ok()) {
        Some(span) if span <= LONGEST => Ok(span),
        Some(_) => Err("the longest duration is a year".into()),
        None => Err("write a duration such as 500ms, 30s or 5m".into()),
    }
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    duration(text).and_then(|span| {
        if span.is_zero() { Err("it has to be longer than 0s".into()) } else { Ok(span) }
    })
}

pub fn config_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("chtriage"))
}

pub fn default_journal() -> PathBuf {
    let state = etcetera::choose_base_strategy().ok().and_then(|folders| folders.state_dir());
    state.unwrap_or_default().join("chtriage").join("journal.jsonl")
}
