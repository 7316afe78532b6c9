//! The scheduler's promises, on paused time.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Options, Watch};
use crate::{
    cluster::Cluster,
    history::Event,
    model::{Moment, NodeId, RequestError, RequestErrorKind, Status, TableName, Topology},
    simulator::{Scenario, Simulator},
    sources::{Answer, Lane, Source},
};

const TIMEOUT: Duration = Duration::from_secs(5);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    None,
    Hangs,
    Refuses,
    Panics,
}

/// One node of a healthy simulator, where a source in trouble takes its whole request with it.
struct Stub {
    simulator: Arc<Simulator>,
    topology: watch::Sender<Arc<Topology>>,
    trouble: fn(&[Source]) -> Trouble,
    requests: Mutex<Vec<Vec<Source>>>,
    skimmed: Mutex<Vec<Source>>,
    running: AtomicUsize,
    most_running: AtomicUsize,
}

#[async_trait]
impl Cluster for Stub {
    fn now(&self) -> Moment {
        self.simulator.now()
    }

    fn topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.topology.subscribe()
    }

    async fn skim(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        self.skimmed.lock().unwrap().extend_from_slice(sources);
        self.read(node, sources).await
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        self.requests.lock().unwrap().push(sources.into());
        let trouble = (self.trouble)(sources);
        assert!(trouble != Trouble::Panics, "on purpose");
        self.most_running.fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        sleep(if trouble == Trouble::Hangs { TIMEOUT } else { Duration::from_millis(20) }).await;
        self.running.fetch_sub(1, SeqCst);
        match trouble {
            Trouble::None => self.simulator.read(node, sources).await,
            _ => {
                vec![Answer::Failed(RequestError::new(RequestErrorKind::Lost, "no")); sources.len()]
            }
        }
    }
}

impl Stub {
    fn new(trouble: fn(&[Source]) -> Trouble) -> Arc<Self> {
        let simulator = Simulator::new(Scenario::Healthy, Moment(1_782_914_531_000));
        let members = simulator.topology().borrow().members[..1].into();
        let topology = watch::Sender::new(Topology { members, ..Topology::default() }.into());
        let (requests, skimmed, running, most_running) = Default::default();
        Arc::new(Self { simulator, topology, trouble, requests, skimmed, running, most_running })
    }

    fn reads_of(&self, source: &Source) -> usize {
        self.requests.lock().unwrap().iter().filter(|sources| sources.contains(source)).count()
    }
}

fn when(sources: &[Source], source: &Source, trouble: Trouble) -> Trouble {
    if sources.contains(source) { trouble } else { Trouble::None }
}

fn node() -> NodeId {
    "ch-1-1:8123".into()
}

#[tokio::test(start_paused = true)]
async fn a_healthy_node_gets_under_a_request_a_second_and_its_empty_queue_is_not_read() {
    let stub = Stub::new(|_| Trouble::None);
    let watch = Watch::start(stub.clone(), Options::default());
    sleep(10 * MINUTE).await;
    assert!(stub.requests.lock().unwrap().len() <= 450);
    assert_eq!(stub.reads_of(&Source::Queue), 0);
    assert_eq!(watch.latest().diagnosis.status(), Status::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_source_that_hangs_refuses_or_panics_costs_only_itself_and_backs_off() {
    let troubles: [fn(&[Source]) -> Trouble; 3] = [
        |sources| when(sources, &Source::Mutations, Trouble::Hangs),
        |sources| when(sources, &Source::Mutations, Trouble::Refuses),
        |sources| when(sources, &Source::Mutations, Trouble::Panics),
    ];
    for trouble in troubles {
        let stub = Stub::new(trouble);
        let watch = Watch::start(stub.clone(), Options::default());
        sleep(10 * MINUTE).await;
        let snapshot = watch.latest();
        let gaps: Vec<_> = snapshot.diagnosis.gaps.iter().map(|gap| &gap.what).collect();
        assert_eq!(gaps, ["cannot read system.mutations"]);
        assert!(
            stub.reads_of(&Source::Processes) >= 290 && stub.reads_of(&Source::Mutations) <= 20
        );
        let history = watch.read([(node(), Source::Mutations)]).await;
        assert!(!history.node(&node()).unwrap().mutations().is_complete());
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_details_are_all_served_three_requests_at_a_time() {
    let stub = Stub::new(|sources| {
        if sources[0].terms().lane == Lane::Remote { Trouble::Hangs } else { Trouble::None }
    });
    let watch = Watch::start(stub.clone(), Options::default());
    watch.observe(Duration::ZERO).await;
    let parts = |number: u32| Source::Parts(TableName::new("app", &number.to_string()), None);
    let history = watch.read((0..1000).map(|number| (node(), parts(number)))).await;
    assert!(
        (0..1000).all(|number| history
            .node(&node())
            .unwrap()
            .state_of(&parts(number))
            .is_complete())
    );
    assert!(stub.most_running.load(SeqCst) <= 3);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_hangs_is_down_within_a_refresh_and_a_timeout_and_is_then_only_pinged() {
    let stub = Stub::new(|_| Trouble::Hangs);
    let watch = Watch::start(stub.clone(), Options::default());
    sleep(TIMEOUT + Duration::from_millis(2500)).await;
    assert!(watch.history().node(&node()).unwrap().is_down());
    stub.requests.lock().unwrap().clear();
    watch.read([(node(), Source::Tables)]).await;
    sleep(MINUTE).await;
    assert!(stub.requests.lock().unwrap().iter().all(|sources| *sources == [Source::Pulse]));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_refuses_sources_together_is_read_one_by_one() {
    let stub =
        Stub::new(|sources| if sources.len() > 1 { Trouble::Refuses } else { Trouble::None });
    let watch = Watch::start(stub.clone(), Options::default());
    sleep(10 * MINUTE).await;
    assert_eq!(watch.latest().diagnosis.status(), Status::Ok);
    assert!(stub.requests.lock().unwrap().iter().filter(|sources| sources.len() > 1).count() < 60);
}

#[tokio::test(start_paused = true)]
async fn a_scheduler_that_crashes_leaves_no_ok_on_show() {
    let began = Instant::now();
    let tap = Box::new(move |_: &Event| assert!(began.elapsed() < MINUTE, "on purpose"));
    let watch = Watch::start(
        Stub::new(|_| Trouble::None),
        Options { tap: Some(tap), ..Options::default() },
    );
    sleep(MINUTE / 2).await;
    assert_eq!(watch.latest().diagnosis.status(), Status::Ok);
    sleep(MINUTE).await;
    assert_eq!(watch.latest().diagnosis.status(), Status::Unknown);
    assert_eq!(watch.observe(Duration::ZERO).await.diagnosis.status(), Status::Unknown);
}

#[tokio::test(start_paused = true)]
async fn watching_skims_and_what_somebody_asks_for_is_read_in_full() {
    let stub = Stub::new(|_| Trouble::None);
    let full_reads = || {
        let skims =
            stub.skimmed.lock().unwrap().iter().filter(|&one| *one == Source::Replicas).count();
        stub.reads_of(&Source::Replicas) - skims
    };
    let watch = Watch::start(stub.clone(), Options::default());
    sleep(MINUTE).await;
    assert!(stub.reads_of(&Source::Replicas) > 20 && full_reads() == 0);
    watch.examine_all().await;
    assert_eq!(full_reads(), 1);
    watch.refresh();
    sleep(MINUTE).await;
    assert_eq!(full_reads(), 2);
}
