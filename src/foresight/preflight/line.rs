//! One statement of a migration, read and placed.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    migrations::Piece,
    model::TableName,
    sql::{Change, Deed, Intent, NotUnderstood, ViewQuery, comments, parse, statements},
};

static ACCEPTANCE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)(--|/\*)\s*chtriage:\s*accept\b").ok());

pub struct Line {
    pub file: String,
    pub number: usize,
    pub text: String,
    pub intent: Intent,
    /// The database that is current there.
    pub database: String,
    /// The table that it names, in that database if it names none.
    pub table: Option<TableName>,
    pub is_unqualified: bool,
    pub doubt: Option<NotUnderstood>,
    /// It has the comment `-- chtriage: accept`.
    pub accepts_risk: bool,
}

pub fn read(pieces: &[Piece], database: &str) -> Vec<Line> {
    let (mut database, mut lines) = (database.to_string(), Vec::new());
    for Piece { file, line: first, text: whole } in pieces {
        let earlier = lines.len();
        for (number, text) in statements(whole) {
            let parsed = parse(&text);
            let (doubt, written) = (parsed.clone().err(), parsed.unwrap_or_default());
            let is_unqualified =
                written.table.as_ref().is_some_and(|name| name.database.is_empty());
            let intent = written.qualified(&database);
            let line = Line {
                file: file.clone(),
                number: first + number - 1,
                text,
                database: database.clone(),
                table: intent.table.clone(),
                intent,
                is_unqualified,
                doubt,
                accepts_risk: false,
            };
            if let Deed::Use(name) = &line.intent.deed {
                database.clone_from(name);
            }
            lines.push(line);
        }
        mark_acceptances(&mut lines[earlier..], whole, *first);
    }
    lines
}

/// A comment belongs to the statement on its line, or else to the next.
fn mark_acceptances(lines: &mut [Line], text: &str, first: usize) {
    let Some(pattern) = ACCEPTANCE.as_ref().filter(|pattern| pattern.is_match(text)) else {
        return;
    };
    for (number, comment) in comments(text) {
        if !pattern.is_match(comment) {
            continue;
        }
        let number = first + number - 1;
        let begun = lines.partition_point(|line| line.number <= number);
        let is_beside = lines[..begun].last().is_some_and(|line| number <= line.last_number());
        if let Some(line) = lines.get_mut(begun - usize::from(is_beside)) {
            line.accepts_risk = true;
        }
    }
}

impl Line {
    /// Such as `0007_orders.sql:3`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.number)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.intent.commands.iter().map(|command| &command.change)
    }

    /// Its table, or every name in a RENAME.
    pub fn subjects(&self) -> Vec<&TableName> {
        match &self.intent.deed {
            Deed::Rename(moves) => moves.iter().flat_map(|(from, to)| [from, to]).collect(),
            _ => self.table.iter().collect(),
        }
    }

    /// The query that it gives a materialized view.
    pub fn view(&self) -> Option<ViewQuery> {
        match self.intent.deed {
            Deed::Create { .. } | Deed::Alter(_) => ViewQuery::of(&self.text, &self.database),
            _ => None,
        }
    }

    pub fn last_number(&self) -> usize {
        self.number + self.text.matches('\n').count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_accepts_for_one_statement() {
        let text = "-- chtriage: accept it is copied\nDROP TABLE a;\nDROP TABLE b;\n\
                    DROP TABLE c; -- chtriage:accept\nSELECT '-- chtriage: accept';\n\
                    DROP TABLE\n/* chtriage: accept */ d;\nDROP TABLE e;\n-- chtriage: accept";
        let lines = read(&[Piece { file: "m".into(), line: 7, text: text.into() }], "app");
        let accepted: Vec<_> = lines.iter().map(|line| line.accepts_risk).collect();
        assert_eq!(accepted, [true, false, true, false, true, false]);
    }
}
