//! A bounded number of a table's rows, with its columns as the statements so far have left them.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{
    cluster::Queries,
    foresight::preflight::{Holder, Line},
    model::{RequestError, code, text::count},
    sql::{Change, quote},
};

/// The smaller is for a table whose larger sample takes too long.
const SIZES: [u64; 2] = [1_000_000, 10_000];
const OUT_OF_TIME: &str = "chtriage ran out of time";

pub struct Samples<'a> {
    pub queries: &'a dyn Queries,
    pub known: HashMap<Holder, Table>,
}

#[derive(Default)]
pub struct Table {
    /// `None` until a question needs it.
    shape: Option<Shape>,
    /// The changes that `shape` does not show yet.
    changes: Vec<Change>,
}

#[derive(Clone, Deserialize)]
pub struct Shape {
    pub row_count: u64,
    pub columns: Vec<Column>,
}

#[derive(Clone, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: String,
    /// What gives its values today.
    #[serde(skip)]
    expression: String,
    pub is_stored: bool,
    pub byte_count: u64,
}

pub enum Reply {
    /// The numbers that were asked for.
    Counted {
        numbers: Vec<u64>,
        scope: Scope,
    },
    /// A stored value made the question throw.
    Threw(String),
    /// It fails with no rows too.
    Senseless(RequestError),
    Failed(RequestError),
}

#[derive(Clone, Copy)]
pub struct Scope {
    read: u64,
    all: u64,
}

impl Scope {
    pub fn is_a_sample(self) -> bool {
        self.read < self.all
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_a_sample() {
            write!(f, "a sample of {} of its {}", self.read, count(self.all, "row"))
        } else {
            write!(f, "its {}", count(self.all, "row"))
        }
    }
}

impl Samples<'_> {
    pub fn follow(&mut self, holder: &Holder, line: &Line) {
        self.known.entry(holder.clone()).or_default().changes.extend(line.changes().cloned());
    }

    pub async fn shape(&mut self, holder: &Holder) -> Result<Shape, RequestError> {
        let table = self.known.entry(holder.clone()).or_default();
        let mut shape = match table.shape.take() {
            Some(shape) => shape,
            None => read_shape(self.queries, holder).await?,
        };
        for change in table.changes.drain(..) {
            shape.apply(&change);
        }
        Ok(table.shape.insert(shape).clone())
    }

    /// `question` gets the most rows that it may read of each table, and selects an array `value`.
    pub async fn ask(&self, holder: &Holder, all: u64, question: impl Fn(u64) -> String) -> Reply {
        let send =
            async |size| self.queries.values::<Vec<u64>>(&holder.node, &question(size)).await;
        let mut answer = send(SIZES[0]).await;
        let mut read = SIZES[0];
        if answer.as_ref().is_err_and(is_too_much) && all > SIZES[1] {
            (answer, read) = (send(SIZES[1]).await, SIZES[1]);
        }
        match answer {
            Ok(rows) => Reply::Counted { numbers: rows.concat(), scope: Scope { read, all } },
            Err(error) if is_too_much(&error) || is_of_the_server(&error) => Reply::Failed(error),
            Err(error) => match send(0).await {
                Ok(_) => Reply::Threw(without_our_query(&error.message)),
                Err(error) => Reply::Senseless(RequestError::new(
                    error.kind,
                    without_our_query(&error.message),
                )),
            },
        }
    }

    /// A `readonly = 1` login cannot set a time limit, so the query has its own.
    pub fn subquery(&self, holder: &Holder, shape: &Shape, most: u64) -> String {
        let seconds = self.queries.timeout(&holder.node).as_secs().max(2) - 1;
        let column = |column: &Column| {
            format!("{} AS {}", column.expression, quote::identifier(&column.name))
        };
        format!(
            "SELECT {} FROM {} AS _stored
            WHERE NOT throwIf(nowInBlock() > now() + {seconds}, '{OUT_OF_TIME}') LIMIT {most}",
            shape.columns.iter().map(column).collect::<Vec<_>>().join(", "),
            quote::table(&holder.table),
        )
    }
}

async fn read_shape(queries: &dyn Queries, holder: &Holder) -> Result<Shape, RequestError> {
    let is_it = quote::is_table(&holder.table);
    let columns = format!(
        "SELECT name, type AS kind, toBool(default_kind != 'ALIAS') AS is_stored,
            toFloat64(data_compressed_bytes) AS byte_count
        FROM system.columns WHERE {is_it} AND default_kind != 'EPHEMERAL' ORDER BY position"
    );
    let rows =
        format!("SELECT toFloat64(sum(rows)) AS value FROM system.parts WHERE {is_it} AND active");
    let mut columns: Vec<Column> = queries.rows(&holder.node, &columns).await?;
    for column in &mut columns {
        column.expression = format!("_stored.{}", quote::identifier(&column.name));
    }
    let row_count = queries.values::<u64>(&holder.node, &rows).await?.iter().sum();
    Ok(Shape { row_count, columns })
}

impl Shape {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    fn apply(&mut self, change: &Change) {
        match change {
            // One with a default is left out, and a question that needs it says so.
            Change::Column { name, is_new: true, new_type: Some(kind), default: None, .. }
                if self.column(name).is_none() =>
            {
                self.columns.push(Column {
                    name: name.clone(),
                    kind: kind.clone(),
                    expression: format!("defaultValueOfTypeName({})", quote::literal(kind)),
                    is_stored: false,
                    byte_count: 0,
                });
            }
            Change::Column { name, is_new: false, new_type: Some(kind), .. } => {
                for column in self.columns.iter_mut().filter(|column| column.name == *name) {
                    column.expression =
                        format!("CAST({}, {})", column.expression, quote::literal(kind));
                    column.kind.clone_from(kind);
                }
            }
            Change::RenameColumn { from, to } => {
                for column in self.columns.iter_mut().filter(|column| column.name == *from) {
                    column.name.clone_from(to);
                }
            }
            Change::EmptyColumn(name) => self.columns.retain(|column| column.name != *name),
            _ => {}
        }
    }
}

fn is_too_much(error: &RequestError) -> bool {
    let limits =
        [code::TIMEOUT_EXCEEDED, code::TOO_MANY_ROWS, code::TOO_MANY_BYTES, code::OUT_OF_MEMORY];
    error.code().is_none_or(|code| limits.contains(&code))
        || without_our_query(&error.message).contains(OUT_OF_TIME)
}

fn is_of_the_server(error: &RequestError) -> bool {
    matches!(error.code(), Some(code::ACCESS_DENIED | code::TOO_MANY_SIMULTANEOUS_QUERIES))
}

fn without_our_query(message: &str) -> String {
    let tails = [": while executing", " In scope", ": while converting", " in scope"];
    let end = tails.iter().filter_map(|tail| message.find(tail)).min();
    message[..end.unwrap_or(message.len())].into()
}
