//! A migration file, cut into its statements.

use super::lexer::{Token, spanned_tokens};

/// Begins a name that the migration tool fills in.
pub const PLACEHOLDER: char = '$';

/// Each statement of the up sections, with the line on which it begins.
pub fn statements(file: &str) -> Vec<(usize, String)> {
    let text = without_down_sections(file.trim_start_matches('\u{feff}'));
    let tokens: Vec<_> = spanned_tokens(&text).collect();
    let (mut line, mut counted, mut found) = (1, 0, Vec::new());
    for statement in tokens.split(|(token, _)| *token == Token::Symbol(';')) {
        let (Some((_, first)), Some((_, last))) = (statement.first(), statement.last()) else {
            continue;
        };
        line += text[counted..first.start].matches('\n').count();
        counted = first.start;
        found.push((line, text[first.start..last.end].to_string()));
    }
    found
}

/// Blanks them, so that the lines keep their numbers. A marker also ends a statement.
fn without_down_sections(file: &str) -> String {
    let mut is_down = false;
    let keep = |line| {
        let words = str::to_lowercase(line).replace("--", "-- ");
        match words.split_whitespace().collect::<Vec<_>>()[..] {
            ["--", "+goose" | "+migrate", "down", ..] | ["--", "migrate:down", ..] => {
                is_down = true
            }
            ["--", "+goose" | "+migrate", "up", ..] | ["--", "migrate:up", ..] => is_down = false,
            ["--", "+goose", "statementend"] => {}
            _ => return if is_down { "" } else { line },
        }
        ";"
    };
    file.lines().map(keep).collect::<Vec<_>>().join("\n")
}

/// `${NAME}` and `${NAME:-default}` become `$NAME`, which is one word.
pub(super) fn with_plain_placeholders(statement: &str) -> String {
    let mut pieces = statement.split("${");
    let mut text = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let (inside, after) = piece.split_once('}').unwrap_or(("", piece));
        text.push(PLACEHOLDER);
        text.extend(inside.chars().take_while(|&c| c.is_alphanumeric() || c == '_'));
        text.push_str(after);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_taken_as_migration_tools_have_it() {
        let file = "\u{feff}-- +goose Up\r\n/* a; b */ select ';';;\r\n\r\nSELECT\r\n2\r\n-- +goose Down\r\nDROP TABLE t;\r\n-- migrate:up\r\nSELECT 3";
        let expected = [(2, "select ';'"), (4, "SELECT\n2"), (9, "SELECT 3")];
        assert_eq!(statements(file), expected.map(|(line, text)| (line, text.to_string())));
        assert_eq!(with_plain_placeholders("${DB:-app}.t_${N} ${"), "$DB.t_$N $");
    }
}
