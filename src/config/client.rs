//! Logins from an existing `clickhouse-client` config. Its ports are native ones, and only tell
//! whether it uses TLS.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

use super::{
    ConfigError, Layer,
    address::{Address, is_cloud},
    file,
    password::Storage,
    tree::{Element, Variables, from_xml, from_yaml},
};

const EXTENSIONS: [&str; 3] = ["xml", "yaml", "yml"];
const SECURE_NATIVE_PORT: &str = "9440";

/// The top of the file, or one of its named connections.
#[derive(Default)]
struct Login {
    name: Option<String>,
    host: Option<String>,
    port: Option<String>,
    user: Option<String>,
    password: Option<String>,
    secure: Option<bool>,
    no_secure: bool,
}

struct ClientConfig {
    path: PathBuf,
    top: Login,
    connections: Vec<Login>,
}

/// The connection called `name`; without one, the file's login, or its connection for `host`.
pub fn load(name: Option<&str>, host: Option<&str>) -> Result<Option<Layer>, ConfigError> {
    let Some(path) = candidates().find(|path| is_readable(path)) else { return Ok(None) };
    let root = read_with_patches(&path)?;
    ClientConfig::new(path, &root, &|name| std::env::var(name).ok()).layer(name, host)
}

/// A file that we may not read is the system's, and not this user's.
fn is_readable(path: &Path) -> bool {
    File::open(path).is_ok()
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
    stems
        .into_iter()
        .flat_map(|stem: PathBuf| EXTENSIONS.map(|extension| stem.with_extension(extension)))
}

fn read_with_patches(path: &Path) -> Result<Element, ConfigError> {
    let mut patches = Vec::new();
    for folder in [path.with_extension("d"), path.with_file_name("conf.d")] {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        patches.extend(entries.map(|entry| entry.path()).filter(|path| is_patch(path)));
    }
    patches.sort();
    let mut root = read(path)?;
    for patch in patches {
        root.merge(read(&patch)?);
    }
    Ok(root)
}

fn is_patch(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_config =
        path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known));
    is_config && !is_hidden && path.is_file() && is_readable(path)
}

fn read(path: &Path) -> Result<Element, ConfigError> {
    parse(path, &file::read(path)?.unwrap_or_default())
}

fn parse(path: &Path, text: &str) -> Result<Element, ConfigError> {
    let is_xml = path.extension().is_some_and(|extension| extension == "xml");
    let (root, format) = if is_xml { (from_xml(text), "XML") } else { (from_yaml(text), "YAML") };
    root.ok_or_else(|| {
        ConfigError(format!(
            "{} is not a valid clickhouse-client config in {format}; mend it, or move it away",
            path.display()
        ))
    })
}

impl Login {
    fn new(element: &Element, host_key: &str, variables: Variables) -> Self {
        let trimmed = |key| element.value(key, variables).map(|text| text.trim().to_owned());
        let word = |key| trimmed(key).filter(|text| !text.is_empty());
        let flag = |key| {
            trimmed(key).map(|text| !matches!(&*text.to_lowercase(), "0" | "false" | "no" | "off"))
        };
        Self {
            name: word("name"),
            host: word(host_key),
            port: word("port"),
            user: word("user"),
            password: element.value("password", variables),
            secure: flag("secure"),
            // Only an explicit value turns TLS off.
            no_secure: word("no-secure").is_some() && flag("no-secure") == Some(true),
        }
    }

    /// `clickhouse-client`'s rules, in its order.
    fn uses_tls(&self, host: Option<&str>) -> bool {
        if self.secure == Some(true) {
            return true;
        }
        if self.no_secure {
            return false;
        }
        self.port.as_deref() == Some(SECURE_NATIVE_PORT) || host.is_some_and(is_cloud)
    }

    /// This connection, with what it leaves open taken from the top of the file.
    fn over(&self, top: &Self) -> Self {
        Self {
            name: self.name.clone(),
            host: self.host.clone().or(self.name.clone()).or(top.host.clone()),
            port: self.port.clone().or(top.port.clone()),
            user: self.user.clone().or(top.user.clone()),
            password: self.password.clone().or(top.password.clone()),
            secure: self.secure.or(top.secure),
            no_secure: self.no_secure || top.no_secure || self.secure == Some(false),
        }
    }

    fn url(&self) -> Result<Option<String>, ConfigError> {
        let uses_tls = self.uses_tls(self.host.as_deref());
        let Some(host) = self.host.as_deref().or(uses_tls.then_some("localhost")) else {
            return Ok(None);
        };
        Ok(Some(if uses_tls {
            Address::parse(host)?.with_tls().into()
        } else if is_cloud(host) {
            format!("http://{host}:8123")
        } else {
            host.into()
        }))
    }
}

