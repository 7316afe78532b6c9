//! Cures on the simulator, and the export guards against each reply that a server can give.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use chtriage::harness::*;
use common::rig::{NOON, Rig};
use tokio::time::sleep;

const FAILPOINT: &str = "export_partition_commit_always_throw";

/// The simulator, with some answers put in its mouth.
struct Scripted {
    simulator: Arc<Simulator>,
    /// What the lake says before the kill, and after it.
    commits: [Commit; 2],
    kill_reply: Option<Result<Reply, RequestError>>,
    sent: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Cluster for Scripted {
    fn now(&self) -> Moment {
        self.simulator.now()
    }

    fn topology(&self) -> tokio::sync::watch::Receiver<Arc<Topology>> {
        self.simulator.topology()
    }

    async fn read(&self, node: &NodeId, sources: &[Source]) -> Vec<Answer> {
        let mut answers = self.simulator.read(node, sources).await;
        let has_killed = !self.sent.lock().unwrap().is_empty();
        for (source, answer) in sources.iter().zip(&mut answers) {
            if matches!(source, Source::ExportCommit(_)) {
                *answer =
                    Reading::ExportCommit(self.commits[usize::from(has_killed)].clone()).into();
            } else if *source == Source::Failpoints {
                *answer = Reading::Absent(WITHHELD.into()).into();
            }
        }
        answers
    }
}

#[async_trait::async_trait]
impl Writer for Scripted {
    async fn lease(
        &self,
        node: &NodeId,
        tables: &[TableKey],
        holder: &str,
    ) -> Result<Lease, LeaseError> {
        self.simulator.lease(node, tables, holder).await
    }

