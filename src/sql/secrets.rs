//! Hides credentials in other clients' statements, and in errors that quote them.
//! It runs as text is decoded, so no screen, journal or recording ever holds the original.

use std::sync::LazyLock;

use regex::Regex;

use super::lexer::{Token, spanned_tokens};

pub const HIDDEN: &str = "[HIDDEN]";

const SECRET_NAME: &str =
    r"(?:password|passwd|secret|token|credential|signature|(?:access|account|api)_?key)[a-z_]*";

/// Each pattern keeps its first and last group, and hides what lies between.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let quoted = r"(?:[^'\\]|\\.|'')*";
    let patterns = [
        r"(://[^/\s:@']*:)[^\s/']*(@)".to_string(),
        format!(r"((?:{SECRET_NAME}\s*=?|identified\s+(?:with\s+\S+\s+)?by)\s*'){quoted}('|$)"),
        format!(r"((?:{SECRET_NAME}|[?&]sig)=)[^\s&;,')]+()"),
    ];
    patterns.iter().filter_map(|pattern| Regex::new(&format!("(?is){pattern}")).ok()).collect()
});

/// Functions and engines that take credentials by position.
static CALLS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let names = "s3|gcs|oss|cosn|azure|iceberg|deltalake|hudi|paimon|datalake|remote|\
                 (?:materialized)?(?:mysql|postgresql)|mongodb|redis|jdbc|odbc|headers|\
                 (?:try|aes_)?(?:en|de)crypt|hmac";
    Regex::new(&format!(r"(?i)\b(?:(?:{names})[a-z0-9_]*|url)\s*\(")).ok()
});

pub fn mask_secrets(text: &str) -> String {
    PATTERNS.iter().fold(mask_arguments(text), |text, pattern| {
        pattern.replace_all(&text, format!("${{1}}{HIDDEN}${{2}}")).into_owned()
    })
}

/// Hides every literal of such a call but its first argument, which is an address.
fn mask_arguments(text: &str) -> String {
    let (mut masked, mut rest) = (String::new(), text);
    while let Some(call) = CALLS.as_ref().and_then(|calls| calls.find(rest)) {
        let (before, arguments) = rest.split_at(call.end());
        masked.push_str(before);
        let (mut depth, mut copied, mut past_first) = (1, 0, false);
        for (token, span) in spanned_tokens(arguments) {
            match token {
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') if depth == 1 => break,
                Token::Symbol(')') => depth -= 1,
                Token::Symbol(',' | '=') => past_first = true,
                Token::Literal(_) if past_first => {
                    masked.push_str(&format!("{}'{HIDDEN}'", &arguments[copied..span.start]));
                    copied = span.end;
                }
                _ => {}
            }
        }
        rest = &arguments[copied..];
    }
    masked + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_statements_are_untouched() {
        let text = "ALTER TABLE a.t DELETE WHERE name = 'it''s' AND domain(url) IN ('a', 'b')";
        assert_eq!(mask_secrets(text), text);
    }

    #[test]
    fn an_address_survives_its_credentials() {
        assert_eq!(
            mask_secrets("SELECT * FROM s3('http://h/b', 'key', 'secret') WHERE x = 'y'"),
            "SELECT * FROM s3('http://h/b', '[HIDDEN]', '[HIDDEN]') WHERE x = 'y'"
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_secret_survives(secret in "Zq[a-zA-Z0-9+]{6,20}") {
            for text in [
                format!("CREATE USER u IDENTIFIED WITH sha256_password BY '{secret}'"),
                format!("alter user u identified by '{secret}"),
                format!("ENGINE = IcebergS3('http://h', 'user', '{secret}')"),
                format!("IN remoteSecure('h:9440', db.t, 'user', 'x''{secret}')"),
                format!("can't read https://user:{secret}@host/path"),
                format!("SOURCE(MYSQL(USER 'u' PASSWORD '{secret}'))"),
                format!("SETTINGS s3_secret_access_key = '{secret}'"),
                format!("url('https://h/?X-Amz-Signature={secret}&a=b')"),
            ] {
                prop_assert!(!mask_secrets(&text).contains(&secret), "{}", mask_secrets(&text));
            }
        }

        #[test]
        fn masking_twice_changes_nothing_more(text in crate::testing::awkward_text()) {
            let once = mask_secrets(&format!("s3({text}"));
            prop_assert_eq!(mask_secrets(&once), once);
        }
    }
}
