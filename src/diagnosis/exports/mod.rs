//! Export tasks: one report for each, however many replicas mirror it.

mod pending;
mod report;

use std::{collections::BTreeMap, time::Duration};

pub use report::{ExportReport, Holding, Phase, Problem, Stall};

use super::{
    docket::{Cause, Docket},
    facts::Detail,
    inquiry::Inquiry,
};
use crate::{
    history::NodeHistory,
    model::{
        ExportDetail, ExportKey, ExportStatus, ExportTask, FailpointName, Generation, Part,
        PartName, Upload,
    },
    sources::Source,
};

/// A task that ended badly is worth a finding for this long, counted from its last sign of life.
const RECENT: Duration = Duration::from_secs(86_400);

/// The replicas' rows of one task.
type Rows<'a> = Vec<(&'a NodeHistory, &'a ExportTask)>;

pub fn examine<'a>(inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) -> Vec<ExportReport> {
    // Transaction ids may collide between shards.
    let mut tasks = BTreeMap::<(&str, &ExportKey), Rows<'_>>::new();
    for node in inquiry.history.nodes() {
        for task in node.export_tasks().last_rows() {
            let registration = node
                .replica(&task.key.source)
                .and_then(|replica| replica.table.registration.as_ref());
            tasks
                .entry((
                    registration.map_or(&node.id, |registration| &registration.path),
                    &task.key,
                ))
                .or_default()
                .push((node, task));
        }
    }
    let mut reports = Vec::new();
    for ((shard, key), rows) in tasks {
        let Some(mut report) = report(inquiry, &rows) else { continue };
        // A row that nobody can read any more is shown, and not judged.
        let fresh = rows.iter().find(|(node, _)| node.exports().fresh().is_some());
        if report.task.status == ExportStatus::Pending && fresh.is_some() {
            report.problem = pending::judge(inquiry, &report);
        }
        if let (Some(problem), Some(&(node, _))) = (&report.problem, fresh) {
            let sits_on =
                report.nodes.iter().filter_map(|id| Some(&inquiry.history.node(id)?.id)).collect();
            let cause = Cause::on_node(problem.kind(), node, Detail::Export(report.clone().into()));
            let cause = Cause { sits_on, table: Some(&key.source), ..cause };
            let case =
                docket.file(&cause.about(format!("{shard}\0{}", key.transaction)).aged(report.age));
            report.finding = Some((case.kind, case.id.clone()));
        }
        reports.push(report);
    }
    reports.sort_by_key(|report| {
        (
            report.finding.is_none(),
            report.phase == Phase::Ended,
            std::cmp::Reverse(report.task.created),
        )
    });
    reports
}

fn is_recent_failure(node: &NodeHistory, task: &ExportTask) -> bool {
    let last_sign =
        task.latest_exception().map_or(task.created, |exception| exception.at.max(task.created));
    let is_redone = node.export_tasks().last_rows().iter().any(|later| {
        let (theirs, ours) = (&later.key, &task.key);
        later.created > task.created
            && (&theirs.source, &theirs.destination, &theirs.partition)
                == (&ours.source, &ours.destination, &ours.partition)
    });
    // Where exceptions have no time, a task that the default timeout killed is a day old already.
    let undated = task.latest_exception().is_some_and(|exception| !exception.at.is_set());
    matches!(task.status, ExportStatus::Failed | ExportStatus::Killed)
        && !is_redone
        && node.age(last_sign) < if undated { 2 * RECENT } else { RECENT }
}

