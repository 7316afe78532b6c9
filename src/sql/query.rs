//! What another client's statement asks for, from a text that the server may have cut short.

use super::{
    cursor::Cursor, grammar::Parser, intent::Deed, lexer::spanned_tokens, secrets::mask_secrets,
};
use crate::model::{Query, QueryKind, TableName};

/// `database` is where an unqualified table is looked for.
pub fn parse_query(text: &str, database: &str) -> Query {
    let tokens: Vec<_> = spanned_tokens(text).collect();
    let mut parser = Parser::new(Cursor { text, rest: &tokens });
    parser.statement();
    let intent = parser.intent.qualified(database);
    let kind = match intent.deed {
        // With IF NOT EXISTS it usually does nothing.
        Deed::Create { .. } | Deed::Attach if intent.is_lenient => QueryKind::Other,
        Deed::Create { .. } | Deed::Attach | Deed::RestartReplica => QueryKind::Reload,
        Deed::Drop { .. } => QueryKind::Drop,
        Deed::Rename(moves) => QueryKind::Rename(moves),
        Deed::Insert => QueryKind::Insert,
        Deed::Select => QueryKind::Select,
        Deed::Alter(_) => QueryKind::Alter,
        Deed::Optimize { .. } => QueryKind::Optimize,
        Deed::Sync(mode) => QueryKind::Sync(mode),
        Deed::Stop(lock) => QueryKind::Stop(lock),
        Deed::Start(lock) => QueryKind::Start(lock),
        Deed::Set | Deed::Use(_) | Deed::EmptyDatabase(_) | Deed::Light | Deed::Other => {
            QueryKind::Other
        }
    };
    let task = text
        .trim_start()
        .strip_prefix("/* ddl_entry=")
        .and_then(|rest| rest.split_whitespace().next());
    Query {
        text: mask_secrets(text),
        kind,
        table: intent.table,
        on_cluster: intent.cluster.is_some() && task.is_none(),
        task: task.map(Into::into),
    }
}

/// `database.table` as SQL spells it, with either name quoted or not.
pub fn parse_table_name(text: &str) -> Option<TableName> {
    let tokens: Vec<_> = spanned_tokens(text).collect();
    let mut at = Cursor { text, rest: &tokens };
    at.table().filter(|table| at.rest.is_empty() && !table.database.is_empty())
}

/// The tables after FROM, JOIN and INTO. Views and table functions hide others.
pub fn tables_used(text: &str, database: &str) -> Vec<TableName> {
    let tokens: Vec<_> = spanned_tokens(text).collect();
    let mut tables = Vec::new();
    for index in 0..tokens.len() {
        let mut at = Cursor { text, rest: &tokens[index..] };
        let is_written = at.is_at("INTO");
        if !at.accept_any(&["FROM", "JOIN", "INTO"]) {
            continue;
        }
        at.accept("TABLE");
        let Some(mut table) = at.table() else { continue };
        if table.database.is_empty() {
            table = TableName::new(database, &table.table);
        }
        let is_function = at.accept_symbol('(') && !is_written;
        if !is_function && !tables.contains(&table) {
            tables.push(table);
        }
    }
    tables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Lock, SyncMode};

    fn meaning(text: &str) -> (QueryKind, String) {
        let query = parse_query(text, "here");
        (query.kind, query.table.map(|table| table.to_string()).unwrap_or_default())
    }

    #[test]
    fn a_sync_is_known_in_every_spelling() {
        for (text, mode, table) in [
            ("SYSTEM SYNC REPLICA app.t STRICT", SyncMode::Strict, "app.t"),
            ("system\n sync  replica t;", SyncMode::Default, "here.t"),
            ("SYSTEM SYNC REPLICA ON CLUSTER '{c}' `a b`.\"t\" strict", SyncMode::Strict, "a b.t"),
            ("-- why\nSYSTEM SYNC REPLICA a.t LIGHTWEIGHT FROM 'r1'", SyncMode::Lightweight, "a.t"),
            ("SYSTEM SYNC REPLICA a.t IF EXISTS PULL", SyncMode::Pull, "a.t"),
            ("SYSTEM SYNC REPLICA a.strict", SyncMode::Default, "a.strict"),
        ] {
            assert_eq!(meaning(text), (QueryKind::Sync(mode), table.into()), "{text}");
        }
        assert_eq!(meaning("SELECT 'SYSTEM SYNC REPLICA a.t'").0, QueryKind::Select);
    }

    #[test]
    fn a_host_of_an_on_cluster_task_is_told_from_its_initiator() {
        let host =
            parse_query("/* ddl_entry=query-0000000042 */ SYSTEM SYNC REPLICA a.t STRICT", "");
        assert_eq!((host.task.as_deref(), host.on_cluster), (Some("query-0000000042"), false));
        assert_eq!(host.kind, QueryKind::Sync(SyncMode::Strict));
        assert!(parse_query("SYSTEM SYNC REPLICA ON CLUSTER c a.t", "").on_cluster);
    }

    #[test]
    fn locks_are_known_with_and_without_a_table() {
        assert_eq!(meaning("system stop merges;"), (QueryKind::Stop(Lock::Merges), String::new()));
        assert_eq!(
            meaning("SYSTEM START TTL MERGES ON CLUSTER c a.t"),
            (QueryKind::Start(Lock::TtlMerges), "a.t".into())
        );
        assert_eq!(meaning("SYSTEM STOP MERGES ON VOLUME p.v").0, QueryKind::Other);
        assert_eq!(meaning("CREATE TABLE IF NOT EXISTS a.t (x Int8)").0, QueryKind::Other);
    }
}
