//! How the layers of settings combine.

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

const PROFILES: &str = "default_profile = 'tls'
[profiles]
tls = { url = 'https://prod:9443', password = 'p' }
plain = { url = 'staging', password = 'p' }
tunnel = { url = 'localhost:18123', password = 'p' }
mixed = { urls = ['https://a:8443', 'http://b:8123'], password = 'p' }
anywhere = { password = 'p' }";

fn settings(default: &str, url: Option<&str>, host: Option<&str>, asked: Option<&str>) -> Settings {
    let text = PROFILES.replace("'tls'", &format!("'{default}'"));
    let config = Config::parse("c.toml".into(), &text).unwrap();
    let (flags, environment) = (layer(url, None, None), layer(host, None, None));
    resolve_with(flags, environment, &config, asked, |_, _| Ok(None)).unwrap()
}

/// The URL that gets the password, or the warning that says why none does.
fn outcome(settings: Settings) -> String {
    assert_eq!(settings.connection.password.is_some(), settings.warnings.is_empty());
    settings.warnings.first().cloned().unwrap_or(settings.connection.urls[0].to_string())
}

#[test]
fn a_password_stored_for_tls_never_travels_in_clear() {
    for (url, expected) in [
        ("prod", "https://prod:9443/"),
        ("prod:9443", "https://prod:9443/"),
        ("other", "https://other:8443/"),
        ("https://other", "https://other/"),
        ("prod:8123", "not sent in clear"),
        ("http://prod:9443", "not sent in clear"),
    ] {
        let by_flag = outcome(settings("tls", Some(url), None, Some("tls")));
        assert!(by_flag.contains(expected), "{url}: {by_flag}");
        assert_eq!(outcome(settings("tls", None, Some(url), Some("tls"))), by_flag);
    }
    assert_eq!(outcome(settings("plain", Some("staging"), None, None)), "http://staging:8123/");
    assert_eq!(outcome(settings("mixed", None, None, None)), "https://a:8443/");
}

#[test]
fn a_default_profiles_password_stays_with_its_hosts() {
    for (default, url, expected) in [
        ("tls", "https://other", "add --profile tls"),
        ("plain", "other", "add --profile plain"),
        ("tunnel", "localhost:28123", "add --profile tunnel"),
        ("tunnel", "127.0.0.1:18123", "http://127.0.0.1:18123/"),
        ("plain", "STAGING:8124", "http://staging:8124/"),
        ("anywhere", "other", "http://other:8123/"),
    ] {
        let outcome = outcome(settings(default, Some(url), None, None));
        assert!(outcome.contains(expected), "{default}, {url}: {outcome}");
    }
}

#[test]
fn an_overridden_address_is_named_only_when_it_differs_and_was_asked_for() {
    assert_eq!(
        settings("tls", None, Some("u:secret@prod"), Some("plain")).overridden_address.unwrap(),
        "CLICKHOUSE_HOST has overridden the address of --profile plain, \
         so this is http://prod:8123/ and not http://staging:8123/."
    );
    for (url, host, asked) in [
        (None, "staging:8123", Some("plain")),
        (None, "prod", Some("tls")),
        (None, "prod", Some("anywhere")),
        (None, "other", None),
        (Some("other"), "prod", Some("plain")),
    ] {
        assert_eq!(settings("tls", url, Some(host), asked).overridden_address, None);
    }
}
