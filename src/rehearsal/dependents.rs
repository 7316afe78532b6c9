//! Whether the views, dictionaries and Distributed tables still work, after each statement.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{schema::spread, session::Session};
use crate::{
    foresight::preflight::Line,
    model::{RequestError, TableName},
    sql::{Mentions, ViewQuery, as_stored, quote},
};

const LIST: &str = "SELECT database, name AS table, engine, create_table_query AS text, as_select FROM system.tables
    WHERE lower(database) NOT IN ('system', 'information_schema') AND database != ''
        AND engine IN ('View', 'MaterializedView', 'Dictionary', 'Distributed', 'Buffer', 'Merge')";

/// Each materialized view, with the table whose inserts run it.
const SOURCES: &str = "SELECT map('database', database, 'table', name) AS source, map('database', d, 'table', t) AS view
    FROM system.tables ARRAY JOIN dependencies_database AS d, dependencies_table AS t
    WHERE lower(database) != 'information_schema'";

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct Feed {
    view: TableName,
    source: TableName,
}

#[derive(Deserialize, PartialEq)]
struct Row {
    #[serde(flatten)]
    name: TableName,
    engine: String,
    text: String,
    as_select: String,
}

struct Dependent {
    row: Row,
    mentions: Mentions,
    fault: Option<Fault>,
}

#[derive(Clone)]
pub struct Fault {
    /// Such as `inserts into app.events fail in the view app.to_daily`.
    pub what: String,
    pub error: Option<RequestError>,
    pub stops_inserts: bool,
}

pub enum News {
    /// It worked before the statement.
    Broke(Fault),
    /// The statement made it, and it does not work.
    BornBroken(Fault),
    Mended,
    /// It was broken, and is gone.
    Dropped,
}

pub struct Dependents {
    session: Session,
    known: BTreeMap<TableName, Dependent>,
}

impl Dependents {
    pub fn new(session: Session) -> Self {
        Self { session, known: BTreeMap::new() }
    }

    /// Tries those that the statement can have changed. With none, it tries all.
    pub async fn after(
        &mut self,
        line: Option<&Line>,
    ) -> Result<Vec<(TableName, News)>, RequestError> {
        let mut before = std::mem::take(&mut self.known);
        let subjects: BTreeSet<_> = line.into_iter().flat_map(Line::subjects).collect();
        let (mut all, mut is_new, mut touched) = (Vec::new(), Vec::new(), Vec::new());
        for row in self.session.rows::<Row>(LIST).await? {
            let earlier = before.remove(&row.name);
            is_new.push(earlier.is_none());
            let (dependent, is_changed) = match earlier {
                Some(earlier) if earlier.row == row => (earlier, false),
                earlier => {
                    let mentions = Mentions::of(&row.text, &row.name.database);
                    (
                        Dependent {
                            row,
                            mentions,
                            fault: earlier.and_then(|earlier| earlier.fault),
                        },
                        true,
                    )
                }
            };
            if is_changed
                || subjects.is_empty()
                || subjects.iter().any(|name| dependent.mentions.has(name))
            {
                touched.push(all.len());
            }
            all.push(dependent);
        }
        spread(&mut touched, 0..all.len(), |known, other| {
            all[other].mentions.has(&all[known].row.name)
        });

        let dropped = before.into_iter().filter(|(_, gone)| gone.fault.is_some());
        let mut news: Vec<_> = dropped.map(|(name, _)| (name, News::Dropped)).collect();
        let mut feeds = Vec::<Feed>::new();
        if touched.iter().any(|&index| all[index].row.engine == "MaterializedView") {
            feeds = self.session.rows(SOURCES).await?;
        }
        for index in touched {
            let feed = feeds.iter().find(|feed| feed.view == all[index].row.name);
            let fault = self.try_out(&all[index], feed.map(|feed| &feed.source)).await?;
            let Dependent { row, fault: earlier, .. } = &mut all[index];
            let item = match (&*earlier, fault.clone()) {
                // Some are only ever written through, such as one into a Set.
                (None, Some(fault))
                    if is_new[index]
                        && row.engine == "MaterializedView"
                        && !fault.stops_inserts =>
                {
                    None
                }
                (None, Some(fault)) if is_new[index] => Some(News::BornBroken(fault)),
                (None, Some(fault)) => Some(News::Broke(fault)),
                (Some(old), Some(fault)) if fault.stops_inserts && !old.stops_inserts => {
                    Some(News::Broke(fault))
                }
                (Some(_), None) => Some(News::Mended),
                _ => None,
            };
            news.extend(item.map(|item| (row.name.clone(), item)));
            *earlier = fault;
        }
        self.known = all.into_iter().map(|one| (one.row.name.clone(), one)).collect();
        Ok(news)
    }

