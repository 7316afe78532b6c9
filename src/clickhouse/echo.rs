//! Hides our own password in a reply: a proxy's error page may echo the request.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

use crate::sql::HIDDEN;

/// No more of a reply than this is searched, or returned.
const SEARCH_LIMIT: usize = 64 << 10;
/// A shorter text turns up inside ordinary words, so it counts only where it stands alone.
const DISTINCTIVE_LENGTH: usize = 6;
const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn hide_password(reply: &str, password: &SecretString) -> String {
    let mut text = reply[..reply.floor_char_boundary(SEARCH_LIMIT)].to_owned();
    let password = password.expose_secret();
    if password.is_empty() {
        return text;
    }
    for ending in base64_endings(password) {
        if ending.len() >= DISTINCTIVE_LENGTH {
            text = text.replace(&ending, HIDDEN);
        }
    }
    let spellings = spellings(password);
    for spelling in &spellings {
        text = hide(&text, spelling);
    }
    if reply.len() > SEARCH_LIMIT {
        // The limit may have split a password, whose first half would go unnoticed.
        let longest = spellings.iter().map(String::len).max().unwrap_or_default();
        text.truncate(text.floor_char_boundary(text.len().saturating_sub(2 * longest)));
    }
    text
}

/// As HTML, JSON and a URL write it, and as it is.
fn spellings(password: &str) -> Vec<String> {
    let html = password.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut spellings = vec![
        html.replace('"', "&quot;").replace('\'', "&#39;"),
        html.replace('"', "&quot;").replace('\'', "&#x27;"),
        html,
        password.replace('\\', "\\\\").replace('"', "\\\""),
        utf8_percent_encode(password, URL_ESCAPED).to_string(),
        password.into(),
    ];
    spellings.dedup();
    spellings
}

/// How a Basic header ends. That depends on the length of the user's name, modulo three.
fn base64_endings(password: &str) -> [String; 3] {
    [("", 0), ("u", 2), ("uu", 3)].map(|(user, characters_of_user)| {
        BASE64_STANDARD_NO_PAD.encode(format!("{user}:{password}")).split_off(characters_of_user)
    })
}

fn hide(text: &str, secret: &str) -> String {
    let (mut hidden, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_inside_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= DISTINCTIVE_LENGTH || !is_inside_word {
            hidden.push_str(&text[copied..start]);
            hidden.push_str(HIDDEN);
            copied = end;
        }
    }
    hidden + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_hidden() {
        let password = "Zq9<é\"&".into();
        for echo in ["Zq9<é\"&", "Zq9&lt;é&quot;&amp;", "Zq9<é\\\"&", "Zq9%3C%C3%A9%22%26"] {
            assert_eq!(hide_password(&format!("got {echo}."), &password), "got [HIDDEN].");
        }
        for user in ["a", "ab", "abc", "zoë"] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}:Zq9<é\"&"));
            let hidden = hide_password(&header, &password);
            assert!(hidden.strip_suffix(HIDDEN).unwrap().len() <= 6, "{hidden}");
        }
    }

    #[test]
    fn a_short_password_leaves_other_words_whole() {
        assert_eq!(hide_password("table: ab", &"ab".into()), "table: [HIDDEN]");
        assert_eq!(hide_password("table", &"".into()), "table");
    }

    #[test]
    fn the_limit_leaves_no_half_of_a_password() {
        let reply = format!("{}Zq9-hunter2", " ".repeat(SEARCH_LIMIT - 5));
        assert_eq!(hide_password(&reply, &"Zq9-hunter2".into()).trim(), "");
    }
}
