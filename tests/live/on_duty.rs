//! `serve` on real servers. One test also needs `prometheus` and `promtool` on PATH.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    common::service::{Service, free_address, request},
    *,
};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/prometheus/alerts.yml");
const INSTALL: &str = "put prometheus and promtool on PATH; Debian's prometheus package has both";

async fn promtool_accepts(metrics: &str) {
    let mut command = Command::new("promtool");
    let mut promtool =
        command.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().expect(INSTALL);
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).await.unwrap();
    assert!(promtool.wait().await.unwrap().success(), "{metrics}");
}

async fn alerts(prometheus: &str) -> Result<Vec<Value>, String> {
    let (_, body) = request(prometheus, "GET", "/api/v1/alerts").await?;
    let reply: Value = serde_json::from_str(&body).map_err(|_| body.clone())?;
    reply["data"]["alerts"].as_array().cloned().ok_or(body)
}

#[tokio::test]
#[ignore = "needs a clickhouse binary, and prometheus"]
async fn a_deadlock_fires_an_alert_whose_command_cures_it_and_the_recording_tells_it() {
    let mut lab = Lab::pair().await;
    let service = Service::start(&lab.home, &lab.at("--record-dir tape")).await;
    let (target, address) = (&service.address, free_address());
    lab.home.write(
        "prometheus.yml",
        format!(
            "global: {{ scrape_interval: 1s, evaluation_interval: 1s }}\nrule_files: ['{RULES}']\n\
             scrape_configs: [{{ job_name: chtriage, static_configs: [{{ targets: ['{target}'] }}] }}]"
        ),
    );
    let mut command = Command::new("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--log.level=error"]);
    command.arg(format!("--web.listen-address={address}")).current_dir(lab.home.folder.path());
    let _prometheus = command.kill_on_drop(true).spawn().expect(INSTALL);
    service.measures("chtriage_status 0").await;

    let migration = Incident::MergeFreezeDeadlock.stage(&mut lab.sandbox).await.unwrap();
    let alert = until(async || {
        let all = alerts(&address).await?;
        all.iter().find(|alert| alert["state"] == "firing").cloned().ok_or(format!("{all:?}"))
    })
    .await;
    assert_eq!(alert["labels"]["alertname"], "ClickHouseStuck");
    assert_eq!(alert["annotations"]["cause"], DEADLOCK);
    promtool_accepts(&service.measures("chtriage_status 2").await).await;
    let exporting = Service::start(&lab.home, "--demo both").await;
    promtool_accepts(&exporting.measures("chtriage_status 2").await).await;

    let next = alert["annotations"]["next"].as_str().unwrap().strip_prefix("chtriage ").unwrap();
    lab.run(next).await.exits(0).says("SYSTEM START MERGES");
    let id = alert["labels"]["id"].as_str().unwrap();
    lab.fix(id, "").await.exits(0);
    returns(migration).await;
    service.logs(&format!("cleared {id}")).await;
    until(async || {
        let all = alerts(&address).await?;
        all.is_empty().then_some(()).ok_or(format!("{all:?}"))
    })
    .await;
    assert_eq!(service.stop(Signal::TERM).await, Some(0));

    let report = lab.home.run("check --replay tape --format markdown").await.exits(0);
    report
        .says("1 incident, 1 cleared")
        .says("SYSTEM SYNC REPLICA app.observations STRICT")
        .says("**Who caused it**")
        .says("tester as default ran drain-keep-freeze on app.observations: succeeded")
        .never_says("Other actions");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn it_finds_a_cluster_that_starts_later_and_a_report_for_sharing_has_no_literals() {
    let mut lab = Lab::start(Layout::new(1, 1)).await;
    lab.sql(0, "CREATE TABLE default.people (mail String) ENGINE = MergeTree ORDER BY ()").await;
    lab.sql(0, "INSERT INTO default.people VALUES ('ada@example.org')").await;
    lab.sql(
        0,
        "ALTER TABLE default.people DELETE WHERE toUInt64(mail) = 4111111111 AND mail != 'grace'",
    )
    .await;
    lab.sandbox.kill(0);
    let service = Service::start(&lab.home, &lab.at("--record-dir tape")).await;
    service.logs("the status is unknown until it answers").await;
    lab.sandbox.revive(0..1).await.unwrap();
    service.logs("(mutation-failing)").await;
    assert_eq!(service.stop(Signal::TERM).await, Some(0));

    let mut whole = lab.home.run("check --replay tape --format markdown").await;
    let mut shared = lab.home.run("check --replay tape --format markdown-redacted").await;
    for literal in ["ada@example.org", "4111111111", "grace"] {
        (whole, shared) = (whole.says(literal), shared.never_says(literal));
    }
    shared.says("default.people").says("mutation-failing");
}

#[tokio::test]
#[ignore = "needs a clickhouse binary"]
async fn the_password_comes_from_a_file() {
    let users = "<watcher><password>se cret</password></watcher>".into();
    let lab = Lab::start(Layout { users, ..Layout::new(1, 1) }).await;
    lab.home.write("right", "se cret\n");
    lab.home.write("wrong", "secret\n");
    lab.sees_with("--observe 0s --user watcher --password-file right", &[]).await;
    lab.run("check --observe 0s --user watcher --password-file wrong").await.exits(3);
}
