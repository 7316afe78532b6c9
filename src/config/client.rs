//! Logins from an existing `clickhouse-client` config. Its ports are native ones, and go unused.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;

use super::{ConfigError, Layer, file};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientConfig {
    host: Option<String>,
    user: Option<String>,
    password: Option<String>,
    secure: Option<String>,
    connections_credentials: Option<Connections>,
}

#[derive(Deserialize)]
struct Connections<T = Vec<Connection>> {
    #[serde(default = "Option::default")]
    connection: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Connection {
    name: Option<String>,
    hostname: Option<String>,
    user: Option<String>,
    password: Option<String>,
    secure: Option<String>,
}

/// The connection called `name`; without one, the file's login, or its connection for `host`.
pub fn load(name: Option<&str>, host: Option<&str>) -> Result<Option<Layer>, ConfigError> {
    for path in candidates() {
        // A file that we may not read is the system's, and not this user's.
        if std::fs::File::open(&path).is_ok()
            && let Some(text) = file::read(&path)?
        {
            return Ok(parse(&path, &text)?.layer(name, host));
        }
    }
    Ok(None)
}

/// Where `clickhouse-client` itself looks, in its order.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let folders = etcetera::choose_base_strategy().ok();
    let personal = folders.iter().flat_map(|folders| {
        [
            folders.config_dir().join("clickhouse/config"),
            folders.home_dir().join(".clickhouse-client/config"),
        ]
    });
    let stems: Vec<_> = ["clickhouse-client".into()]
        .into_iter()
        .chain(personal)
        .chain(["/etc/clickhouse-client/config".into()])
        .collect();
    stems.into_iter().flat_map(|stem: PathBuf| {
        ["xml", "yaml", "yml"].map(|extension| stem.with_extension(extension))
    })
}

fn parse(path: &Path, text: &str) -> Result<ClientConfig, ConfigError> {
    let is_xml = path.extension().is_some_and(|extension| extension == "xml");
    let parsed = if is_xml { quick_xml::de::from_str(text).ok() } else { from_yaml(text) };
    // The parsers' own messages quote the text, password and all.
    parsed.ok_or_else(|| {
        let format = if is_xml { "XML" } else { "YAML" };
        ConfigError(format!(
            "{} is not a valid clickhouse-client config in {format}; mend it, or move it away",
            path.display()
        ))
    })
}

/// YAML writes a lone connection without a list around it.
fn from_yaml(text: &str) -> Option<ClientConfig> {
    #[derive(Deserialize)]
    struct WithOne {
        host: Option<String>,
        user: Option<String>,
        password: Option<String>,
        secure: Option<String>,
        connections_credentials: Connections<Connection>,
    }
    if text.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#')) {
        return Some(ClientConfig::default());
    }
    serde_saphyr::from_str(text).ok().or_else(|| {
        let WithOne { host, user, password, secure, connections_credentials } =
            serde_saphyr::from_str(text).ok()?;
        let connection = connections_credentials.connection.map(|one| vec![one]);
        Some(ClientConfig {
            host,
            user,
            password,
            secure,
            connections_credentials: Some(Connections { connection }),
        })
    })
}

impl ClientConfig {
    fn layer(self, name: Option<&str>, host: Option<&str>) -> Option<Layer> {
        let wanted = name.or(host).or(self.host.as_deref()).unwrap_or("localhost");
        let mut connections = self
            .connections_credentials
            .and_then(|all| all.connection)
            .unwrap_or_default()
            .into_iter();
        let is_wanted = |own: &Connection| {
            own.name.as_deref() == Some(wanted)
                || (name.is_none() && own.hostname.as_deref() == Some(wanted))
        };
        let own =
            connections.find(is_wanted).or_else(|| name.is_none().then(Connection::default))?;
        let is_secure = own
            .secure
            .or(self.secure)
            .is_some_and(|flag| !matches!(flag.trim(), "0" | "false" | "no"));
        let host = own
            .hostname
            .or(own.name)
            .or(self.host)
            .or_else(|| is_secure.then(|| "localhost".into()));
        let url = host.map(|host| match (is_secure, host.contains(':')) {
            (true, true) => format!("https://[{host}]:8443"),
            (true, false) => format!("https://{host}:8443"),
            (false, _) => host,
        });
        let password = own.password.or(self.password).filter(|password| !password.is_empty());
        Some(Layer {
            urls: url.into_iter().collect(),
            user: own.user.or(self.user),
            password: password.map(Into::into),
            ..Layer::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn login(file: &str, text: &str, name: Option<&str>) -> Option<String> {
        let layer = parse(Path::new(file), text).unwrap().layer(name, None)?;
        Some(format!("{}:{}@{}", layer.user?, layer.password?.expose_secret(), layer.urls.concat()))
    }

    #[test]
    fn xml_with_named_connections() {
        let text = "<?xml version=\"1.0\"?><config><host>a</host><port>9000</port><user>u</user><password>p&amp;q</password>\
            <openSSL><client><verificationMode>none</verificationMode></client></openSSL><connections_credentials>\
            <connection><name>one</name><user>x</user></connection>\
            <connection><name>prod</name><hostname>b</hostname><port>9440</port><secure>1</secure><user>v</user></connection>\
            </connections_credentials></config>";
        assert_eq!(login("c.xml", text, None).unwrap(), "u:p&q@a");
        assert_eq!(login("c.xml", text, Some("prod")).unwrap(), "v:p&q@https://b:8443");
        assert_eq!(login("c.xml", text, Some("typo")), None);
    }

    #[test]
    fn yaml_with_bare_scalars_and_one_or_many_connections() {
        assert_eq!(
            login("c.yaml", "host: a\nuser: u\npassword: 0123\nsecure: true\n", None).unwrap(),
            "u:0123@https://a:8443"
        );
        for list_mark in [" ", "-"] {
            let text = format!(
                "connections_credentials:\n  connection:\n    {list_mark} name: prod\n      user: v\n      password: w\n"
            );
            assert_eq!(login("c.yaml", &text, Some("prod")).unwrap(), "v:w@prod");
        }
    }
}
