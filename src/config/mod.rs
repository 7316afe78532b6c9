//! Settings, from flags, variables and files, in that order of strength.

mod address;
mod client;
pub mod file;
mod profiles;

use std::{path::PathBuf, time::Duration};

use etcetera::BaseStrategy;
pub use profiles::Config;
use secrecy::SecretString;

use self::address::Address;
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
}

impl Layer {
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
    let own = config.profile(profile);
    let mut layers: Vec<_> =
        [flags, Layer::from_environment()].into_iter().chain(own.clone()).collect();
    let given = layers
        .iter()
        .find_map(|layer| layer.urls.first())
        .map(|text| Address::parse(text))
        .transpose()?;
    let wanted = profile.filter(|_| own.is_none());
    match (client::load(wanted, given.as_ref().and_then(|address| address.url.host_str()))?, wanted)
    {
        (None, Some(name)) => return Err(config.no_such_profile(name)),
        (layer, _) => layers.extend(layer),
    }
    merge(layers)
}

/// The strongest layer comes first.
fn merge(mut layers: Vec<Layer>) -> Result<Settings, ConfigError> {
    let mut urls = Vec::new();
    if let Some(layer) = layers.iter_mut().find(|layer| !layer.urls.is_empty()) {
        for text in &layer.urls {
            let Address { url, user, password } = Address::parse(text)?;
            layer.user = layer.user.take().or(user);
            layer.password = layer.password.take().or(password);
            urls.extend((!urls.contains(&url)).then_some(url));
        }
    } else {
        urls.push(Address::parse("localhost")?.url);
    }
    let user =
        layers.iter().find_map(|layer| layer.user.clone()).unwrap_or_else(|| "default".into());
    // A password that was stored for one user is not tried for another.
    let password = layers
        .iter()
        .filter(|layer| layer.user.as_ref().is_none_or(|own| *own == user))
        .find_map(|layer| layer.password.clone());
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

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn layer(url: Option<&str>, user: Option<&str>, password: Option<&str>) -> Layer {
        Layer {
            urls: url.map(Into::into).into_iter().collect(),
            user: user.map(Into::into),
            password: password.map(Into::into),
            ..Layer::default()
        }
    }

    fn login(layers: Vec<Layer>) -> (String, String, Option<String>) {
        let Connection { urls, user, password, .. } = merge(layers).unwrap().connection;
        (urls[0].to_string(), user, password.map(|password| password.expose_secret().into()))
    }

    #[test]
    fn each_setting_comes_from_the_strongest_layer_that_has_it() {
        let layers = vec![
            layer(None, None, Some("flag")),
            layer(Some("env"), None, None),
            layer(Some("file"), Some("u"), Some("file")),
        ];
        assert_eq!(login(layers), ("http://env:8123/".into(), "u".into(), Some("flag".into())));
    }

    #[test]
    fn another_users_password_is_not_borrowed() {
        let layers = vec![layer(None, Some("alice"), None), layer(None, Some("bob"), Some("his"))];
        assert_eq!(login(layers), ("http://localhost:8123/".into(), "alice".into(), None));
    }

    #[test]
    fn durations() {
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("1h 30m"), Ok(Duration::from_secs(5400)));
        assert!(["-1", "soon", "", "1e30", "99years"].iter().all(|text| duration(text).is_err()));
        assert!(positive_duration("0s").is_err());
    }
}