    async fn execute(
        &self,
        node: &NodeId,
        statement: &Statement,
        wait: Duration,
    ) -> Result<Reply, RequestError> {
        self.sent.lock().unwrap().push(sql(statement));
        match (statement, &self.kill_reply) {
            (Statement::KillExport(_), Some(reply)) => reply.clone(),
            _ => self.simulator.execute(node, statement, wait).await,
        }
    }
}

async fn stranded_export(
    commits: [Commit; 2],
    kill_reply: Option<Result<Reply, RequestError>>,
) -> (Rig, Arc<Scripted>) {
    let cluster = Arc::new(Scripted {
        simulator: Simulator::new(Scenario::ExportPartsGone, NOON),
        commits,
        kill_reply,
        sent: Mutex::default(),
    });
    (Rig::on(cluster.clone()).await, cluster)
}

fn last_outcome(run: &Run) -> String {
    run.attempts.last().unwrap().outcome.as_ref().unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn a_stranded_export_is_killed_and_exported_again() {
    let (rig, cluster) = stranded_export([Commit::NotLanded, Commit::NotLanded], None).await;
    assert_eq!(rig.kinds().await, [(Kind::ExportPartsGone, Severity::Critical)]);
    let run = rig.run(&rig.plan_fix("kill-then-re-export").await, false).await.unwrap();
    assert_eq!(run.state, RunState::Succeeded);
    assert_eq!(
        run.notes.iter().filter(|note| note.ends_with(".parquet")).count(),
        3,
        "the old files are journaled"
    );
    let sent = cluster.sent.lock().unwrap().clone();
    assert!(
        matches!(&sent[..], [kill, export] if kill.starts_with("KILL EXPORT") && export.contains("force_export = 1"))
    );
    sleep(Duration::from_secs(60)).await;
    assert_eq!(rig.kinds().await, []);
    assert_eq!(rig.0.watch().latest().diagnosis.exports[0].task.status, ExportStatus::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_landed_is_never_exported_again() {
    let (rig, _) = stranded_export([Commit::Landed, Commit::Landed], None).await;
    let finding = &rig.findings().await[0];
    assert_eq!(
        of_finding(finding).into_iter().map(|remedy| remedy.name).collect::<Vec<_>>(),
        ["kill-export"]
    );
    assert_eq!(finding.orphaned_files(), [""; 0], "its files are in use");

    let (rig, cluster) = stranded_export([Commit::NotLanded, Commit::Landed], None).await;
    let run = rig.run(&rig.plan_fix("kill-then-re-export").await, true).await.unwrap();
    assert_eq!((run.state, cluster.sent.lock().unwrap().len()), (RunState::Failed, 1));
    assert!(last_outcome(&run).contains("has committed"));
}

#[tokio::test(start_paused = true)]
async fn a_commit_in_doubt_needs_force_and_says_how_to_find_out() {
    let unknown = || Commit::Unknown("no summaries".into());
    let (rig, cluster) = stranded_export([unknown(), unknown()], None).await;
    let plan = rig.plan_fix("kill-then-re-export").await;
    let refusal = rig.run(&plan, false).await.unwrap_err().to_string();
    assert!(
        refusal.contains("metadata.json")
            && refusal.contains("proves nothing")
            && refusal.contains("--force"),
        "{refusal}"
    );
    assert!(cluster.sent.lock().unwrap().is_empty());
    assert_eq!(rig.run(&plan, true).await.unwrap().state, RunState::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn no_reply_to_a_kill_but_a_seen_one_leads_to_an_export() {
    let status = |status: Option<&str>| {
        Ok(Reply { kill_status: status.map(Into::into), ..Reply::default() })
    };
    for (reply, outcome) in [
        (status(Some("cant_cancel")), "failed: cant_cancel"),
        (status(Some("finished")), "no effect"),
        (status(Some("unknown_status")), "no effect"),
        (status(None), "no effect"),
        (status(Some("waiting")), "no effect: the task does not show KILLED"),
        (
            Err(RequestError::new(RequestErrorKind::Refused(344), "it is experimental")),
            "failed: it is experimental",
        ),
        (
            Err(RequestError::new(RequestErrorKind::Refused(497), "the login lacks a grant")),
            "failed: the login lacks",
        ),
        (Err(RequestError::new(RequestErrorKind::Lost, "timed out")), "outcome unknown"),
    ] {
        let (rig, cluster) =
            stranded_export([Commit::NotLanded, Commit::NotLanded], Some(reply)).await;
        let run = rig.run(&rig.plan_fix("kill-then-re-export").await, true).await.unwrap();
        assert!(last_outcome(&run).starts_with(outcome), "{}", last_outcome(&run));
        assert_eq!((run.state, cluster.sent.lock().unwrap().len()), (RunState::Failed, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn disabling_the_failpoint_helps_only_while_the_parts_last() {
    for (delay, afterwards) in
        [(0, vec![]), (600, vec![(Kind::ExportPartsGone, Severity::Critical)])]
    {
        let rig = Rig::simulated(Scenario::ExportHeldByFailpoint).await;
        sleep(Duration::from_secs(delay)).await;
        assert_eq!(rig.kinds().await[0].0, Kind::ExportHeldByFailpoint);
        let run =
            rig.run(&rig.plan_act("disable-failpoint", FAILPOINT).await, false).await.unwrap();
        assert_eq!(run.state, RunState::Succeeded);
        sleep(Duration::from_secs(61)).await;
        assert_eq!(rig.kinds().await, afterwards);
    }
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_holds_a_part_commits_if_left_alone() {
    let rig = Rig::simulated(Scenario::ExportPeerCanCommit).await;
    let finding = &rig.findings().await[0];
    assert_eq!((finding.kind, of_finding(finding).len()), (Kind::ExportPeerCanCommit, 0));
    assert!(finding.advice()[0].starts_with("Do not restart ch-2-2"));
    for (node, goes_against_it) in [("ch-2-2:8123", true), ("ch-2-1:8123", false)] {
        let order = common::rig::action("restart-replica").on(&TableName::new("app", "events"));
        let plan = rig.0.plan(&Request::Act { order, nodes: vec![node.into()] }).await.unwrap();
        assert_eq!(plan.admit(false).is_err(), goes_against_it, "{node}");
    }
    sleep(Duration::from_secs(61)).await;
    assert_eq!(rig.kinds().await, []);
}

#[tokio::test(start_paused = true)]
async fn after_a_day_the_timeout_kills_the_export_and_orphans_its_files() {
    let simulator = Simulator::new(Scenario::ExportPartsGone, NOON);
    let rig = Rig::on(simulator.clone()).await;
    (0..4).for_each(|_| simulator.steer(Steering::Faster));
    sleep(Duration::from_secs(25)).await;
    let finding = &rig.findings().await[0];
    assert_eq!((finding.kind, finding.orphaned_files().len()), (Kind::ExportFailed, 3));
    assert!(finding.summary().contains("killed by its timeout"));
}

#[tokio::test(start_paused = true)]
async fn findings_hold_steady_from_refresh_to_refresh() {
    let rig = Rig::simulated(Scenario::Both).await;
    sleep(Duration::from_secs(600)).await;
    assert_eq!(rig.0.watch().latest().timeline.changes().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn listing_failpoints_where_that_disarms_them_is_a_journaled_change() {
    let (rig, cluster) = stranded_export([Commit::NotLanded, Commit::NotLanded], None).await;
    let run = rig.run(&rig.plan_act("list-failpoints", "all").await, false).await.unwrap();
    assert_eq!((run.state, run.attempts.len()), (RunState::Succeeded, 4));
    assert!(cluster.sent.lock().unwrap().iter().all(|sql| sql.contains("system.fail_points")));
    assert!(rig.0.watch().history().nodes().all(|node| node.enabled_failpoints().is_complete()));
}

#[tokio::test(start_paused = true)]
async fn the_last_word_of_a_run_is_about_the_fault() {
    for (scenario, is_cured) in
        [(Scenario::MergeFreezeDeadlock, true), (Scenario::MergeFreezeNobodyHasPart, false)]
    {
        let rig = Rig::simulated(scenario).await;
        let plan = rig.plan_act("start-merges", "app.observations").await;
        let supervision =
            Supervision { interrupt: tokio::sync::watch::channel(false).1, report: Box::new(drop) };
        let report = rig.0.run(plan.confirm_by_flag(), supervision).await.unwrap();
        assert_eq!(report.run.state, RunState::Succeeded);
        assert_eq!(matches!(report.aftermath, Aftermath::Cured(_)), is_cured, "{report:?}");
        assert_eq!(matches!(report.aftermath, Aftermath::StillThere(_)), !is_cured);
    }
}
