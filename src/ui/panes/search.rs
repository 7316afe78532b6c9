//! What a filter matches.

use memchr::memchr2_iter;

use crate::model::TableName;

const REMEMBERED: usize = 8192;

/// Ignores the case of ASCII letters.
pub fn mentions(text: &str, wanted: &str) -> bool {
    let (text, wanted) = (text.as_bytes(), wanted.as_bytes());
    let Some(first) = wanted.first() else { return true };
    text.len() >= wanted.len()
        && memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text).any(|at| {
            text[at..].get(..wanted.len()).is_some_and(|rest| rest.eq_ignore_ascii_case(wanted))
        })
}

/// Both names are searched apart, and the filter may span the dot between them.
pub fn mentions_table(name: &TableName, wanted: &str) -> bool {
    mentions(&name.table, wanted) || mentions(&name.database, wanted) || spans_the_dot(name, wanted)
}

fn spans_the_dot(name: &TableName, wanted: &str) -> bool {
    let (database, table) = (name.database.as_bytes(), name.table.as_bytes());
    wanted.match_indices('.').any(|(dot, _)| {
        let (before, after) = (&wanted.as_bytes()[..dot], &wanted.as_bytes()[dot + 1..]);
        let end = database.len().checked_sub(before.len()).map(|from| &database[from..]);
        end.is_some_and(|end| end.eq_ignore_ascii_case(before))
            && table.get(..after.len()).is_some_and(|start| start.eq_ignore_ascii_case(after))
    })
}

/// A search through a great many rows. Names are interned, so most of their texts are the same few
/// in memory, and an answer is remembered by the text's address.
pub struct Search<'a> {
    wanted: &'a str,
    has_dot: bool,
    answers: Vec<(&'a str, bool)>,
}

impl<'a> Search<'a> {
    pub fn new(wanted: &'a str) -> Self {
        let answers = vec![("", wanted.is_empty()); REMEMBERED];
        Self { wanted, has_dot: wanted.contains('.'), answers }
    }

    /// For a text that many rows share.
    pub fn finds_in(&mut self, text: &'a str) -> bool {
        let known = &mut self.answers[text.as_ptr().addr() / 8 % REMEMBERED];
        if !std::ptr::eq(known.0, text) {
            *known = (text, mentions(text, self.wanted));
        }
        known.1
    }

    pub fn finds_table(&mut self, name: &'a TableName) -> bool {
        self.finds_in(&name.table)
            || self.finds_in(&name.database)
            || (self.has_dot && spans_the_dot(name, self.wanted))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_filter_finds_what_a_search_in_lower_case_does(
            database in "[aAbé.]{0,4}", table in "[aAbé.]{0,4}", wanted in "[aAbé.]{0,3}"
        ) {
            let name = TableName::new(&database, &table);
            let text = name.to_string();
            let found = text.to_ascii_lowercase().contains(&wanted.to_ascii_lowercase());
            let mut search = Search::new(&wanted);
            let answers = [
                mentions(&text, &wanted),
                mentions_table(&name, &wanted),
                search.finds_table(&name),
                search.finds_table(&name),
            ];
            prop_assert_eq!(answers, [found; 4]);
        }
    }
}
