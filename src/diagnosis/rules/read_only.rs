//! A replica that is read-only while its node still has Keeper.

use std::{cmp::Reverse, time::Duration};

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Docket, MOST_SHOWN},
        error_codes,
        facts::Detail,
        finding::Finding,
        inquiry::Inquiry,
        trace::{read_only_cause, start_errors},
    },
    history::{History, NodeHistory, Replica},
    model::{
        NodeId, Process, QueryKind, Trend,
        text::{brief, count},
    },
    sources::{Source, replicas},
    sql::quote,
};

const STARTING_SECONDS: u32 = 10;

pub struct ReadOnly;

impl Rule for ReadOnly {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let troubled = node
                .replicas()
                .fresh_rows()
                .iter()
                .filter(|state| state.read_only || state.session_expired);
            for cause in troubled.filter_map(|state| read_only_cause(node.replica(&state.table)?)) {
                // A table is read-only for a moment while it is created, dropped or loaded.
                let is_starting = cause.kind == Kind::ReplicaReadOnly
                    && node.pulse().fresh().is_some_and(|pulse| pulse.uptime < STARTING_SECONDS);
                if is_starting {
                    inquiry.defer(node);
                } else if !cause.replica.is_some_and(|replica| {
                    is_being_changed(inquiry, replica)
                        || (cause.kind == Kind::ReplicaReadOnly && is_seen_only_once(replica))
                }) {
                    docket.file(&cause);
                }
            }
        }
    }
}

impl Wording for ReadOnly {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let mut wanted = Vec::new();
        for replica in finding.replicas().into_iter().take(MOST_SHOWN) {
            let table = || replica.name().clone();
            wanted.push((replica.id().clone(), Source::Peers(table())));
            for peer in finding.history().replica_set(replica) {
                wanted.push((peer.id().clone(), Source::TableSize(table())));
            }
        }
        wanted
    }

    fn summary(&self, finding: &Finding) -> String {
        if has_lost_metadata(finding) {
            "read-only: its metadata is gone from Keeper"
        } else {
            "read-only: inserts and DDL fail on it"
        }
        .into()
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let answer = |replica: Replica<'_>| {
            let state = replica.fresh_keeper_state().filter(|state| !state.exception.is_empty())?;
            Some(format!("Keeper answers {}: {}", replica.id(), brief(&state.exception, 300)))
        };
        finding
            .details()
            .into_iter()
            .chain(finding.replicas().into_iter().take(MOST_SHOWN).filter_map(answer))
            .chain(errors_naming_it(finding))
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        if !has_lost_metadata(finding) {
            if let Some(error) = finding.replicas().into_iter().flat_map(start_errors).next() {
                return vec![error_codes::next_step(error_codes::innermost(error))];
            }
            return vec![
                "A replica is read-only while it starts. If this lasts, the server's log says why."
                    .into(),
            ];
        }
        let sets = finding.history().replica_sets(&finding.replicas());
        sets.iter().take(MOST_SHOWN).map(|set| order_of_restoring(finding.history(), set)).collect()
    }
}

/// The replica that registers the table first decides what rows it has.
fn order_of_restoring(history: &History, set: &[Replica<'_>]) -> String {
    let mut sizes = Vec::new();
    for &replica in set {
        match replica.node.table_size(replica.name().clone()).complete() {
            Ok(size) => sizes.push((replica, size.row_count)),
            Err(_) => return no_order_without(replica.id()),
        }
    }
    let is_silent = |node: &&NodeHistory| {
        !node.tables().is_complete() && set.iter().any(|replica| replica.node.shard == node.shard)
    };
    if let Some(silent) = history.nodes().find(is_silent) {
        return no_order_without(&silent.id);
    }
    sizes.sort_by_key(|&(_, rows)| Reverse(rows));
    let rows =
        sizes.iter().map(|(replica, rows)| format!("{} has {}", replica.id(), count(*rows, "row")));
    let broken = sizes.iter().filter(|(replica, _)| replica.is_seen_read_only());
    format!(
        "{}. restore-replica keeps every row. By hand the order matters, and the fullest comes first: on {}, run SYSTEM RESTORE REPLICA {}. \
         Rows that only a later replica holds stay in its detached parts, and attaching those can double rows.",
        rows.collect::<Vec<_>>().join(", "),
        broken.map(|(replica, _)| replica.id().to_string()).collect::<Vec<_>>().join(", then on "),
        set.first().map(|replica| quote::table(replica.name())).unwrap_or_default()
    )
}

fn no_order_without(node: &NodeId) -> String {
    format!(
        "Restore no replica until the rows on {node} can be read: the first one that is restored decides what the table holds."
    )
}

fn has_lost_metadata(finding: &Finding) -> bool {
    finding.replicas().into_iter().any(Replica::is_seen_unregistered)
}

fn errors_naming_it(finding: &Finding) -> Vec<String> {
    let errors = |replica: Replica<'_>| {
        let own = start_errors(replica)
            .map(|error| Detail::error("starting the table", error).text(replica.id()));
        own.collect::<Vec<_>>()
    };
    finding.replicas().into_iter().take(MOST_SHOWN).flat_map(errors).collect()
}

/// Whether it has turned read-only during the watch, and no second reading has shown it yet.
fn is_seen_only_once(replica: Replica<'_>) -> bool {
    let watched = |table| replica.node.trend(replicas::read_only(table)).map(Trend::watched);
    watched(Some(replica.name())) == Some(Duration::ZERO) && watched(None) > Some(Duration::ZERO)
}

fn is_being_changed(inquiry: &Inquiry<'_>, replica: Replica<'_>) -> bool {
    let changes_it = |process: &Process| {
        let is_ddl =
            matches!(process.query.kind, QueryKind::Reload | QueryKind::Drop | QueryKind::Other);
        is_ddl
            && process.age() < inquiry.grace()
            && process.query.text.contains(&*replica.name().table)
    };
    replica.node.processes().fresh_rows().iter().any(changes_it)
}

/// The replica will not start, because its parts are too far from what Keeper lists.
pub struct PartsDiffer;

impl Wording for PartsDiffer {
    fn summary(&self, _: &Finding) -> String {
        "read-only: its parts on disk differ too much from those that Keeper lists".into()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec![
            "First check that this node has the right disk and the right {shard} macro: the server refuses to start so that a mix-up destroys nothing.".into(),
            "If they are right, restore-replica registers it again, and keeps the rows of its parts.".into(),
            "Do not use flags/force_restore_data: this replica would then serve the parts that Keeper does not list, and its peers would not.".into(),
        ]
    }
}
