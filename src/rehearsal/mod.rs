//! Runs a migration on a throwaway cluster that has the real one's definitions and none of its rows.
//! It reaches nothing outside itself.

mod blueprint;
mod copy;
mod dependents;
mod gaps;
mod schema;
mod session;
mod stage;
mod survey;
mod verdicts;

use std::{collections::BTreeMap, fs, time::Duration};

pub use blueprint::Blueprint;
use color_eyre::eyre::{Result, WrapErr, bail, ensure};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use self::{
    blueprint::{Object, elements},
    copy::Copier,
    dependents::{Dependents, Fault, News},
    gaps::Gaps,
    session::Session,
    stage::{Outcome, Stage},
    verdicts::Verdicts,
};
use crate::{
    foresight::{
        Concern,
        preflight::{Line, Prediction},
    },
    migrations::Account,
    model::{
        RequestError,
        text::{brief, count, list, span},
    },
    sandbox::{Layout, Sandbox},
    sql::{Confinement, Deed, Reach},
};

pub struct Rehearsal<'a> {
    pub blueprint: &'a Blueprint,
    pub lines: &'a [Line],
    pub limit: Duration,
    /// The step that it is at.
    pub progress: watch::Sender<String>,
}

impl Rehearsal<'_> {
    /// Dropping this future removes the cluster.
    pub async fn run(self, predictions: &mut [Prediction], account: &mut Account) -> Result<()> {
        let deadline = Instant::now() + self.limit;
        let late = format!("the rehearsal ran out of its {}", span(self.limit));
        let Ok(prepared) = timeout_at(deadline, self.prepare(account)).await else {
            bail!("{late} while {}; give it longer with --wait", *self.progress.borrow());
        };
        let (sandbox, confinement, gaps) = prepared?;

        let addresses =
            sandbox.servers.iter().map(|server| format!("{}:{}", server.host, server.native));
        let mut verdicts = Verdicts {
            blueprint: self.blueprint,
            lines: self.lines,
            predictions,
            done: 0,
            addresses: addresses.collect(),
            broken: BTreeMap::new(),
        };
        let session = Session::new(&sandbox.servers[0], "migration");
        let stage = Stage { session, confinement: &confinement, gaps, first_doubt: None };
        let cut_short = match timeout_at(deadline, self.play(stage, &mut verdicts, account)).await {
            Ok(Ok(())) => None,
            Ok(Err(error)) => {
                let place = self.lines.get(verdicts.done).map(Line::place).unwrap_or_default();
                Some(Concern::unknown(format!(
                    "not rehearsed: the rehearsal's server failed at {place}: {error}"
                )))
            }
            Err(_) => Some(
                Concern::unknown(format!("not rehearsed: {late}"))
                    .advise("Give it longer with --wait."),
            ),
        };
        verdicts.close(cut_short);
        Ok(())
    }

    async fn prepare(&self, account: &mut Account) -> Result<(Sandbox, Confinement, Gaps)> {
        let blueprint = self.blueprint;
        self.progress.send_replace(format!(
            "starting a throwaway cluster of {}",
            count(blueprint.nodes.len(), "node")
        ));
        let sandbox = self.start(account).await.wrap_err("cannot start the rehearsal")?;
        let session = Session::new(&sandbox.servers[0], "survey");
        let version = session.send("SELECT version()").await?;
        if let Some(real) = blueprint.version.as_ref().filter(|real| **real != version) {
            account.notes.push(format!(
                "the rehearsal ran on ClickHouse {version}, and the cluster has {real}; set CLICKHOUSE_BIN to a binary of that version"
            ));
        }
        account.rehearsed_on = Some(version);

        let engines = "SELECT name FROM system.table_engines UNION ALL SELECT name FROM system.database_engines";
        let engines =
            session.names(engines).await?.into_iter().chain(blueprint.engines.iter().cloned());
        let confinement = Confinement {
            reach: Reach::beyond_own_tables(
                session.names("SELECT name FROM system.table_functions").await?,
            ),
            real_engines: engines.map(|name| name.to_lowercase()).collect(),
            own_addresses: blueprint.own_addresses.clone(),
            foreign_clusters: blueprint.foreign_clusters.clone(),
        };
        let gaps = self
            .copy(&sandbox, &confinement)
            .await
            .wrap_err("cannot copy the schema into the rehearsal")?;
        account.notes.extend(gaps.notes());
        Ok((sandbox, confinement, gaps))
    }

    /// A server does not start with a MergeTree setting that its version lacks.
    async fn start(&self, account: &mut Account) -> Result<Sandbox> {
        let blueprint = self.blueprint;
        let plain = Layout::on_one_host(1, u8::try_from(blueprint.nodes.len())?);
        // Another rehearsal on this machine may take a port between our look and our start.
        let start = async |layout: &Layout| match self.start_once(layout).await {
            Err(_) => self.start_once(layout).await,
            started => started,
        };
        let settings = &blueprint.merge_tree_settings;
        if !settings.is_empty() {
            let merge_tree = elements(settings.iter().map(|(name, value)| (name, value)));
            if let Ok(sandbox) = start(&Layout { merge_tree, ..plain.clone() }).await {
                return Ok(sandbox);
            }
            let names = list(settings.iter().map(|(name, _)| name));
            account.notes.push(format!("the rehearsal ran without the cluster's {names}"));
        }
        start(&plain).await
    }

    async fn start_once(&self, layout: &Layout) -> Result<Sandbox> {
        let sandbox = Sandbox::start_as(layout, |own, all| self.blueprint.config(own, all)).await?;
        for server in &sandbox.servers {
            let path = server.sql("SELECT path FROM system.disks WHERE name = 'default'").await?;
            let is_ours =
                fs::canonicalize(path).ok() == Some(fs::canonicalize(server.data_folder())?);
            ensure!(is_ours, "another server has taken port {}; try again", server.http);
        }
        Ok(sandbox)
    }

    /// Databases come first on every node, since a Replicated one hands its tables to its peers.
    async fn copy(
        &self,
        sandbox: &Sandbox,
        confinement: &Confinement,
    ) -> Result<Gaps, RequestError> {
        let mut gaps = Gaps::default();
        gaps.lacking.clone_from(&self.blueprint.lacking);
        for of_tables in [false, true] {
            for (server, node) in sandbox.servers.iter().zip(&self.blueprint.nodes) {
                let definitions: Vec<_> = (node.definitions.iter())
                    .filter(|definition| matches!(definition.object, Object::Table(_)) == of_tables)
                    .collect();
                if !definitions.is_empty() {
                    self.progress.send_replace(format!(
                        "copying {}",
                        count(node.definitions.len(), "definition")
                    ));
                    Copier::new(server, confinement).await?.copy(definitions, &mut gaps).await?;
                }
            }
        }
        gaps.study(&self.blueprint.nodes[0].definitions);
        Ok(gaps)
    }

    async fn play(
        &self,
        mut stage: Stage<'_>,
        verdicts: &mut Verdicts<'_>,
        account: &mut Account,
    ) -> Result<(), RequestError> {
        let checks = Session::new(&stage.session.server, "checks");
        checks.set(&self.blueprint.settings).await;
        let refused = stage.session.set(&self.blueprint.settings).await;
        if !refused.is_empty() {
            account.notes.push(format!("the rehearsal ran without the login's {}", list(refused)));
        }
        let mut dependents = Dependents::new(checks);
        for (_, news) in dependents.after(None).await? {
            if let News::BornBroken(Fault { what, error, .. }) = news {
                let error = error
                    .map_or(String::new(), |error| format!(": {}", brief(&error.message, 200)));
                account
                    .notes
                    .push(format!("in the rehearsal, before any statement, {what}{error}"));
            }
        }
        for (index, line) in self.lines.iter().enumerate() {
            self.progress.send_replace(format!(
                "rehearsing {} of {}: {}",
                index + 1,
                self.lines.len(),
                line.place()
            ));
            if verdicts.predictions[index].has_placeholder {
                stage.miss(line, true).await;
            } else {
                let outcome = stage.perform(line).await?;
                if matches!(outcome, Outcome::Ran(_)) && changes_the_schema(&line.intent.deed) {
                    for missing in stage.gaps.dependents_of(&line.subjects()) {
                        verdicts.cannot_try(missing);
                    }
                    for (name, news) in dependents.after(Some(line)).await? {
                        if !stage.is_our_own_fault(line, &news) {
                            verdicts.hear(name, news);
                        }
                    }
                }
                verdicts.record(&outcome);
            }
            verdicts.done = index + 1;
        }
        Ok(())
    }
}

fn changes_the_schema(deed: &Deed) -> bool {
    !matches!(
        deed,
        Deed::Set
            | Deed::Use(_)
            | Deed::Insert
            | Deed::Select
            | Deed::Optimize { .. }
            | Deed::Sync(_)
            | Deed::Start(_)
    )
}
