//! Every remedy on the simulator, while reads fail, are cut or go stale, and steps fail or are interrupted.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use chtriage::harness::*;
use common::rig::{NOON, Rig};
use proptest::{
    prelude::*,
    sample::{Index, select},
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use strum::IntoEnumIterator;
use tokio::sync::watch;

const ROUNDS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum BadRead {
    Fails,
    /// It comes back empty, and says that it is cut.
    Cut,
}

#[derive(Clone, Copy, Debug)]
enum BadStep {
    Refused,
    RanAndLostItsReply,
    LostOnTheWay,
    Interrupted,
}

#[derive(Clone, Debug)]
struct Sabotage {
    hazard: Option<Hazard>,
    /// Which system table, how, and from which statement on; `None` is before the plan. Whatever
    /// was read until then is stale.
    read: Option<(&'static str, BadRead, Option<usize>)>,
    step: Option<(usize, BadStep)>,
}

fn sabotage() -> impl Strategy<Value = Sabotage> {
    let tables = vec![
        "system.parts",
        "system.mutations",
        "system.replication_queue",
        "system.zookeeper",
        "system.tables",
        "system.query_log",
        "system.processes",
    ];
    let any_source = any::<Index>().prop_map(|index| index.get(Source::TERMS).reads);
    let read = (
        prop_oneof![3 => select(tables), 1 => any_source],
        select(vec![BadRead::Fails, BadRead::Cut]),
        prop::option::of(0..5usize),
    );
    let step = (
        0..9usize,
        select(vec![
            BadStep::Refused,
            BadStep::RanAndLostItsReply,
            BadStep::LostOnTheWay,
            BadStep::Interrupted,
        ]),
    );
    let hazard = select(vec![
        Hazard::Deletion,
        Hazard::ExpiredRows,
        Hazard::QueuedDrop,
        Hazard::MoreToMerge,
    ]);
    (prop::option::weighted(0.7, hazard), prop::option::of(read), prop::option::of(step))
        .prop_map(|(hazard, read, step)| Sabotage { hazard, read, step })
}

struct Saboteur {
    simulator: Arc<Simulator>,
    sabotage: Sabotage,
    is_armed: AtomicBool,
    sent: AtomicUsize,
    interrupt: watch::Sender<bool>,
}

#[async_trait::async_trait]
impl Cluster for Saboteur {
    fn now(&self) -> Moment {
        self.simulator.now()
    }

    fn topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.simulator.topology()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        let mut answers = self.simulator.read(node, sources).await;
        let Some((table, how, from)) = self.sabotage.read else { return answers };
        if self.is_armed.load(SeqCst) && from.is_none_or(|from| self.sent.load(SeqCst) > from) {
            for (source, answer) in
                sources.iter().zip(&mut answers).filter(|(source, _)| source.terms().reads == table)
            {
                *answer = match (how, source.nothing()) {
                    (BadRead::Fails, _) | (_, Reading::Absent(_)) => {
                        Answer::Failed(RequestError::new(RequestErrorKind::Lost, "sabotage"))
                    }
                    (BadRead::Cut, nothing) => Answer::Cut(nothing.into(), "sabotage".into()),
                };
            }
        }
        answers
    }
}

#[async_trait::async_trait]
impl Writer for Saboteur {
    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        let number = self.sent.fetch_add(1, SeqCst);
        let lost = Err(RequestError::new(RequestErrorKind::Lost, "sabotage"));
        match self.sabotage.step.filter(|&(at, _)| at == number).map(|(_, how)| how) {
            Some(BadStep::Refused) => {
                Err(RequestError::new(RequestErrorKind::Refused(999), "sabotage"))
            }
            Some(BadStep::LostOnTheWay) => lost,
            Some(BadStep::RanAndLostItsReply) => {
                self.simulator.execute(node, statement, wait).await.and(lost)
            }
            how => {
                self.interrupt.send_if_modified(|stop| {
                    *stop |= how.is_some();
                    *stop
                });
                self.simulator.execute(node, statement, wait).await
            }
        }
    }

    async fn lease(
        &self,
        node: &NodeId,
        tables: &[TableKey],
        holder: &str,
    ) -> Result<Lease, LeaseError> {
        self.simulator.lease(node, tables, holder).await
    }
}

