//! A snapshot as Prometheus metrics. Alerts rely on them: add freely, and never rename or remove.

use std::{collections::BTreeMap, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    diagnosis::{Account, ExportReport, Finding, PromiseState, Snapshot, promises},
    history::{History, NodeHistory},
    model::{ExportStatus, Status, TableName, text::spelt},
    repairs,
};

/// Findings past this many, worst first, are counted by kind and severity alone.
pub(super) const MOST_FINDINGS: usize = 200;
const MOST_EXPORTS: usize = 200;
const MOST_NODES: usize = 1000;
const LONGEST_LABEL: usize = 200;

type Labels = Vec<(&'static str, String)>;

/// How `serve` itself is doing.
pub struct Vitals {
    pub diagnosis_age: Duration,
    pub is_stalled: bool,
    /// `None` when no recording was asked for.
    pub is_recording: Option<bool>,
}

/// It is made anew for each page, so a series ends with what it measured.
struct Sheet(Registry);

pub fn metrics(snapshot: &Snapshot, vitals: Vitals) -> String {
    let Snapshot { history, diagnosis, .. } = snapshot;
    let mut sheet = Sheet(Registry::with_prefix("chtriage"));
    let status = match diagnosis.status() {
        Status::Ok => 0,
        Status::Warning => 1,
        Status::Critical => 2,
        Status::Unknown => 3,
    };
    sheet.single("status", "0 ok, 1 warning, 2 critical, 3 unknown, as check exits", status);
    sheet.single("gaps", "How many things cannot be seen", diagnosis.gaps.len() as u64);
    let age = vitals.diagnosis_age.as_secs();
    sheet.single("diagnosis_age_seconds", "The age of the last diagnosis", age);
    sheet.single("stalled", "1 when watching has stalled", vitals.is_stalled.into());
    if let Some(is_recording) = vitals.is_recording {
        sheet.single("recording_up", "1 while the recording reaches the disk", is_recording.into());
    }
    // Findings stay through a stall, so that it resolves no alert. Nodes must not pass for up.
    sheet.findings(&diagnosis.findings);
    if !vitals.is_stalled {
        sheet.promises(&promises(snapshot));
        sheet.nodes(history);
        sheet.exports(&diagnosis.exports);
    }
    let mut page = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut page, &sheet.0);
    page
}

impl Sheet {
    fn findings(&mut self, findings: &[Finding]) {
        let labelled = findings.iter().enumerate().map(|(rank, finding)| {
            let table = finding.table.as_ref().filter(|_| rank < MOST_FINDINGS);
            let mut labels = table_labels(table);
            labels.insert(0, ("kind", finding.kind.to_string()));
            labels.insert(1, ("severity", finding.severity.to_string()));
            (labels, finding)
        });
        let mut counts = BTreeMap::new();
        for (labels, _) in labelled.clone() {
            *counts.entry(labels).or_insert(0) += 1;
        }
        self.family("finding", "How many findings of this kind stand on this table", counts);
        let ages =
            labelled.clone().filter_map(|(labels, finding)| Some((labels, finding.age?.as_secs())));
        self.family("finding_age_seconds", "How long the oldest of them has lasted", ages);
        let identified = labelled.take(MOST_FINDINGS).map(|(mut labels, finding)| {
            let remedy =
                repairs::recommended(finding).map(|action| action.to_string()).unwrap_or_default();
            labels.extend([("id", finding.id.to_string()), ("remedy", remedy)]);
            (labels, 1)
        });
        self.family("finding_info", "A finding's id, and its recommended remedy", identified);
    }

    fn promises(&mut self, accounts: &[Account]) {
        let mut family = |name, help, holds: fn(&Account) -> bool| {
            let series = |account: &Account| {
                (
                    vec![("promise", account.promise.to_string().to_lowercase().replace(' ', "-"))],
                    holds(account).into(),
                )
            };
            self.family(name, help, accounts.iter().map(series));
        };
        family("promise_checked", "1 when all of the promise was checked", |account| {
            account.not_checked.is_empty()
        });
        family("promise_broken", "1 while a warning or a critical finding breaks it", |account| {
            account.state == PromiseState::Broken
        });
    }

    fn nodes(&mut self, history: &History) {
        let mut family = |name, help, value: fn(&NodeHistory) -> Option<u64>| {
            let series = |node: &NodeHistory| Some((vec![("node", label(&node.id))], value(node)?));
            self.family(name, help, history.nodes().take(MOST_NODES).filter_map(series));
        };
        family("node_up", "1 when the node was read", |node| Some(node.is_up().into()));
        family("node_queue_entries", "Entries in all of its replication queues", |node| {
            Some(node.load().fresh()?.queue_size)
        });
        family("node_delay_seconds", "The largest absolute_delay of its replicas", |node| {
            Some(node.load().fresh()?.delay.into())
        });
        family("node_read_only_tables", "Its replicas that are read-only", |node| {
            Some(node.load().fresh()?.read_only as u64)
        });
    }

    fn exports(&mut self, exports: &[ExportReport]) {
        let pending = exports.iter().filter(|export| export.task.status == ExportStatus::Pending);
        let labelled = pending.take(MOST_EXPORTS).map(|export| {
            let key = &export.task.key;
            let mut labels = table_labels(Some(&key.source));
            labels.extend([
                ("destination", label(&key.destination)),
                ("partition", label(&key.partition)),
                // Each shard exports the same partition in a task of its own.
                ("node", export.nodes.first().map(label).unwrap_or_default()),
            ]);
            (labels, export)
        });
        let exceptions =
            labelled.clone().map(|(labels, export)| (labels, export.task.exception_count));
        self.family("export_exceptions", "The exceptions of a pending export", exceptions);
        let left =
            labelled.filter_map(|(labels, export)| Some((labels, export.time_left()?.as_secs())));
        self.family("export_time_left_seconds", "Until its timeout ends a pending export", left);
    }

    fn single(&mut self, name: &str, help: &str, value: u64) {
        let gauge = Gauge::<i64>::default();
        gauge.set(value.try_into().unwrap_or(i64::MAX));
        self.0.register(name, help, gauge);
    }

    /// Of values with the same labels, the largest stands.
    fn family(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in series {
            let gauge = family.get_or_create(&labels);
            gauge.set(gauge.get().max(value.try_into().unwrap_or(i64::MAX)));
        }
        self.0.register(name, help, family);
    }
}

fn table_labels(table: Option<&TableName>) -> Labels {
    vec![
        ("database", table.map(|name| label(&name.database)).unwrap_or_default()),
        ("table", table.map(|name| label(&name.table)).unwrap_or_default()),
    ]
}

/// The encoder escapes quotes. Controls are spelt out, since alerts end up on terminals.
fn label(text: &impl ToString) -> String {
    spelt(&text.to_string()).chars().take(LONGEST_LABEL).collect()
}
