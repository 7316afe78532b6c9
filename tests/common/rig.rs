//! A gate over any cluster, driven in this process.

use std::{sync::Arc, time::Duration};

use chtriage::harness::*;

/// 2026-07-01 14:02:11 UTC.
pub const NOON: Moment = Moment(1_782_914_531_000);

pub struct Rig(pub Gate);

impl Rig {
    pub async fn on(cluster: Arc<impl Cluster + Writer + 'static>) -> Self {
        Self::with(cluster.clone(), cluster).await
    }

    pub async fn real(url: &str) -> Self {
        let cluster = Arc::new(connect(url).await);
        Self::with(cluster.clone(), cluster.writer()).await
    }

    async fn with(cluster: Arc<dyn Cluster>, writer: Arc<dyn Writer>) -> Self {
        let journal = Journal::in_memory();
        let watch = Watch::start(
            cluster,
            Options { journal: Some(journal.subscribe().unwrap()), ..Options::default() },
        );
        watch.observe(Duration::ZERO).await;
        Self(Gate::new(
            watch,
            GateOptions {
                writer: Ok(writer),
                journal,
                wait: Duration::from_secs(90),
                copies: CopyWhen::Auto,
                operator: "oncall".into(),
                warnings: Vec::new(),
            },
        ))
    }

    pub async fn simulated(scenario: Scenario) -> Self {
        Self::on(Simulator::new(scenario, NOON)).await
    }

    pub async fn findings(&self) -> Vec<Finding> {
        self.0.watch().observe(Duration::ZERO).await.diagnosis.findings
    }

    pub async fn kinds(&self) -> Vec<(Kind, Severity)> {
        self.findings().await.iter().map(|finding| (finding.kind, finding.severity)).collect()
    }

    /// A remedy of the worst finding.
    pub async fn plan_fix(&self, remedy: &str) -> Plan {
        let finding = self.findings().await[0].id.clone();
        self.0.plan(&Request::Fix { finding, remedy: Some(remedy.into()) }).await.unwrap()
    }

    pub async fn plan_act(&self, name: &str, target: &str) -> Plan {
        let order = action(name).order(target, &self.0.watch().history()).unwrap();
        self.0.plan(&Request::Act { order, nodes: Vec::new() }).await.unwrap()
    }

    pub async fn run(&self, plan: &Plan, force: bool) -> Result<Run, Halt> {
        let (_stop, interrupt) = tokio::sync::watch::channel(false);
        let supervision = Supervision { interrupt, report: Box::new(drop) };
        self.0.run(plan.confirm_by_flag().forced(force), supervision).await.map(|report| report.run)
    }
}

pub async fn connect(url: &str) -> ClickHouse {
    let (urls, user, timeout) =
        (vec![url.parse().unwrap()], "default".into(), Duration::from_secs(5));
    ClickHouse::connect(&Connection {
        urls,
        user,
        password: None,
        cluster: None,
        tls: Default::default(),
        timeout,
    })
    .await
    .unwrap()
}

pub fn action(name: &str) -> Action {
    clap::ValueEnum::from_str(name, false).unwrap()
}