impl ClientConfig {
    fn new(path: PathBuf, root: &Element, variables: Variables) -> Self {
        let connections = root
            .all("connections_credentials")
            .flat_map(|list| list.all("connection"))
            .map(|connection| Login::new(connection, "hostname", variables))
            .collect();
        Self { path, top: Login::new(root, "host", variables), connections }
    }

    fn layer(&self, name: Option<&str>, host: Option<&str>) -> Result<Option<Layer>, ConfigError> {
        let wanted = name.or(host).or(self.top.host.as_deref()).unwrap_or("localhost");
        let found = self.connections.iter().find(|own| {
            own.name.as_deref() == Some(wanted)
                || (name.is_none() && own.host.as_deref() == Some(wanted))
        });
        if name.is_some() && found.is_none() {
            return Ok(None);
        }
        let login = found.unwrap_or(&Login::default()).over(&self.top);
        let has_own_password = found.is_some_and(|own| own.password.is_some());
        let stored_with = if has_own_password { &login } else { &self.top };
        let is_for_tls = [&login, stored_with]
            .iter()
            .any(|login| login.uses_tls(login.host.as_deref()) || login.uses_tls(host));
        let storage = Storage {
            origin: self.path.display().to_string(),
            // As in clickhouse-client, the login at the top of the file is for any host.
            unasked_name: login.name.clone().filter(|_| name.is_none() && has_own_password),
            is_for_tls,
        };
        Ok(Some(Layer {
            urls: login.url()?.into_iter().collect(),
            user: login.user,
            password: login.password.filter(|password| !password.is_empty()).map(Into::into),
            storage: Some(storage),
            ..Layer::default()
        }))
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn layer(file: &str, text: &str, name: Option<&str>, host: Option<&str>) -> Option<Layer> {
        let root = parse(Path::new(file), text).unwrap();
        ClientConfig::new(file.into(), &root, &|_| None).layer(name, host).unwrap()
    }

    fn login(file: &str, text: &str, name: Option<&str>) -> Option<String> {
        let layer = layer(file, text, name, None)?;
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
        assert_eq!(login("c.xml", text, Some("prod")).unwrap(), "v:p&q@https://b:8443/");
        assert_eq!(login("c.xml", text, Some("typo")), None);
    }

    #[test]
    fn yaml_with_bare_scalars_and_one_or_many_connections() {
        assert_eq!(
            login("c.yaml", "host: a\nuser: u\npassword: 0123\nsecure: true\n", None).unwrap(),
            "u:0123@https://a:8443/"
        );
        for list_mark in [" ", "-"] {
            let text = format!(
                "connections_credentials:\n  connection:\n    {list_mark} name: prod\n      user: v\n      password: w\n"
            );
            assert_eq!(login("c.yaml", &text, Some("prod")).unwrap(), "v:w@prod");
        }
    }

    #[test]
    fn tls_follows_the_clients_rules() {
        for (text, url) in [
            ("{host: a, port: 9440}", "https://a:8443/"),
            ("{host: a, port: 9440, secure: 0}", "https://a:8443/"),
            ("{host: '::1', secure: 1, no-secure: 1}", "https://[::1]:8443/"),
            ("{host: a.clickhouse.cloud}", "https://a.clickhouse.cloud:8443/"),
            ("{host: a.clickhouse.cloud, no-secure: 1}", "http://a.clickhouse.cloud:8123"),
            ("{host: a, port: 9440, no-secure: true}", "a"),
            ("{host: a, port: 9000, secure: False}", "a"),
            ("{host: clickhouse.cloud.example}", "clickhouse.cloud.example"),
        ] {
            let layer = layer("c.yaml", text, None, None).unwrap();
            assert_eq!(layer.urls, [url]);
            assert_eq!(layer.storage.unwrap().is_for_tls, url.starts_with("https"), "{text}");
        }
        let for_any_host = layer("c.yaml", "password: p", None, Some("a.clickhouse.cloud"));
        assert!(for_any_host.unwrap().storage.unwrap().is_for_tls);
    }

    #[test]
    fn a_plain_connection_does_not_take_the_tls_off_an_inherited_password() {
        let text = "{secure: 1, password: p, connections_credentials: {connection: \
                    [{name: heir, secure: 0}, {name: own, secure: 0, password: q}]}}";
        let storage = |name| layer("c.yaml", text, Some(name), None).unwrap().storage.unwrap();
        assert!(storage("heir").is_for_tls && !storage("own").is_for_tls);
    }

    #[test]
    fn patches_apply_in_order_and_other_files_do_not() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("config.xml", "<config><host>a</host><user>first</user></config>"),
            ("conf.d/user.yaml", "{user: second, port: 9440}"),
            ("config.d/user.xml", "<config><user>third</user></config>"),
            ("config.d/user.xml.bak", "<config><user>old"),
        ] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let root = read_with_patches(&folder.path().join("config.xml")).unwrap();
        let values = ["host", "user", "port"].map(|key| root.value(key, &|_| None).unwrap());
        assert_eq!(values, ["a", "third", "9440"]);
    }
}
