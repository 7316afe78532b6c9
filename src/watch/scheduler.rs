//! The one task that owns the history. Each read is a task of its own, so none waits for another.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{Instant, MissedTickBehavior},
};

use super::{Cluster, Options, Snapshot, cadence, memory::Memory};
use crate::{
    diagnosis::Timeline,
    model::{
        Answer, Event, History, NodeHistory, NodeId, Reading, RequestError, Sample, Source,
        Topology, Update,
    },
};

/// Answers that land within this time of each other are diagnosed together.
const BATCH: Duration = Duration::from_millis(25);
const SECOND_WAVE: Duration = Duration::from_millis(100);
/// Bounds the details that one node is asked for, however much is wrong on it.
const MOST_DETAILS: usize = 64;

type Key = (NodeId, Source);

pub enum Command {
    Refresh,
    Read(BTreeSet<Key>, oneshot::Sender<History>),
    Recall(oneshot::Sender<Vec<Event>>),
}

#[derive(Default)]
struct Slot {
    /// When the latest request left.
    sent: Option<Instant>,
    /// The number of the request in flight.
    in_flight: Option<u64>,
    /// Someone waits for a reading newer than the one in flight.
    again: bool,
    /// `None` for a source that is always watched.
    expires: Option<Instant>,
}

struct Waiter {
    /// Requests with a higher number than this left after it began to wait.
    after: u64,
    missing: BTreeSet<Key>,
    reply: oneshot::Sender<History>,
}

pub struct Scheduler {
    cluster: Arc<dyn Cluster>,
    options: Options,
    publisher: watch::Sender<Arc<Snapshot>>,
    /// Kept until their readers let go, so that freeing a large one never delays a key press.
    retired: Vec<Arc<Snapshot>>,
    history: History,
    timeline: Timeline,
    memory: Memory,
    slots: BTreeMap<NodeId, BTreeMap<Source, Slot>>,
    reads: JoinSet<(Key, u64, Result<Reading, RequestError>)>,
    requests: u64,
    waiters: Vec<Waiter>,
    publish_at: Option<Instant>,
    /// When to ask new nodes for more than the essentials, ahead of the next tick.
    second_wave: Option<Instant>,
    /// Grows with the cost of a diagnosis, which so never takes more than a part of one core.
    pause: Duration,
}

