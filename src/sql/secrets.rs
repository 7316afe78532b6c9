//! Hides credentials in other clients' statements, and in errors that quote them.
//! It runs as text is decoded, so no screen, journal or recording ever holds the original.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{
    edits::Edits,
    lexer::{Token, spanned_tokens},
};

pub const HIDDEN: &str = "[HIDDEN]";

/// Names that mean a secret wherever they stand.
const CERTAIN_NAME: &str = r"(?:(?:password|passwd|passphrase|secret|(?:access|account|api|private|clickhouse)[_-]?key)[a-z_]*|(?-u:\b)pwd|[a-z][_-]?token)";
/// Names that error messages also use as plain words, as in "unexpected token: x".
const LIKELY_NAME: &str = r"(?:token(?:s|_[a-z_]*)?|(?:credential|signature)[a-z_]*)";

/// Each pattern's first group is a secret. A closing mark is never needed, because the server may
/// have cut the text before it. Word boundaries are ASCII ones, which keep the fast engine in use.
static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let name = format!("(?:{CERTAIN_NAME}|{LIKELY_NAME})");
    let assigned = format!(r#"{name}(?:\\*["'`])?\s*(?:=>?|:)\s*"#);
    let before_literal = format!(r"(?:{assigned}|{name}\s+|identified\s+(?:with\s+\S+\s+)?by\s*)");
    let in_single_quotes = r"(?:[^'\\]|\\.?|'')*";
    let word = r#"(?:[^\s'"]|['"]+\w)"#;
    let token = r"[a-z0-9._~+/=-]";
    let patterns = [
        format!("{before_literal}'({in_single_quotes})"),
        format!(r"[\s(]password'(\w{in_single_quotes})"),
        format!(r#"{assigned}"((?:[^"\\]|\\.?)*)"#),
        // A statement or a document that is quoted inside another.
        format!(r"{before_literal}\\+'((?:[^\\]|\\+[^'\\])*)"),
        format!(r#"{assigned}\\+"((?:[^\\]|\\\\\\"|\\+[^"\\])*)"#),
        // Connection strings: a value in braces, one that runs to a semicolon, and any other.
        format!(r"{name}=\{{((?:[^}}]|\}}\}})*)"),
        r#";\s*(?:pwd|password)\s*=\s*([^\s;'"{\\][^;'\n]*)"#.into(),
        format!(r#"(?:{name}|[?&]sig)=([^\s&;,')"{{\\][^\s&;,')"]*)"#),
        // Headers, YAML and prose. `{password:String}` and `password::String` are SQL.
        format!(r#"{CERTAIN_NAME}"?:[ \t]+([^\s'"\\]{word}*)"#),
        format!(r#"(?:^|[^{{\w])\w*{CERTAIN_NAME}"?:([^\s'":\\]{word}*)"#),
        format!(r#"(?:^|[\n,{{'])\s*token:[ \t]+([^\s'"\\]{word}*)"#),
        format!(r"<\w*{name}>([^<]+)"),
        format!(r"(?:authorization\W+(?:basic|bearer)|(?-u:\b)(?-i:Bearer))\s+({token}+)"),
        format!(r"(?-u:\b)bearer\s+({token}{{16,}})"),
    ];
    patterns.iter().filter_map(|pattern| Regex::new(&format!("(?is){pattern}")).ok()).collect()
});

/// What follows the first colon of a URL's authority: a port or a password.
static URL_AFTER_COLON: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(://[^/\s:'"\[]*:)([^\s']+)"#).ok());

/// Functions and engines that take credentials by position.
static CALLS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let names = "s3|gcs|oss|cosn|azure|iceberg|deltalake|hudi|paimon|datalake|remote|\
                 (?:materialized)?(?:mysql|postgresql)|mongodb|redis|jdbc|odbc|headers|\
                 (?:try|aes_)?(?:en|de)crypt|hmac";
    Regex::new(&format!(r"(?i)(?-u:\b)(?:(?:{names})[a-z0-9_]*|url)\s*\(")).ok()
});

pub fn mask_secrets(text: &str) -> String {
    let mut text = mask_urls(&mask_arguments(text));
    for pattern in PATTERNS.iter() {
        text = pattern.replace_all(&text, hide_first_group).into_owned();
    }
    text
}

/// Hides only whole strings, so that a statement still parses as it did.
pub fn without_secrets(text: &str) -> String {
    let (masked, mut edits) = (mask_secrets(text), Edits::default());
    if masked == text {
        return masked;
    }
    for (token, span) in spanned_tokens(text) {
        if matches!(token, Token::Literal(_)) && !masked.contains(&text[span.clone()]) {
            edits.replace(span, format!("'{HIDDEN}'"));
        }
    }
    edits.apply(text)
}

fn hide_first_group(found: &Captures) -> String {
    let (whole, start) = (&found[0], found.get_match().start());
    let Some(secret) = found.get(1) else { return whole.into() };
    format!("{}{HIDDEN}{}", &whole[..secret.start() - start], &whole[secret.end() - start..])
}

fn mask_urls(text: &str) -> String {
    let Some(pattern) = URL_AFTER_COLON.as_ref() else { return text.into() };
    let (mut masked, mut rest) = (String::new(), text);
    while let Some(tail) = pattern.captures(rest).and_then(|found| found.get(2)) {
        masked.push_str(&rest[..tail.start()]);
        let is_cut = tail.end() == rest.len() || tail.as_str().contains("...");
        let length = password_length(tail.as_str(), is_cut);
        if length > 0 {
            masked.push_str(HIDDEN);
        }
        rest = &rest[tail.start() + length..];
    }
    masked + rest
}

/// How much of the text after `scheme://name:` is a password.
fn password_length(tail: &str, is_cut: bool) -> usize {
    let authority = tail.split('/').next().unwrap_or_default();
    let first_word =
        tail.split(['/', '?', ',', ';', ':', '.', ')', '"']).next().unwrap_or_default();
    let is_port = first_word.parse::<u16>().is_ok() || first_word == "PORT";
    if is_port {
        return authority.rfind('@').unwrap_or(0);
    }
    match tail.rfind('@') {
        Some(at) => at,
        None if is_cut => tail.len(),
        None => 0,
    }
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
                // After a backslash the quotes are escaped ones, and all arguments read as one.
                Token::Symbol(',' | '=' | '\\') => past_first = true,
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
        for text in [
            "ALTER TABLE a.t DELETE WHERE name = 'it''s' AND domain(url) IN ('a', 'b')",
            "SELECT bearer FROM t WHERE kind = 'password' AND note = 'bearer bond'",
            "SELECT password::String, {password:String}, {api_key:String} FROM t",
            "SELECT \"password\", \"name\" FROM t WHERE a.token = b.token",
            "ADD INDEX i s TYPE text(tokenizer = 'ngrams')",
            "SELECT * FROM url('http://minio:9000/mail/a@b.csv')",
            "Syntax error: unexpected token: FROM",
            "Authentication failed: password is incorrect",
            "cannot read http://[::1]:8123/: see http://ch-1:8123",
            "write HOST, HOST:PORT or http://HOST:PORT",
        ] {
            assert_eq!(mask_secrets(text), text);
        }
    }

    #[test]
    fn every_pattern_compiles() {
        assert_eq!(PATTERNS.len(), 14);
    }

    #[test]
    fn every_spelling_is_hidden_wherever_the_text_is_cut() {
        for text in [
            r#"{"user": "u", "password": "ZZ \" ZZ", "port": 1}"#,
            r#"{\"password\":\"ZZ ZZ\"}"#,
            "{'api_key': 'ZZ ZZ'}",
            "user: u\npassword: ZZ,Z'Z\nport: 1",
            "password:ZZZZ",
            "token: ZZZZ",
            "X-ClickHouse-Key: ZZZZ",
            "X-Amz-Security-Token: ZZZZ",
            "DSN=d;Uid=u;Pwd=ZZ ZZ;Port=1",
            "Pwd={ZZ;ZZ}",
            "Pwd=ZZZZ",
            "got Bearer ZZ.ZZ-ZZ back",
            "authorization: basic ZZZZ==",
            "<password>ZZZZ</password>",
            "from https://user:ZZ/ZZ@host/path",
            "http://a:1/x,https://me@corp:ZZ/ZZ@host",
            r"IDENTIFIED BY 'ZZ\'ZZ''ZZ'",
            r"in query: PASSWORD \'ZZZZ\'",
            r"s3(\'http://h\', \'key\', \'ZZZZ\')",
        ] {
            for end in 0..=text.len() {
                let masked = mask_secrets(&text[..end]);
                assert!(!masked.contains('Z'), "{masked}");
                assert_eq!(mask_secrets(&masked), masked);
            }
        }
    }

    #[test]
    fn what_surrounds_a_secret_stays() {
        assert_eq!(
            mask_secrets(r#"{"password": "a", "url": "https://u:b/c@h/p", "n": 1}"#),
            r#"{"password": "[HIDDEN]", "url": "https://u:[HIDDEN]@h/p", "n": 1}"#
        );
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
