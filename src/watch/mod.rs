//! Keeps a history of a cluster current, and publishes it with its diagnosis.

mod memory;
mod publisher;
mod schedule;
mod scheduler;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use scheduler::Tap;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::sleep,
};

use self::{
    publisher::{Publisher, is_all_read, judge_apart},
    scheduler::{Command, Scheduler},
};
use crate::{
    cluster::{Cluster, Queries},
    diagnosis::{DEBOUNCE, DEFAULT_STUCK_AFTER, Finding, Snapshot},
    history::{Event, History},
    model::{Moment, NodeId, Run},
    sources::{Reading, Scope, Source},
};

/// One detail can lead to the next, but never far.
const MOST_ROUNDS_OF_DETAILS: usize = 4;

/// A verdict that is not sure of itself waits this much longer at most, in steps of `DEBOUNCE`.
const MOST_FURTHER_LOOKS: usize = 12;

pub struct Options {
    pub refresh: Duration,
    pub stuck_after: Duration,
    pub journal: Option<watch::Receiver<Arc<[Run]>>>,
    /// Sees every event, in order.
    pub tap: Option<Tap>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            refresh: Duration::from_secs(2),
            stuck_after: DEFAULT_STUCK_AFTER,
            journal: None,
            tap: None,
        }
    }
}

/// Watching ends when the last clone is dropped.
#[derive(Clone)]
pub struct Watch {
    cluster: Arc<dyn Cluster>,
    commands: mpsc::UnboundedSender<Command>,
    histories: watch::Receiver<History>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    stuck_after: Duration,
}

impl Watch {
    pub fn start(cluster: Arc<dyn Cluster>, options: Options) -> Self {
        let Options { refresh, stuck_after, journal, tap } = options;
        let (commands, inbox) = mpsc::unbounded_channel();
        let (history_sender, histories) = watch::channel(History::default());
        let (snapshot_sender, snapshots) = watch::channel(Arc::default());
        let journal = journal.unwrap_or_else(|| watch::channel(Arc::default()).1);
        let scheduler = tokio::spawn(
            Scheduler::new(cluster.clone(), refresh, tap, history_sender).run(inbox, journal),
        );
        let publisher = Publisher {
            histories: histories.clone(),
            snapshots: snapshot_sender,
            commands: commands.downgrade(),
            stuck_after,
        };
        tokio::spawn(publisher.run(scheduler));
        Self { cluster, commands, histories, snapshots, stuck_after }
    }

    pub fn now(&self) -> Moment {
        self.cluster.now()
    }

    pub fn queries(&self) -> Option<&dyn Queries> {
        self.cluster.queries()
    }

    pub fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.clone()
    }

    pub fn latest(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// Newer than that of `latest`, which has waited for its diagnosis.
    pub fn history(&self) -> History {
        self.histories.borrow().clone()
    }

    /// Reads everything now, whatever its period.
    pub fn refresh(&self) {
        let _ = self.commands.send(Command::Refresh);
    }

    /// Keeps these details current for the next few seconds.
    pub fn want(&self, details: BTreeSet<(NodeId, Source)>) {
        let _ = self.commands.send(Command::Want(details));
    }

    /// Adds a reading that was not read by watching.
    pub fn supply(&self, node: NodeId, source: Source, reading: Reading) {
        let _ = self.commands.send(Command::Supply(node, source, reading));
    }

    /// The history once each of these has answered or failed a request sent after this call.
    /// If watching has stopped, it is a history in which nothing has been read.
    pub async fn read(&self, wanted: impl IntoIterator<Item = (NodeId, Source)>) -> History {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Read(wanted.into_iter().collect(), reply));
        answer.await.unwrap_or_default()
    }

    /// Like `read`, less the nodes that are known to be down, where asking would only time out.
    pub async fn read_where_up(
        &self,
        wanted: impl IntoIterator<Item = (NodeId, Source)>,
    ) -> History {
        let known = self.history();
        let wanted: Vec<_> = wanted
            .into_iter()
            .filter(|(id, _)| known.node(id).is_some_and(|node| !node.is_down()))
            .collect();
        self.read(wanted).await
    }

    pub async fn until_all_read(&self) {
        let _ = self.histories.clone().wait_for(is_all_read).await;
    }

    /// Until every source has answered once, also those that a first verdict does not wait for.
    pub async fn until_slow_sources_read(&self) {
        let has_everything = |history: &History| {
            let up = || history.nodes().filter(|node| node.is_up());
            let has_answered = |source: Source| match source.terms().scope {
                Scope::EveryNode => up().all(|node| node.has_answered(&source)),
                Scope::OneNode => {
                    up().next().is_none() || up().any(|node| node.has_answered(&source))
                }
                Scope::Detail | Scope::Supplied => true,
            };
            is_all_read(history) && Source::plain().all(has_answered)
        };
        let _ = self.histories.clone().wait_for(has_everything).await;
    }

    pub async fn judge(&self, history: History) -> Snapshot {
        judge_apart(history, self.stuck_after).await
    }

    /// A diagnosis of new readings from these nodes, with the details that it asks for.
    pub async fn examine(&self, nodes: &[NodeId]) -> Snapshot {
        let sources =
            || Source::standing().filter(|source| source.terms().is_read_before_a_verdict());
        let wanted: Vec<_> =
            nodes.iter().flat_map(|node| sources().map(|source| (node.clone(), source))).collect();
        let mut snapshot = self.judge(self.read_where_up(wanted).await).await;
        let mut asked = BTreeSet::new();
        for _ in 0..MOST_ROUNDS_OF_DETAILS {
            let details = snapshot.diagnosis.wanted.iter().filter(|(node, _)| nodes.contains(node));
            let new: Vec<_> =
                details.filter(|&detail| asked.insert(detail.clone())).cloned().collect();
            if new.is_empty() {
                break;
            }
            snapshot = self.judge(self.read_where_up(new).await).await;
        }
        snapshot
    }

    pub async fn examine_all(&self) -> Snapshot {
        self.examine(&self.history().nodes().map(|node| node.id.clone()).collect::<Vec<_>>()).await
    }

    /// Watches for `span`, then judges. Every node has been found and read by then, or has failed.
    /// With any span at all, a fault that is too new to be sure of has to last to be reported.
    pub async fn observe(&self, span: Duration) -> Snapshot {
        tokio::join!(sleep(span), self.until_slow_sources_read());
        let mut snapshot = self.examine_all().await;
        for _ in 0..MOST_FURTHER_LOOKS {
            if span.is_zero() || !snapshot.diagnosis.is_unsure {
                break;
            }
            sleep(DEBOUNCE).await;
            snapshot = self.examine_all().await;
        }
        let timeline = self.latest().timeline.clone();
        let is_new =
            |finding: &Finding| finding.is_alarm() && !timeline.has_lasted(&finding.id, self.now());
        if !span.is_zero() && snapshot.diagnosis.findings.iter().any(is_new) {
            sleep(DEBOUNCE).await;
            let earlier = std::mem::replace(&mut snapshot, self.examine_all().await);
            snapshot.diagnosis.keep_those_also_in(&earlier.diagnosis);
        }
        Snapshot { timeline: self.latest().timeline.clone(), ..snapshot }
    }

    /// The events of the last hour or so.
    pub async fn recall(&self) -> Vec<Event> {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Recall(reply));
        answer.await.unwrap_or_default()
    }
}
