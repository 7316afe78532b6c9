//! A replica that differs from its peers or from Keeper, with nothing queued that would mend it.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
    },
    history::{NodeHistory, Replica},
    model::{
        NodeId, PartitionId, TableName, code,
        text::{count, list},
    },
    sources::{Source, partitions::Partition},
    sql::quote,
};

/// Under inserts two counts always differ, so only this many tables of a node are looked at closely.
const MOST_COMPARED: usize = 4;
/// A part that is older than this has had time to reach every replica's queue.
const SETTLED: Duration = Duration::from_secs(5);

pub struct Diverged;

impl Rule for Diverged {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let nodes = &inquiry.inventory.nodes;
        for pair in nodes.windows(2).filter(|pair| pair[0].shard == pair[1].shard) {
            let peers = |table| Some([pair[0].replica(table)?, pair[1].replica(table)?]);
            let are_at_rest = |&[a, b]: &[Replica<'a>; 2]| {
                inquiry.history.replica_set(a).contains(&b)
                    && is_at_rest(docket, a)
                    && is_at_rest(docket, b)
            };
            let suspects = differing_counts(pair[0], pair[1])
                .into_iter()
                .filter_map(peers)
                .filter(are_at_rest);
            for replicas in suspects.take(MOST_COMPARED).collect::<Vec<_>>() {
                if let Some(text) = lasting_difference(inquiry, replicas) {
                    docket.file(&Cause::of_table(
                        Kind::ReplicaDiverged,
                        replicas[0],
                        text.as_str(),
                    ));
                    docket.file(&Cause::of_table(Kind::ReplicaDiverged, replicas[1], text));
                }
            }
        }
        for &node in nodes {
            let refused = node.failed_queries().fresh_rows().iter();
            let refused = refused
                .filter(|own| own.error.code == code::CANNOT_ASSIGN_ALTER && own.in_a_row > 0);
            for replica in refused
                .filter_map(|own| node.replica(own.query.table.as_ref()?))
                .take(MOST_COMPARED)
            {
                if !is_at_rest(docket, replica) || inquiry.is_being_defined(replica.name()) {
                    continue;
                }
                inquiry.need(node, Source::Enrolment(replica.name().clone()));
                let own = node.enrolment(replica.name().clone()).fresh();
                if let Some(own) = own.filter(|own| own.version < own.keeper_version) {
                    let text = format!(
                        "{} has metadata_version {}, and Keeper has {}",
                        node.id, own.version, own.keeper_version
                    );
                    let cause = Cause::of_table(Kind::ReplicaDiverged, replica, text);
                    docket.file_backlog(
                        &cause,
                        "every ALTER is refused",
                        node,
                        replica.name(),
                        format!("an ALTER has failed with code 517 on {}", node.id),
                    );
                }
            }
        }
    }
}

/// Those that differ most come first.
fn differing_counts<'a>(first: &'a NodeHistory, second: &'a NodeHistory) -> Vec<&'a TableName> {
    let (Some(ours), Some(theirs)) = (first.schemas().fresh(), second.schemas().fresh()) else {
        return Vec::new();
    };
    let (mut differing, mut theirs) = (Vec::new(), theirs.replicated_rows.iter().peekable());
    for (table, rows) in &ours.replicated_rows {
        while theirs.next_if(|(other, _)| other < table).is_some() {}
        if let Some((_, other)) =
            theirs.peek().filter(|(other, count)| other == table && count != rows)
        {
            differing.push((rows.abs_diff(*other), table));
        }
    }
    differing.sort_by(|a, b| b.cmp(a));
    differing.into_iter().map(|(_, table)| table).collect()
}

fn is_at_rest(docket: &Docket<'_>, replica: Replica<'_>) -> bool {
    replica.state().complete().is_ok_and(|state| state.is_none())
        && replica.queue().complete().is_ok_and(<[_]>::is_empty)
        && replica.unpulled() == 0
        && docket.blocker(Activity::Queue, replica.node, Some(replica.name())).is_none()
}

/// A partition that neither has written to lately, and in which their rows differ.
fn lasting_difference<'a>(inquiry: &Inquiry<'a>, replicas: [Replica<'a>; 2]) -> Option<String> {
    let name = || replicas[0].name().clone();
    let source = Source::Partitions(name());
    replicas.iter().for_each(|replica| _ = inquiry.need(replica.node, source.clone()));
    let [Ok(ours), Ok(theirs)] = replicas.map(|replica| replica.node.partitions(name()).complete())
    else {
        return None;
    };
    let differs = |id: &&PartitionId| {
        let both = [ours, theirs]
            .map(|all| all.binary_search_by(|own| own.id.cmp(id)).ok().map(|at| &all[at]));
        let is_settled = |index: usize| {
            both[index].is_none_or(|own| {
                inquiry.age_when_read(replicas[index].node, &source, own.written) >= SETTLED
            })
        };
        let [a, b] = both.map(|own| own.map_or(0, |own| own.row_count));
        a != b && is_settled(0) && is_settled(1)
    };
    let id = ours.iter().chain(theirs).map(|own| &own.id).find(differs)?;
    // Those sums may be half a minute old, and the parts are read every few seconds.
    inquiry.need_parts(&replicas, Some(id.clone()));
    let rows = |replica: Replica<'_>| {
        let parts = replica.parts(Some(id.clone())).complete().ok()?;
        Some(parts.iter().filter(|part| part.active).map(|part| part.rows).sum::<u64>())
    };
    let (a, b) = (rows(replicas[0])?, rows(replicas[1])?);
    let was =
        |all: &[Partition]| all.iter().find(|own| own.id == *id).map_or(0, |own| own.row_count);
    if (a, b) != (was(ours), was(theirs)) {
        return None;
    }
    Some(format!(
        "partition {id} has {} on {}, and {b} on {}",
        count(a, "row"),
        replicas[0].id(),
        replicas[1].id()
    ))
}

impl Wording for Diverged {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let ask = |replica: Replica<'_>| {
            (replica.id().clone(), Source::Enrolment(replica.name().clone()))
        };
        finding.replicas().into_iter().take(MOST_COMPARED).map(ask).collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        format!("its replicas have diverged, and nothing is queued: {}", finding.detail())
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let mut lines = finding.details();
        for replica in finding.replicas() {
            let own = replica.node.enrolment(replica.name().clone()).fresh();
            if let Some(own) = own.filter(|own| !own.unlisted.is_empty()) {
                lines.push(format!(
                    "{} serves parts that Keeper does not list: {}",
                    replica.id(),
                    list(&own.unlisted)
                ));
            }
        }
        lines
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let table = finding.table.as_ref().map(quote::table).unwrap_or_default();
        vec![format!(
            "A replica compares itself with Keeper when it starts. It then detaches the parts that Keeper does not list, \
             or turns read-only if they are many. Copy out the rows that only one replica has, and run there: SYSTEM RESTART REPLICA {table}"
        )]
    }
}
