//! What an OK rests on: five promises, and for each what was checked and what was not.

use itertools::Itertools;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Kind, Snapshot, kind::Promise};
use crate::{
    history::{History, NodeHistory},
    model::{FindingId, NodeId, Seen, text::list},
    sources::{Scope, Source},
};

#[derive(Clone, Debug, Serialize)]
pub struct Account {
    #[serde(rename = "name")]
    pub promise: Promise,
    pub state: PromiseState,
    pub checked: Vec<&'static str>,
    pub not_checked: Vec<Unchecked>,
    /// The warnings and critical findings that break it.
    pub findings: Vec<FindingId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum PromiseState {
    #[strum(to_string = "checked")]
    Checked,
    #[strum(to_string = "partly checked")]
    PartlyChecked,
    #[strum(to_string = "not checked")]
    NotChecked,
    #[strum(to_string = "broken")]
    Broken,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    pub what: &'static str,
    /// With what would change that.
    pub why: String,
}

/// One thing that is looked at, and the sources that it takes.
struct Check(&'static str, &'static [Source]);

fn checks(promise: Promise) -> &'static [Check] {
    use Source::*;
    match promise {
        Promise::WritesLand => &[
            Check("read-only replicas", &[Replicas]),
            Check("too many parts", &[Crowding, Defaults]),
            Check("refused inserts", &[Refusals]),
            Check("deduplicated inserts", &[DroppedInserts]),
            Check("feeds and views", &[Feeds, Distribution, Refreshes, ViewRefreshes]),
            Check("exports", &[Exports]),
        ],
        Promise::ReadsAnswer => &[
            Check("failing queries", &[FailedQueries]),
            Check("lost and broken parts", &[Keeper, BrokenParts]),
            Check("unreadable columns", &[MixedTypes]),
            Check("dictionaries", &[Dictionaries]),
            Check("tables that did not load", &[FailedLoads]),
        ],
        Promise::NodesAgree => &[
            Check("tables and their definitions", &[Tables, Access, Clusters]),
            Check("columns and rows", &[Schemas]),
            Check("replication", &[Queue, Keeper, Work]),
        ],
        Promise::ChangesFinish => &[
            Check("running statements", &[Processes]),
            Check("mutations and merges", &[Mutations, Work, Failpoints]),
            Check("failing merges", &[PartFailures]),
            Check("STOPs and refused DDL", &[QueryLog, Refusals]),
            Check("ON CLUSTER tasks", &[DdlQueue, DdlFailures, DatabaseReplicas]),
            Check("overdue TTLs", &[Overdue]),
            Check("Keeper sessions", &[Sessions]),
            Check("backups", &[Backups]),
        ],
        Promise::ThereIsRoom => &[
            Check("disks", &[Disks, SafetyCopies]),
            Check("memory and query slots", &[Errors, Pulse]),
        ],
    }
}

pub fn promises(Snapshot { history, diagnosis, .. }: &Snapshot) -> Vec<Account> {
    let account = |promise| {
        let (mut checked, mut not_checked) = (Vec::new(), Vec::new());
        for &Check(what, sources) in checks(promise) {
            match sources.iter().find_map(|source| why_unchecked(history, source)) {
                Some(why) => not_checked.push(Unchecked { what, why }),
                None => checked.push(what),
            }
        }
        let breaks_it = |kind: Kind| kind.traits().breaks == promise;
        let alarms = diagnosis
            .findings
            .iter()
            .filter(|finding| finding.is_alarm() && breaks_it(finding.kind));
        let findings: Vec<_> = alarms.map(|finding| finding.id.clone()).collect();
        let state = match (&findings[..], &checked[..], &not_checked[..]) {
            ([_, ..], ..) => PromiseState::Broken,
            (_, _, []) => PromiseState::Checked,
            (_, [], _) => PromiseState::NotChecked,
            _ => PromiseState::PartlyChecked,
        };
        Account { promise, state, checked, not_checked, findings }
    };
    Promise::iter().map(account).collect()
}

impl Account {
    /// In a line, after the promise's name.
    pub fn in_words(&self) -> String {
        let mut words = Vec::new();
        if !self.checked.is_empty() {
            words.push(format!("checked {}", self.checked.join(", ")));
        }
        for same in self.not_checked.chunk_by(|a, b| a.why == b.why) {
            words.push(format!(
                "NOT checked: {} ({})",
                same.iter().map(|one| one.what).join(", "),
                same[0].why
            ));
        }
        words.join("; ")
    }
}

fn why_unchecked(history: &History, source: &Source) -> Option<String> {
    if history.nodes().next().is_none() {
        return Some("no node has been found".into());
    }
    let lacking: Vec<(&NodeId, String)> =
        history.nodes().filter_map(|node| Some((&node.id, lack(node, source)?))).collect();
    if source.terms().scope == Scope::OneNode && lacking.len() < history.nodes().count() {
        return None;
    }
    let (_, why) = lacking.first()?;
    if lacking.len() == history.nodes().count() {
        return Some(why.clone());
    }
    Some(format!(
        "on {}: {why}",
        list(lacking.iter().filter(|(_, own)| own == why).map(|(id, _)| id))
    ))
}

fn lack(node: &NodeHistory, source: &Source) -> Option<String> {
    if node.is_down() {
        return Some("the node is down".into());
    }
    // Without these grants a system table hides its rows, and reports no error.
    if let Some(access) = node.access().last_known() {
        let hidden = match source {
            Source::Tables if !access.sees_all_tables => Some("SHOW TABLES"),
            Source::Schemas | Source::MixedTypes if access.hides_columns => Some("SHOW COLUMNS"),
            Source::Dictionaries if access.hides_dictionaries => Some("SHOW DICTIONARIES"),
            _ => None,
        };
        if let Some(privilege) = hidden {
            return Some(format!(
                "the login lacks a grant: GRANT {privilege} ON *.* TO {}",
                access.user
            ));
        }
    }
    match (node.state_of(source), node.absence(source)) {
        (_, Some(why)) if source.terms().is_log() => Some(format!(
            "{why}; add <{}> to its config",
            source.terms().system_table().unwrap_or_default()
        )),
        // A feature that a server lacks cannot fail there.
        (Seen::Complete(()), _) | (_, Some(_)) => None,
        (Seen::Cut((), unknown) | Seen::Stale((), unknown) | Seen::Unread(unknown), None) => {
            Some(unknown.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_source_that_is_watched_serves_a_promise() {
        for source in Source::plain().filter(|source| !source.is_detail()) {
            let is_used = Promise::iter().flat_map(checks).any(|check| check.1.contains(&source));
            assert!(is_used, "add {source:?} to a check");
        }
    }

    #[test]
    fn with_nothing_read_nothing_is_checked() {
        assert!(
            promises(&Snapshot::default())
                .iter()
                .all(|account| account.state == PromiseState::NotChecked)
        );
    }
}
