use std::{sync::Arc, time::Duration};

use http::Method;
use http_body_util::BodyExt;
use tokio::sync::watch;

use super::{Pages, metrics::MOST_FINDINGS};
use crate::{
    diagnosis::Snapshot,
    model::{Moment, TableName},
    simulator::{Scenario, Simulator},
    watch::{Options, Watch},
};

const STALL_AFTER: Duration = Duration::from_secs(30);

async fn two_incidents() -> (Watch, Snapshot) {
    let simulator = Simulator::new(Scenario::Both, Moment(1_782_914_531_000));
    let watch = Watch::start(simulator, Options::default());
    let snapshot = watch.observe(Duration::from_secs(5)).await;
    (watch, snapshot)
}

/// Pages on a snapshot that no other will follow.
fn pages(watch: Watch, snapshot: Snapshot) -> Pages {
    let snapshots = watch::channel(Arc::new(snapshot)).1;
    Pages::new(snapshots, Box::new(move || watch.now()), STALL_AFTER, None)
}

async fn get(pages: &Pages, path: &str) -> (u16, String) {
    let response = pages.get(&Method::GET, path);
    let status = response.status().as_u16();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    (status, String::from_utf8(body.into()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_stalled_watch_fails_its_health_and_is_unknown_everywhere() {
    let (watch, snapshot) = two_incidents().await;
    let pages = pages(watch, snapshot);
    assert_eq!(get(&pages, "/healthz").await.0, 200);
    assert!(get(&pages, "/metrics").await.1.contains("\nchtriage_status 2\n"));

    tokio::time::sleep(2 * STALL_AFTER).await;
    assert_eq!(get(&pages, "/healthz").await.0, 503);
    let (_, metrics) = get(&pages, "/metrics").await;
    assert!(
        metrics.contains("\nchtriage_status 3\n") && metrics.contains("\nchtriage_stalled 1\n")
    );
    assert!(metrics.contains("chtriage_finding{") && !metrics.contains("chtriage_node_up{"));
    assert!(get(&pages, "/check.json").await.1.contains("\"status\": \"unknown\""));
}

#[tokio::test(start_paused = true)]
async fn labels_are_bounded_and_server_text_stays_text() {
    let (watch, mut snapshot) = two_incidents().await;
    let model = snapshot.diagnosis.findings[0].clone();
    let on_table = |number| {
        let mut finding = model.clone();
        let name = format!("{number}\"}} 1\nforged 1\\\x1b{}", "x".repeat(5000));
        finding.table = Some(TableName::new("app", name.as_str()));
        finding
    };
    snapshot.diagnosis.findings = (0..1000).map(on_table).collect();
    let (_, metrics) = get(&pages(watch, snapshot), "/metrics").await;
    let series: Vec<_> =
        metrics.lines().filter(|line| line.starts_with("chtriage_finding{")).collect();
    assert_eq!(series.len(), MOST_FINDINGS + 1);
    assert!(series.iter().any(|line| line.ends_with("database=\"\",table=\"\"} 800")));
    assert!(metrics.contains(r#"table="7\"} 1\\nforged 1\\\\u{1b}xx"#), "{}", series[0]);
    assert!(metrics.lines().all(|line| line.len() < 400 && !line.starts_with("forged")));
}
