//! `serve`, its rolling recording, and what is made of a recording afterwards. No server is needed.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail by panicking")]

mod common;

use std::{path::PathBuf, process::Stdio};

use common::{
    BINARY, Home, Report,
    service::{Service, free_address, request},
    terminal::Terminal,
    until,
};
use rustix::process::Signal;
use serde_json::Value;
use tokio::{io::AsyncWriteExt, net::TcpStream, process::Command};

const CRITICAL: &str = "chtriage_status 2";
const DEADLOCK: &str = "merge-freeze-deadlock";

/// Oldest first.
fn pieces(home: &Home) -> Vec<PathBuf> {
    let files = std::fs::read_dir(home.path("tape")).unwrap().map(|entry| entry.unwrap().path());
    let mut pieces: Vec<_> =
        files.filter(|path| !path.to_str().unwrap().contains("mine")).collect();
    pieces.sort();
    pieces
}

async fn piece_is_begun(home: &Home, number: u32) {
    until(async || {
        let all = pieces(home);
        let last = all.last().map(|path| path.file_name().unwrap().to_str().unwrap());
        (last >= Some(&format!("piece-{number:06}"))).then_some(()).ok_or(format!("only {all:?}"))
    })
    .await;
}

async fn folder_replays_as(home: &Home, code: i32) {
    until(async || {
        let output = home.run("check --replay tape").await;
        (output.code == code).then_some(()).ok_or(format!("{output:?}"))
    })
    .await;
}

#[tokio::test]
async fn it_serves_findings_past_idle_clients_and_stops_on_sigterm() {
    let home = Home::new();
    let service = Service::start(&home, "--demo both").await;
    assert!(service.address.starts_with("127.0.0.1:"));
    let mut idle = Vec::new();
    for _ in 0..100 {
        let mut client = TcpStream::connect(&service.address).await.unwrap();
        client.write_all(b"GET /metrics HTTP/1.1\r\nHost").await.unwrap();
        idle.push(client);
    }
    service.measures(CRITICAL).await;
    for series in [
        r#"chtriage_finding{kind="merge-freeze-deadlock",severity="critical",database="app",table="observations"} 1"#,
        r#"chtriage_node_up{node="ch-1-2:8123"} 1"#,
        r#"chtriage_node_queue_entries{node="ch-1-2:8123"} 1"#,
        "chtriage_gaps 0",
    ] {
        service.measures(series).await;
    }
    let metrics = service.get("/metrics").await.1;
    for name in ["finding_age_seconds", "export_exceptions", "export_time_left_seconds"] {
        assert!(metrics.contains(&format!("\nchtriage_{name}{{")), "no {name} in {metrics}");
    }
    let report = Report(serde_json::from_str(&service.get("/check.json").await.1).unwrap());
    assert!(report.alarms().contains(&DEADLOCK));
    service.logs("critical bf2d6d (merge-freeze-deadlock)").await;
    assert_eq!(service.get("/healthz").await.0, 200);
    assert_eq!(service.get("/fix").await.0, 404);
    assert_eq!(request(&service.address, "POST", "/metrics").await.unwrap().0, 405);
    assert_eq!(service.stop(Signal::TERM).await, Some(0));
}

