//! chtriage's own config file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer, de::Error};

use super::{
    ConfigError, Layer, address::Address, config_folder, file, password::Storage, positive_duration,
};
use crate::{diagnosis::Ignore, model::text::list};

const VERSION: i64 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(skip)]
    path: PathBuf,
    default_profile: Option<String>,
    pub theme: Option<String>,
    pub ascii: bool,
    pub no_mouse: bool,
    profiles: BTreeMap<String, Profile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Profile {
    url: Option<String>,
    urls: Vec<String>,
    user: Option<String>,
    password: Option<String>,
    cluster: Option<String>,
    ca_cert: Option<PathBuf>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
    #[serde(deserialize_with = "duration")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    stuck_after: Option<Duration>,
    forbid_actions: bool,
    #[serde(deserialize_with = "ignored")]
    ignore: Vec<Ignore>,
}

fn ignored<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Ignore>, D::Error> {
    Vec::<String>::deserialize(from)?
        .iter()
        .map(|text| text.parse().map_err(serde::de::Error::custom))
        .collect()
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    positive_duration(&String::deserialize(from)?).map(Some).map_err(Error::custom)
}

impl Config {
    /// The named file has to exist; the default one need not.
    pub fn load(named: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) =
            named.map(Path::to_owned).or_else(|| Some(config_folder()?.join("config.toml")))
        else {
            return Ok(Self::default());
        };
        match file::read(&path)? {
            Some(text) => Self::parse(path, &text),
            None if named.is_some() => {
                Err(ConfigError(format!("there is no config file {}", path.display())))
            }
            None => Ok(Self { path, ..Self::default() }),
        }
    }

    pub(super) fn parse(path: PathBuf, text: &str) -> Result<Self, ConfigError> {
        let config = Self { path: path.clone(), ..file::parse_toml(&path, text, VERSION)? };
        match &config.default_profile {
            Some(name) if !config.profiles.contains_key(name) => Err(config.no_such_profile(name)),
            _ => Ok(config),
        }
    }

    pub(super) fn profile(&self, asked: Option<&str>) -> Option<Layer> {
        let name = asked.or(self.default_profile.as_deref())?;
        let profile = self.profiles.get(name)?;
        let urls: Vec<_> = profile.url.iter().chain(&profile.urls).cloned().collect();
        let mut addresses = urls.iter().filter_map(|text| Address::parse(text).ok());
        let storage = Storage {
            origin: format!("profile {name}"),
            unasked_name: asked.is_none().then(|| name.into()),
            is_for_tls: addresses.any(|address| address.url.scheme() == "https"),
        };
        let beside = |path: &Option<PathBuf>| Some(self.path.parent()?.join(path.as_ref()?));
        Some(Layer {
            urls,
            user: profile.user.clone(),
            password: profile.password.clone().map(Into::into),
            storage: Some(storage),
            cluster: profile.cluster.clone(),
            ca_cert: beside(&profile.ca_cert),
            client_cert: beside(&profile.client_cert),
            client_key: beside(&profile.client_key),
            timeout: profile.timeout,
            stuck_after: profile.stuck_after,
            forbid_actions: profile.forbid_actions,
        })
    }

    /// What the profile's `check` leaves out.
    pub fn ignored(&self, asked: Option<&str>) -> Vec<Ignore> {
        let profile =
            asked.or(self.default_profile.as_deref()).and_then(|name| self.profiles.get(name));
        profile.map(|profile| profile.ignore.clone()).unwrap_or_default()
    }

    pub(super) fn no_such_profile(&self, name: &str) -> ConfigError {
        let known =
            if self.profiles.is_empty() { "none".into() } else { list(self.profiles.keys()) };
        ConfigError(format!("{} has no [profiles.{name}]; it has {known}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse("/etc/c.toml".into(), text).map_err(|error| error.0)
    }

    #[test]
    fn version_1_opens_whole() {
        let config = parse(include_str!("../../tests/samples/config-v1.toml")).unwrap();
        let prod = config.profile(None).unwrap();
        assert_eq!(
            (prod.urls.len(), prod.user.as_deref(), prod.cluster.as_deref()),
            (2, Some("oncall"), Some("main"))
        );
        assert_eq!(
            (prod.ca_cert, prod.client_key),
            (Some("/etc/ca.pem".into()), Some("/keys/oncall.key".into()))
        );
        assert_eq!(
            (prod.timeout, prod.stuck_after),
            (Some(Duration::from_secs(10)), Some(Duration::from_secs(600)))
        );
        assert!(prod.forbid_actions && prod.password.is_some() && config.ascii);
        assert_eq!(config.theme.as_deref(), Some("light"));
        assert_eq!(config.profile(Some("staging")).unwrap().urls, ["staging:8123"]);
    }

    #[test]
    fn a_mistake_gets_its_line_and_never_the_password() {
        let error = parse("[profiles.a]\npassword = 987654").err().unwrap();
        assert_eq!(error, "/etc/c.toml, line 2: expected a string");
        assert!(
            parse("[profiles.a]\nforbid_action = true")
                .err()
                .unwrap()
                .contains("line 2: unknown field `forbid_action`")
        );
        assert!(parse("version = 2\nnovelty = 1").err().unwrap().contains("has version 2"));
    }
}
