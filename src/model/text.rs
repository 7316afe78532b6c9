//! Small wording helpers, and the one filter between server text and a terminal.

use std::{borrow::Cow, fmt::Display, time::Duration};

/// Whether a character could move the cursor, start an escape sequence or reorder a line.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that is safe to print: white space becomes a blank, and other controls are spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.push(' '),
            c if is_unsafe(c) => safe.extend(c.escape_unicode()),
            c => safe.push(c),
        }
    }
    safe.into()
}

/// A name, in which a line break or a tab is spelt out too: as a blank, it would be another name.
pub fn spelt(name: &str) -> Cow<'_, str> {
    if !name.contains(is_unsafe) {
        return name.into();
    }
    let mut safe = String::with_capacity(name.len());
    for c in name.chars() {
        if is_unsafe(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// At most `limit` characters, with runs of white space closed up.
pub fn brief(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit {
        return line;
    }
    line.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The two largest units of a duration: `6m 12s`, `23h 19m`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m {:02}s", s / 60, s % 60),
        s @ 3600..86_400 => format!("{}h {:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {:02}h", s / 86_400, s % 86_400 / 3600),
    }
}

pub fn bytes(count: u64) -> String {
    let mut size = count as f64;
    for unit in ["B", "KiB", "MiB", "GiB"] {
        if size < 1024.0 {
            let decimals = usize::from(unit == "GiB" && size < 10.0);
            return format!("{size:.decimals$} {unit}");
        }
        size /= 1024.0;
    }
    format!("{size:.1} TiB")
}

/// `1 entry`, `3 entries`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match (number.try_into().unwrap_or(u64::MAX), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) if noun.ends_with("ch") => format!("{number} {noun}es"),
        (number, None) => format!("{number} {noun}s"),
    }
}

/// The first few items, and how many more there are.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// ClickHouse's error code, wherever it stands: a reply cut by an error starts with row bytes.
pub fn error_code(message: &str) -> Option<u32> {
    message.match_indices("Code: ").find_map(|(at, label)| {
        message[at + label.len()..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// A server exception without its stack trace and version.
pub fn exception(text: &str) -> String {
    let cut = [", Stack trace", " (version "].iter().filter_map(|tail| text.find(tail)).min();
    brief(&text[..cut.unwrap_or(text.len())].replace("DB::Exception: ", ""), 1000)
}

/// `+1 more row`, `+3 more rows`.
pub fn more(number: usize, noun: &str) -> String {
    format!("+{}", count(number, &format!("more {noun}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_escape_sequence_is_spelt_out() {
        assert_eq!(printable("a\x1b[2J\nb\u{9b}"), "a\\u{1b}[2J b\\u{9b}");
    }

    #[test]
    fn white_space_in_a_name_is_spelt_out_and_a_blank_is_not() {
        let name = crate::model::TableName::new("a\tb", "c\nd é\x1b");
        assert_eq!(name.to_string(), r"a\tb.c\nd é\u{1b}");
        assert_eq!(crate::model::QueryId::from("x\ry").to_string(), r"x\ry");
    }

    #[test]
    fn wording_of_numbers() {
        assert_eq!(span(Duration::from_secs(372)), "6m 12s");
        assert_eq!(span(Duration::from_secs(83_940)), "23h 19m");
        assert_eq!([count(1, "entry"), count(2, "entry")], ["1 entry", "2 entries"]);
        assert_eq!(count(3, "fetch"), "3 fetches");
        assert_eq!(list(1..=6), "1, 2, 3, 4 and 2 more");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn printable_text_has_no_controls(text in any::<Vec<char>>()) {
            prop_assert!(!printable(&String::from_iter(text)).contains(is_unsafe));
        }

        #[test]
        fn the_code_is_found_after_any_rows(rows in "[^C]*", code: u32) {
            let message = format!("{rows}Code: {code}. DB::Exception");
            prop_assert_eq!(error_code(&message), Some(code));
        }
    }
}
