//! Addresses as people type them.

use std::net::{Ipv4Addr, Ipv6Addr};

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::{Host, Url};

use super::ConfigError;

const CLOUD_DOMAINS: [&str; 3] =
    [".clickhouse.cloud", ".clickhouse-staging.com", ".clickhouse-dev.com"];

pub struct Address {
    /// With no credentials in it.
    pub url: Url,
    pub user: Option<String>,
    pub password: Option<SecretString>,
    /// The scheme was written out, and not guessed.
    pub has_scheme: bool,
    has_port: bool,
}

/// ClickHouse Cloud speaks nothing but TLS.
pub fn is_cloud(host: &str) -> bool {
    let host = host.trim_end_matches('.').to_lowercase();
    CLOUD_DOMAINS.iter().any(|domain| host.ends_with(domain))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address == Ipv4Addr::LOCALHOST,
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest))
                if scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+') =>
            {
                (Some(scheme.to_lowercase()), rest)
            }
            _ => (None, text),
        };
        // Cut by hand: people paste passwords with `/`, `#` and `@` in them, unescaped.
        let query_start = ["?user=", "?password="]
            .iter()
            .filter_map(|key| rest.find(key))
            .min()
            .unwrap_or(rest.len());
        let (login, index) = match rest[..query_start].rfind('@') {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None => ("", rest),
        };
        let index =
            if index.parse::<Ipv6Addr>().is_ok() { format!("[{index}]") } else { index.into() };
        let authority = index.split(['/', '?', '#']).next().unwrap_or_default();
        let port =
            authority.rsplit_once(':').map(|(_, port)| port).filter(|port| !port.ends_with(']'));
        let chosen = match scheme.as_deref() {
            Some(scheme @ ("http" | "https")) => scheme,
            Some(other) => {
                return Err(ConfigError(format!(
                    "{other}:// is not HTTP; give http://HOST:8123 or https://HOST:8443"
                )));
            }
            None if matches!(port, Some("8443" | "443")) => "https",
            None if authority.split(':').next().is_some_and(is_cloud) => "https",
            None => "http",
        };
        // The text is not repeated: a mistyped one may hold a password anywhere.
        let invalid = |why: &dyn std::fmt::Display| {
            ConfigError(format!(
                "an address is not valid ({why}); write HOST, HOST:PORT or http://HOST:PORT"
            ))
        };
        if authority.is_empty() {
            return Err(invalid(&"it has no host"));
        }
        let mut url =
            Url::parse(&format!("{chosen}://{index}")).map_err(|error| invalid(&error))?;
        if scheme.is_none() && port.is_none() {
            let usual_port = if chosen == "https" { 8443 } else { 8123 };
            url.set_port(Some(usual_port)).map_err(|()| invalid(&"it cannot have a port"))?;
        }
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_query = |key: &str| {
            url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
        };
        let (user, password) =
            login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
        let user = Some(decode(user)).filter(|user| !user.is_empty()).or_else(|| in_query("user"));
        let password = password.map(decode).or_else(|| in_query("password")).map(Into::into);
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { url, user, password, has_scheme: scheme.is_some(), has_port: port.is_some() })
    }

    /// Only a host was given.
    pub fn is_bare(&self) -> bool {
        !self.has_scheme && !self.has_port
    }

    pub fn port(&self) -> Option<u16> {
        self.url.port_or_known_default()
    }

    /// The same host over HTTPS, on the usual port unless one was given.
    pub fn with_tls(&self) -> Url {
        let mut url = self.url.clone();
        // Neither can fail on an HTTP URL that has a host.
        let _ = url.set_scheme("https");
        let _ = url.set_port(if self.has_port { self.port() } else { Some(8443) });
        url
    }

    /// On this machine, each port may be a tunnel to somewhere else.
    pub fn is_same_server(&self, url: &Url) -> bool {
        if is_loopback(&self.url) && is_loopback(url) {
            return self.is_bare() || self.port() == url.port_or_known_default();
        }
        self.url.host() == url.host()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn every_usual_spelling() {
        for (text, url) in [
            ("ch-1", "http://ch-1:8123/"),
            (" ch-1:18123 ", "http://ch-1:18123/"),
            ("ch-1:80", "http://ch-1/"),
            ("ch-1:8443", "https://ch-1:8443/"),
            ("a.eu.clickhouse.cloud", "https://a.eu.clickhouse.cloud:8443/"),
            ("notclickhouse.cloud", "http://notclickhouse.cloud:8123/"),
            ("::1", "http://[::1]:8123/"),
            ("[::1]", "http://[::1]:8123/"),
            ("[::1]:8124", "http://[::1]:8124/"),
            ("HTTPS://lb/clickhouse?user=u&password=p@ss", "https://lb/clickhouse"),
        ] {
            assert_eq!(Address::parse(text).unwrap().url.as_str(), url, "{text}");
        }
        assert!(
            ["", "tcp://h:9000", "h:99999", "http://"]
                .iter()
                .all(|text| Address::parse(text).is_err())
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_password_stays_out_of_the_url(password in "Zq[a-z/#@:!+]{1,12}") {
            let address = Address::parse(&format!("https://me:{password}@h:8443")).unwrap();
            prop_assert_eq!(address.url.as_str(), "https://h:8443/");
            prop_assert_eq!(address.password.as_ref().map(ExposeSecret::expose_secret), Some(password.as_str()));
        }

        #[test]
        fn no_error_repeats_a_password(noise in crate::testing::awkward_text()) {
            if let Err(error) = Address::parse(&format!("me:Zq9secret@{noise}")) {
                prop_assert!(!error.0.contains("Zq9"));
            }
        }
    }
}
