//! The JSON report. Scripts rely on it: add fields freely, and never rename or remove one.

use serde_json::{Value, json};

use super::topics;
use crate::{
    diagnosis::{ExportReport, Finding, Snapshot, promises},
    history::{History, NodeHistory},
    model::{ExportTask, Remedy, Step, text::is_unsafe},
    operations::sql,
    repairs,
    sources::Source,
};

const SCHEMA: u32 = 1;

pub fn json(snapshot: &Snapshot) -> String {
    let Snapshot { history, diagnosis, .. } = snapshot;
    let report = json!({
        "schema": SCHEMA,
        "status": diagnosis.status(),
        "time": history.now.utc().to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        "cluster": history.topology.cluster,
        "nodes": history.nodes().map(|each| node(history, each)).collect::<Value>(),
        "findings": diagnosis.findings.iter().map(finding).collect::<Value>(),
        "ignored": diagnosis.ignored.iter().map(finding).collect::<Value>(),
        "gaps": diagnosis.gaps,
        "promises": promises(snapshot),
        "exports": diagnosis.exports.iter().map(export).collect::<Value>(),
        "notes": diagnosis.notes,
    });
    // JSON leaves C1 controls and direction marks as they are, and terminals obey them.
    let escape = |c: char| {
        if is_unsafe(c) && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.into() }
    };
    format!("{report:#}\n").chars().map(escape).collect()
}

fn node(history: &History, node: &NodeHistory) -> Value {
    let load = node.load().fresh();
    json!({
        "id": node.id,
        "state": topics::state(node),
        "shard": node.shard,
        "version": node.pulse().last_known().map(|pulse| &pulse.version),
        "queue_size": load.map(|load| load.queue_size),
        "absolute_delay": load.map(|load| load.delay),
        "read_only_tables": load.map(|load| load.read_only),
        "through": topics::relay(history, node),
        "error": node.error(&Source::Pulse).map(|error| &error.message),
    })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "id": finding.id,
        "kind": finding.kind,
        "severity": finding.severity,
        "database": finding.table.as_ref().map(|table| &table.database),
        "table": finding.table.as_ref().map(|table| &table.table),
        "nodes": &*finding.nodes,
        "summary": finding.summary(),
        "age_seconds": finding.age.map(|age| age.as_secs()),
        "evidence": finding.evidence(),
        "chain": finding.chain(),
        "advice": finding.advice(),
        "remedies": repairs::of_finding(finding).iter().map(remedy).collect::<Value>(),
        "orphaned_files": finding.orphaned_files(),
    })
}

fn remedy(remedy: &Remedy) -> Value {
    let step = |step: &Step| json!({ "node": step.node, "sql": sql(&step.statement), "purpose": step.purpose });
    json!({
        "name": remedy.name,
        "summary": remedy.summary,
        "steps": remedy.script().iter().map(step).collect::<Value>(),
        "risks": remedy.risks,
        "refusals": remedy.refusals,
    })
}

fn export(export: &ExportReport) -> Value {
    let ExportTask { key, status, exception_count, parts_count, .. } = &export.task;
    json!({
        "transaction_id": key.transaction,
        "source": key.source,
        "destination": key.destination,
        "partition_id": key.partition,
        "nodes": export.nodes,
        "generation": export.generation.to_string(),
        "status": status,
        "phase": export.phase.to_string(),
        "parts": parts_count,
        "parts_done": export.parts_done,
        "exception_count": exception_count,
        "seconds_left": export.time_left().map(|left| left.as_secs()),
        "timeout_origin": export.timeout.map(|timeout| timeout.origin),
    })
}
