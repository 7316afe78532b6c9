//! What could not be seen. Unknown is never healthy.

use std::collections::{BTreeMap, BTreeSet};

use super::inquiry::Inquiry;
use crate::model::{Gap, History, NodeId, Source};

pub fn find(inquiry: &Inquiry<'_>) -> Vec<Gap> {
    let history = inquiry.history;
    let mut gaps = BTreeMap::<(String, String), Vec<NodeId>>::new();
    let mut note = |what: &str, cause: &str, nodes: &[NodeId]| {
        gaps.entry((what.into(), cause.into())).or_default().extend_from_slice(nodes);
    };
    for node in history.nodes() {
        let here = std::slice::from_ref(&node.id);
        if let Some(error) = node.error(&Source::Pulse) {
            note("node down", &error.message, here);
            continue;
        }
        if !node.is_acquainted() {
            note("not read yet", "waiting for the first answers", here);
        }
        for (source, error) in node.errors().filter(|(source, _)| !source.is_follow_up()) {
            note(&format!("cannot read {source}"), &error.message, here);
        }
        if let Some(access) = node.access().filter(|access| !access.sees_all_tables) {
            let cause =
                format!("the login lacks a grant: GRANT SHOW TABLES ON *.* TO {}", access.user);
            note("tables are hidden", &cause, here);
        }
    }
    if let Some(doubt) = &history.topology.doubt {
        note("other nodes may exist", doubt, &[]);
    }
    if history.topology.locating > 0 || history.topology.members.is_empty() {
        note("not found yet", "still looking for the cluster's nodes", &[]);
    }
    let undecided = inquiry.undecided();
    if !undecided.is_empty() {
        note(
            "too early to tell",
            "old work has not been watched long enough to see if it moves",
            &undecided,
        );
    }
    gaps.into_iter().map(|((what, cause), nodes)| Gap { what, cause, nodes }).collect()
}

pub fn notes(history: &History) -> BTreeSet<String> {
    let optional = [Source::Exports, Source::Failpoints, Source::QueryLog, Source::DdlQueue];
    let absences =
        history.nodes().flat_map(|node| optional.iter().filter_map(|source| node.absence(source)));
    absences.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
}
