//! The documents for a finding, a plan and a run.

use super::{Doc, Role};
use crate::{
    actions::{Aftermath, Plan, Progress, RunReport},
    diagnosis::{Finding, Kind},
    history::{History, NodeHistory},
    model::{
        Approach, Attempt, Gap, Outcome, Remedy, Route, Run, RunState, text,
        text::{list, span},
    },
    remedies,
    sources::Source,
    sql::sql,
};

/// A plan lists this many dangers, worst first, and counts the rest.
const MOST_DANGERS: usize = 12;

pub fn finding(finding: &Finding) -> Doc {
    let (mut doc, chain) = (finding_fields(finding), finding.chain());
    if !chain.is_empty() {
        doc.heading("Who waits for what").chain(&chain);
    }
    doc.append(evidence_and_cures(finding));
    doc
}

/// A kind's entry in the manual.
pub fn kind(kind: Kind) -> Doc {
    let (mut doc, [meaning, evidence, to_do]) = (Doc::default(), kind.manual());
    doc.text(format!("{kind}: {meaning}")).field("At least", kind.traits().least);
    doc.heading("Evidence").text(evidence).heading("What to do").text(to_do);
    doc
}

pub fn kinds() -> Doc {
    let mut doc = Doc::default();
    for kinds in Kind::ALL.chunk_by(|a, b| a.traits().topic == b.traits().topic) {
        let line = |kind: &Kind| format!("{kind}: {}", kind.manual()[0]);
        doc.section(kinds[0].traits().topic, kinds.iter().map(line));
    }
    doc
}

pub fn finding_fields(finding: &Finding) -> Doc {
    let mut doc = Doc::default();
    doc.field("Finding", format!("{} ({}, {})", finding.id, finding.kind, finding.severity));
    doc.field("Where", list(finding.nodes.iter()))
        .field("Age", finding.age.map(span).unwrap_or_default());
    doc
}

pub fn evidence_and_cures(finding: &Finding) -> Doc {
    let mut doc = Doc::default();
    doc.section("Evidence", finding.evidence());
    doc.section("What to do", finding.advice());
    let recommended =
        finding.is_alarm().then_some("  (recommended)").into_iter().chain(std::iter::repeat(""));
    doc.section(
        "Remedies",
        remedies::of_finding(finding)
            .iter()
            .zip(recommended)
            .map(|(remedy, mark)| format!("{}: {}{mark}", remedy.name, remedy.summary)),
    );
    doc.section(
        "Orphaned files, which chtriage never deletes",
        finding.orphaned_files().iter().cloned(),
    );
    doc.heading("About this kind of finding").code(format!("chtriage explain {}", finding.kind));
    doc
}

/// What stands in its way comes first: nobody should have to scroll to it.
pub fn plan(plan: &Plan) -> Doc {
    let mut doc = Doc::default();
    doc.text(&plan.remedy.summary).field("Cluster", &plan.cluster);
    for warning in &plan.warnings {
        doc.line(Role::Warning, warning);
    }
    doc.marked("Refused", Role::Failure, plan.refusals.iter().cloned());
    doc.marked(
        "Danger",
        Role::Warning,
        plan.dangers.iter().take(MOST_DANGERS).map(|danger| danger.text.clone()),
    );
    if let Some(rest) = plan.dangers.get(MOST_DANGERS..).filter(|rest| !rest.is_empty()) {
        let removing = rest.iter().filter(|danger| danger.removes_data()).count();
        doc.line(
            Role::Warning,
            format!("And {} more, of which {removing} remove data.", rest.len()),
        );
    }
    doc.append(steps(&plan.remedy));
    doc
}

pub fn steps(remedy: &Remedy) -> Doc {
    let mut doc = Doc::default();
    doc.section("Risks", remedy.risks.iter().cloned()).heading("Steps");
    let script = remedy.script();
    for (number, step) in (1..).zip(&script) {
        doc.text(format!("{number}. On {}, {}", step.node, step.purpose))
            .code(sql(&step.statement));
    }
    if remedy.approach == Approach::Drain {
        doc.text("Before anything is put back, part names are compared across the shard.");
    }
    if script.is_empty() {
        doc.text("None: there is nothing to change.");
    }
    doc
}

/// The statements as a script that can be pasted, node by node.
pub fn script(remedy: &Remedy) -> String {
    remedy
        .script()
        .iter()
        .map(|step| format!("-- on {}\n{};\n", text::printable(&step.node), sql(&step.statement)))
        .collect()
}

