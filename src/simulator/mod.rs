//! A built-in 2×2 cluster: a model of how merges freeze and exports strand, which answers to any cure.

mod background;
mod export;
#[cfg(feature = "harness")]
mod hazard;
mod node;
mod observe;
mod scenario;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
#[cfg(feature = "harness")]
pub use hazard::Hazard;
pub use scenario::Scenario;
use tokio::{sync::watch, time::Instant};

use self::world::World;
use crate::{
    cluster::{Cluster, Lease, LeaseError, TableKey, Writer},
    model::{
        Member, Moment, NodeId, Reply, RequestError, RequestErrorKind, Route, ServerTime,
        Statement, SyncMode, TableName, Topology, code,
    },
    playback::{Playback, Steering, Tempo},
    sources::{Answer, Source},
};

pub struct Simulator {
    topology: watch::Sender<Arc<Topology>>,
    state: Mutex<State>,
}

struct State {
    world: World,
    now: Moment,
    /// The real time at which `now` was last moved.
    advanced_at: Instant,
    tempo: Tempo,
}

impl Simulator {
    /// It opens at `now` with the scenario's fault already present.
    pub fn new(scenario: Scenario, now: Moment) -> Arc<Self> {
        Self::of(scenario.stage(server_time(now)), now)
    }

    /// It opens at `now` with nothing wrong, and the fault forms as time passes.
    pub fn before_fault(scenario: Scenario, now: Moment) -> Arc<Self> {
        Self::of(scenario.stage_before_fault(server_time(now)), now)
    }

    fn of(world: World, now: Moment) -> Arc<Self> {
        let member = |node: &node::Node| Member {
            id: node.id.clone(),
            shard: node.shard,
            route: Route::Direct,
        };
        let topology = Topology {
            cluster: Some("demo".into()),
            members: world.nodes.iter().map(member).collect(),
            ..Topology::default()
        };
        let state = State { world, now, advanced_at: Instant::now(), tempo: Tempo::default() };
        Arc::new(Self { topology: watch::Sender::new(topology.into()), state: state.into() })
    }

    /// The state, with every second up to now played.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let passed = std::mem::replace(&mut state.advanced_at, Instant::now()).elapsed();
        state.now = state.now + state.tempo.scale(passed);
        while i64::from(state.world.now.0) < state.now.0 / 1000 {
            let was_alive = !state.world.has_dead_export();
            state.world.tick();
            // Whoever sped time up did so to see this.
            if was_alive && state.world.has_dead_export() {
                (state.now, state.tempo) =
                    (Moment(i64::from(state.world.now.0) * 1000), Tempo::default());
            }
        }
        state
    }

    async fn sync(
        &self,
        index: usize,
        table: &TableName,
        mode: SyncMode,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        // A sync would never return while time stands still.
        let began = self.now();
        if self.state().tempo.is_paused() {
            self.steer(Steering::TogglePause);
        }
        while self.state().world.nodes[index].holds_up(table, mode) {
            if self.now().since(began) >= wait {
                let message = "Code: 159. SYNC REPLICA: command timed out. (TIMEOUT_EXCEEDED)";
                return Err(RequestError::new(
                    RequestErrorKind::Refused(code::TIMEOUT_EXCEEDED),
                    message,
                ));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(Reply::default())
    }
}

#[async_trait]
impl Cluster for Simulator {
    fn now(&self) -> Moment {
        self.state().now
    }

    fn topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.topology.subscribe()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        let world = &self.state().world;
        let answer = |source| match world.index_of(node) {
            Ok(index) => observe::read(world, index, source).into(),
            Err(error) => Answer::Failed(error),
        };
        sources.iter().map(answer).collect()
    }
}

#[async_trait]
impl Writer for Simulator {
    /// Nobody else can reach a simulator.
    async fn lease(&self, _: &NodeId, _: &[TableKey], _: &str) -> Result<Lease, LeaseError> {
        Ok(Box::pin(std::future::pending()))
    }

    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        let index = self.state().world.index_of(node)?;
        if let Statement::Sync(table, mode) = statement {
            return self.sync(index, table, *mode, wait).await;
        }
        Ok(self.state().world.obey(index, statement, "operator"))
    }
}

impl Playback for Simulator {
    fn label(&self) -> String {
        format!("SIMULATED{}", self.state().tempo)
    }

    fn steer(&self, steering: Steering) {
        let mut state = self.state();
        state.tempo.steer(steering);
        if let Steering::Jump(seconds) = steering {
            state.now = state.now + Duration::from_secs(seconds.try_into().unwrap_or(0));
        }
    }
}

fn server_time(now: Moment) -> ServerTime {
    ServerTime((now.0 / 1000).try_into().unwrap_or(0))
}