#[tokio::test]
async fn the_manifests_flags_start_it_while_the_cluster_is_down() {
    let manifest = include_str!("../packaging/kubernetes.yml").split("\n---").next().unwrap();
    let manifest: Value = serde_saphyr::from_str(manifest).unwrap();
    let container = &manifest["spec"]["template"]["spec"]["containers"][0];
    let flags = container["args"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
    let (home, nobody) = (Home::new(), free_address());
    home.write("etc/chtriage/secret/password", "secret\n");
    let on_this_machine = |flag: &str| match flag.split_once('=') {
        Some(("--url", _)) => format!("--url={nobody}"),
        Some(("--listen", _)) => "--listen=0".into(),
        _ => flag.replace("=/", "="),
    };
    let service =
        Service::of(home.spawn(&flags.map(on_this_machine).collect::<Vec<_>>().join(" "))).await;
    service.logs("the status is unknown until it answers").await;
    let metrics = service.measures(&format!("chtriage_node_up{{node=\"{nobody}\"}} 0")).await;
    assert!(metrics.contains("\nchtriage_status 3\n"));
    let probe = container["livenessProbe"]["httpGet"]["path"].as_str().unwrap();
    assert_eq!(service.get(probe).await.0, 200, "a cluster that is down is no reason to restart");
}

#[tokio::test]
async fn bad_flags_say_what_to_do() {
    let home = Home::new();
    home.write("file", "");
    let taken = Service::start(&home, "--demo both --record-dir tape").await;
    for (flags, advice) in [
        (&*format!("--listen {}", taken.address), "choose another --listen"),
        ("--listen nowhere", "HOST:PORT"),
        ("--listen 0 --record-dir tape", "another chtriage records there"),
        ("--listen 0 --record-dir file", "cannot use file as the --record-dir"),
        ("--record-dir other --record-max-size 5", "such as 500MiB"),
        ("--record-max-age 1h", "--record-dir"),
        ("--allow-actions", "unexpected argument"),
    ] {
        home.run(&format!("serve --demo both {flags}")).await.exits(3).says(advice);
    }
    home.run("serve --replay tape").await.exits(3).says("chtriage replay tape");
    home.run("check --replay .").await.exits(3).says("serve --record-dir FOLDER");
    let check = format!("check --url {} --password-file lost", free_address());
    home.run(&check).await.exits(3).says("cannot use lost as the --password-file");
}

#[tokio::test]
async fn old_pieces_go_and_other_files_stay_and_each_piece_opens_alone() {
    let home = Home::new();
    home.write("tape/piece-000000-mine.chrec", include_bytes!("samples/recording-v1.chrec"));
    let flags = "--demo both --refresh 200ms --record-dir tape --record-max-age 3s";
    let service = Service::start(&home, flags).await;
    piece_is_begun(&home, 2).await;
    let first = pieces(&home).remove(0);
    std::fs::copy(&first, home.path("tape/piece-000001-mine.chrec")).unwrap();
    until(async || (!first.exists()).then_some(()).ok_or("it is still there".into())).await;
    piece_is_begun(&home, 10).await;
    assert_eq!(service.stop(Signal::TERM).await, Some(0));

    assert!(
        ["0", "1"].iter().all(|n| home.path(&format!("tape/piece-00000{n}-mine.chrec")).exists())
    );
    for piece in pieces(&home) {
        let output = home.run(&format!("check --format json --replay {}", piece.display())).await;
        assert_eq!(output.report().alarms(), ["export-parts-gone", DEADLOCK]);
    }
    let whole = home.run("check --replay tape --format markdown").await.exits(2);
    whole.says("2 incidents, 0 cleared").never_says("watching has stopped");
}

#[tokio::test]
async fn the_folder_keeps_to_its_size() {
    let home = Home::new();
    let flags = "--demo both --refresh 20ms --record-dir tape --record-max-size 64KiB";
    let service = Service::start(&home, flags).await;
    piece_is_begun(&home, 12).await;
    service.stop(Signal::TERM).await;
    let size: u64 = pieces(&home).iter().map(|piece| piece.metadata().unwrap().len()).sum();
    assert!((32 << 10..65 << 10).contains(&size), "{size} bytes");
}

#[tokio::test]
async fn a_recording_goes_on_after_kill_9_and_the_incident_stays_one() {
    let home = Home::new();
    let flags = "--demo merge-freeze-deadlock --record-dir tape";
    let service = Service::start(&home, flags).await;
    folder_replays_as(&home, 2).await;
    home.run("check --replay tape").await.says("still being recorded").never_says("cut short");
    assert_eq!(service.stop(Signal::KILL).await, None);
    home.run("check --replay tape").await.exits(2).says("cut short").never_says("still being");

    let service = Service::start(&home, flags).await;
    service.measures(CRITICAL).await;
    assert_eq!(service.stop(Signal::TERM).await, Some(0));
    assert_eq!(pieces(&home).len(), 2);
    let whole = home.run("check --replay tape --format markdown").await.exits(2);
    whole.says("1 incident, 0 cleared").never_says("watching has stopped");
    let mut terminal = Terminal::open(&home, "replay tape --at +0s", (120, 30));
    terminal.shows("PAUSED").await;
    terminal.press("nn");
    terminal.shows("watching has stopped").await;
}

#[tokio::test]
async fn a_full_disk_stops_only_the_recording() {
    let home = Home::new();
    // A limit on the size of files fails a write as a full disk does.
    let script =
        r#"trap "" XFSZ; ulimit -f 2; exec "$0" serve --demo both --listen 0 --record-dir tape"#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, BINARY]).env_clear().envs(home.variables.iter().cloned());
    command.current_dir(home.folder.path()).stderr(Stdio::piped()).kill_on_drop(true);
    let service = Service::of(command.spawn().unwrap()).await;
    service.logs("cannot record, and will keep trying").await;
    service.measures("chtriage_recording_up 0").await;
    service.measures(CRITICAL).await;
    assert_eq!(service.get("/healthz").await.0, 200);
    assert_eq!(service.stop(Signal::TERM).await, Some(0));
}

#[tokio::test]
async fn it_records_again_after_a_setback() {
    let home = Home::new();
    let service = Service::start(&home, "--demo both --record-dir tape").await;
    folder_replays_as(&home, 2).await;
    std::fs::remove_file(&pieces(&home)[0]).unwrap();
    service.logs("was removed").await;
    service.logs("recording again").await;
    service.measures("chtriage_recording_up 1").await;
    folder_replays_as(&home, 2).await;
}

#[tokio::test]
async fn replay_opens_on_the_incident_and_jumps_from_mark_to_mark() {
    let home = Home::new();
    home.run("fix bf2d6d --demo merge-freeze-deadlock --observe 2s --yes --record cure")
        .await
        .exits(0);
    let mut terminal = Terminal::open(&home, "replay cure", (120, 30));
    terminal.shows("disabled merges block").await;
    terminal.press("nnnNNN");
    terminal.shows("Here: app.observations: disabled merges block").await;
    terminal.press("n");
    terminal.shows("Here: tester as demo ran drain-keep-freeze").await;
    terminal.press("n");
    terminal.shows("app.observations cleared after 6m").await;
    terminal.shows("✖─").await;
    terminal.press("q");
    assert_eq!(terminal.ends().await, 0);

    home.run("replay cure --at soon").await.exits(3).says("+10m");
    home.run("replay cure --at +1h").await.exits(3).says("give a time from 20");
    let report = home.run("check --replay cure --format markdown").await.exits(0);
    report
        .says("1 incident, 1 cleared")
        .says("bf2d6d, critical, cleared after 6m")
        .says("**Who caused it**\n\n- user migration sent STOP MERGES")
        .says("**What waited**\n\n- user migration has waited")
        .says("└─ STOP MERGES on ch-1-2:8123")
        .says("**The lasting cure**")
        .says("tester as demo ran drain-keep-freeze on app.observations: succeeded")
        .never_says("Other actions");
}
