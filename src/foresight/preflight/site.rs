//! One table on one node, as the statements so far have left it.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use crate::{
    diagnosis::stop_on,
    history::Replica,
    model::{Engine, Lock, Part, Setting},
};

/// Who put a lock or a setting in place.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Cluster,
    Line(usize),
}

#[derive(Clone)]
pub struct Site<'a> {
    /// The node's position in the topology.
    pub node: usize,
    /// `None` for a table that the file creates, and offline.
    pub replica: Option<Replica<'a>>,
    pub engine: Engine,
    pub stops: BTreeMap<Lock, Author>,
    pub halts: BTreeMap<Setting, Author>,
    pub has_rows: bool,
    /// A line whose mutation or merge was left waiting here.
    pub left_waiting: Option<usize>,
    /// A line whose ALTER nothing has awaited.
    pub unawaited_alter: Option<usize>,
}

impl<'a> Site<'a> {
    pub fn new(node: usize, engine: Engine, has_rows: bool) -> Self {
        let (stops, halts) = Default::default();
        Self {
            node,
            replica: None,
            engine,
            stops,
            halts,
            has_rows,
            left_waiting: None,
            unawaited_alter: None,
        }
    }

    pub fn of(replica: Replica<'a>) -> Self {
        let has_rows = !replica.parts(None).complete().is_ok_and(<[Part]>::is_empty);
        Self {
            replica: Some(replica),
            stops: Lock::iter()
                .filter(|&lock| stop_on(replica, lock).is_some())
                .map(|lock| (lock, Author::Cluster))
                .collect(),
            halts: Setting::iter()
                .filter(|&setting| replica.is_halted_by(setting))
                .map(|setting| (setting, Author::Cluster))
                .collect(),
            ..Self::new(replica.node.position, replica.table.engine, has_rows)
        }
    }

    /// `None` goes back to the server's own value.
    pub fn configure(&mut self, setting: Setting, value: Option<u64>, line: usize) {
        let value = value.or_else(|| self.replica?.server_default(setting));
        if value.is_some_and(|value| setting.halts(value, self.engine)) {
            self.halts.insert(setting, Author::Line(line));
        } else {
            self.halts.remove(&setting);
        }
    }

    /// Such as `STOP MERGES on line 3`.
    pub fn describe(&self, what: &str, author: Author) -> String {
        match (author, self.replica) {
            (Author::Line(line), _) => format!("{what} on line {line}"),
            (Author::Cluster, Some(replica)) => format!("{what} on {}", replica.id()),
            (Author::Cluster, None) => format!("{what} in the server's config"),
        }
    }
}
