//! One recording for each kind of finding, replayed by the real binary.
//!
//! `tests/recordings/KIND.chrec` is a check of real servers. Those in `supplied` hold rows that no
//! server gave. `KIND.flags`, beside either, holds the flags that the replay needs.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers of tests fail by panicking"
)]

mod common;

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
};

use chtriage::harness::Kind;
use common::{Home, Report};
use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};

/// No recording has a database of this name.
const UNRELATED: &str = "unrelated";
/// Statuses and severities, the mildest first.
const GRAVITY: [&str; 5] = ["ok", "info", "unknown", "warning", "critical"];

#[tokio::test]
async fn each_kind_is_reported_as_its_snapshot_says() {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("recordings/snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();

    // `tests/record` accepts the snapshot of one kind, and must not accept the others'.
    let kinds = match env::var("CHTRIAGE_RECORD") {
        Ok(kind) => vec![kind],
        Err(_) => Kind::ALL.iter().map(Kind::to_string).collect(),
    };
    let mut faults = Vec::new();
    for kind in kinds {
        let Some(case) = Case::of(&kind) else {
            faults.push(how_to_record(&kind));
            continue;
        };
        let report = case.replay(&case.bytes()).await;
        let digest = digest(&report);
        if severity(&report, &kind).is_none() {
            faults.push(format!("{kind}: its recording does not show it, only\n{digest}"));
            continue;
        }
        // One run shows every difference, and not only the first.
        if std::panic::catch_unwind(|| insta::assert_snapshot!(kind.as_str(), digest)).is_err() {
            faults
                .push(format!("{kind}: it differs from its snapshot; INSTA_UPDATE=always accepts"));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[tokio::test]
async fn a_failed_backup_hides_nothing() {
    hides_nothing("backup-failed", |reading, _, now| {
        let Some(backups) = rows(reading, "backups") else { return };
        if backups.is_empty() {
            backups.push(json!({
                "id": UNRELATED, "status": "BACKUP_FAILED", "is_running": false,
                "code": 60, "message": "Code: 60. Table unrelated.gone was not found",
                "count": 1, "first": now - 60, "last": now - 60,
            }));
        }
    })
    .await;
}

#[tokio::test]
async fn another_frozen_table_hides_nothing() {
    hides_nothing("table-frozen", |reading, node, _| {
        add_table(reading, node, &json!({ "max_replicated_merges_in_queue": 0 }));
    })
    .await;
}

#[tokio::test]
async fn a_broken_part_of_another_table_hides_nothing() {
    hides_nothing("broken-parts", |reading, node, now| {
        add_table(reading, node, &json!({}));
        let Some(broken) = rows(reading, "broken_parts") else { return };
        broken.push(json!({
            "database": UNRELATED, "table": "t", "names": ["broken_all_1_1_0"],
            "parts": 1, "bytes": 1024, "newest": now - 30 * 86_400,
        }));
    })
    .await;
}

#[test]
fn no_recording_names_a_home_folder_or_this_checkout() {
    for kind in Kind::ALL {
        let Some(case) = Case::of(&kind.to_string()) else { continue };
        let text = case.text();
        for folder in ["/home/", "/root/", "/Users/", env!("CARGO_MANIFEST_DIR")] {
            assert!(!text.contains(folder), "the recording of {kind} names {folder}");
        }
    }
}

/// This recording lacks the native ports, so its nodes are told apart by their hosts.
#[tokio::test]
async fn a_partly_failed_task_names_only_the_host_that_failed() {
    const KIND: &str = "ddl-partly-failed";
    let case = Case::of(KIND).unwrap();
    let together = case.replay(&case.bytes()).await;
    let [sound, failed] = [0, 1].map(|index| text(&together.0["nodes"][index]["id"]));
    let apart = case.text().replace(sound, "elsewhere:8123");
    assert_eq!(case.replay(apart.as_bytes()).await.finding(KIND)["nodes"], json!([failed]));
}

/// Lays a finding of the kind `neighbour` beside each recording. `edit` is given every reading,
/// with its node and its time in seconds.
async fn hides_nothing(neighbour: &str, edit: fn(&mut Value, &str, i64)) {
    let mut faults = Vec::new();
    for kind in Kind::ALL.iter().map(Kind::to_string) {
        // The test of the snapshots fails for a kind that has no recording.
        let Some(case) = Case::of(&kind) else { continue };
        let alone = case.replay(&case.bytes()).await;
        let beside = case.replay(case.edited(edit).as_bytes()).await;
        let (before, after) = (text(&alone.0["status"]), text(&beside.0["status"]));
        if gravity(after) < gravity(before) {
            faults.push(format!("{kind}: the status falls from {before} to {after}"));
        }
        match (severity(&alone, &kind), severity(&beside, &kind)) {
            (_, None) => faults.push(format!("{kind}: it is not shown")),
            (Some(before), Some(after)) if gravity(after) < gravity(before) => {
                faults.push(format!("{kind}: its severity falls from {before} to {after}"));
            }
            (_, Some(_)) => {}
        }
        if !beside.findings().iter().any(|finding| finding["kind"] == neighbour) {
            faults.push(format!("{kind}: {neighbour} is not shown, so this proves nothing"));
        }
    }
    assert!(faults.is_empty(), "beside {neighbour}:\n{}", faults.join("\n"));
}

/// The recording of one kind.
struct Case(PathBuf);

impl Case {
    fn of(kind: &str) -> Option<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
        let name = format!("{kind}.chrec");
        let places = [folder.join(&name), folder.join("supplied").join(&name)];
        places.into_iter().find(|path| path.exists()).map(Self)
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(&self.0).unwrap()
    }

    fn text(&self) -> String {
        let bytes = self.bytes();
        if bytes.starts_with(b"{") {
            return String::from_utf8(bytes).unwrap();
        }
        let mut text = String::new();
        MultiGzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
        text
    }

    /// Works on the stored lines, since their format outlasts the types that they are read into.
    fn edited(&self, edit: fn(&mut Value, &str, i64)) -> String {
        let mut edited = String::new();
        for line in self.text().lines() {
            let mut event: Value = serde_json::from_str(line).unwrap();
            let (node, at) = (event["news"]["sample"]["node"].clone(), event["at"].clone());
            if let Some(reading) = event.pointer_mut("/news/sample/answer/read") {
                edit(reading, text(&node), at.as_i64().unwrap() / 1000);
            }
            edited += &format!("{event}\n");
        }
        edited
    }

    async fn replay(&self, recording: &[u8]) -> Report {
        let flags = fs::read_to_string(self.0.with_extension("flags")).unwrap_or_default();
        let home = Home::new();
        home.write("tape", recording);
        let output = home.run(&format!("check --replay tape --format json {flags}")).await;
        output.never_says("cut short or damaged").report()
    }
}

fn how_to_record(kind: &str) -> String {
    format!(
        "{kind}: it has no recording. Run a live test that shows it, with\n  \
        tests/record {kind} TEST\n  \
        If no server can show it, write tests/recordings/supplied/{kind}.chrec like those beside it."
    )
}

fn rows<'a>(reading: &'a mut Value, source: &str) -> Option<&'a mut Vec<Value>> {
    reading.get_mut(source)?.as_array_mut()
}

/// Gives the node a replica of `unrelated.t`.
fn add_table(reading: &mut Value, node: &str, overrides: &Value) {
    let Some(tables) = rows(reading, "tables") else { return };
    // The list is searched by halves, so it has to stay in order.
    let place = tables.partition_point(|table| text(&table["name"]["database"]) < UNRELATED);
    let table = json!({
        "name": { "database": UNRELATED, "table": "t" }, "engine": "replicated",
        "seat": { "path": "/unrelated/t", "replica": node },
        "in_replicated_database": false, "overrides": overrides,
    });
    tables.insert(place, table);
}

/// Of the worst finding of this kind, less those that were laid beside it.
fn severity<'a>(report: &'a Report, kind: &str) -> Option<&'a str> {
    let is_own = |finding: &&Value| finding["kind"] == kind && finding["database"] != UNRELATED;
    report.findings().iter().find(is_own).map(|finding| text(&finding["severity"]))
}

fn gravity(word: &str) -> usize {
    GRAVITY.iter().position(|known| *known == word).unwrap()
}

/// The verdict. Evidence, advice and remedies have tests of their own.
fn digest(report: &Report) -> String {
    let mut lines = vec![format!("status: {}", text(&report.0["status"]))];
    for finding in report.findings() {
        let mut title = format!("{} {}", text(&finding["severity"]), text(&finding["kind"]));
        if let Some(table) = finding["table"].as_str() {
            title += &format!(" {}.{table}", text(&finding["database"]));
        }
        lines.push(title);
        lines.push(format!("  {}", text(&finding["summary"])));
    }
    lines.join("\n")
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
