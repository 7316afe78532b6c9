//! What a statement of a migration will do. Only its opening words are read; the rest is not checked.

use super::{
    engine::{setting_value, table_settings},
    lexer::{Token, tokens},
    parse_query,
    query::Parser,
    script::with_plain_placeholders,
};
use crate::model::{Engine, Lock, QueryKind, Setting, Settings, SyncMode, TableName};

pub struct Intent {
    pub deed: Deed,
    /// Its database is empty where the statement names none.
    pub table: Option<TableName>,
    pub cluster: Option<String>,
    /// `IF EXISTS`, `IF NOT EXISTS` or `OR REPLACE`.
    pub is_lenient: bool,
    /// Those of a SET, or of a SETTINGS clause.
    pub settings: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Set,
    Use(String),
    /// The engine is `None` where it is that of another table, or the default.
    Create {
        engine: Option<Engine>,
        settings: Settings,
        replaces: bool,
        is_filled: bool,
    },
    Drop {
        is_synchronous: bool,
    },
    /// Each name before, and after.
    Rename(Vec<(TableName, TableName)>),
    Insert,
    Alter(Alteration),
    Configure(Vec<(Setting, Option<u64>)>),
    Optimize {
        is_final: bool,
    },
    Sync(SyncMode),
    Stop(Lock),
    Start(Lock),
    /// It waits for nothing but the DDL queue.
    Light,
    Unknown,
}

/// The heaviest command stands for an ALTER of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alteration {
    /// TRUNCATE, and the commands that drop, move or replace partitions.
    Partition,
    Metadata,
    /// UPDATE, DELETE and MATERIALIZE.
    Mutation,
    LightweightDelete,
    /// A change of metadata that also rewrites parts.
    Rewrite,
}

pub fn parse_intent(statement: &str) -> Intent {
    let text = with_plain_placeholders(statement);
    let all = tokens(&text);
    let outer = outermost(&all);
    let after = |keywords: &str| {
        (0..outer.len()).find_map(|at| {
            let mut parser = Parser { rest: &outer[at..], database: "" };
            parser.accept(keywords).then_some(parser)
        })
    };
    let mut parser = Parser { rest: &outer, database: "" };
    let query = parse_query(&text, "");
    let mut is_lenient = false;
    let mut target = |parser: &mut Parser<'_>| {
        is_lenient |= parser.accept_any(&["IF EXISTS", "IF NOT EXISTS"]);
        let table = parser.table();
        parser.skip_cluster();
        table
    };
    let (deed, table) = if parser.accept("SET") {
        (Deed::Set, None)
    } else if parser.accept("USE") {
        (parser.name().map_or(Deed::Unknown, Deed::Use), None)
    } else if parser.accept("ALTER TABLE") {
        let table = target(&mut parser);
        (alter(parser.rest), table)
    } else if parser.accept("DELETE FROM") {
        (Deed::Alter(Alteration::LightweightDelete), target(&mut parser))
    } else if parser.accept_any(&[
        "TRUNCATE DATABASE",
        "TRUNCATE ALL",
        "INSERT INTO FUNCTION",
        "INSERT INTO TABLE FUNCTION",
        "DROP DATABASE",
    ]) {
        (Deed::Unknown, None)
    } else if parser.accept_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
        (Deed::Alter(Alteration::Partition), target(&mut parser))
    } else if parser.accept_any(&[
        "DROP TABLE",
        "DROP VIEW",
        "DROP DICTIONARY",
        "DETACH TABLE",
        "DETACH VIEW",
    ]) {
        let table = target(&mut parser);
        (Deed::Drop { is_synchronous: parser.accept_any(&["SYNC", "NO DELAY"]) }, table)
    } else if parser.accept("CREATE") {
        let replaces = parser.accept("OR REPLACE");
        if parser.accept_any(&["TABLE", "VIEW", "MATERIALIZED VIEW", "DICTIONARY"]) {
            let is_table = after("CREATE TABLE").or(after("REPLACE TABLE")).is_some();
            let named = after("ENGINE").and_then(|mut clause| {
                clause.rest =
                    clause.rest.strip_prefix(&[Token::Symbol('=')]).unwrap_or(clause.rest);
                clause.name()
            });
            let engine = if is_table {
                named.as_deref().map(Engine::of_family)
            } else {
                Some(Engine::Other)
            };
            let is_filled = after("SELECT").is_some();
            (
                Deed::Create { engine, settings: table_settings(&text), replaces, is_filled },
                target(&mut parser),
            )
        } else if parser.accept_any(&["DATABASE", "USER", "ROLE", "FUNCTION"]) {
            (Deed::Light, None)
        } else {
            (Deed::Unknown, None)
        }
    } else {
        is_lenient = after("IF EXISTS").is_some();
        let deed = match query.kind {
            QueryKind::Sync(mode) => Deed::Sync(mode),
            QueryKind::Stop(lock) => Deed::Stop(lock),
            QueryKind::Start(lock) => Deed::Start(lock),
            QueryKind::Rename(moves) => Deed::Rename(moves),
            QueryKind::Insert => Deed::Insert,
            QueryKind::Optimize => Deed::Optimize { is_final: after("FINAL").is_some() },
            QueryKind::Select => Deed::Light,
            QueryKind::Other if parser.accept_any(&["GRANT", "REVOKE", "SHOW", "DESCRIBE"]) => {
                Deed::Light
            }
            QueryKind::Reload | QueryKind::Drop | QueryKind::Alter | QueryKind::Other => {
                Deed::Unknown
            }
        };
        (deed, query.table)
    };
    let clause = if deed == Deed::Set { Some(parser) } else { after("SETTINGS") };
    Intent {
        deed,
        table,
        cluster: after("ON CLUSTER").map(|mut clause| clause.name().unwrap_or("{macro}".into())),
        is_lenient,
        settings: clause.map(|clause| assignments(clause.rest)).unwrap_or_default(),
    }
}