/// Every remedy of every finding, and in one scenario every order that names a table.
async fn requests(scenario: Scenario) -> Vec<Request> {
    let rig = Rig::simulated(scenario).await;
    let mut requests = Vec::new();
    for finding in rig.findings().await {
        requests.extend(
            of_finding(&finding).into_iter().map(|remedy| Request::Fix {
                finding: finding.id.clone(),
                remedy: Some(remedy.name),
            }),
        );
    }
    if scenario == Scenario::MergeFreezeNobodyHasPart {
        let history = rig.0.watch().history();
        let tables = history.nodes().take(1).flat_map(NodeHistory::all_tables);
        requests.extend(
            tables.flat_map(Order::all_for).map(|order| Request::Act { order, nodes: Vec::new() }),
        );
    }
    requests
}

/// Returns the remedy and the state of each run that began.
async fn attempt(
    scenario: Scenario,
    request: &Request,
    sabotage: Sabotage,
) -> Vec<(String, RunState)> {
    let (simulator, (interrupt, interrupted)) =
        (Simulator::new(scenario, NOON), watch::channel(false));
    sabotage.hazard.into_iter().for_each(|hazard| simulator.plant(hazard));
    let case = format!("{scenario}, {request:?}, {sabotage:?}");
    // A lift under a waiting migration takes --force, which is given only where no row is at stake.
    let force = matches!(sabotage.hazard, None | Some(Hazard::MoreToMerge));
    let saboteur = Arc::new(Saboteur {
        simulator: simulator.clone(),
        sabotage,
        is_armed: false.into(),
        sent: 0.into(),
        interrupt,
    });
    let rig = Rig::on(saboteur.clone()).await;
    saboteur.is_armed.store(true, SeqCst);
    let began = simulator.replica_states();

    let Ok(plan) = rig.0.plan(request).await else { return Vec::new() };
    let said = Arc::new(Mutex::new(Vec::new()));
    let log = said.clone();
    let supervision = Supervision {
        interrupt: interrupted,
        report: Box::new(move |progress| log.lock().unwrap().push(format!("{progress:?}"))),
    };
    let report = rig.0.run(plan.confirm_by_flag().forced(force), supervision).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    let case = format!("{case}\n{:#?}", said.lock().unwrap());
    assert!(!simulator.has_lost_rows(), "rows went without --force: {case}");
    let Ok(RunReport { run, .. }) = report else {
        assert_eq!(saboteur.sent.load(SeqCst), 0, "{case}");
        return Vec::new();
    };

    for (replica, (settings, locks, has_queue)) in simulator.replica_states() {
        let is_here =
            |step: &Step| step.node == replica.0 && step.statement.table() == Some(&replica.1);
        let is_reported = run.leftovers().any(|(_, attempt)| is_here(&attempt.step));
        let (mut meant_settings, mut meant_locks, had_queue) = began[&replica].clone();
        // What has no undo stays once it may have run. The rest stays only if the run succeeded.
        for Attempt { step, outcome, .. } in
            run.attempts.iter().filter(|attempt| is_here(&attempt.step))
        {
            let stays = if step.undo.is_some() {
                run.state == RunState::Succeeded && !step.is_temporary()
            } else {
                plan.remedy.steps.contains(step)
            };
            match &step.statement {
                _ if !stays || matches!(outcome, Some(Outcome::Failed(_))) => {}
                Statement::Start(_, lock) if !locks.contains(lock) => _ = meant_locks.remove(lock),
                Statement::RestartReplica(_) if locks.is_empty() => meant_locks.clear(),
                Statement::Configure(_, changes) => {
                    for &(setting, value) in changes {
                        meant_settings.remove(&setting);
                        meant_settings.extend(value.map(|value| (setting, value)));
                    }
                }
                _ => {}
            }
        }
        assert!(
            is_reported || (&settings, &locks) == (&meant_settings, &meant_locks),
            "{replica:?} ends {settings:?} {locks:?}: {case}"
        );
        let is_new_deadlock = has_queue && !had_queue && plan.remedy.name == "lift-freeze";
        assert!(is_reported || !is_new_deadlock, "{replica:?} is deadlocked anew: {case}");
    }
    let mut runs = vec![(run.remedy.clone(), run.state)];

    // What was left can be restored once the cluster behaves again.
    saboteur.is_armed.store(false, SeqCst);
    if run.leftovers().next().is_some()
        && saboteur.sabotage.step.is_none_or(|(at, _)| at < saboteur.sent.load(SeqCst))
    {
        tokio::time::sleep(Duration::from_secs(70)).await;
        let restore = rig.plan_act("restore", &run.id).await;
        runs.extend(rig.run(&restore, force).await.ok().map(|run| (run.remedy, run.state)));
        assert!(!simulator.has_lost_rows(), "a restore lost rows: {case}");
    }
    runs
}

