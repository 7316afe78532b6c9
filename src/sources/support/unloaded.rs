//! Reading around a table that could not be loaded.
//!
//! A system table that lists tables waits for each to load, and fails if one did not. Most of them
//! first apply a condition on the database, so the other databases can still be read.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use super::server::{Request, Server};
use crate::{
    model::{RequestError, code, text::list},
    sql::quote,
};

/// The system tables that visit every table.
const LISTINGS: [&str; 9] = [
    "tables",
    "columns",
    "parts",
    "parts_columns",
    "detached_parts",
    "replicas",
    "replication_queue",
    "mutations",
    "distribution_queue",
];
/// After this, they are asked for again: a restart may have mended them.
const AVOIDED_FOR: Duration = Duration::from_secs(60);

/// The databases with such a table, and when the first was found.
#[derive(Default)]
struct Avoided(Option<(Instant, BTreeSet<String>)>);

impl Server<'_> {
    pub(super) fn avoided(&self) -> BTreeSet<String> {
        self.remembered(|Avoided(known): &mut Avoided| {
            if known.as_ref().is_some_and(|(since, _)| since.elapsed() > AVOIDED_FOR) {
                *known = None;
            }
            known.as_ref().map(|(_, databases)| databases.clone()).unwrap_or_default()
        })
    }

    /// Whether reads leave out a database, because one of its tables could not be loaded.
    pub fn avoids_a_database(&self) -> bool {
        !self.avoided().is_empty()
    }

    /// Notes the databases that the error blames.
    pub(super) fn avoid_those_in(&self, error: &RequestError) {
        if error.code() != Some(code::ASYNC_LOAD_WAIT_FAILED) {
            return;
        }
        for job in ["'startup table ", "'load table "] {
            for (database, _) in
                error.message.split(job).skip(1).filter_map(|name| name.split_once('.'))
            {
                self.remembered(|Avoided(known): &mut Avoided| {
                    known.get_or_insert((Instant::now(), BTreeSet::new())).1.insert(database.into())
                });
            }
        }
    }

    /// Narrows the request's listings to the other databases, and marks the reading as cut.
    /// A detail is about one table, and names its database already.
    pub(super) fn narrow(&self, request: &mut Request) {
        let (sql, is_sign) = match request {
            Request::Select(sql, _) => (sql, false),
            Request::Sign(from, _) => (from, true),
            Request::Bare(_) | Request::Login(_) | Request::Readonly => return,
        };
        let avoided = self.avoided();
        if avoided.is_empty()
            || self.source.is_detail()
            || sql.contains("WHERE database = 'system'")
        {
            return;
        }
        let narrowed = without(&avoided, sql, is_sign);
        if narrowed != *sql {
            *sql = narrowed;
            self.mark_cut(format!(
                "a table that could not be loaded hides the rest of database {}",
                list(&avoided)
            ));
        }
    }
}

/// A sign begins with its table, with no FROM before it.
fn without(databases: &BTreeSet<String>, sql: &str, is_sign: bool) -> String {
    let names = quote::literals(databases.iter().map(String::as_str));
    let (mut narrowed, mut rest) = (String::new(), sql);
    while let Some((before, after)) = rest.split_once("system.") {
        let end =
            after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
        let table = &after[..end];
        narrowed.push_str(before);
        let is_read = narrowed.trim_end().ends_with("FROM") || (is_sign && narrowed.is_empty());
        if is_read && LISTINGS.contains(&table) {
            narrowed.push_str(&format!(
                "(SELECT * FROM system.{table} WHERE database NOT IN ({names}))"
            ));
        } else {
            narrowed.push_str(&format!("system.{table}"));
        }
        rest = &after[end..];
    }
    narrowed + rest
}
