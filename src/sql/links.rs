//! What a view, a Buffer table or a Distributed table depends on, by its definition as the server writes it.

use super::{
    cursor::Cursor,
    lexer::{Token, spanned_tokens},
    query::parse_table_name,
};
use crate::model::{Links, TableName};

/// `definition` is the CREATE of a view, and the `engine_full` of a table.
pub fn links(family: &str, definition: &str, database: &str) -> Option<Links> {
    if !["View", "MaterializedView", "Buffer", "Distributed"].contains(&family) {
        return None;
    }
    let tokens: Vec<_> = spanned_tokens(definition).collect();
    let all = Cursor { text: definition, rest: &tokens };
    if family.ends_with("View") {
        let head = all.until(|place| place.is_at_any(&["AS", "ENGINE"]));
        return Some(Links {
            reads: reads(all.after("AS")?),
            writes: head.after("TO").and_then(|mut at| at.table()),
            is_refreshable: head.after("REFRESH EVERY").or(head.after("REFRESH AFTER")).is_some(),
            ..Links::default()
        });
    }
    let list = Cursor { rest: tokens.get(2..)?, ..all };
    let arguments: Vec<_> =
        list.split().into_iter().map(|mut item| item.name().unwrap_or_default()).collect();
    match (family, &arguments[..]) {
        ("Distributed", [cluster, ..]) => {
            Some(Links { cluster: Some(cluster.clone()), ..Links::default() })
        }
        // A Buffer table may have no destination, and then only forgets.
        ("Buffer", [there, table, _, _, max_time, ..]) if !table.is_empty() => Some(Links {
            writes: Some(TableName::new(if there.is_empty() { database } else { there }, table)),
            max_time: max_time.parse().ok()?,
            ..Links::default()
        }),
        _ => None,
    }
}

/// The server writes every table with its database, so a bare name is an alias.
fn reads(query: Cursor<'_>) -> Vec<TableName> {
    let mut names = Vec::new();
    for index in 1..query.rest.len() {
        let before = Cursor { rest: &query.rest[index - 1..], ..query };
        let mut at = Cursor { rest: &query.rest[index..], ..query };
        if !before.is_at_any(&["ARRAY JOIN", "DISTINCT FROM", "FILL FROM"])
            && at.accept_any(&["FROM", "JOIN"])
        {
            names.extend(at.table());
        }
    }
    for tokens in query.rest.windows(3) {
        if let [(Token::Word(function), _), (Token::Symbol('('), _), (Token::Literal(name), _)] =
            tokens
            && ["dictGet", "dictHas", "joinGet"].iter().any(|start| function.starts_with(start))
        {
            names.extend(parse_table_name(name));
        }
    }
    let mut reads = Vec::new();
    for name in names {
        if !name.database.is_empty() && !reads.contains(&name) {
            reads.push(name);
        }
    }
    reads
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_depends_on_tables_and_dictionaries_and_not_on_aliases_or_arrays() {
        let view = "CREATE MATERIALIZED VIEW a.v TO a.`to` (`id` Int8) AS WITH own AS (SELECT * FROM a.t) \
            SELECT dictGet('b.names', 'x', id), dictHas('bare', 1) FROM own ARRAY JOIN tags.name \
            LEFT JOIN a.u USING (id) WHERE id IS DISTINCT FROM u.id AND id IN (SELECT * FROM numbers(3))";
        let found = links("MaterializedView", view, "a").unwrap();
        let reads: Vec<_> = found.reads.iter().map(TableName::to_string).collect();
        assert_eq!(reads, ["a.t", "a.u", "b.names"]);
        assert_eq!((found.writes, found.is_refreshable), (Some(TableName::new("a", "to")), false));
    }

    #[test]
    fn a_buffer_has_a_destination_only_if_it_names_one() {
        let buffer =
            |target| links("Buffer", &format!("Buffer({target}, 1, 10, 100, 1, 2, 3, 4)"), "a");
        let found = buffer("'', 't'").unwrap();
        assert_eq!((found.writes, found.max_time), (Some(TableName::new("a", "t")), 100));
        assert_eq!(buffer("'', ''"), None);
    }
}