    async fn try_out(
        &self,
        dependent: &Dependent,
        source: Option<&TableName>,
    ) -> Result<Option<Fault>, RequestError> {
        let row = &dependent.row;
        let (name, quoted) = (&row.name, quote::table(&row.name));
        let (what, statement) = match row.engine.as_str() {
            "MaterializedView" => {
                if let Some(fault) = self.try_view(dependent, source).await? {
                    return Ok(Some(fault));
                }
                (
                    format!("the view {name} cannot be read"),
                    format!("SELECT * FROM {quoted} LIMIT 0"),
                )
            }
            "Dictionary" => (
                format!("the dictionary {name} does not load"),
                format!("SYSTEM RELOAD DICTIONARY {quoted}"),
            ),
            // One with parameters has no columns, and cannot be read without values.
            "View" if row.as_select.contains('{') && !row.text.contains(" (`") => return Ok(None),
            _ => (
                format!("{name} cannot be read"),
                format!("SELECT * FROM {quoted} LIMIT 1 FORMAT Null"),
            ),
        };
        Ok(self.refusal(&statement).await?.map(|error| Fault {
            what,
            error: Some(error),
            stops_inserts: false,
        }))
    }

    async fn try_view(
        &self,
        view: &Dependent,
        source: Option<&TableName>,
    ) -> Result<Option<Fault>, RequestError> {
        let name = &view.row.name;
        // A view follows its source through a RENAME, though its query keeps the old name.
        if let Some(source) = source.filter(|source| !view.mentions.has(source)) {
            let what = format!(
                "the view {name} gets no rows from the table that it names, since it has followed {source}"
            );
            return Ok(Some(Fault { what, error: None, stops_inserts: true }));
        }
        let Some(error) = self.insert_error(&view.row).await? else { return Ok(None) };
        let source = if view.row.text.contains(" REFRESH ") { None } else { source };
        let what = match source {
            Some(source) => format!("inserts into {source} fail in the view {name}"),
            None => format!("the view {name} does not work"),
        };
        Ok(Some(Fault { what, error: Some(error), stops_inserts: source.is_some() }))
    }

    /// A row of ours would change what later statements meet, and an empty INSERT runs no view. So
    /// this runs the view's query, and casts its result as its target does.
    async fn insert_error(&self, view: &Row) -> Result<Option<RequestError>, RequestError> {
        let mut types = Vec::new();
        if let Some(target) =
            ViewQuery::of(&view.text, &view.name.database).and_then(|query| query.target)
        {
            match self.session.rows::<Column>(&format!("DESCRIBE {}", quote::table(&target))).await
            {
                Ok(columns) => {
                    types.extend(columns.into_iter().map(|column| (column.name, column.kind)))
                }
                Err(error) if error.code().is_some() => return Ok(Some(error)),
                Err(error) => return Err(error),
            }
        }
        self.refusal(&format!("{} LIMIT 0", as_stored(&view.as_select, &types))).await
    }

    async fn refusal(&self, statement: &str) -> Result<Option<RequestError>, RequestError> {
        match self.session.send(statement).await {
            Ok(_) => Ok(None),
            Err(error) if error.code().is_some() => Ok(Some(error)),
            Err(error) => Err(error),
        }
    }
}
