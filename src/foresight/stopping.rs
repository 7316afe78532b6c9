//! Whether some nodes can be stopped together.

use std::time::Duration;

use super::{
    Concern, Outlook,
    handover::{Handover, Lot},
    unseen_nodes, without_repeats,
};
use crate::{
    actions::release,
    diagnosis::{Snapshot, stopped_locks},
    history::{History, NodeHistory, Replica},
    model::{
        Engine, Harm, NodeId, Statement, Step, TableName, WorkKind, seconds,
        text::{brief, bytes, count, list, span},
    },
    sources::Source,
    sql::parse_table_name,
};

/// Shorter ones come and go all the time, and end while the server shuts down.
const LONG_STATEMENT: Duration = Duration::from_secs(2);
const LONG_MERGE: Duration = Duration::from_secs(60);

const QUORUM_SOURCES: [Source; 2] = [Source::KeeperRole, Source::InsertQuorums];

type Details = Vec<(NodeId, Source)>;

pub struct Stopping<'a> {
    pub snapshot: &'a Snapshot,
    pub nodes: &'a [NodeId],
}

impl<'a> Stopping<'a> {
    fn history(&self) -> &'a History {
        &self.snapshot.history
    }

    fn chosen(&self) -> impl Iterator<Item = &'a NodeHistory> {
        self.nodes.iter().filter_map(|id| self.history().node(id))
    }

    fn replicas(&self) -> impl Iterator<Item = Replica<'a>> {
        self.chosen().flat_map(NodeHistory::user_tables)
    }

    /// The peers that are up and writable, and are not being stopped.
    fn staying(&self, replica: Replica<'a>) -> Vec<Replica<'a>> {
        let mut peers = self.history().replica_set(replica);
        peers.retain(|peer| {
            !self.nodes.contains(peer.id()) && peer.node.is_up() && !peer.is_seen_read_only()
        });
        peers
    }

    /// What has to be read of every node, beside the standing sources.
    pub fn wanted_of_quorums(&self) -> Details {
        let of_node = |node: &NodeHistory| QUORUM_SOURCES.map(|source| (node.id.clone(), source));
        self.history().nodes().flat_map(of_node).collect()
    }

    /// What tells the work that a restart would release.
    pub fn wanted_of_stops(&self) -> Details {
        let stopped = self.replicas().filter(|&replica| !stopped_locks(replica).is_empty());
        stopped.flat_map(|replica| release::by_restart(self.history(), replica).wanted).collect()
    }

    /// All that one look at the chosen nodes' tables needs.
    pub fn wanted_of_tables(&self) -> Details {
        let handover = self.handover();
        [self.wanted_of_stops(), handover.wanted_of_givers(), handover.wanted_of_takers()].concat()
    }

    /// The tables of which a chosen node may have more than any peer that stays.
    pub fn handover(&self) -> Handover {
        let mut lots = Vec::new();
        for replica in self.replicas().filter(|one| one.table.engine == Engine::Replicated) {
            let peers = self.staying(replica);
            if !peers.is_empty() {
                lots.extend(Lot::new(replica, &peers));
            }
        }
        Handover::of(lots)
    }

    /// From this one look, which cannot tell a part in flight from one that is stranded.
    pub fn concerns(&self) -> Vec<Concern> {
        let mut handover = self.handover();
        handover.look(self.history());
        self.concerns_beside(handover.concerns(Outlook::Unknown))
    }

    /// What is left of `handover` has had its time to be fetched.
    pub fn concerns_after(&self, handover: &Handover) -> Vec<Concern> {
        self.concerns_beside(handover.concerns(Outlook::Blocked))
    }

    fn concerns_beside(&self, only_copies: Vec<Concern>) -> Vec<Concern> {
        let mut concerns: Vec<_> = unseen_nodes(self.snapshot).into_iter().collect();
        concerns.extend(only_copies);
        for node in self.chosen() {
            let states = [
                node.tables().map(drop),
                node.processes().map(drop),
                node.work().map(drop),
                node.distribution().map(drop),
            ];
            if node.absence(&Source::QueryLog).is_some() {
                let note = format!(
                    "{} keeps no query_log, so insert_quorum, and a STOP that holds nothing yet, were not looked for",
                    node.id
                );
                concerns.push(Concern::new(Outlook::Clear, note));
            } else {
                concerns.extend(Concern::of_log(&node.id, node.query_log().map(drop)));
            }
            concerns.extend(Concern::first_unread(&node.id, states));
            concerns.extend(interrupted(node));
            let exports = node
                .export_tasks()
                .complete()
                .err()
                .filter(|_| node.absence(&Source::Exports).is_none());
            concerns.extend(exports.map(|unknown| Concern::unread(&node.id, unknown)));
        }
        let (mut last, mut only_here) = (Vec::new(), Vec::new());
        for replica in self.replicas() {
            if replica.table.engine.is_replicated() && self.staying(replica).is_empty() {
                last.push(replica.name());
            } else if replica.table.engine == Engine::Plain {
                only_here.push(replica.name());
            }
            concerns.extend(self.dropped_stops(replica));
            concerns.extend(self.stranded_export(replica));
        }
        if !last.is_empty() {
            let reason = format!("no other replica of {} is up and writable", list(last));
            concerns.push(
                Concern::blocked(reason)
                    .advise("Bring another replica up first, and let it catch up: chtriage wait"),
            );
        }
        if !only_here.is_empty() {
            concerns.push(Concern::risk(format!(
                "the rows of {} are not replicated, and cannot be read meanwhile",
                list(only_here)
            )));
        }
        concerns.extend(self.quorums());
        without_repeats(concerns)
    }

    fn dropped_stops(&self, replica: Replica<'a>) -> Vec<Concern> {
        let stops = stopped_locks(replica);
        if stops.is_empty() {
            return Vec::new();
        }
        let ends = format!(
            "the restart ends STOP {} of {} on {}",
            list(stops),
            replica.name(),
            replica.id()
        );
        let released = release::by_restart(self.history(), replica);
        let (unknown, known): (Vec<_>, Vec<_>) =
            released.dangers.iter().partition(|danger| danger.harm == Harm::Unknown);
        let tell = |outlook, text: &str| Concern::new(outlook, format!("{ends}. {text}"));
        let known = known.iter().map(|danger| tell(Outlook::Blocked, &danger.text));
        let dangers: Vec<_> = known
            .chain(unknown.first().map(|danger| tell(Outlook::Unknown, &danger.text)))
            .collect();
        if dangers.is_empty() { vec![Concern::risk(ends)] } else { dangers }
    }

    fn stranded_export(&self, replica: Replica<'a>) -> Option<Concern> {
        let mut findings = self
            .snapshot
            .diagnosis
            .findings
            .iter()
            .filter(|finding| finding.table.as_ref() == Some(replica.name()));
        findings.find_map(|finding| {
            let advice = finding.advice_against(&restart(replica))?;
            Some(
                Concern::of(finding)
                    .because(Outlook::Blocked, "an export could then never commit")
                    .advise(advice),
            )
        })
    }

    fn quorums(&self) -> Vec<Concern> {
        let (history, mut concerns) = (self.history(), Vec::new());
        for node in history.nodes().filter(|node| node.is_up()) {
            for source in QUORUM_SOURCES.into_iter().filter(|source| node.absence(source).is_none())
            {
                let state = node.state_of(&source);
                concerns.extend(if source.terms().is_log() {
                    Concern::of_log(&node.id, state)
                } else {
                    Concern::first_unread(&node.id, [state])
                });
            }
            for used in node.insert_quorums().fresh_rows() {
                concerns.extend(
                    parse_table_name(&used.table)
                        .and_then(|table| self.insert_quorum(&table, &used.quorum)),
                );
            }
        }
        // A node that is down may be a voter too.
        let votes = |node: &NodeHistory| !node.keeper_role().fresh_rows().is_empty();
        let voters = history.nodes().filter(|node| votes(node) || !node.is_up()).count();
        let left =
            history.nodes().filter(|node| votes(node) && !self.nodes.contains(&node.id)).count();
        if self.chosen().any(votes) && 2 * left <= voters {
            concerns.push(Concern::blocked(format!("Keeper runs inside these servers, and would lose its quorum: {left} of {voters} would be left")));
        }
        concerns
    }

    fn insert_quorum(&self, table: &TableName, quorum: &str) -> Option<Concern> {
        self.chosen()
            .filter_map(|node| node.replica(table))
            .filter(|replica| replica.table.engine.is_replicated())
            .find_map(|replica| {
                let needed =
                    quorum.parse().unwrap_or(self.history().replica_set(replica).len() / 2 + 1);
                let left = self.staying(replica).len();
                let reason = format!(
                    "inserts into {table} use insert_quorum = {quorum}, and {} would be left",
                    count(left, "replica")
                );
                (left < needed).then(|| Concern::blocked(reason))
            })
    }
}