/// Without what is in brackets. An ALTER's commands may each be in brackets, so those stay.
fn outermost<'a>(all: &[Token<'a>]) -> Vec<Token<'a>> {
    const COMMANDS: [&str; 7] =
        ["ADD", "DROP", "MODIFY", "RENAME", "UPDATE", "DELETE", "MATERIALIZE"];
    let (mut hiding, mut kept) = (Vec::new(), Vec::new());
    for (at, token) in all.iter().enumerate() {
        match token {
            Token::Symbol('(') => {
                let opens_command = all
                    .get(at + 1)
                    .is_some_and(|next| COMMANDS.iter().any(|word| next.is_keyword(word)));
                hiding.push(!opens_command || hiding.last() == Some(&true));
            }
            Token::Symbol(')') => _ = hiding.pop(),
            _ if hiding.last() == Some(&true) => {}
            _ => kept.push(token.clone()),
        }
    }
    kept
}

fn assignments(tokens: &[Token<'_>]) -> Vec<(String, String)> {
    let assignment = |three: &[Token<'_>]| match three {
        [Token::Word(name), Token::Symbol('='), Token::Word(value)] => {
            Some((name.to_string(), value.to_string()))
        }
        [Token::Word(name), Token::Symbol('='), Token::Literal(value)] => {
            Some((name.to_string(), value.clone()))
        }
        _ => None,
    };
    tokens.windows(3).filter_map(assignment).collect()
}

fn alter(commands: &[Token<'_>]) -> Deed {
    let mut first = Parser { rest: commands, database: "" };
    if first.accept("MODIFY SETTING") {
        let change = |(name, value): (String, String)| {
            Some((name.parse().ok()?, Some(setting_value(&value)?)))
        };
        return Deed::Configure(assignments(first.rest).into_iter().filter_map(change).collect());
    }
    if first.accept("RESET SETTING") {
        let reset = |token: &Token<'_>| {
            if let Token::Word(name) = token { Some((name.parse().ok()?, None)) } else { None }
        };
        return Deed::Configure(first.rest.iter().filter_map(reset).collect());
    }
    let kinds: Vec<_> =
        commands.split(|token| *token == Token::Symbol(',')).filter_map(command).collect();
    let heaviest_first =
        [Alteration::Rewrite, Alteration::Mutation, Alteration::Metadata, Alteration::Partition];
    heaviest_first.into_iter().find(|kind| kinds.contains(kind)).map_or(Deed::Unknown, Deed::Alter)
}

fn command(tokens: &[Token<'_>]) -> Option<Alteration> {
    let mut parser = Parser { rest: tokens, database: "" };
    if parser.accept("MODIFY COLUMN") {
        parser.accept("IF EXISTS");
        parser.name();
        let keeps_its_type =
            parser.accept_any(&["COMMENT", "CODEC", "DEFAULT", "MATERIALIZED", "ALIAS", "REMOVE"]);
        return Some(if keeps_its_type { Alteration::Metadata } else { Alteration::Rewrite });
    }
    let openings: [(&[&str], _); 4] = [
        (
            &[
                "DROP COLUMN",
                "RENAME COLUMN",
                "CLEAR",
                "DROP INDEX",
                "DROP PROJECTION",
                "MODIFY TTL",
            ],
            Alteration::Rewrite,
        ),
        (&["UPDATE", "DELETE", "MATERIALIZE", "APPLY"], Alteration::Mutation),
        (&["ADD", "COMMENT", "DROP CONSTRAINT", "REMOVE TTL", "MODIFY"], Alteration::Metadata),
        (&["DROP", "DETACH", "ATTACH", "REPLACE", "MOVE"], Alteration::Partition),
    ];
    openings.into_iter().find(|(words, _)| parser.accept_any(words)).map(|(_, kind)| kind)
}
