//! What each statement of a migration will do on this cluster, if it is sent now.

mod checks;
mod forecast;
mod holders;
mod line;
mod obstacles;
mod prediction;
mod site;
mod waits;

use std::collections::BTreeSet;

pub use holders::Holder;
pub use line::{Line, read};
pub use prediction::{Checked, Prediction};

use self::forecast::Forecast;
use crate::{
    diagnosis::Snapshot,
    history::History,
    model::{NodeId, text::list},
    sources::Source,
    sql::Deed,
};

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

/// A STOP that holds nothing yet shows only in the `query_log`.
pub fn note_on_missing_logs(history: &History) -> Option<String> {
    let lacking = history.nodes().filter(|node| node.absence(&Source::QueryLog).is_some());
    match list(lacking.map(|node| &node.id)).as_str() {
        "" => None,
        nodes => Some(format!(
            "there is no query_log on {nodes}, or none yet, so a STOP that holds nothing yet was not looked for"
        )),
    }
}
