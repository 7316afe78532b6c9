//! The one task that owns the history, and decides what each node is asked.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use strum::IntoEnumIterator;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{Instant, MissedTickBehavior},
};

use super::{
    memory::Memory,
    schedule::{RequestNumber, Schedule},
};
use crate::{
    cluster::Cluster,
    history::{Event, History, Sample, Update},
    model::{NodeId, RequestError, RequestErrorKind, Run, Topology},
    sources::{Answer, Depth, Lane, Reading, Scope, Source},
};

/// Over how many refreshes the nodes spread the sources that are not read at each.
const TURNS: u32 = 3;

pub type Wanted = BTreeSet<(NodeId, Source)>;
type Answered = (NodeId, RequestNumber, Vec<(Source, Answer)>);
pub type Tap = Box<dyn FnMut(&Event) + Send>;

pub enum Command {
    Refresh,
    /// Keep these details current for a while.
    Want(Wanted),
    /// Read these now, and answer once each has.
    Read(Wanted, oneshot::Sender<History>),
    Supply(NodeId, Source, Reading),
    Recall(oneshot::Sender<Vec<Event>>),
}

struct Waiter {
    /// Requests with a higher number than this left after it began to wait.
    after: RequestNumber,
    /// All that it asked for. None of it expires while it waits for the rest.
    pinned: Wanted,
    missing: Wanted,
    reply: oneshot::Sender<History>,
}

pub struct Scheduler {
    cluster: Arc<dyn Cluster>,
    refresh: Duration,
    tap: Option<Tap>,
    published: watch::Sender<History>,
    history: History,
    memory: Memory,
    schedules: BTreeMap<NodeId, Schedule>,
    requests: JoinSet<Answered>,
    last_request: RequestNumber,
    waiters: Vec<Waiter>,
    is_changed: bool,
}

impl Scheduler {
    pub fn new(
        cluster: Arc<dyn Cluster>,
        refresh: Duration,
        tap: Option<Tap>,
        published: watch::Sender<History>,
    ) -> Self {
        let (history, memory, schedules, requests, waiters) = Default::default();
        Self {
            cluster,
            refresh,
            tap,
            published,
            history,
            memory,
            schedules,
            requests,
            last_request: 0,
            waiters,
            is_changed: false,
        }
    }

