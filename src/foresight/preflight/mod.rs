//! What each statement of a migration will do on this cluster, if it is sent now.

mod checks;
mod forecast;
mod obstacles;
mod site;
mod waits;

use std::collections::BTreeSet;

use serde::Serialize;

use self::forecast::Forecast;
use super::{Concern, Outlook, outlook};
use crate::{
    diagnosis::Snapshot,
    history::History,
    migrations::Piece,
    model::{NodeId, TableName, text::brief},
    sources::Source,
    sql::{Deed, Intent, NotUnderstood, mask_secrets, parse, statements},
};

pub struct Line {
    file: String,
    number: usize,
    text: String,
    intent: Intent,
    /// The table that it names, in the database that is current there.
    table: Option<TableName>,
    is_unqualified: bool,
    doubt: Option<NotUnderstood>,
}

#[derive(Serialize)]
pub struct Prediction {
    pub file: String,
    pub line: usize,
    pub sql: String,
    /// `None` for a statement that is not judged.
    #[serde(skip)]
    pub outlook: Option<Outlook>,
    pub concerns: Vec<Concern>,
    /// What a heavy statement rewrites.
    pub cost: Option<String>,
}

pub fn read(pieces: &[Piece], database: &str) -> Vec<Line> {
    let (mut database, mut lines) = (database.to_string(), Vec::new());
    for Piece { file, line: first, text } in pieces {
        for (number, text) in statements(text) {
            let number = first + number - 1;
            let parsed = parse(&text);
            let (doubt, written) = (parsed.clone().err(), parsed.unwrap_or_default());
            let is_unqualified =
                written.table.as_ref().is_some_and(|name| name.database.is_empty());
            let intent = written.qualified(&database);
            if let Deed::Use(name) = &intent.deed {
                database.clone_from(name);
            }
            let (file, table) = (file.clone(), intent.table.clone());
            lines.push(Line { file, number, text, intent, doubt, table, is_unqualified });
        }
    }
    lines
}

/// What has to be read beside the standing sources.
pub fn wanted(lines: &[Line], history: &History) -> Vec<(NodeId, Source)> {
    let moved = lines.iter().flat_map(|line| {
        if let Deed::Rename(moves) = &line.intent.deed { &moves[..] } else { &[] }
    });
    let names: BTreeSet<_> = lines
        .iter()
        .filter_map(|line| line.table.as_ref())
        .chain(moved.map(|(from, _)| from))
        .collect();
    let mut wanted: Vec<_> =
        history.nodes().map(|node| (node.id.clone(), Source::WaitSettings)).collect();
    for replica in names.into_iter().flat_map(|name| history.tables_named(name)) {
        let name = || replica.name().clone();
        let mut sources = vec![replica.parts_source(None), Source::TableMutations(name())];
        if replica.table.engine.is_replicated() {
            sources.extend([Source::TableQueue(name()), Source::Peers(name())]);
        }
        wanted.extend(sources.into_iter().map(|source| (replica.id().clone(), source)));
    }
    wanted
}

/// Finds only mistakes of order and form. Every table is taken to be replicated, and to hold rows.
pub fn offline(lines: &[Line]) -> Vec<Prediction> {
    Forecast::new(None, 0).run(lines)
}

/// Without `entry`, the file may be sent to any node, and is blocked only if it is from each.
pub fn online(lines: &[Line], snapshot: &Snapshot, entry: Option<&NodeId>) -> Vec<Prediction> {
    let entries = snapshot
        .history
        .nodes()
        .filter(|node| node.is_up() && entry.is_none_or(|id| *id == node.id));
    let mut forecasts = entries.map(|node| Forecast::new(Some(snapshot), node.position).run(lines));
    let mut merged =
        forecasts.next().unwrap_or_else(|| Forecast::new(Some(snapshot), 0).run(lines));
    for forecast in forecasts {
        for (kept, other) in merged.iter_mut().zip(forecast) {
            kept.merge(other);
        }
    }
    merged
}

impl Prediction {
    fn new(line: &Line, concerns: Option<Vec<Concern>>, cost: Option<String>) -> Self {
        let sql =
            brief(&mask_secrets(&line.text).split_whitespace().collect::<Vec<_>>().join(" "), 200);
        let outlook = concerns.as_deref().map(outlook);
        let concerns = super::without_repeats(concerns.unwrap_or_default());
        Self { file: line.file.clone(), line: line.number, sql, outlook, concerns, cost }
    }

    fn merge(&mut self, other: Self) {
        if self.outlook == other.outlook {
            return;
        }
        for concern in other.concerns {
            if !self.concerns.contains(&concern) {
                self.concerns.push(concern);
            }
        }
        for concern in
            self.concerns.iter_mut().filter(|concern| concern.outlook == Outlook::Blocked)
        {
            *concern = concern.clone().because(Outlook::Risk, "if it is sent to the wrong node");
        }
        self.outlook = Some(outlook(&self.concerns));
    }
}