fn restart(replica: Replica<'_>) -> Step {
    Step::new(replica.id(), Statement::RestartReplica(replica.name().clone()), "")
}

/// The work that a stop would break off or delay.
fn interrupted(node: &NodeHistory) -> Vec<Concern> {
    let running = node
        .processes()
        .fresh_rows()
        .iter()
        .filter(|process| !process.ours && process.age() >= LONG_STATEMENT);
    let running = running.map(|process| {
        format!(
            "a statement of {} on {}, which has run for {}, would be lost: {}",
            process.sender(),
            node.id,
            span(process.age()),
            brief(&process.query.text, 100)
        )
    });
    let merges = node
        .work()
        .fresh_rows()
        .iter()
        .filter(|work| work.kind != WorkKind::Fetch && seconds(work.elapsed) >= LONG_MERGE);
    let merges = merges.map(|work| {
        format!(
            "a {} of {} on {}, which has run for {}, would start again",
            work.kind,
            work.table,
            node.id,
            span(seconds(work.elapsed))
        )
    });
    let unsent = node.distribution().fresh_rows().iter().filter(|queue| queue.files > 0);
    let unsent = unsent.map(|queue| {
        format!(
            "{} ({}) of {} stay unsent until {} is back",
            count(queue.files, "file"),
            bytes(queue.bytes),
            queue.table,
            node.id
        )
    });
    running.chain(merges).chain(unsent).map(Concern::risk).collect()
}
