//! Diagnoses each new history, apart from the scheduler, and publishes the result.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use super::scheduler::Command;
use crate::{
    diagnosis::{Diagnosis, Snapshot, Timeline},
    history::History,
    model::Gap,
    repairs,
};

/// Answers that land within this time of each other are diagnosed together.
const GATHER: Duration = Duration::from_millis(150);
/// The same, while someone waits for the first screen.
const GATHER_AT_LAUNCH: Duration = Duration::from_millis(10);
/// After a diagnosis it rests this many times as long, which leaves most of a core to others.
const REST_FACTOR: u32 = 4;

pub struct Publisher {
    pub histories: watch::Receiver<History>,
    pub snapshots: watch::Sender<Arc<Snapshot>>,
    /// Weak, so that watching ends with the last `Watch`.
    pub commands: mpsc::WeakUnboundedSender<Command>,
    pub stuck_after: Duration,
}

impl Publisher {
    pub async fn run(mut self, scheduler: JoinHandle<()>) {
        let mut timeline = Timeline::default();
        // Kept until their readers let go, so that freeing a large one never delays a key press.
        let mut retired = Vec::<Arc<Snapshot>>::new();
        let mut is_launching = true;
        while self.histories.changed().await.is_ok() {
            if is_launching {
                // The last answer is not kept waiting for others.
                let _ = timeout(GATHER_AT_LAUNCH, self.histories.wait_for(is_all_read)).await;
            } else {
                sleep(GATHER).await;
            }
            retired.retain(|snapshot| Arc::strong_count(snapshot) > 1);
            let (history, began) = (self.histories.borrow_and_update().clone(), Instant::now());
            is_launching &= !is_all_read(&history);
            let mut snapshot = judge_apart(history, self.stuck_after).await;
            if let Some(commands) =
                self.commands.upgrade().filter(|_| !snapshot.diagnosis.wanted.is_empty())
            {
                let _ = commands.send(Command::Want(snapshot.diagnosis.wanted.clone()));
            }
            snapshot.steady(&mut timeline);
            retired.push(self.snapshots.send_replace(snapshot.into()));
            sleep(began.elapsed() * REST_FACTOR).await;
        }
        if let Err(crash) = scheduler.await {
            tracing::error!("watching has stopped: {crash}");
            let mut history = self.histories.borrow().clone();
            history.interruption = Some("chtriage crashed, and reads nothing any more; start it again, with --log FILE to record why".into());
            self.snapshots.send_replace(judge_apart(history, self.stuck_after).await.into());
        }
    }
}

/// Whether every node has been found, and has been read or has failed.
pub fn is_all_read(history: &History) -> bool {
    history.topology.locating == 0
        && history.nodes().next().is_some()
        && history.nodes().all(|node| node.is_down() || history.has_read(node))
}

/// On a thread of its own. A diagnosis that panics leaves a gap, and never an ok.
pub async fn judge_apart(history: History, stuck_after: Duration) -> Snapshot {
    let kept = history.clone();
    let judged = tokio::task::spawn_blocking(move || judge(history, stuck_after)).await;
    judged.unwrap_or_else(|crash| {
        let gap = Gap {
            what: "the diagnosis crashed".into(),
            cause: format!("{crash}; --log FILE records where"),
            nodes: Vec::new(),
        };
        Snapshot {
            history: kept,
            diagnosis: Diagnosis { gaps: vec![gap], ..Diagnosis::default() },
            ..Snapshot::default()
        }
    })
}

/// A report shows the steps of each remedy, so what those are drafted from is wanted too.
fn judge(history: History, stuck_after: Duration) -> Snapshot {
    const MOST_DRAFTED: usize = 10;
    let mut snapshot = Snapshot::judge(history, stuck_after);
    let Diagnosis { findings, wanted, .. } = &mut snapshot.diagnosis;
    wanted.extend(
        findings
            .iter()
            .filter(|finding| finding.is_alarm())
            .take(MOST_DRAFTED)
            .flat_map(repairs::details_wanted),
    );
    snapshot
}
