//! Keeps a history of a cluster current, and publishes it with its diagnosis.

mod cadence;
mod memory;
mod playback;
mod scheduler;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
#[cfg(feature = "harness")]
pub use cadence::{period, standing};
pub use playback::{Playback, Steering, Tempo};
use tokio::sync::{mpsc, oneshot, watch};

use self::scheduler::{Command, Scheduler};
use crate::{
    diagnosis::{DEFAULT_STUCK_AFTER, Diagnosis, Timeline, diagnose},
    model::{
        Event, History, Moment, NodeId, Reading, Reply, RequestError, Run, Source, Statement,
        Topology,
    },
};

/// Real and simulated clusters alike. A read or a statement never outlasts its own deadline.
#[async_trait]
pub trait Cluster: Send + Sync {
    fn now(&self) -> Moment;
    fn topology(&self) -> watch::Receiver<Arc<Topology>>;
    async fn read(&self, node: &NodeId, source: &Source) -> Result<Reading, RequestError>;
    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError>;
}

/// Everything that a screen or a report is made from.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub history: History,
    pub diagnosis: Diagnosis,
    pub timeline: Timeline,
}

impl Snapshot {
    /// The history as it stands, with findings that nothing has steadied.
    pub fn judge(history: History, stuck_after: Duration) -> Self {
        Self { diagnosis: diagnose(&history, stuck_after), history, timeline: Timeline::default() }
    }

    /// The next in a series: `timeline` steadies its findings, and moves on.
    pub fn steadied(history: History, stuck_after: Duration, timeline: &mut Timeline) -> Self {
        let mut diagnosis = diagnose(&history, stuck_after);
        timeline.steady(&mut diagnosis, history.now);
        Self { history, diagnosis, timeline: timeline.clone() }
    }
}

pub type Tap = Box<dyn FnMut(&Event) + Send>;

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
    commands: mpsc::UnboundedSender<Command>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    stuck_after: Duration,
}

impl Watch {
    pub fn start(cluster: Arc<dyn Cluster>, options: Options) -> Self {
        let (commands, inbox) = mpsc::unbounded_channel();
        let (publisher, snapshots) = watch::channel(Arc::default());
        let stuck_after = options.stuck_after;
        tokio::spawn(Scheduler::new(cluster, options, publisher).run(inbox));
        Self { commands, snapshots, stuck_after }
    }

    pub fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.clone()
    }

    pub fn latest(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// Reads everything now, whatever its cadence.
    pub fn refresh(&self) {
        let _ = self.commands.send(Command::Refresh);
    }

    /// The history once each of these has answered or failed a request sent after this call.
    pub async fn read(&self, wanted: impl IntoIterator<Item = (NodeId, Source)>) -> History {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Read(wanted.into_iter().collect(), reply));
        answer.await.unwrap_or_default()
    }

    /// A diagnosis of new readings from these nodes, with the details that it asks for.
    pub async fn examine(&self, nodes: &[NodeId]) -> Snapshot {
        let core = nodes.iter().flat_map(|node| cadence::CORE.map(|source| (node.clone(), source)));
        let mut snapshot = Snapshot::judge(self.read(core).await, self.stuck_after);
        let mut asked = std::collections::BTreeSet::new();
        // One detail can lead to the next, but never far.
        for _ in 0..3 {
            let follow_ups =
                snapshot.diagnosis.follow_ups.iter().filter(|(node, _)| nodes.contains(node));
            let wanted: Vec<_> =
                follow_ups.filter(|&wanted| asked.insert(wanted.clone())).cloned().collect();
            if wanted.is_empty() {
                break;
            }
            snapshot = Snapshot::judge(self.read(wanted).await, self.stuck_after);
        }
        snapshot
    }

    /// Watches for `span`, then judges. Every node has been found and read by then, or has failed.
    pub async fn observe(&self, span: Duration) -> Snapshot {
        let mut snapshots = self.snapshots();
        let is_acquainted = |snapshot: &Arc<Snapshot>| {
            let history = &snapshot.history;
            let is_read = |node: &crate::model::NodeHistory| {
                node.is_down() || cadence::standing().all(|source| node.has_answered(&source))
            };
            history.topology.locating == 0
                && history.nodes().next().is_some()
                && history.nodes().all(is_read)
        };
        let (_, _) = tokio::join!(tokio::time::sleep(span), async {
            snapshots.wait_for(is_acquainted).await.map(drop)
        });
        let latest = self.latest();
        let up: Vec<_> = latest
            .history
            .nodes()
            .filter(|node| node.is_up())
            .map(|node| node.id.clone())
            .collect();
        Snapshot { timeline: latest.timeline.clone(), ..self.examine(&up).await }
    }

    /// The events of the last hour or so.
    pub async fn recall(&self) -> Vec<Event> {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Recall(reply));
        answer.await.unwrap_or_default()
    }
}
