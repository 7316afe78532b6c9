//! What could not be seen. Unknown is never healthy.

use std::collections::{BTreeMap, BTreeSet};

use super::inquiry::Inquiry;
use crate::{
    history::{History, NodeHistory},
    model::{Gap, NodeId, ReplicaName, Seen, text::list},
    sources::Source,
};

pub fn find(inquiry: &Inquiry<'_>) -> Vec<Gap> {
    let history = inquiry.history;
    let mut gaps = BTreeMap::<(String, String), Vec<NodeId>>::new();
    let mut note = |what: &str, cause: &str, nodes: &[NodeId]| {
        gaps.entry((what.into(), cause.into())).or_default().extend_from_slice(nodes)
    };
    for node in history.nodes() {
        let here = std::slice::from_ref(&node.id);
        if let Some(error) = node.error(&Source::Pulse) {
            note("node down", &error.message, here);
            continue;
        }
        if !history.has_read(node) {
            note("not read yet", "waiting for the first answers", here);
        }
        for ((verb, cause), sources) in unseen_sources(inquiry, node) {
            note(&format!("{verb} {}", list(sources)), cause, here);
        }
        if let Some(access) = node.access().last_known().filter(|access| !access.sees_all_tables) {
            let cause =
                format!("the login lacks a grant: GRANT SHOW TABLES ON *.* TO {}", access.user);
            note("tables are hidden", &cause, here);
        }
    }
    let unseen = replicas_out_of_view(history);
    if !unseen.is_empty() {
        note(
            "some replicas are not watched",
            &format!(
                "Keeper lists {}, which is none of the watched nodes; name their cluster with --cluster, or add a --url",
                list(unseen)
            ),
            &[],
        );
    }
    if let Some(why) = &history.interruption {
        note("watching has stopped", why, &[]);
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

/// The sources that fail or are cut short, by their cause. A detail counts only while it is needed.
fn unseen_sources<'a>(
    inquiry: &Inquiry<'_>,
    node: &'a NodeHistory,
) -> BTreeMap<(&'static str, &'a str), BTreeSet<&'a str>> {
    let mut unseen = BTreeMap::<_, BTreeSet<_>>::new();
    for source in node.sources() {
        let (verb, unknown) = match node.state_of(source) {
            Seen::Complete(()) => continue,
            _ if source.is_detail() && !inquiry.wants(node, source) => continue,
            Seen::Cut(..) if source.terms().is_log() => continue,
            Seen::Cut((), unknown) => ("cannot read all of", unknown),
            Seen::Stale((), unknown) | Seen::Unread(unknown) => ("cannot read", unknown),
        };
        unseen.entry((verb, unknown.why)).or_default().insert(unknown.what);
    }
    unseen
}

pub fn notes(history: &History) -> BTreeSet<String> {
    let absences = history.nodes().flat_map(|node| {
        node.sources()
            .filter(|source| !source.is_detail() || matches!(source, Source::Ledger(_)))
            .filter_map(|source| node.absence(source))
    });
    let mut notes: BTreeSet<_> = absences.collect();
    if history.nodes().any(NodeHistory::is_of_cloud) {
        notes.insert("SharedMergeTree has no replication queue, and system.virtual_parts is not read: merges that lag show only as too many parts");
    }
    let mut notes: BTreeSet<_> = notes.into_iter().map(Into::into).collect();
    for node in history.nodes() {
        for source in node.sources().filter(|source| source.terms().is_log()) {
            if let Seen::Cut((), unknown) = node.state_of(source) {
                notes.insert(format!("{}, {unknown}", node.id));
            }
        }
    }
    notes
}

/// Active replicas that Keeper names. While a node is unread, it may be any of them.
fn replicas_out_of_view(history: &History) -> BTreeSet<&ReplicaName> {
    let mut unseen = BTreeSet::new();
    if history.topology.locating > 0 || !history.nodes().all(|node| node.tables().is_complete()) {
        return unseen;
    }
    // There Keeper also lists the replicas of a warehouse's other services.
    for node in history.nodes().filter(|node| !node.is_of_cloud()) {
        for state in node.keeper().fresh_rows() {
            let Some(replica) = node.replica(&state.table) else { continue };
            let set = history.replica_set(replica);
            unseen.extend(
                state
                    .active
                    .iter()
                    .filter(|&name| set.iter().all(|peer| peer.replica_name() != Some(name))),
            );
        }
    }
    // A table that was just created or dropped is on one list and not yet on the other.
    unseen.retain(|&name| {
        !history
            .nodes()
            .flat_map(NodeHistory::all_tables)
            .any(|replica| replica.replica_name() == Some(name))
    });
    unseen
}
