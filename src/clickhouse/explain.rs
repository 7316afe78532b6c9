//! Turns a failed request into its cause and the next step.

use std::error::Error as _;

use clickhouse::error::Error;
use secrecy::SecretString;
use url::Url;

use super::{code, echo::hide_password};
use crate::{
    model::{
        RequestError, RequestErrorKind,
        text::{brief, error_code},
    },
    sql::mask_secrets,
};

pub fn failure(error: &Error, url: &Url, password: &SecretString) -> RequestError {
    match error {
        Error::BadResponse(body) => reply(body, password),
        Error::InvalidParams(_) => RequestError::new(
            RequestErrorKind::Unreachable,
            "the request cannot be built: with a colon in the user's name, or a certificate as the \
             login, the user and password have to be printable ASCII",
        ),
        _ => network(error, url),
    }
}

/// A reply that is not the rows that were asked for. It is judged as it came, because a
/// password such as `1` or `clickhouse` would otherwise hide what it means.
pub fn reply(body: &str, password: &SecretString) -> RequestError {
    if body.contains("is for clickhouse-client") {
        let words = body.split("You must use port ").nth(1);
        let port =
            words.and_then(|words| words.split(' ').next()?.parse().ok()).unwrap_or(8123_u16);
        let message = format!("this is ClickHouse's native port; use its HTTP port, {port}");
        return RequestError::new(RequestErrorKind::Unreachable, message);
    }
    let from_code = body.find("Code: ").map(|at| &body[at..]);
    let Some((code, text)) = from_code.and_then(|text| Some((error_code(text)?, text))) else {
        // A gateway may have passed the request on before it gave up.
        return RequestError::new(RequestErrorKind::Lost, foreign_page(body, password));
    };
    let text = crate::model::text::exception(&mask_secrets(&hide_password(text, password)));
    let message = match code {
        code::AUTHENTICATION_FAILED | code::REQUIRED_PASSWORD => format!(
            "authentication failed (code {code}): wrong user or password; \
             check --user and --password, or use --ask-password"
        ),
        code::ACCESS_DENIED => match text.split_once("necessary to have ") {
            Some((_, grant)) => format!("the login lacks {grant}"),
            None => text,
        },
        _ => text,
    };
    RequestError::new(RequestErrorKind::Refused(code), message)
}

fn foreign_page(body: &str, password: &SecretString) -> String {
    if body.contains("plain HTTP request") || body.contains("HTTP request to an HTTPS") {
        return "this port speaks TLS; use https://".into();
    }
    let body = mask_secrets(&hide_password(body, password));
    let outside_tags =
        body.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    // Masked again, because tags may have stood between a name and its value.
    let text = brief(&mask_secrets(&outside_tags.take(200).collect::<Vec<_>>().join(" ")), 100);
    format!(
        "a proxy or another service answered, not ClickHouse: \"{text}\"; check the URL and the proxy"
    )
}

fn network(error: &Error, url: &Url) -> RequestError {
    let causes: Vec<_> = std::iter::successors(error.source(), |&cause| cause.source()).collect();
    let chain = causes.iter().map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let root = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
    let has = |fragment: &str| chain.contains(fragment);
    let host = url.host_str().unwrap_or_default();
    let message = if has("dns error") {
        format!("DNS cannot resolve {host}; check the spelling")
    } else if has("refused") {
        "connection refused; check that the server runs, and that this is its HTTP port".into()
    } else if has("UnknownIssuer") || has("BadSignature") {
        "the TLS certificate comes from an unknown authority; name it with --ca-cert".into()
    } else if has("invalid peer certificate") {
        format!("the TLS certificate is not accepted for {host}: {root}")
    } else if has("CertificateRequired") || has("received fatal alert") {
        format!("the server refused TLS ({root}); it may want --client-cert and --client-key")
    } else if has("corrupt message") || has("tls handshake eof") {
        "this port does not speak TLS; use http://, or the HTTPS port".into()
    } else if has("(Connect)") {
        format!("cannot connect: {root}")
    } else if has("SendRequest") && url.scheme() == "http" {
        format!("no HTTP reply ({root}); if this port speaks TLS, use https://")
    } else {
        format!("the reply was cut short: {root}")
    };
    RequestError::new(
        if has("(Connect)") { RequestErrorKind::Unreachable } else { RequestErrorKind::Lost },
        message,
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_missing_grant_is_named() {
        let error = reply(
            "Code: 497. DB::Exception: u: Not enough privileges. To execute this query, it's \
             necessary to have the grant SELECT ON system.merges. (ACCESS_DENIED) (version 25.8.1)",
            &"497".into(),
        );
        assert_eq!(error.code(), Some(497));
        assert_eq!(
            error.message,
            "the login lacks the grant SELECT ON system.merges. (ACCESS_DENIED)"
        );
    }

    #[test]
    fn no_cut_leaves_a_piece_of_a_secret() {
        for opening in ["<h1>Bad Gateway</h1>", "Code: 62. DB::Exception:"] {
            for secret in ["ZZ<ZZ (version ZZ", "https://u:ZZZZZZ@h"] {
                for padding in (60..100).chain(960..1000) {
                    let body = format!("{opening} {} {secret} end", "x".repeat(padding));
                    let message = reply(&body, &"ZZ<ZZ (version ZZ".into()).message;
                    assert!(!message.contains('Z'), "{message}");
                }
            }
        }
    }

    #[test]
    fn a_common_password_does_not_hide_the_cause() {
        let body = "Port 9000 is for clickhouse-client program\nYou must use port 8124 for HTTP.";
        assert!(reply(body, &"clickhouse".into()).message.ends_with("HTTP port, 8124"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_reply_gets_a_short_message(body in crate::testing::awkward_text(), times in 1..200usize) {
            prop_assert!(reply(&body.repeat(times), &"a".into()).message.chars().count() <= 1000);
        }
    }
}