pub fn progress(progress: &Progress) -> Doc {
    let mut doc = Doc::default();
    match progress {
        Progress::Sending(step) => doc.text(format!("{}  {}", step.node, sql(&step.statement))),
        Progress::Finished(outcome) | Progress::Checked(outcome) => {
            doc.line(role(outcome), outcome.to_string())
        }
    };
    doc
}

pub fn run(run: &Run) -> Doc {
    let mut doc = Doc::default();
    doc.field("Run", format!("{}: {} on {}", run.id, run.remedy, run.target))
        .field("State", run.state);
    doc.field("By", &run.operator).field("Began", run.began.date_and_time()).heading("Statements");
    for attempt in &run.attempts {
        doc.text(format!("On {}, {}", attempt.step.node, attempt.step.purpose)).code(&attempt.sql);
        match &attempt.outcome {
            Some(outcome) => doc.line(role(outcome), outcome.to_string()),
            None => doc.line(Role::Warning, "no outcome is recorded"),
        };
    }
    doc.section("Notes", run.notes.iter().cloned()).append(left_changed(run));
    doc
}

/// What a run has left changed, and how to take that back.
pub fn left_changed(run: &Run) -> Doc {
    let mut doc = Doc::default();
    let describe =
        |(_, attempt): (usize, &Attempt)| format!("{}: {}", attempt.step.node, attempt.sql);
    doc.marked("Could not be undone", Role::Failure, run.leftovers().map(describe));
    if run.state != RunState::Running && run.standing().next().is_some() {
        doc.heading("To take its changes back, with the same connection and journal flags")
            .code(format!("chtriage act restore {} --allow-actions", run.id));
    }
    doc
}

/// How a run ended. Its last line is about the fault.
pub fn run_end(RunReport { run, aftermath, journal_error }: &RunReport) -> Doc {
    let mut doc = Doc::default();
    doc.heading(format!("Run {} {}.", run.id, run.state)).append(left_changed(run));
    if let Some(error) = journal_error {
        doc.line(
            Role::Warning,
            format!(
                "The journal lacks the end of this run, and will list it as unfinished: {error}"
            ),
        );
    }
    if let Aftermath::Cured(others) = aftermath {
        for other in others {
            doc.line(Role::Warning, format!("Another fault shows on this table: {other}"));
        }
    }
    doc
}

pub fn aftermath(aftermath: &Aftermath) -> (Role, String) {
    match aftermath {
        Aftermath::Cured(_) => (Role::Success, "Cured: the fault is gone.".into()),
        Aftermath::Clearing(summary) => {
            (Role::Warning, format!("Clearing, and not gone yet: {summary}"))
        }
        Aftermath::StillThere(summary) => {
            (Role::Failure, format!("The fault is still there: {summary}"))
        }
        Aftermath::Unseen(why) => {
            (Role::Warning, format!("Whether the fault is gone is not known: {why}"))
        }
        Aftermath::NoFault => (Role::Text, "No fault shows on its target.".into()),
    }
}

pub fn gap(gap: &Gap) -> String {
    let nodes =
        if gap.nodes.is_empty() { String::new() } else { format!(" ({})", list(&gap.nodes)) };
    format!("{}{nodes}: {}", gap.what, gap.cause)
}

pub fn nodes(history: &History) -> impl Iterator<Item = String> {
    history.nodes().map(|node| {
        let version = node
            .pulse()
            .last_known()
            .map(|pulse| format!(", {}", pulse.version))
            .unwrap_or_default();
        let route =
            relay(history, node).map(|entry| format!(", read through {entry}")).unwrap_or_default();
        format!("{}: shard {}, {}{version}{route}", node.id, node.shard, state(node))
    })
}

pub fn state(node: &NodeHistory) -> &'static str {
    match node.error(&Source::Pulse) {
        Some(_) => "down",
        None if node.is_up() => "up",
        None => "connecting",
    }
}

pub fn relay<'a>(history: &'a History, node: &NodeHistory) -> Option<&'a str> {
    match &history.topology.member(&node.id)?.route {
        Route::Through(entry) => Some(entry),
        Route::Direct => None,
    }
}

fn role(outcome: &Outcome) -> Role {
    match outcome {
        Outcome::Done(_) => Role::Success,
        _ if outcome.is_success() => Role::Bullet,
        _ => Role::Failure,
    }
}
