//! The query of a materialized view, and the tables in it.

use std::ops::Range;

use super::{
    cursor::Cursor,
    edits::Edits,
    lexer::{Token, spanned_tokens},
    quote,
};
use crate::model::TableName;

pub struct ViewQuery {
    /// Without its SETTINGS, which a read-only login may not send.
    select: String,
    pub target: Option<TableName>,
    places: Vec<Place>,
}

/// Where a table may be named. A column after `EXTRACT(… FROM` looks the same.
struct Place {
    name: TableName,
    span: Range<usize>,
    needs_an_alias: bool,
}

impl ViewQuery {
    /// From a CREATE MATERIALIZED VIEW or a MODIFY QUERY that runs in `database`.
    pub fn of(text: &str, database: &str) -> Option<Self> {
        let tokens: Vec<_> = spanned_tokens(text).collect();
        let all = Cursor { text, rest: &tokens };
        let qualified = |name: TableName| match &*name.database {
            "" => TableName::new(database, &name.table),
            _ => name,
        };
        let (query, target) = if all.is_at("ALTER") {
            (all.after("MODIFY QUERY")?, None)
        } else {
            all.after("MATERIALIZED VIEW")?;
            let query = all.outermost().find(|at| at.is_at_a_query())?.skip(1);
            let head = all.until(|at| at.is_at_a_query() || at.is_at("ENGINE"));
            (query, head.after("TO").and_then(|mut to| to.table()).map(qualified))
        };
        let is_comment =
            |at: Cursor<'_>| at.is_at("COMMENT") && matches!(at.rest, [_, (Token::Literal(_), _)]);
        let query = query.until(|at| at.is_at_settings() || is_comment(at));

        let (start, mut places) = (query.offset(), Vec::new());
        for before in query.everywhere() {
            let (mut at, follows_from) = (before.skip(1), before.is_at_any(&["FROM", "JOIN"]));
            let first = at;
            let Some(name) = at.table() else { continue };
            let is_part_of_more = before.peek() == Some(&Token::Symbol('.'))
                || matches!(at.peek(), Some(Token::Symbol('.' | '(')));
            if is_part_of_more || (name.database.is_empty() && !follows_from) {
                continue;
            }
            at.accept("FINAL");
            let last = &first.rest[first.rest.len() - at.rest.len() - 1];
            places.push(Place {
                name: qualified(name),
                span: first.offset() - start..last.1.end - start,
                needs_an_alias: !before.is_at("IN") && !is_at_an_alias(at),
            });
        }
        Some(Self { select: query.written().into(), target, places })
    }

    /// In the order of the text, so that the first real one is the view's source.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.places.iter().map(|place| &place.name)
    }

    pub fn select(&self) -> &str {
        &self.select
    }

    /// With a subquery in place of each table that has one.
    pub fn reading<'a>(&self, subquery: impl Fn(&TableName) -> Option<&'a String>) -> String {
        let mut edits = Edits::default();
        for Place { name, span, needs_an_alias } in &self.places {
            let Some(subquery) = subquery(name) else { continue };
            let alias = format!(" AS {}", quote::identifier(&name.table));
            let alias = if *needs_an_alias { alias.as_str() } else { "" };
            edits.replace(span.clone(), format!("({subquery}){alias}"));
        }
        edits.apply(&self.select)
    }
}

/// A view's result, with each column cast to its type in the target.
pub fn as_stored(select: &str, types: &[(String, String)]) -> String {
    let cast = |(name, kind): &(String, String)| {
        format!("CAST({0}, {1}) AS {0}", quote::identifier(name), quote::literal(kind))
    };
    let casts: Vec<_> = types.iter().map(cast).collect();
    let replaced =
        if casts.is_empty() { String::new() } else { format!(" REPLACE ({})", casts.join(", ")) };
    format!("SELECT *{replaced} FROM ({select}\n)")
}

fn is_at_an_alias(at: Cursor<'_>) -> bool {
    #[rustfmt::skip]
    let clauses = [
        "WHERE", "PREWHERE", "GROUP", "ORDER", "LIMIT", "HAVING", "WINDOW", "QUALIFY", "UNION", "SAMPLE", "ARRAY", "JOIN",
        "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "ANY", "ALL", "ASOF", "SEMI", "ANTI", "GLOBAL", "ON", "USING",
    ];
    matches!(at.peek(), Some(Token::Word(_) | Token::QuotedName(_))) && !at.is_at_any(&clauses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_table_is_replaced_and_keeps_its_name() {
        let text = "CREATE MATERIALIZED VIEW v TO out AS SELECT t.a FROM t FINAL JOIN b.u x USING a \
                    WHERE a IN b.u SETTINGS x = 1";
        let (view, sample) = (ViewQuery::of(text, "here").unwrap(), "S".to_string());
        assert_eq!(view.target, Some(TableName::new("here", "out")));
        assert_eq!(
            view.reading(|name| if &*name.table == "a" { None } else { Some(&sample) }),
            "SELECT t.a FROM (S) AS `t` JOIN (S) x USING a WHERE a IN (S)"
        );
        assert!(ViewQuery::of("CREATE VIEW v AS SELECT 1", "here").is_none());
    }
}
