//! The documents for a plan and its run.

use itertools::Itertools;

use super::{Doc, Role};
use crate::{
    actions::{Aftermath, Kept, Plan, Progress, Recount, RunReport},
    model::{
        Attempt, Finish, Outcome, Remedy, Run, RunState, Tally, text,
        text::{brief, count},
    },
    operations::{point_of_no_return, sql},
    sql::quote,
};

/// The end of a run gives the rows of this many replicas.
const MOST_COUNTED: usize = 8;
const POINT_OF_NO_RETURN: &str = "The point of no return. From here a failure stops the run, and `chtriage act resume` finishes it.";

pub fn plan(plan: &Plan) -> Doc {
    let mut doc = Doc::default();
    doc.text(&plan.remedy.summary).field("Cluster", &plan.cluster);
    for warning in &plan.warnings {
        doc.line(Role::Warning, warning);
    }
    doc.append(remedy(&plan.remedy));
    doc
}

/// What stands in its way comes first. Every danger is listed, since `--force` waives only those that were shown.
pub fn remedy(remedy: &Remedy) -> Doc {
    let mut doc = Doc::default();
    doc.marked("Refused", Role::Failure, remedy.refusals.iter().cloned());
    doc.marked("Danger", Role::Warning, remedy.dangers.iter().map(|danger| danger.text.clone()));
    doc.section("Risks", remedy.shortfalls.iter().chain(&remedy.risks).cloned()).heading("Steps");
    let (script, point) = (remedy.script(), point_of_no_return(&remedy.steps));
    for (index, step) in script.iter().enumerate() {
        if point == Some(index) {
            doc.line(Role::Warning, POINT_OF_NO_RETURN);
        }
        doc.text(format!("{}. On {}, {}", index + 1, step.node, step.purpose))
            .code(sql(&step.statement));
    }
    if remedy.finish == Finish::CompareParts {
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
        Progress::Sending(step) => {
            doc.text(format!("{}  {}", step.node, brief(&sql(&step.statement), 400)))
        }
        Progress::Committed => doc.line(Role::Warning, POINT_OF_NO_RETURN),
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
    doc.marked("Left undone", Role::Warning, run.shortfalls.iter().cloned());
    if run.is_stranded() {
        doc.heading(format!(
            "It has {} to go. To finish it, with the same connection and journal flags",
            count(run.remaining().len(), "step")
        ))
        .code(format!("chtriage act resume {} --allow-actions", run.id));
    } else if run.state != RunState::Running && run.standing().next().is_some() {
        doc.heading("To take its changes back, with the same connection and journal flags")
            .code(format!("chtriage act restore {} --allow-actions", run.id));
    }
    doc
}

/// How a run ended. Its last line is about the fault.
pub fn run_end(RunReport { run, aftermath, recount, journal_error }: &RunReport) -> Doc {
    let mut doc = Doc::default();
    doc.heading(format!("Run {} {}.", run.id, run.state))
        .append(rows(run, recount))
        .append(left_changed(run));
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

fn rows(run: &Run, Recount { tallies, copies, harm, .. }: &Recount) -> Doc {
    let mut doc = Doc::default();
    let number = |rows: Option<u64>| rows.map_or("not counted".into(), |rows| rows.to_string());
    let changed_first = tallies.iter().sorted_by_key(|(tally, now)| tally.rows == *now);
    let line = |(tally, now): &(Tally, Option<u64>)| {
        format!(
            "{} on {}: {} before, {} after",
            tally.table,
            tally.node,
            number(tally.rows),
            number(*now)
        )
    };
    doc.section("Rows", changed_first.take(MOST_COUNTED).map(line));
    if tallies.len() > MOST_COUNTED {
        doc.text(text::more(tallies.len() - MOST_COUNTED, "replica"));
    }
    // The verdict has the first.
    doc.marked("Also", Role::Failure, harm.iter().skip(1).cloned());
    for Kept { node, copy, rows, way_back } in copies {
        doc.heading(format!("The safety copy on {node} has {}", count(*rows, "row")))
            .code(format!("SELECT * FROM {}", quote::table(&copy.table())));
        if let Some(statement) = way_back {
            doc.text(
                "Sent there, this brings them back on every replica, and removes what was inserted since:",
            )
            .code(statement);
        }
    }
    if let Some(kept) = copies.first()
        && !run.is_stranded()
    {
        doc.heading("Once the table is right")
            .code(format!("chtriage act drop-safety-copy {} --allow-actions", kept.copy.run()));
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
        Aftermath::Harmed(harm) => (Role::Failure, format!("Not cured: {harm}")),
        Aftermath::Unproved(what) => {
            (Role::Warning, format!("The fault is gone, but this was not checked: {what}"))
        }
        Aftermath::NoFault => (Role::Text, "No fault shows on its target.".into()),
    }
}

fn role(outcome: &Outcome) -> Role {
    match outcome {
        Outcome::Done(_) => Role::Success,
        _ if outcome.is_success() => Role::Bullet,
        _ => Role::Failure,
    }
}