impl Scheduler {
    pub fn new(
        cluster: Arc<dyn Cluster>,
        options: Options,
        publisher: watch::Sender<Arc<Snapshot>>,
    ) -> Self {
        let (history, timeline, memory, slots, reads, waiters) = Default::default();
        Self {
            cluster,
            options,
            publisher,
            history,
            timeline,
            memory,
            slots,
            reads,
            waiters,
            requests: 0,
            publish_at: None,
            second_wave: None,
            retired: Vec::new(),
            pause: BATCH,
        }
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Command>) {
        let mut topology = self.cluster.topology();
        let mut journal =
            self.options.journal.take().unwrap_or_else(|| watch::channel(Arc::default()).1);
        topology.mark_changed();
        journal.mark_changed();
        let mut ticks = tokio::time::interval(self.options.refresh);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Ok(()) = topology.changed() => self.regroup(topology.borrow_and_update().clone()),
                Ok(()) = journal.changed() => self.note(Update::Journal(journal.borrow_and_update().clone())),
                command = inbox.recv() => match command {
                    Some(command) => self.obey(command),
                    None => return,
                },
                () = alarm(self.publish_at) => self.publish(),
                () = alarm(self.second_wave) => self.send_due(),
                Some(Ok((key, request, answer))) = self.reads.join_next() => self.land(key, request, answer),
                _ = ticks.tick() => self.send_due(),
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Refresh => {
                let watched = self.slots.values_mut().flat_map(|slots| slots.iter_mut());
                watched
                    .filter(|(source, _)| !source.is_follow_up())
                    .for_each(|(_, slot)| slot.sent = None);
                self.send_due();
            }
            Command::Read(mut missing, reply) => {
                let after = self.requests;
                missing.retain(|(node, _)| self.slots.contains_key(node));
                for key in &missing {
                    self.keep(key);
                    self.send(key.clone());
                }
                self.waiters.push(Waiter { after, missing, reply });
                self.release_waiters();
            }
            Command::Recall(reply) => _ = reply.send(self.memory.recall()),
        }
    }

    fn regroup(&mut self, topology: Arc<Topology>) {
        self.slots.retain(|node, _| topology.member(node).is_some());
        for waiter in &mut self.waiters {
            waiter.missing.retain(|(node, _)| topology.member(node).is_some());
        }
        let standing = || cadence::standing().map(|source| (source, Slot::default())).collect();
        for member in &topology.members {
            self.slots.entry(member.id.clone()).or_insert_with(standing);
        }
        self.note(Update::Topology(topology));
        self.release_waiters();
        self.send_due();
    }

    /// Starts or extends the watch of a detail.
    fn keep(&mut self, (node, source): &Key) {
        if let Some(slots) = self.slots.get_mut(node).filter(|_| source.is_follow_up()) {
            slots.entry(source.clone()).or_default().expires =
                Some(Instant::now() + cadence::lease(source));
        }
    }

    fn send_due(&mut self) {
        self.second_wave = None;
        self.appoint_ddl_reader();
        let (now, refresh) = (Instant::now(), self.options.refresh);
        let (mut due, mut expired) = (Vec::new(), Vec::new());
        for node in self.history.nodes() {
            let (is_down, is_acquainted) = (node.is_down(), node.is_acquainted());
            // The first screen needs only the essentials, and gets them sooner with no rivals.
            let is_wanted = |source: &Source| match source {
                Source::Pulse => true,
                _ => !is_down && (is_acquainted || Source::ESSENTIAL.contains(source)),
            };
            for (source, slot) in self
                .slots
                .get(&node.id)
                .into_iter()
                .flatten()
                .filter(|(_, slot)| slot.in_flight.is_none())
            {
                let period = cadence::period(source, node, refresh);
                // Ticks jitter, and a read that missed its own by a hair would wait for the next.
                let is_due = period.is_some_and(|period| {
                    slot.sent.is_none_or(|sent| now + refresh / 2 >= sent + period)
                });
                if slot.expires.is_some_and(|expires| expires < now) {
                    expired.push((node.id.clone(), source.clone()));
                } else if is_due && is_wanted(source) {
                    due.push((node.id.clone(), source.clone()));
                }
            }
        }
        due.into_iter().for_each(|key| self.send(key));
        expired.into_iter().for_each(|key| self.forget(key));
    }

    /// The DDL queue is the same from everywhere and costly, so the first node that is up reads it.
    fn appoint_ddl_reader(&mut self) {
        let holds_office = |node: &&NodeHistory| {
            self.slots.get(&node.id).is_some_and(|slots| slots.contains_key(&Source::DdlQueue))
        };
        let incumbent =
            self.history.nodes().find(holds_office).map(|node| (node.id.clone(), node.is_up()));
        let Some(candidate) = self
            .history
            .nodes()
            .find(|node| node.is_up() && node.is_acquainted())
            .map(|node| node.id.clone())
        else {
            return;
        };
        match incumbent {
            Some((_, true)) => return,
            Some((node, false)) => self.forget((node, Source::DdlQueue)),
            None => {}
        }
        self.slots.entry(candidate.clone()).or_default().insert(Source::DdlQueue, Slot::default());
        self.send((candidate, Source::DdlQueue));
    }

    fn forget(&mut self, (node, source): Key) {
        self.slots.entry(node.clone()).or_default().remove(&source);
        self.note(Update::Sample(Sample { node, source, answer: Answer::Dropped }));
    }

    fn slot(&mut self, (node, source): &Key) -> Option<&mut Slot> {
        self.slots.get_mut(node)?.get_mut(source)
    }

    fn send(&mut self, key: Key) {
        let (request, cluster) = (self.requests + 1, self.cluster.clone());
        let Some(slot) = self.slot(&key) else { return };
        slot.again = slot.in_flight.is_some();
        if !slot.again {
            (slot.sent, slot.in_flight) = (Some(Instant::now()), Some(request));
            self.requests = request;
            self.reads.spawn(async move {
                let answer = cluster.read(&key.0, &key.1).await;
                (key, request, answer)
            });
        }
    }

    fn land(&mut self, key: Key, request: u64, answer: Result<Reading, RequestError>) {
        let Some(slot) = self.slot(&key).filter(|slot| slot.in_flight == Some(request)) else {
            return;
        };
        slot.in_flight = None;
        let again = slot.again;
        let (node, source) = key.clone();
        let known = self.history.node(&node);
        let has_rejoined =
            source == Source::Pulse && answer.is_ok() && known.is_some_and(NodeHistory::is_down);
        let was_stranger = known.is_some_and(|node| !node.is_acquainted());
        let answer = match answer {
            Ok(reading) if known.and_then(|node| node.reading(&source)) == Some(&reading) => {
                Answer::Same
            }
            Ok(reading) => Answer::Read(reading.into()),
            Err(error) => Answer::Failed(error),
        };
        self.note(Update::Sample(Sample { node, source, answer }));
        for waiter in self.waiters.iter_mut().filter(|waiter| request > waiter.after) {
            waiter.missing.remove(&key);
        }
        self.release_waiters();
        if has_rejoined {
            let others = cadence::standing().filter(|source| *source != Source::Pulse);
            others.for_each(|source| self.send((key.0.clone(), source)));
        }
        if was_stranger && self.history.node(&key.0).is_some_and(NodeHistory::is_acquainted) {
            self.second_wave.get_or_insert(Instant::now() + SECOND_WAVE);
        }
        if again {
            self.send(key);
        }
    }

    fn release_waiters(&mut self) {
        for waiter in self.waiters.extract_if(.., |waiter| waiter.missing.is_empty()) {
            let _ = waiter.reply.send(self.history.clone());
        }
    }

    fn note(&mut self, update: Update) {
        let event = Event { at: self.cluster.now(), update };
        self.history.apply(&event);
        if let Some(tap) = &mut self.options.tap {
            tap(&event);
        }
        self.memory.push(event);
        self.publish_at.get_or_insert_with(|| Instant::now() + self.pause);
    }

    fn publish(&mut self) {
        let began = Instant::now();
        let snapshot = Arc::new(Snapshot::steadied(
            self.history.clone(),
            self.options.stuck_after,
            &mut self.timeline,
        ));
        self.retired.retain(|retired| Arc::strong_count(retired) > 1);
        self.retired.push(self.publisher.send_replace(snapshot.clone()));
        (self.publish_at, self.pause) = (None, BATCH.max(began.elapsed() * 8));

        let follow_ups: Vec<_> = snapshot.diagnosis.follow_ups.iter().collect();
        for key in follow_ups
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|of_node| of_node.iter().take(MOST_DETAILS))
        {
            self.keep(key);
            let is_up = self.history.node(&key.0).is_some_and(NodeHistory::is_up);
            if is_up && self.slot(key).is_some_and(|slot| slot.sent.is_none()) {
                self.send((*key).clone());
            }
        }
        self.appoint_ddl_reader();
    }
}

async fn alarm(at: Option<Instant>) {
    match at {
        Some(at) => tokio::time::sleep_until(at).await,
        None => std::future::pending().await,
    }
}
