//! What became of the fault. Every step can do what it says, and still be the wrong cure.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    plan::Plan,
    request::Request,
    tally::{Recount, running_mutation},
};
use crate::{
    diagnosis::{Activity, Finding, Kind, Snapshot},
    history::Replica,
    model::{Gap, Remedy, Run, RunState, Trend},
    repairs,
    sources::crowding,
    watch::Watch,
};

/// A START shows in `query_log` only at its next flush, which is 7.5 s away by default.
const PATIENCE: Duration = Duration::from_secs(12);
/// For a remedy that no finding recommends, and before progress counts as clearing.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(700);

#[derive(Clone, Debug, PartialEq)]
pub enum Aftermath {
    /// With any other fault that shows on its table now.
    Cured(Vec<String>),
    Clearing(String),
    StillThere(String),
    /// A table is left unreadable, or short of rows that the plan did not announce.
    Harmed(String),
    /// The fault is gone, and this could not be checked of its table.
    Unproved(String),
    /// Why it cannot be told.
    Unseen(String),
    /// The run was about no fault, and none shows on its table.
    NoFault,
}

impl Aftermath {
    /// Good news stands only if the table itself bears it out.
    pub fn proved_by(self, recount: &Recount) -> Self {
        match (self, recount.harm.first(), recount.read_only.first(), recount.unchecked.first()) {
            (_, Some(harm), ..) | (Self::Cured(_), None, Some(harm), _) => {
                Self::Harmed(harm.clone())
            }
            (Self::Cured(_), None, None, Some(unchecked)) => Self::Unproved(unchecked.clone()),
            (aftermath, ..) => aftermath,
        }
    }
}

/// The finding that is to be fixed, or the faults that an order may be meant for.
pub fn faults_at_stake(request: &Request, remedy: &Remedy, snapshot: &Snapshot) -> Vec<Finding> {
    let is_at_stake = |finding: &&Finding| match request {
        Request::Fix { finding: id, .. } => finding.id == *id,
        Request::Act { .. } if finding.is_alarm() => {
            let is_on_its_table = finding.table.is_some()
                && remedy.steps.iter().any(|step| step.statement.table() == finding.table.as_ref());
            is_on_its_table
                || repairs::of_finding(finding)
                    .iter()
                    .any(|own| own.name == remedy.name && own.target == remedy.target)
        }
        Request::Act { .. } => false,
    };
    snapshot.diagnosis.findings.iter().filter(is_at_stake).cloned().collect()
}

pub async fn judge(watch: &Watch, plan: &Plan, run: &Run, wait: Duration) -> Aftermath {
    let is_recommended = plan.faults.iter().any(|fault| {
        repairs::aimed_at(fault).any(|(action, _)| action.to_string() == plan.remedy.name)
    });
    let patience = match run.state {
        RunState::Succeeded if is_recommended => PATIENCE.min(wait),
        RunState::Succeeded if !plan.remedy.only_syncs() => SHORT_PATIENCE.min(wait),
        _ => Duration::ZERO,
    };
    // The rows afterwards mean little until the work that was forced has run.
    let was_forced = run.state == RunState::Succeeded
        && plan.remedy.dangers.iter().any(|danger| !danger.stakes.is_empty());
    let began = Instant::now();
    loop {
        let aftermath = judge_once(plan, &watch.examine_all().await);
        let enough = match aftermath {
            Aftermath::Cured(_)
            | Aftermath::NoFault
            | Aftermath::Harmed(_)
            | Aftermath::Unproved(_) => Duration::ZERO,
            Aftermath::Clearing(_) if was_forced => PATIENCE.min(wait),
            Aftermath::Clearing(_) | Aftermath::Unseen(_) => SHORT_PATIENCE.min(patience),
            Aftermath::StillThere(_) => patience,
        };
        if began.elapsed() >= enough {
            return aftermath;
        }
        tokio::time::sleep(POLL).await;
    }
}

fn judge_once(plan: &Plan, Snapshot { history, diagnosis, .. }: &Snapshot) -> Aftermath {
    // A finding's id rests on its table's name, and the table may have been swapped.
    let tables: Vec<_> = plan
        .remedy
        .steps
        .iter()
        .filter_map(|step| history.target_of(step))
        .map(Replica::name)
        .collect();
    let is_on_its_table =
        |finding: &Finding| finding.table.as_ref().is_some_and(|table| tables.contains(&table));
    let mut clearing = None;
    for before in &plan.faults {
        let is_it = |now: &&Finding| {
            (now.id == before.id || (now.kind == before.kind && is_on_its_table(now)))
                && (now.is_alarm() || !before.is_alarm())
        };
        match diagnosis.findings.iter().find(is_it) {
            Some(now) if is_clearing(before, now) => clearing = Some(now.summary()),
            Some(now) => return Aftermath::StillThere(now.summary()),
            None => {}
        }
    }
    if let Some(summary) = clearing {
        return Aftermath::Clearing(summary);
    }
    for (node, table) in plan.remedy.dangers.iter().flat_map(|danger| &danger.stakes) {
        if let Some(mutation) =
            history.node(node).and_then(|node| node.replica(table)).and_then(running_mutation)
        {
            return Aftermath::Clearing(format!(
                "mutation {} of {table} is still running on {node}",
                mutation.id
            ));
        }
    }
    let hides_it = |gap: &&Gap| {
        plan.faults.iter().any(|fault| gap.nodes.iter().any(|node| fault.nodes.contains(node)))
    };
    if let Some(gap) = diagnosis
        .gaps
        .iter()
        .find(hides_it)
        .or(diagnosis.gaps.first().filter(|_| !diagnosis.sees_a_node))
    {
        return Aftermath::Unseen(format!("{}: {}", gap.what, gap.cause));
    }
    let is_other = |finding: &&Finding| {
        finding.is_alarm() && finding.kind != Kind::RemedyUnfinished && is_on_its_table(finding)
    };
    let stops_writes = |finding: &&Finding| {
        finding.kind.blocks(Activity::Inserts) || finding.kind.blocks(Activity::Writes)
    };
    if let Some(other) = diagnosis.findings.iter().filter(is_other).find(stops_writes) {
        return Aftermath::StillThere(other.summary());
    }
    let others: Vec<_> = diagnosis.findings.iter().filter(is_other).map(Finding::summary).collect();
    match others.first() {
        _ if !plan.faults.is_empty() => Aftermath::Cured(others),
        Some(other) => Aftermath::StillThere(other.clone()),
        None => Aftermath::NoFault,
    }
}

/// Fewer entries or parts wait, or the work that was held up is running and does not fail.
fn is_clearing(before: &Finding, now: &Finding) -> bool {
    let parts = |finding: &Finding| -> u64 {
        let count = |replica: Replica<'_>| {
            replica.node.trend(crowding::part_count(replica.name())).map(Trend::latest)
        };
        finding.replicas().into_iter().filter_map(count).sum()
    };
    let was_idle = before.replicas().iter().all(|replica| replica.is_known_idle());
    let has_begun = was_idle
        && now
            .replicas()
            .iter()
            .any(|replica| replica.fresh_work().any(|work| work.progress > 0.0));
    // Where some nodes were cured and others not, the counts fall once and then stand.
    let is_in_the_same_place = now.nodes == before.nodes;
    has_begun
        || (is_in_the_same_place
            && (now.entry_count() < before.entry_count() || parts(now) < parts(before)))
}
