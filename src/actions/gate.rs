//! Makes plans, and runs those that are confirmed. Nothing else holds the means to write.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{sync::watch, task::JoinSet};

use super::{
    aftermath,
    aftermath::Aftermath,
    evidence::MOST_ROUNDS,
    guards,
    journal::Journal,
    plan::{Confirmed, Halt, Plan},
    request::Request,
    runner::{Runner, Supervision},
    tally,
    tally::Recount,
};
use crate::{
    cluster::{LeaseError, TableKey, Writer},
    history::History,
    model::{NodeId, Route, Run, RunId, text::list},
    operations,
    operations::Pace,
    repairs::{CopyWhen, Terms},
    watch::Watch,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Permission {
    Granted,
    /// Why not, and what would change that.
    Denied(String),
}

pub struct GateOptions {
    /// `Err` says why there is none, and what would change that.
    pub writer: Result<Arc<dyn Writer>, String>,
    pub journal: Arc<Journal>,
    /// Bounds a sync, and any other long step.
    pub wait: Duration,
    pub copies: CopyWhen,
    pub operator: String,
    /// Shown with every plan.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Gate {
    watch: Watch,
    options: Arc<GateOptions>,
}

/// How a run ended, and what became of the fault.
#[derive(Clone, Debug)]
pub struct RunReport {
    pub run: Run,
    pub aftermath: Aftermath,
    pub recount: Recount,
    /// Why the journal lacks the run's end, if it does.
    pub journal_error: Option<String>,
}

impl Gate {
    pub fn new(watch: Watch, options: GateOptions) -> Self {
        Self { watch, options: options.into() }
    }

    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    pub fn permission(&self) -> Permission {
        self.options
            .writer
            .as_ref()
            .map_or_else(|why| Permission::Denied(why.clone()), |_| Permission::Granted)
    }

    pub async fn plan(&self, request: &Request) -> Result<Plan, Halt> {
        self.plan_run(request, self.options.journal.new_id()).await
    }

    async fn plan_run(&self, request: &Request, run: RunId) -> Result<Plan, Halt> {
        // Just after launch, a node that has not been found yet would be taken for absent.
        self.watch.until_all_read().await;
        // And a finding that rests on a slow source would be taken for cleared.
        if let Request::Fix { finding, .. } = request
            && self.watch.latest().diagnosis.finding(finding).is_none()
        {
            self.watch.until_slow_sources_read().await;
        }
        let nodes = request.scope(&self.watch.latest(), &self.watch.history());
        let terms = &Terms {
            run: run.clone(),
            copies: self.options.copies,
            earlier_runs: &self.options.journal.runs()?,
        };
        let (mut snapshot, mut asked) = (self.watch.examine(&nodes).await, BTreeSet::new());
        for _ in 0..MOST_ROUNDS {
            let known = asked.len();
            asked.extend(request.reads(&snapshot, terms));
            if asked.len() == known {
                break;
            }
            snapshot = self.watch.judge(self.watch.read_where_up(asked.clone()).await).await;
        }
        let mut remedy = request.remedy(&snapshot, terms).map_err(Halt::Refused)?;
        let faults = aftermath::faults_at_stake(request, &remedy, &snapshot);
        guards::check(&self.watch, &snapshot, &mut remedy, terms).await;
        let (cluster, warnings) =
            (cluster_in_words(&snapshot.history), self.options.warnings.clone());
        Ok(Plan { request: request.clone(), remedy, cluster, warnings, run, faults })
    }

    /// Runs a plan that the operator has confirmed, unless what it rests on has changed.
    pub async fn run(
        &self,
        confirmed: Confirmed,
        supervision: Supervision,
    ) -> Result<RunReport, Halt> {
        let Confirmed { plan: shown, force } = confirmed;
        let writer = self.options.writer.clone().map_err(Halt::Refused)?;
        shown.admit(force)?;
        let claim = self.options.journal.claim(&shown.run)?;
        let (leases, lease_lost) = self.lease_tables(&*writer, &shown).await?;
        let plan = self.plan_run(&shown.request, shown.run.clone()).await?;
        if plan.differs_from(&shown) {
            return Err(Halt::Changed(plan.into()));
        }
        let runner =
            Runner::begin(&self.watch, &self.options, &*writer, &plan, &supervision, lease_lost)
                .await?;
        let (run, journal_error) = runner.run().await;
        drop((leases, claim));
        let aftermath = aftermath::judge(&self.watch, &plan, &run, self.options.wait).await;
        let recount = tally::after(&self.watch, &run).await;
        Ok(RunReport { aftermath: aftermath.proved_by(&recount), run, recount, journal_error })
    }

    /// The leases last until the set is dropped. The receiver tells if one is lost before that.
    async fn lease_tables(
        &self,
        writer: &dyn Writer,
        plan: &Plan,
    ) -> Result<(JoinSet<()>, watch::Receiver<Option<String>>), Halt> {
        let history = self.watch.history();
        let mut tables = BTreeMap::<&NodeId, Vec<TableKey>>::new();
        let changes = plan
            .remedy
            .script()
            .into_iter()
            .filter(|step| operations::of(&step.statement).request().pace != Pace::Waits);
        for replica in changes
            .filter_map(|step| history.target_of(&step))
            .flat_map(|replica| history.reached_by_alter(replica))
        {
            let is_direct = history
                .topology
                .member(replica.id())
                .is_some_and(|member| member.route == Route::Direct);
            if is_direct && replica.node.is_up() {
                tables.entry(replica.id()).or_default().push(TableKey::of(replica.table));
            }
        }
        for keys in tables.values_mut() {
            keys.sort();
            keys.dedup();
        }
        let takes: Vec<_> = tables
            .iter()
            .map(|(node, keys)| writer.lease(node, keys, &self.options.operator))
            .collect();
        let (lost, lease_lost) = watch::channel(None);
        let mut leases = JoinSet::new();
        for (&node, lease) in tables.keys().zip(join_all(takes).await) {
            let lease = lease.map_err(|error| {
                Halt::Refused(match error {
                    LeaseError::Held(holder) => format!(
                        "another chtriage is changing {} now ({holder}); wait for it to end",
                        plan.remedy.target
                    ),
                    LeaseError::Failed(error) => {
                        format!("Other operators cannot be kept off the table on {node}: {error}")
                    }
                })
            })?;
            let (lost, node) = (lost.clone(), node.clone());
            leases.spawn(async move {
                let why = lease.await;
                lost.send_replace(Some(format!("{node}: {why}")));
            });
        }
        Ok((leases, lease_lost))
    }
}

fn cluster_in_words(history: &History) -> String {
    let nodes = list(history.nodes().map(|node| &node.id));
    history
        .topology
        .cluster
        .as_ref()
        .map_or_else(|| nodes.clone(), |name| format!("{name} ({nodes})"))
}