#[tokio::test(start_paused = true)]
async fn no_row_goes_without_force_and_every_difference_is_reported() {
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(20_260_701),
        ..ProptestConfig::default()
    });
    let mut seen = BTreeSet::new();
    for scenario in Scenario::iter().filter(|&scenario| scenario != Scenario::Both) {
        for request in requests(scenario).await {
            let rounds =
                if matches!(request, Request::Fix { .. }) { 2 * ROUNDS } else { ROUNDS / 2 };
            for _ in 0..rounds {
                let runs = attempt(
                    scenario,
                    &request,
                    sabotage().new_tree(&mut runner).unwrap().current(),
                )
                .await;
                seen.extend(runs.into_iter().map(|(remedy, state)| format!("{remedy} {state}")));
            }
        }
    }
    // The test means something only if runs got far enough both to succeed and to fail.
    for remedy in ["drain-keep-freeze", "lift-freeze", "kill-then-re-export"] {
        assert!(
            ["succeeded", "failed"].iter().all(|state| seen.contains(&format!("{remedy} {state}"))),
            "{seen:?}"
        );
    }
    assert!(seen.contains("restore succeeded"), "{seen:?}");
}

/// The random cases may miss the one read that a guard rests on, so each is also broken in turn.
#[tokio::test(start_paused = true)]
async fn no_hazard_gets_past_a_guard_whose_read_is_broken() {
    let table = |name| TableName::new("app", name);
    for (hazard, order, source) in [
        (
            Hazard::Deletion,
            common::rig::action("start-merges").on(&table("observations")),
            "system.mutations",
        ),
        (
            Hazard::Deletion,
            common::rig::action("restart-replica").on(&table("observations")),
            "system.query_log",
        ),
        (
            Hazard::ExpiredRows,
            common::rig::action("start-merges").on(&table("observations")),
            "system.parts",
        ),
        (
            Hazard::ExpiredRows,
            common::rig::action("start-merges").on(&table("observations")),
            "system.replication_queue",
        ),
        (
            Hazard::QueuedDrop,
            common::rig::action("start-replication-queues").on(&table("events")),
            "system.replication_queue",
        ),
        (
            Hazard::QueuedDrop,
            common::rig::action("restart-replica").on(&table("events")),
            "system.parts",
        ),
    ] {
        for how in [BadRead::Fails, BadRead::Cut] {
            let request = Request::Act { order: order.clone(), nodes: Vec::new() };
            let sabotage =
                Sabotage { hazard: Some(hazard), read: Some((source, how, None)), step: None };
            assert_eq!(attempt(Scenario::MergeFreezeDeadlock, &request, sabotage).await, []);
        }
        // The hazard is real: forced, the same order loses rows.
        let simulator = Simulator::new(Scenario::MergeFreezeDeadlock, NOON);
        simulator.plant(hazard);
        let rig = Rig::on(simulator.clone()).await;
        rig.run(&rig.0.plan(&Request::Act { order, nodes: Vec::new() }).await.unwrap(), true)
            .await
            .unwrap();
        tokio::time::sleep(Duration::from_secs(5)).await;
        assert!(simulator.has_lost_rows(), "{hazard:?}");
    }
}
