//! What the tests of repairs share, and the way to kill one after each of its steps.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    Lab,
    common::{Output, until},
};

impl Lab {
    /// `app.NAME` on both replicas, with one part for each id. It merges only when it is told to.
    pub async fn synced(&self, name: &str, ids: impl IntoIterator<Item = u64>) {
        self.create(name, &format!("SETTINGS {}", chtriage::harness::Sandbox::MERGES_ON_REQUEST))
            .await
            .unwrap();
        self.servers[0].insert(name, ids).await.unwrap();
        self.sql(1, &format!("SYSTEM SYNC REPLICA app.{name}")).await;
    }

    /// Both replicas are writable, and come to have these ids, each as often as it is listed.
    pub async fn holds(&self, name: &str, ids: &[u64]) {
        for server in &self.servers[..2] {
            let is_linked = format!(
                "SELECT NOT is_readonly AND total_replicas = 2 AND active_replicas = 2 FROM system.replicas WHERE table = '{name}'"
            );
            server.until(&is_linked).await.unwrap();
            server.sql(&format!("SYSTEM SYNC REPLICA app.{name} LIGHTWEIGHT")).await.unwrap();
            let found = server
                .sql(&format!("SELECT arraySort(groupArray(id)) FROM app.{name}"))
                .await
                .unwrap();
            assert_eq!(found, format!("{ids:?}").replace(' ', ""), "app.{name} on {}", server.name);
        }
    }

    /// The id of the run that began last.
    pub fn last_run(&self) -> String {
        let journal = self.home.journal();
        let began = journal.lines().rfind(|line| line.contains(r#""began":{"#)).unwrap();
        serde_json::from_str::<serde_json::Value>(began).unwrap()["run"].as_str().unwrap().into()
    }

    /// The id of the finding of this kind on `app.NAME`, once there is one.
    pub async fn finding_on(&self, kind: &str, name: &str) -> String {
        until(async || {
            let report = self.run("check --format json --observe 0s").await.report();
            let found = report
                .findings()
                .iter()
                .find(|finding| finding["kind"] == kind && finding["table"] == name);
            found
                .map(|finding| finding["id"].as_str().unwrap().into())
                .ok_or(format!("no {kind} on {name}: {:#}", report.0))
        })
        .await
    }

    /// For each step of a repair: stages its fault on a new table, kills the run after that step, and resumes it.
    /// `stage` gives the arguments of `act`. Returns how many of the killed runs were past their point of no return.
    pub async fn resumes_after_each_step(
        &self,
        stage: impl AsyncFn(&str) -> String,
        is_repaired: impl AsyncFn(&str),
    ) -> usize {
        let mut stranded = 0;
        for steps in 1.. {
            let name = format!("killed_{steps}");
            let mut child = self
                .home
                .spawn(&self.at(&format!("act {} --allow-actions --yes", stage(&name).await)));
            let (mut lines, mut said) =
                (BufReader::new(child.stdout.take().unwrap()).lines(), String::new());
            let mut ended = 0;
            while ended < steps {
                let Some(line) = lines.next_line().await.unwrap() else {
                    panic!("{said}{:?}", Output::of(child).await)
                };
                ended += usize::from(
                    ["done: ", "not needed: "].iter().any(|outcome| line.contains(outcome)),
                );
                said += &format!("{line}\n");
            }
            child.kill().await.unwrap();
            let run = self.last_run();
            let journal = self.home.journal();
            let has = |record: &str| {
                journal.lines().any(|line| line.contains(&run) && line.contains(record))
            };
            let is_last = has(r#""ended""#) || !said.contains(&format!("\n{}. On ", steps + 1));
            if has(r#""committed""#) && !is_last {
                stranded += 1;
                self.run("check --observe 0s")
                    .await
                    .says("past its point of no return")
                    .says(&format!("act resume {run}"));
            }
            if !has(r#""ended""#) {
                self.act(&format!("resume {run}")).await.exits(0);
            }
            is_repaired(&name).await;
            if is_last {
                break;
            }
        }
        self.run("check --observe 0s").await.never_says("remedy-unfinished");
        stranded
    }
}
