//! `:` finds a pane, table, node or finding by a few letters of its name.

use std::sync::Arc;

use super::{
    input::Input,
    keys::Motion,
    place::{PaneId, Place},
    scene::Scene,
};
use crate::model::Table;

pub struct GoTo {
    pub input: Input,
    pub cursor: usize,
    all: Vec<Destination>,
    /// Positions in `all`, best first.
    matches: Vec<usize>,
}

pub struct Destination {
    pub sort: &'static str,
    pub name: String,
    pub note: String,
    pub place: Place,
    /// In lower case: its name, and whatever else it answers to.
    names: Vec<String>,
}

impl GoTo {
    pub fn new(scene: &Scene) -> Self {
        let mut all = Vec::new();
        let mut add = |sort, name: String, aliases: &[&str], note: String, place| {
            let names = aliases.iter().copied().chain([&*name]).map(str::to_lowercase).collect();
            all.push(Destination { sort, name, note, place, names });
        };
        for id in PaneId::TABS.into_iter().chain([PaneId::Keys]) {
            let (tab, title) = (id.pane().tab(), id.pane().title());
            add(
                "pane",
                tab.into(),
                &[title],
                if tab == title { "" } else { title }.into(),
                id.into(),
            );
        }
        // Nodes mostly have the same tables, and names are interned, so a repeat is told by its address.
        let mut lists: Vec<_> =
            scene.history.nodes().map(|node| node.tables().last_rows()).collect();
        let is_same = |(a, b): (&Table, &Table)| {
            Arc::ptr_eq(&a.name.table, &b.name.table)
                && Arc::ptr_eq(&a.name.database, &b.name.database)
        };
        lists.dedup_by(|a, b| a.len() == b.len() && a.iter().zip(*b).all(is_same));
        let tables: foldhash::HashSet<_> =
            lists.into_iter().flatten().map(|table| &table.name).collect();
        let mut tables: Vec<_> = tables.into_iter().collect();
        tables.sort_by_key(|&table| (table.is_system(), table));
        for table in tables {
            add(
                "table",
                table.to_string(),
                &[&table.table],
                String::new(),
                Place::Table(table.clone()),
            );
        }
        for node in scene.history.nodes() {
            let replica = scene.replica_name(node).map_or("", |name| name);
            let note =
                if replica.is_empty() { String::new() } else { format!("replica {replica}") };
            add("node", node.id.to_string(), &[replica], note, Place::Node(node.id.clone()));
        }
        for finding in &scene.diagnosis.findings {
            let (id, title) = (&finding.id, finding.title());
            add(
                "finding",
                finding.kind.to_string(),
                &[id, &title],
                format!("{title} ({id})"),
                Place::Finding(id.clone()),
            );
        }
        Self { input: Input::default(), cursor: 0, matches: (0..all.len()).collect(), all }
    }

    /// Call it after the input has changed.
    pub fn search(&mut self) {
        let wanted = self.input.text().trim().to_lowercase();
        let distance = |destination: &Destination| {
            destination.names.iter().filter_map(|name| distance(name, &wanted)).min()
        };
        let mut found: Vec<_> = self
            .all
            .iter()
            .enumerate()
            .filter_map(|(index, each)| Some((distance(each)?, index)))
            .collect();
        found.sort_unstable();
        (self.matches, self.cursor) = (found.into_iter().map(|(_, index)| index).collect(), 0);
    }

    pub fn matches(&self) -> impl ExactSizeIterator<Item = &Destination> {
        self.matches.iter().map(|&index| &self.all[index])
    }

    pub fn step(&mut self, motion: Motion) {
        self.cursor = motion.from(self.cursor, 10).min(self.matches.len().saturating_sub(1));
    }

    pub fn chosen(&self) -> Option<Place> {
        self.matches().nth(self.cursor).map(|destination| destination.place.clone())
    }
}

/// 0 for the very name, then its start, a word's start, any part, and its letters in order.
fn distance(name: &str, wanted: &str) -> Option<usize> {
    let mut letters = name.chars();
    let tests = [
        name == wanted && !wanted.is_empty(),
        name.starts_with(wanted),
        name.match_indices(wanted).any(|(at, _)| !name[..at].ends_with(char::is_alphanumeric)),
        name.contains(wanted),
        wanted.chars().all(|c| letters.any(|letter| letter == c)),
    ];
    tests.into_iter().position(|fits| fits)
}
