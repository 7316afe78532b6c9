//! Leaves the literals of statements out of a line of a report.
//!
//! Statements reach a report cut short, and errors quote them inside other quotes, so where a
//! literal ends cannot be trusted. The line ends where its first literal begins.

const LEFT_OUT: &str = "(the rest is left out)";
/// After one of these, numbers and comments are a statement's too.
const VERBS: [&str; 9] =
    ["select", "insert", "alter", "update", "delete", "create", "optimize", "where", "values"];
/// These are common in prose, so they count only as servers print them.
const CAPITAL_VERBS: [&str; 6] = ["WITH", "SET", "MODIFY", "DEFAULT", "FUNCTION", "PARTITION"];

pub fn without_literals(line: &str) -> String {
    match first_literal(line) {
        Some(at) => format!("{}{LEFT_OUT}", &line[..at]),
        None => line.into(),
    }
}

fn first_literal(line: &str) -> Option<usize> {
    let mut in_statement = false;
    let mut previous = ' ';
    for (at, c) in line.char_indices() {
        let rest = &line[at..];
        let starts_word = is_word(c) && !is_word(previous);
        if c == '\'' && !is_possessive(previous, rest) {
            return Some(at);
        }
        if in_statement {
            let opens_text = ["\"", "$", "/*", "--", "#", "‘"].iter().any(|s| rest.starts_with(s));
            if opens_text || (starts_word && is_number(line, at)) {
                return Some(at);
            }
        } else if starts_word {
            let word = first_word(rest);
            in_statement = CAPITAL_VERBS.contains(&word)
                || VERBS.iter().any(|verb| verb.eq_ignore_ascii_case(word));
        }
        previous = c;
    }
    None
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn first_word(text: &str) -> &str {
    text.split(|c| !is_word(c)).next().unwrap_or_default()
}

fn is_possessive(previous: char, rest: &str) -> bool {
    previous.is_lowercase() && rest.starts_with("'s ")
}

/// Part names and node ids start with digits too, and the report is about them.
fn is_number(line: &str, at: usize) -> bool {
    let word = first_word(&line[at..]);
    let is_part = word.matches('_').count() >= 3;
    let is_node = line[..at].rsplit_once(" on ").is_some_and(|(_, begun)| {
        let id = line[at - begun.len()..].split(' ').next().unwrap_or_default();
        !begun.contains(' ')
            && id.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    });
    word.starts_with(|c: char| c.is_ascii_digit()) && !is_part && !is_node
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_line_ends_at_its_first_literal() {
        for (line, kept) in [
            ("waited 6m in: ALTER TABLE t DELETE WHERE mail = 'a@b'", "mail = "),
            ("mutation 0000000003: DELETE WHERE card=4111111111111111", "card="),
            ("in: select 1.5e3", "select "),
            ("in: SELECT $x$secret$x$", "SELECT "),
            ("in: SELECT a /* secret */", "SELECT a "),
            ("while executing 'FUNCTION equals(a, 'secr…", "executing "),
        ] {
            assert!(without_literals(line).ends_with(&format!("{kept}{LEFT_OUT}")), "{line}");
        }
    }

    #[test]
    fn names_and_prose_stay() {
        for line in [
            "For the migration's author: lift the freeze",
            "ALTER TABLE app.t2 DROP COLUMN c1 on 127.0.0.2:8123",
            "an INSERT disabled merges block 202606_0_153_4",
            "ch-1:8123 has max_replicated_merges_in_queue = 0",
        ] {
            assert_eq!(without_literals(line), line);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_before_a_literal_lets_it_through(before in crate::testing::awkward_text()) {
            let line = format!("{before} = 'Zq7secret'");
            prop_assert!(!without_literals(&line).contains("Zq7secret"));
        }
    }
}
