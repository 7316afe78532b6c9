//! A migration file, cut into its statements.

use super::{
    lexer::spanned_tokens,
    whole::{Insert, begins_a_statement},
};

/// Each statement of the up sections, with the line on which it begins.
pub fn statements(file: &str) -> Vec<(usize, String)> {
    let text = without_down_sections(
        &file.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', ""),
    );
    let (mut line, mut counted, mut found) = (1, 0, Vec::new());
    let mut lexer = spanned_tokens(&text);
    while lexer.at < text.len() {
        let (mut insert, mut start, mut end) = (Insert::default(), None, 0);
        while let Some((token, span)) = lexer.next() {
            if token.is_symbol(';') {
                break;
            }
            (start, end) = (start.or(Some(span.start)), span.end);
            if insert.reaches_data(&token) {
                end += data_length(&text[end..]);
                lexer.at = end;
                break;
            }
        }
        if lexer.left_open.is_some() {
            (start, end) = (start.or(lexer.left_open), text.len());
        }
        let Some(start) = start else { continue };
        line += text[counted..start].matches('\n').count();
        counted = start;
        found.push((line, text[start..end].to_string()));
    }
    found
}

/// Each line that lies between tokens, or the part of it that does, with its number.
pub fn comments(file: &str) -> Vec<(usize, &str)> {
    let (mut line, mut done, mut found) = (1, 0, Vec::new());
    let spans = spanned_tokens(file).map(|(_, span)| span);
    for span in spans.chain(std::iter::once(file.len()..file.len())) {
        let between = (line..).zip(file[done..span.start].split('\n'));
        found.extend(between.filter(|(_, text)| !text.trim().is_empty()));
        line += file[done..span.end].matches('\n').count();
        done = span.end;
    }
    found
}

/// An INSERT's data ends at a semicolon that ends a line, or at a statement after one or after a blank line.
fn data_length(data: &str) -> usize {
    let ends_at = |&(at, mark): &(usize, &str)| {
        let after = data[at + 1..].trim_start_matches([' ', '\t']);
        match (mark, after.is_empty() || after.starts_with('\n')) {
            (";", ends_line) => ends_line || begins_a_statement(after),
            (_, is_blank_line) => is_blank_line && begins_a_statement(after),
        }
    };
    data.match_indices([';', '\n']).find(ends_at).map_or(data.len(), |(at, _)| at)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_statement_has_its_line() {
        let file = "\u{feff}-- +goose Up\r\nSELECT ';', $$;'$$; -- ;\rINSERT INTO t FORMAT CSV\n1,O'B;r\n;\n\
                    \u{feff}DROP TABLE t\n-- +goose Down\nDROP TABLE u;";
        let expected = [
            (2, "SELECT ';', $$;'$$"),
            (3, "INSERT INTO t FORMAT CSV\n1,O'B;r\n"),
            (6, "DROP TABLE t"),
        ];
        assert_eq!(statements(file), expected.map(|(line, text)| (line, text.to_string())));
    }
}
