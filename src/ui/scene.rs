//! A snapshot, with what every pane needs to word it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{cell::Cell, theme::Tone};
use crate::{
    diagnosis::{Snapshot, Verdict},
    history::NodeHistory,
    model::{NodeId, Severity, Trend, text::span},
    sources::Source,
};

#[derive(Default)]
pub struct Scene {
    pub snapshot: Arc<Snapshot>,
    short_names: HashMap<NodeId, String>,
}

impl std::ops::Deref for Scene {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Scene {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        fn host(id: &str) -> &str {
            id.rsplit_once(':').map_or(id, |(host, _)| host)
        }
        fn first_label(id: &str) -> &str {
            let is_name = id.starts_with(|c: char| c.is_alphabetic());
            host(id).split('.').next().filter(|_| is_name).unwrap_or(host(id))
        }
        fn port(id: &str) -> &str {
            &id[host(id).len()..]
        }
        let ids = || snapshot.history.topology.members.iter().map(|member| &member.id);
        // The first way to shorten the ids that still tells them all apart.
        let ways: [fn(&str) -> &str; 3] = [first_label, host, port];
        let way = ways
            .into_iter()
            .find(|way| ids().map(|id| way(id)).collect::<HashSet<_>>().len() == ids().count());
        let short_names =
            ids().map(|id| (id.clone(), way.map_or(&**id, |way| way(id)).into())).collect();
        Self { snapshot, short_names }
    }

    pub fn short<'a>(&'a self, id: &'a NodeId) -> &'a str {
        self.short_names.get(id).map_or(id, String::as_str)
    }

    /// The node's name, with the age of what it last said if it is down.
    pub fn node_cell(&self, id: &NodeId) -> Cell {
        match self.history.node(id).filter(|node| !node.is_up()) {
            Some(node) => Cell::toned(
                format!("{} ({})", self.short(id), self.staleness(node, &Source::Pulse)),
                Tone::Unknown,
            ),
            None => self.short(id).into(),
        }
    }

    pub fn staleness(&self, node: &NodeHistory, source: &Source) -> String {
        node.read_at(source)
            .map_or("never read".into(), |at| format!("{} old", span(self.history.now.since(at))))
    }

    /// Why a pane that rests on these sources may be out of date or short.
    pub fn trouble(&self, sources: &[Source]) -> Option<String> {
        let errors = self.history.nodes().filter_map(|node| {
            let source = [&Source::Pulse]
                .into_iter()
                .chain(sources)
                .find(|source| node.error(source).is_some())?;
            Some((node, source, node.error(source)?))
        });
        let errors: Vec<_> = errors.collect();
        let &(node, source, error) = errors.first()?;
        let others = if errors.len() > 1 {
            format!(" and {} more", errors.len() - 1)
        } else {
            String::new()
        };
        Some(format!(
            "? {}{others} ({}): {error}",
            self.short(&node.id),
            self.staleness(node, source)
        ))
    }

    /// What the servers say in place of a source, if none of them has it.
    pub fn absence(&self, source: &Source) -> Option<&str> {
        let answered = self.history.nodes().filter(|node| node.read_at(source).is_some());
        answered.map(|node| node.absence(source)).collect::<Option<Vec<_>>>()?.first().copied()
    }
}

pub fn severity_mark(severity: Severity) -> (&'static str, Tone) {
    match severity {
        Severity::Critical => ("✖", Tone::Critical),
        Severity::Warning => ("▲", Tone::Warning),
        Severity::Info => ("○", Tone::Info),
    }
}

pub fn verdict_cell(verdict: Verdict) -> Cell {
    let (mark, tone) = match verdict {
        Verdict::Stuck => ("✖", Tone::Critical),
        Verdict::Slow(_) => ("▲", Tone::Warning),
        Verdict::Harmless => ("·", Tone::Muted),
        Verdict::Unknown => ("?", Tone::Unknown),
    };
    Cell::toned(format!("{mark} {}", verdict.word()), tone).ranked(verdict.rank())
}

/// The reason, with the pace where the wait is only slow.
pub fn with_pace(why: &str, verdict: Verdict) -> String {
    match verdict {
        Verdict::Slow(pace) => format!("{why}; {pace}"),
        _ => why.into(),
    }
}

pub fn age_cell(age: Duration) -> Cell {
    Cell::from(span(age)).ranked(age.as_secs_f64())
}

pub fn sparkline(trend: Option<&Trend>, window: Duration) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let values = trend.map(|trend| trend.values(window, 6)).unwrap_or_default();
    let (low, high) =
        (values.iter().min().copied().unwrap_or(0), values.iter().max().copied().unwrap_or(0));
    values
        .iter()
        .map(|value| BARS[(u128::from(value - low) * 7 / u128::from((high - low).max(1))) as usize])
        .collect()
}