    pub async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<Command>,
        mut journal: watch::Receiver<Arc<[Run]>>,
    ) {
        let expected = Source::standing().filter(|source| source.terms().lane != Lane::Remote);
        self.note(Update::Expected(expected.collect()));
        let mut topology = self.cluster.topology();
        topology.mark_changed();
        journal.mark_changed();
        let mut ticks = tokio::time::interval(self.refresh);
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
                Some(Ok((node, number, answers))) = self.requests.join_next() => self.land(&node, number, answers),
                _ = ticks.tick() => self.tick(),
            }
            if std::mem::take(&mut self.is_changed) {
                self.published.send_replace(self.history.clone());
            }
            for waiter in self.waiters.extract_if(.., |waiter| waiter.missing.is_empty()) {
                let _ = waiter.reply.send(self.history.clone());
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Refresh => self.schedules.values_mut().for_each(Schedule::start_over),
            Command::Want(wanted) => {
                for (node, source) in &wanted {
                    if let Some(schedule) = self.schedules.get_mut(node) {
                        schedule.want(source);
                    }
                }
            }
            Command::Read(mut missing, reply) => {
                missing.retain(|(node, _)| self.schedules.contains_key(node));
                for (node, source) in &missing {
                    let is_down = self.history.node(node).is_some_and(|node| node.is_down());
                    if let Some(schedule) = self.schedules.get_mut(node) {
                        schedule.hurry(source);
                        if is_down {
                            schedule.hurry(&Source::Pulse);
                        }
                    }
                }
                self.waiters.push(Waiter {
                    after: self.last_request,
                    pinned: missing.clone(),
                    missing,
                    reply,
                });
            }
            Command::Supply(node, source, reading) => {
                if let Some(schedule) = self.schedules.get_mut(&node) {
                    schedule.want(&source);
                    self.note_answer(&node, source, reading.into());
                }
            }
            Command::Recall(reply) => _ = reply.send(self.memory.recall()),
        }
        self.send_everywhere();
    }

    fn regroup(&mut self, topology: Arc<Topology>) {
        self.schedules.retain(|node, _| topology.member(node).is_some());
        for waiter in &mut self.waiters {
            waiter.missing.retain(|(node, _)| topology.member(node).is_some());
        }
        for member in &topology.members {
            let head_start = self.refresh.saturating_mul(self.schedules.len() as u32 % TURNS);
            self.schedules.entry(member.id.clone()).or_insert_with(|| Schedule::new(head_start));
        }
        self.note(Update::Topology(topology));
        self.send_everywhere();
    }

    fn tick(&mut self) {
        for (node, source) in self.waiters.iter().flat_map(|waiter| &waiter.pinned) {
            if let Some(schedule) = self.schedules.get_mut(node)
                && source.is_detail()
            {
                schedule.want(source);
            }
        }
        let mut expired = Vec::new();
        for (id, schedule) in &mut self.schedules {
            if let Some(node) = self.history.node(id) {
                expired.extend(
                    schedule
                        .tick(node, self.refresh)
                        .into_iter()
                        .map(|source| (id.clone(), source)),
                );
            }
        }
        for (node, source) in expired {
            self.note_answer(&node, source, Answer::Dropped);
        }
        self.assign_shared_sources();
        self.send_everywhere();
    }

    /// A source that is the same from everywhere is read by the first node that is up.
    fn assign_shared_sources(&mut self) {
        let Some(candidate) =
            self.history.nodes().find(|node| node.is_up()).map(|node| node.id.clone())
        else {
            return;
        };
        for source in Source::plain().filter(|source| source.terms().scope == Scope::OneNode) {
            let reader = self.schedules.iter_mut().find(|(_, schedule)| schedule.watches(&source));
            if let Some((id, schedule)) = reader {
                if self.history.node(id).is_some_and(|node| node.is_up()) {
                    continue;
                }
                schedule.forget(&source);
                let id = id.clone();
                self.note_answer(&id, source.clone(), Answer::Dropped);
            }
            if let Some(schedule) = self.schedules.get_mut(&candidate) {
                schedule.want(&source);
            }
        }
    }

    fn send_everywhere(&mut self) {
        for node in self.schedules.keys().cloned().collect::<Vec<_>>() {
            self.send(&node);
        }
    }

    fn send(&mut self, id: &NodeId) {
        let (Some(schedule), Some(node)) = (self.schedules.get_mut(id), self.history.node(id))
        else {
            return;
        };
        for lane in Lane::iter() {
            if let Some((sources, depth)) = schedule.next(lane, node, self.last_request + 1) {
                self.last_request += 1;
                self.requests.spawn(read(
                    self.cluster.clone(),
                    id.clone(),
                    self.last_request,
                    sources,
                    depth,
                ));
            }
        }
        for source in schedule.take_known_empty(node) {
            let nothing = source.nothing().into();
            self.note_answer(id, source, nothing);
        }
    }

    fn land(&mut self, id: &NodeId, number: RequestNumber, answers: Vec<(Source, Answer)>) {
        let is_down = |history: &History| history.node(id).is_some_and(|node| node.is_down());
        let was_down = is_down(&self.history);
        let Some(schedule) = self.schedules.get_mut(id) else { return };
        for (source, answer) in schedule.land(number, answers, self.refresh) {
            let is_pulse = source == Source::Pulse;
            let key = (id.clone(), source.clone());
            self.note_answer(id, source, answer);
            let has_failed = is_pulse && is_down(&self.history);
            for waiter in &mut self.waiters {
                if has_failed {
                    waiter.missing.retain(|(node, _)| node != id);
                } else if number > waiter.after {
                    waiter.missing.remove(&key);
                }
            }
            match self.schedules.get_mut(id) {
                Some(schedule) if has_failed => schedule.give_up_hurrying(),
                Some(schedule) if is_pulse && was_down => schedule.start_over(),
                _ => {}
            }
        }
        self.assign_shared_sources();
        self.send(id);
    }

    fn note_answer(&mut self, node: &NodeId, source: Source, answer: Answer) {
        let Some(known) = self.history.node(node) else { return };
        match (&answer, known.error(&source)) {
            (Answer::Failed(error), None) => {
                tracing::warn!("{node}: cannot read {source}: {error}")
            }
            (Answer::Read(_) | Answer::Cut(..), Some(_)) => {
                tracing::info!("{node}: {source} can be read again")
            }
            _ => {}
        }
        let answer = known.condense(&source, answer);
        self.note(Update::Sample(Sample { node: node.clone(), source, answer }));
    }

    fn note(&mut self, update: Update) {
        let event = Event { at: self.cluster.now(), update };
        self.history.apply(&event);
        self.is_changed = true;
        if let Some(tap) = &mut self.tap {
            tap(&event);
        }
        self.memory.push(event);
    }
}

/// A panic in a read is a failure of its sources, and of nothing else.
async fn read(
    cluster: Arc<dyn Cluster>,
    node: NodeId,
    number: RequestNumber,
    sources: Vec<Source>,
    depth: Depth,
) -> Answered {
    let began = Instant::now();
    let request = match depth {
        Depth::Skim => cluster.skim(&node, &sources),
        Depth::Full => cluster.read(&node, &sources),
    };
    let answers = AssertUnwindSafe(request).catch_unwind().await.unwrap_or_default();
    tracing::debug!("{node}: read {sources:?} in {:?}, {depth:?}", began.elapsed());
    let crashed = RequestError::new(
        RequestErrorKind::Garbled,
        "chtriage crashed while reading it; --log FILE records why",
    );
    let answers = answers.into_iter().chain(std::iter::repeat(Answer::Failed(crashed)));
    (node, number, sources.into_iter().zip(answers).collect())
}
