//! Whether some nodes can be stopped together.

use std::time::Duration;

use super::{Concern, Outlook, unseen_nodes, without_repeats};
use crate::{
    actions::release,
    diagnosis::{Snapshot, stop_on, stopped_locks},
    history::{History, NodeHistory, Replica},
    model::{
        Engine, Lock, NodeId, Part, Remedy, Statement, Step, TableName, Unknown, WorkKind, seconds,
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

    /// The same for each of the chosen nodes' tables: its own, and then its peers' part lists, which
    /// have to be the newer.
    pub fn wanted_of_tables(&self) -> impl Iterator<Item = (Details, Details)> {
        self.replicas().map(|replica| {
            let (mut own, mut of_peers) = (Vec::new(), Vec::new());
            if !stopped_locks(replica).is_empty() {
                own.extend(release::wanted(self.history(), &[&restart(replica)]));
            }
            let peers = self.staying(replica);
            if !peers.is_empty() && !peers.iter().any(|&peer| is_caught_up(peer)) {
                own.push((replica.id().clone(), replica.parts_source(None)));
                of_peers
                    .extend(peers.iter().map(|peer| (peer.id().clone(), peer.parts_source(None))));
            }
            (own, of_peers)
        })
    }

    pub fn concerns(&self) -> Vec<Concern> {
        let mut concerns: Vec<_> = unseen_nodes(self.snapshot).into_iter().collect();
        for node in self.chosen() {
            let states = [
                node.tables().map(drop),
                node.processes().map(drop),
                node.work().map(drop),
                node.distribution().map(drop),
                node.query_log().map(drop),
            ];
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
            let peers = self.staying(replica);
            if replica.table.engine.is_replicated() && peers.is_empty() {
                last.push(replica.name());
            } else if replica.table.engine == Engine::Replicated {
                concerns.extend(
                    only_copies(replica, &peers)
                        .unwrap_or_else(|unknown| Some(Concern::unread(replica.id(), unknown))),
                );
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
        let released = release::check(self.history(), &Remedy::new("", ""), &restart(replica));
        let (unknown, known): (Vec<_>, Vec<_>) =
            released.dangers.iter().partition(|danger| danger.is_unknown());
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
                concerns.extend(
                    node.state_of(&source)
                        .complete()
                        .err()
                        .map(|unknown| Concern::unread(&node.id, unknown)),
                );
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

/// Whether it is known to have nothing to fetch.
fn is_caught_up(peer: Replica<'_>) -> bool {
    let is_pulling = peer.node.keeper().is_complete()
        && peer.unpulled() == 0
        && stop_on(peer, Lock::LogPulling).is_none();
    is_pulling
        && peer.queue().is_complete()
        && peer.fresh_entries().all(|entry| !entry.kind.is_fetch())
}

fn only_copies<'a>(
    replica: Replica<'a>,
    peers: &[Replica<'a>],
) -> Result<Option<Concern>, Unknown<'a>> {
    if peers.iter().any(|&peer| is_caught_up(peer)) {
        return Ok(None);
    }
    let theirs =
        peers.iter().map(|peer| peer.parts(None).complete()).collect::<Result<Vec<_>, _>>()?;
    // A peer that has yet to merge has the same rows in smaller parts.
    let is_in = |part: &Part, parts: &[Part]| {
        let inside = parts.iter().filter(|other| part.name.spans(&other.name));
        parts.iter().any(|other| other.name.spans(&part.name))
            || inside.map(|other| other.rows).sum::<u64>() >= part.rows
    };
    let own = replica.parts(None).complete()?.iter();
    let only: Vec<_> = own.filter(|part| !theirs.iter().any(|parts| is_in(part, parts))).collect();
    let rows: u64 = only.iter().map(|part| part.rows).sum();
    let reason = format!(
        "{} holds the only copy of {} of {}, with {}",
        replica.id(),
        count(only.len(), "part"),
        replica.name(),
        count(rows, "row")
    );
    Ok((rows > 0).then(|| {
        Concern::blocked(reason).advise(format!(
            "Let its peers catch up first: chtriage wait --table {}",
            replica.name()
        ))
    }))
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
