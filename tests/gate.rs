//! The gate on the simulator, while one read or one statement misbehaves.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use chtriage::harness::*;
use common::rig::{NOON, Rig};

enum Fate {
    Passes,
    Fails,
    Takes(Duration),
}

struct Unreliable {
    simulator: Arc<Simulator>,
    /// It is told how many statements have been sent.
    read: fn(&Source, usize) -> Fate,
    loses_statements: bool,
    sent: AtomicUsize,
}

#[async_trait::async_trait]
impl Cluster for Unreliable {
    fn now(&self) -> Moment {
        self.simulator.now()
    }

    fn topology(&self) -> tokio::sync::watch::Receiver<Arc<Topology>> {
        self.simulator.topology()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        let mut answers = self.simulator.read(node, sources).await;
        for (source, answer) in sources.iter().zip(&mut answers) {
            match (self.read)(source, self.sent.load(SeqCst)) {
                Fate::Passes => {}
                Fate::Fails => *answer = Answer::Failed(lost()),
                Fate::Takes(long) => tokio::time::sleep(long).await,
            }
        }
        answers
    }
}

#[async_trait::async_trait]
impl Writer for Unreliable {
    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        self.sent.fetch_add(1, SeqCst);
        if self.loses_statements {
            Err(lost())
        } else {
            self.simulator.execute(node, statement, wait).await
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

fn lost() -> RequestError {
    RequestError::new(RequestErrorKind::Lost, "the connection closed")
}

fn unreliable(scenario: Scenario, read: fn(&Source, usize) -> Fate) -> Unreliable {
    Unreliable {
        simulator: Simulator::new(scenario, NOON),
        read,
        loses_statements: false,
        sent: 0.into(),
    }
}

fn last_outcome(run: &Run) -> String {
    run.attempts.last().unwrap().outcome.as_ref().unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn forcing_past_one_unknown_waives_no_other() {
    let cluster = Arc::new(unreliable(Scenario::Healthy, |source, sent| match source {
        Source::ExpiredParts(_) => Fate::Fails,
        Source::TableMutations(_) if sent > 0 => Fate::Fails,
        _ => Fate::Passes,
    }));
    let rig = Rig::on(cluster.clone()).await;
    let plan = rig.plan_act("start-merges", "app.observations").await;
    assert!(plan.remedy.dangers[0].text.contains("TTL"), "{:?}", plan.remedy.dangers);
    let run = rig.run(&plan, true).await.unwrap();
    assert_eq!(cluster.sent.load(SeqCst), 1);
    assert!(last_outcome(&run).contains("not sent: Whether it releases a mutation"), "{run:?}");
}

#[tokio::test(start_paused = true)]
async fn a_lost_statement_is_not_done_because_its_goal_held_before() {
    let cluster =
        Unreliable { loses_statements: true, ..unreliable(Scenario::Healthy, |_, _| Fate::Passes) };
    let rig = Rig::on(Arc::new(cluster)).await;
    let run =
        rig.run(&rig.plan_act("restart-replica", "app.observations").await, false).await.unwrap();
    assert_eq!(run.state, RunState::Failed);
    assert!(last_outcome(&run).starts_with("outcome unknown"), "{run:?}");
}

#[tokio::test(start_paused = true)]
async fn evidence_does_not_expire_while_a_plan_waits_for_a_slow_read() {
    let cluster = unreliable(Scenario::MergeFreezeDeadlock, |source, _| match source {
        Source::UnpulledLog(_) => Fate::Takes(Duration::from_secs(14)),
        _ => Fate::Passes,
    });
    cluster.simulator.plant(Hazard::Deletion);
    let dangers = Rig::on(Arc::new(cluster))
        .await
        .plan_act("restart-replica", "app.observations")
        .await
        .remedy
        .dangers;
    assert!(dangers[0].text.contains("DELETE WHERE 1"), "{dangers:?}");
    assert!(dangers.iter().all(|danger| danger.harm != Harm::Unknown), "{dangers:?}");
}

#[tokio::test(start_paused = true)]
async fn past_the_point_of_no_return_a_failure_warns_until_the_run_is_resumed() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(true);
    let cluster = Arc::new(unreliable(Scenario::ExportPartsGone, |source, sent| {
        if matches!(source, Source::TableMutations(_)) && sent == 1 && IS_BROKEN.load(SeqCst) {
            Fate::Fails
        } else {
            Fate::Passes
        }
    }));
    let rig = Rig::on(cluster.clone()).await;
    let run = rig.run(&rig.plan_fix("kill-then-re-export").await, false).await.unwrap();
    assert!(run.is_stranded() && run.remaining().len() == 1, "{run:?}");
    assert!(rig.kinds().await.contains(&(Kind::RemedyUnfinished, Severity::Warning)));

    IS_BROKEN.store(false, SeqCst);
    let resumed = rig.run(&rig.plan_act("resume", &run.id).await, false).await.unwrap();
    assert_eq!((resumed.state, cluster.sent.load(SeqCst)), (RunState::Succeeded, 2));
    assert!(!rig.kinds().await.contains(&(Kind::RemedyUnfinished, Severity::Warning)));
}
