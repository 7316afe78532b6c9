//! What another client's statement asks for.

use strum::IntoEnumIterator;

use super::{
    lexer::{Token, tokens},
    mask_secrets,
};
use crate::model::{Lock, Query, QueryKind, SyncMode, TableName};

/// `database` is where an unqualified table is looked for.
pub fn parse_query(text: &str, database: &str) -> Query {
    let tokens = tokens(text);
    let mut parser = Parser { rest: &tokens, database };
    let (kind, table) = parser.statement().unwrap_or((QueryKind::Other, None));
    let on_cluster =
        tokens.windows(2).any(|two| two[0].is_keyword("ON") && two[1].is_keyword("CLUSTER"));
    let task = text
        .trim_start()
        .strip_prefix("/* ddl_entry=")
        .and_then(|rest| rest.split_whitespace().next());
    Query {
        text: mask_secrets(text),
        kind,
        table,
        on_cluster: on_cluster && task.is_none(),
        task: task.map(Into::into),
    }
}

/// `database.table` as SQL spells it, with either name quoted or not.
pub fn parse_table_name(text: &str) -> Option<TableName> {
    let tokens = tokens(text);
    let mut parser = Parser { rest: &tokens, database: "" };
    parser.table().filter(|table| parser.rest.is_empty() && !table.database.is_empty())
}

/// The tables after FROM, JOIN and INTO. Views and table functions hide others.
pub fn tables_used(text: &str, database: &str) -> Vec<TableName> {
    let tokens = tokens(text);
    let mut tables = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if ["FROM", "JOIN", "INTO"].iter().any(|keyword| token.is_keyword(keyword)) {
            let mut parser = Parser { rest: &tokens[index + 1..], database };
            parser.accept("TABLE");
            let table = parser.table();
            let is_function =
                !token.is_keyword("INTO") && parser.rest.first() == Some(&Token::Symbol('('));
            tables.extend(table.filter(|table| !is_function && !tables.contains(table)));
        }
    }
    tables
}

pub(super) struct Parser<'a> {
    pub rest: &'a [Token<'a>],
    pub database: &'a str,
}

type Meaning = (QueryKind, Option<TableName>);

impl Parser<'_> {
    fn statement(&mut self) -> Option<Meaning> {
        if self.accept("SYSTEM") {
            return self.system();
        }
        if self.accept_any(&["SELECT", "WITH"]) {
            return Some((QueryKind::Select, None));
        }
        if self.accept_any(&["RENAME TABLE", "EXCHANGE TABLES"]) {
            return self.renames();
        }

        let kind = if self.accept_any(&[
            "ALTER TABLE",
            "DELETE FROM",
            "UPDATE",
            "TRUNCATE TABLE",
            "TRUNCATE",
        ]) {
            QueryKind::Alter
        } else if self.accept_any(&["DROP TABLE", "DROP VIEW", "DETACH TABLE", "DETACH VIEW"]) {
            QueryKind::Drop
        } else if self.accept_any(&["INSERT INTO TABLE", "INSERT INTO"]) {
            QueryKind::Insert
        } else if self.accept("OPTIMIZE TABLE") {
            QueryKind::Optimize
        } else if self.accept_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE", "ATTACH TABLE"]) {
            // With IF NOT EXISTS it usually does nothing.
            (!self.accept("IF NOT EXISTS")).then_some(QueryKind::Reload)?
        } else {
            return None;
        };
        self.accept("IF EXISTS");
        Some((kind, Some(self.table()?)))
    }

    /// Each name before the whole statement, and after it.
    fn renames(&mut self) -> Option<Meaning> {
        let mut moves = Vec::<(TableName, TableName)>::new();
        loop {
            self.accept("IF EXISTS");
            let from = self.table()?;
            let is_swap = self.accept("AND");
            self.accept("TO");
            let to = self.table()?;
            // `a TO b, b TO c` moves one table twice.
            match moves.iter_mut().find(|(_, now)| !is_swap && *now == from) {
                Some((_, now)) => now.clone_from(&to),
                None => moves.push((from.clone(), to.clone())),
            }
            moves.extend(is_swap.then_some((to, from)));
            let [Token::Symbol(','), rest @ ..] = self.rest else { break };
            self.rest = rest;
        }
        let first = moves.first().map(|(from, _)| from.clone());
        Some((QueryKind::Rename(moves), first))
    }

    fn system(&mut self) -> Option<Meaning> {
        if self.accept("SYNC REPLICA") {
            let table = self.target()?;
            self.accept("IF EXISTS");
            let modes = [SyncMode::Strict, SyncMode::Lightweight, SyncMode::Pull];
            let mode = modes.into_iter().find(|mode| self.accept(&mode.to_string()));
            return Some((QueryKind::Sync(mode.unwrap_or(SyncMode::Default)), Some(table)));
        }
        if self.accept_any(&["RESTART REPLICAS", "RESTART REPLICA"]) {
            return Some((QueryKind::Reload, self.target()));
        }
        let kind = if self.accept("STOP") {
            QueryKind::Stop
        } else {
            self.accept("START").then_some(QueryKind::Start)?
        };
        let lock = Lock::iter().find(|lock| self.accept(&lock.to_string()))?;
        self.skip_cluster();
        // ON VOLUME sets a flag of the volume's, not a table's lock.
        (!self.accept("ON VOLUME")).then(|| (kind(lock), self.target()))
    }

    fn target(&mut self) -> Option<TableName> {
        self.skip_cluster();
        self.accept("IF EXISTS");
        let table = self.table();
        self.skip_cluster();
        table
    }

    pub fn skip_cluster(&mut self) {
        if self.accept("ON CLUSTER") {
            self.name();
        }
    }

    pub fn table(&mut self) -> Option<TableName> {
        let first = self.name()?;
        let [Token::Symbol('.'), rest @ ..] = self.rest else {
            return Some(TableName::new(self.database, &first));
        };
        self.rest = rest;
        Some(TableName::new(&first, &self.name()?))
    }

    pub fn name(&mut self) -> Option<String> {
        let (token, rest) = self.rest.split_first()?;
        let name = match token {
            Token::Word(word) => word.to_string(),
            Token::QuotedName(name) | Token::Literal(name) => name.clone(),
            Token::Symbol(_) => return None,
        };
        self.rest = rest;
        Some(name)
    }

    pub fn accept(&mut self, keywords: &str) -> bool {
        let mut rest = self.rest.iter();
        let found =
            keywords.split(' ').all(|word| rest.next().is_some_and(|next| next.is_keyword(word)));
        if found {
            self.rest = rest.as_slice();
        }
        found
    }

    pub fn accept_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|keywords| self.accept(keywords))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{model::Statement, sql::sql, testing::awkward_text};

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

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn our_statements_name_exactly_their_table(database in awkward_text(), name in awkward_text()) {
            let table = TableName::new(&database, &name);
            for (statement, kind) in [
                (Statement::Start(table.clone(), Lock::Merges), QueryKind::Start(Lock::Merges)),
                (Statement::Sync(table.clone(), SyncMode::Strict), QueryKind::Sync(SyncMode::Strict)),
                (Statement::RestartReplica(table.clone()), QueryKind::Reload),
            ] {
                let query = parse_query(&sql(&statement), "");
                prop_assert_eq!((query.kind, query.on_cluster), (kind, false));
                prop_assert_eq!(query.table.as_ref(), Some(&table));
            }
        }
    }
}