fn report<'a>(inquiry: &Inquiry<'a>, rows: &Rows<'a>) -> Option<ExportReport> {
    // Mirrors lag, and a task only moves on. Of equals the first is taken, so that plans stay put.
    let freshness = |(node, task): &&(&NodeHistory, &ExportTask)| {
        (node.is_up(), task.status != ExportStatus::Pending, task.exception_count, task.files.len())
    };
    let &(freshest, task) = rows.iter().rev().max_by_key(freshness)?;
    let node = rows.iter().map(|&(node, _)| node).find(|node| node.is_up()).unwrap_or(freshest);
    let key = &task.key;
    let set = node
        .replica(&key.source)
        .map(|replica| inquiry.history.replica_set(replica))
        .unwrap_or_default();
    let mut nodes: Vec<_> = set.iter().map(|replica| replica.id().clone()).collect();
    if set.is_empty() {
        nodes.push(node.id.clone());
    } else if set.iter().any(|replica| replica.table.registration.is_some()) {
        nodes.extend(inquiry.silent_neighbours(node).cloned());
    }
    let histories: Vec<_> = nodes.iter().filter_map(|id| inquiry.history.node(id)).collect();

    let is_pending = task.status == ExportStatus::Pending;
    let failed_lately = is_recent_failure(node, task);
    if is_pending || failed_lately {
        histories
            .iter()
            .for_each(|&node| _ = inquiry.need(node, Source::ExportDetail(key.clone().into())));
    }
    if is_pending {
        histories.iter().for_each(|&node| _ = inquiry.need(node, Source::Uploads));
        inquiry.need_parts(&set, Some(key.partition.clone()));
    }
    if failed_lately || (is_pending && task.exception_count > 0) {
        inquiry.need(node, Source::ExportCommit(key.clone().into()));
    }
    let details: Vec<_> = histories
        .iter()
        .filter_map(|node| node.export_detail(key.clone().into()).last_known())
        .collect();
    let is_ours = |upload: &&Upload| {
        is_pending
            && upload.source == key.source
            && upload.destination == key.destination
            && task.parts.contains(&upload.part)
    };
    let uploads: Vec<_> = histories
        .iter()
        .flat_map(|node| {
            node.uploads()
                .fresh_rows()
                .iter()
                .filter(is_ours)
                .map(|upload| (node.id.clone(), upload.clone()))
        })
        .collect();
    let generation = freshest.exports().last_known()?.generation;
    let parts_done =
        parts_done(task, generation, details.iter().find_map(|detail| detail.unprocessed));
    let tries_to_commit = task.exceptions.iter().any(|exception| exception.part.is_empty());

    let listed = task.files.values().flatten().filter(|path| *path != ExportTask::UNREADABLE);
    let mut files: Vec<_> =
        listed.chain(details.iter().flat_map(|detail| &detail.logged_files)).cloned().collect();
    files.sort();
    files.dedup();
    Some(ExportReport {
        phase: match parts_done {
            _ if !is_pending => Phase::Ended,
            _ if tries_to_commit => Phase::Committing,
            Some(done) if done >= task.parts_count => Phase::Committing,
            None if uploads.is_empty() && task.exceptions.is_empty() => Phase::Unknown,
            _ => Phase::Uploading,
        },
        holdings: if is_pending { holdings(task, &histories) } else { Vec::new() },
        timeout: details.iter().map(|detail| detail.timeout).min_by_key(|timeout| timeout.origin),
        commit: node.export_commit(key.clone().into()).complete().ok().cloned(),
        settings: settings_in(&details),
        failpoint: task
            .latest_exception()
            .filter(|_| is_pending)
            .and_then(|exception| failpoint_in(&exception.message)),
        experimental_iceberg: details.iter().any(|detail| detail.experimental_iceberg),
        task: task.clone(),
        reporter: node.id.clone(),
        shard: node.shard,
        age: node.age(task.created),
        finding: None,
        problem: failed_lately.then_some(Problem::Failed),
        nodes,
        generation,
        parts_done,
        uploads,
        files,
    })
}

/// Of all nodes: each can read the manifest, and only the one that ran the ALTER has it in its log.
fn settings_in(details: &[&ExportDetail]) -> Option<Vec<(String, String)>> {
    let mut answers = details.iter().filter_map(|detail| detail.settings.as_ref()).peekable();
    answers.peek()?;
    let merged: BTreeMap<_, _> = answers.flatten().cloned().collect();
    Some(merged.into_iter().collect())
}

/// `parts_to_do` stands at `parts_count` for good on some generations, so only a lower one counts.
fn parts_done(task: &ExportTask, generation: Generation, unprocessed: Option<u64>) -> Option<u64> {
    let lists_files =
        generation >= Generation::G3 && !task.files.contains_key(&ExportTask::UNREADABLE.into());
    match unprocessed {
        _ if task.status == ExportStatus::Completed => Some(task.parts_count),
        _ if task.parts_to_do < task.parts_count => Some(task.parts_count - task.parts_to_do),
        _ if lists_files => Some(task.files.len() as u64),
        unprocessed => Some(task.parts_count.saturating_sub(unprocessed?)),
    }
}

fn holdings(task: &ExportTask, nodes: &[&NodeHistory]) -> Vec<(PartName, Vec<Holding>)> {
    let lists: Vec<_> = nodes
        .iter()
        .map(|node| {
            node.replica(&task.key.source)?.parts(Some(task.key.partition.clone())).complete().ok()
        })
        .collect();
    let holding = |parts: Option<&[Part]>, name: &PartName| {
        let Some(parts) = parts else { return Holding::Unread };
        match parts.binary_search_by(|part| part.name.cmp(name)) {
            Ok(index) if parts[index].active => Holding::Active,
            Ok(_) => Holding::Outdated,
            Err(_) => Holding::Gone,
        }
    };
    task.parts
        .iter()
        .map(|name| (name.clone(), lists.iter().map(|&parts| holding(parts, name)).collect()))
        .collect()
}

/// The name in `Failpoint: some_name`. One-shot failpoints describe themselves in a sentence instead.
fn failpoint_in(message: &str) -> Option<FailpointName> {
    let (_, rest) = message.split_once("Failpoint")?;
    let name = rest
        .trim_start_matches([':', ' '])
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()?;
    name.contains('_').then(|| name.into())
}
