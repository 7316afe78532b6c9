//! A merge was queued before its table was frozen, so the queue can never empty.

use super::Wording;
use crate::{
    diagnosis::{
        docket::MOST_SHOWN,
        finding::Finding,
        freezes::{halting_settings, has_result, queued_merges},
        locks::stop_on,
    },
    history::{NodeHistory, Replica},
    model::{
        Entry, Lock, Logged, NodeId, QueryKind, TableName, seconds,
        text::{brief, list, span},
    },
    sources::Source,
};

const MOST_MERGES_SHOWN: usize = 3;

pub struct Deadlock;

impl Wording for Deadlock {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let mut wanted = Vec::new();
        for set in sets(finding).iter().take(MOST_SHOWN) {
            for merge in queued_merges(set).take(MOST_MERGES_SHOWN) {
                wanted.extend(set.iter().map(|replica| {
                    (replica.id().clone(), replica.parts_source(merge.part.partition()))
                }));
            }
        }
        wanted
    }

    fn summary(&self, finding: &Finding) -> String {
        let effect = match finding.statement() {
            Some(process) => format!("block {}", process.query.noun()),
            None if finding.refuses_writes() => "make inserts fail".into(),
            None if has_failed_a_sync(finding) => "made a sync fail".into(),
            None => "would block a strict sync".into(),
        };
        let queued = finding.entries().next().map_or("a merge".into(), Entry::to_string);
        format!("disabled merges {effect}: {queued} cannot run")
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let mut lines = Vec::new();
        for set in sets(finding).iter().take(MOST_SHOWN) {
            for &replica in set {
                lines
                    .extend(stop_on(replica, Lock::Merges).iter().flat_map(|stop| stop.evidence()));
                let settings = halting_settings(replica);
                if !settings.is_empty() {
                    lines.push(format!("{} has {}", replica.id(), settings.join(", ")));
                }
                lines.extend(failed_sync(replica));
            }
            for merge in queued_merges(set).take(MOST_MERGES_SHOWN) {
                let having = list(
                    set.iter()
                        .filter(|&&replica| has_result(replica, merge))
                        .map(|replica| replica.id()),
                );
                lines.push(if having.is_empty() {
                    format!("no replica has the merged part {}", merge.part)
                } else {
                    format!("{having} already has the merged part {}", merge.part)
                });
            }
        }
        lines
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["For the migration's author: enable merges, sync, and only then disable them. \
          A LIGHTWEIGHT sync returns at once, but it leaves the merge queued, so the failure only comes later.".into()]
    }
}

fn sets(finding: &Finding) -> Vec<Vec<Replica<'_>>> {
    finding.history().replica_sets(&finding.replicas())
}

/// Since the entry was queued, so that it is this deadlock's doing.
fn has_failed_a_sync(finding: &Finding) -> bool {
    let is_recent = |node: &NodeHistory, logged: &Logged| {
        finding.age.is_some_and(|age| node.age(logged.at) <= age)
    };
    finding.table.as_ref().is_some_and(|table| {
        finding.sites().any(|(node, _)| {
            last_failed_sync(node, table).is_some_and(|logged| is_recent(node, logged))
        })
    })
}

fn last_failed_sync<'a>(node: &'a NodeHistory, table: &TableName) -> Option<&'a Logged> {
    let is_sync = |Logged { query, .. }: &&Logged| {
        matches!(query.kind, QueryKind::Sync(_)) && query.table.as_ref() == Some(table)
    };
    node.query_log().fresh_rows().iter().rfind(is_sync)
}

fn failed_sync(replica: Replica<'_>) -> Option<String> {
    let logged = last_failed_sync(replica.node, replica.name())?;
    Some(format!(
        "a sync on {} failed after {} at {}: {}",
        replica.id(),
        span(seconds(logged.elapsed)),
        logged.at.date_and_time(),
        brief(&logged.exception, 160),
    ))
}
