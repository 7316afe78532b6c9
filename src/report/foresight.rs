//! The answers of `preflight`, `wait` and `ok-to-stop`.

use serde_json::{Value, json};

use super::{Doc, Role};
use crate::{
    foresight::{
        Concern, Outlook, outlook,
        preflight::{Checked, Prediction},
        settling::Progress,
    },
    migrations::Account,
    model::{
        NodeId,
        text::{count, list},
    },
};

const SCHEMA: u32 = 1;

fn explain(doc: &mut Doc, concerns: &[Concern]) {
    for concern in concerns {
        doc.line(Role::Bullet, &concern.reason);
        if let Some(advice) = &concern.advice {
            doc.text(format!("  {advice}"));
        }
    }
}

fn pretty(mut report: Value, outlook: Outlook, status: &str) -> String {
    report["schema"] = SCHEMA.into();
    report["status"] = status.into();
    report["exit_code"] = outlook.exit_code().into();
    format!("{report:#}\n")
}

pub(super) fn verdict(outlook: Option<Outlook>) -> &'static str {
    match outlook {
        Some(Outlook::Clear) => "ok",
        Some(Outlook::Risk) => "risk",
        Some(Outlook::Blocked) => "blocked",
        Some(Outlook::Unknown) => "unknown",
        None => "not-judged",
    }
}

pub fn preflight(predictions: &[Prediction], account: &Account, overall: Outlook) -> Doc {
    let mut doc = Doc::default();
    for remark in &account.remarks {
        let place =
            remark.file.as_ref().map_or("ledger".into(), |file| format!("{file}:{}", remark.line));
        doc.text(format!("{place}: {}", verdict(Some(remark.concern.outlook))));
        explain(&mut doc, std::slice::from_ref(&remark.concern));
    }
    for Prediction { file, line, sql, outlook, concerns, cost, .. } in predictions {
        doc.text(format!("{file}:{line}: {}: {sql}", verdict(*outlook)));
        explain(&mut doc, concerns);
        if let Some(cost) = cost {
            doc.line(Role::Bullet, cost);
        }
    }
    doc.section("Notes", account.notes.iter().cloned());
    doc.heading(preflight_summary(predictions, account, overall));
    doc
}

pub(super) fn preflight_summary(
    predictions: &[Prediction],
    account: &Account,
    overall: Outlook,
) -> String {
    let unjudged = predictions.iter().filter(|prediction| prediction.outlook.is_none()).count();
    let meaning = match overall {
        Outlook::Clear => "Nothing stands in the way",
        Outlook::Risk => "There is a risk: read it first",
        Outlook::Blocked => "A statement will hang or be refused",
        Outlook::Unknown => "Cannot tell",
    };
    let skipped = match account.applied_files {
        0 => String::new(),
        files => format!(", {} skipped", count(files, "applied file")),
    };
    let statements = count(predictions.len(), "statement");
    format!(
        "{meaning}. {statements}, {unjudged} not judged{skipped}.{}",
        depth(predictions, account)
    )
}

/// How far a server has checked the statements.
fn depth(predictions: &[Prediction], account: &Account) -> String {
    let with = |checked| predictions.iter().filter(|one| one.checked == Some(checked)).count();
    let (all, parsed, rehearsed) =
        (predictions.len(), with(Checked::Parsed), with(Checked::Rehearsed));
    match &account.rehearsed_on {
        _ if all == 0 => String::new(),
        Some(version) if rehearsed == all => {
            format!(" Each was rehearsed on ClickHouse {version}.")
        }
        Some(version) => format!(
            " {rehearsed} rehearsed on ClickHouse {version}; columns and types were not checked in the other {}.",
            all - rehearsed
        ),
        None if parsed == 0 => {
            " Syntax, columns and types were not checked: add --rehearse.".into()
        }
        None => format!(
            " The server parsed {parsed}; columns and types were not checked: add --rehearse."
        ),
    }
}

pub fn preflight_json(predictions: &[Prediction], account: &Account, overall: Outlook) -> String {
    let statement = |prediction: &Prediction| {
        let mut fields = json!(prediction);
        fields["verdict"] = verdict(prediction.outlook).into();
        fields
    };
    let mut report = json!(account);
    report["statements"] = predictions.iter().map(statement).collect();
    pretty(report, overall, verdict(Some(overall)))
}

fn stop_words(outlook: Outlook) -> (&'static str, &'static str) {
    match outlook {
        Outlook::Clear => ("safe", "it is safe"),
        Outlook::Risk => ("consequences", "no data is lost, but it has consequences"),
        Outlook::Blocked => ("not-safe", "it is not safe"),
        Outlook::Unknown => ("unknown", "cannot tell whether it is safe"),
    }
}

pub fn stopping(nodes: &[NodeId], concerns: &[Concern]) -> Doc {
    let mut doc = Doc::default();
    doc.heading(format!("If you stop {}: {}", list(nodes), stop_words(outlook(concerns)).1));
    explain(&mut doc, concerns);
    doc
}

pub fn stopping_json(nodes: &[NodeId], concerns: &[Concern]) -> String {
    let outlook = outlook(concerns);
    pretty(json!({ "nodes": nodes, "concerns": concerns }), outlook, stop_words(outlook).0)
}

fn wait_words(outlook: Outlook) -> (&'static str, &'static str) {
    match outlook {
        Outlook::Clear => ("settled", "Settled."),
        Outlook::Risk => ("timed-out", "Time ran out, and nothing is known to be stuck."),
        Outlook::Blocked => ("stuck", "Stuck: waiting will not help."),
        Outlook::Unknown => ("unknown", "Time ran out. Cannot tell whether it has settled."),
    }
}

pub fn settling(progress: &Progress, outlook: Outlook) -> Doc {
    let mut doc = Doc::default();
    doc.heading(wait_words(outlook).1);
    explain(&mut doc, &progress.concerns);
    doc.section("Still awaited", progress.pending.iter().map(|(what, _)| what.clone()));
    doc
}

pub fn settling_json(progress: &Progress, outlook: Outlook) -> String {
    let pending: Vec<_> = progress.pending.iter().map(|(what, _)| what).collect();
    pretty(
        json!({ "pending": pending, "concerns": progress.concerns }),
        outlook,
        wait_words(outlook).0,
    )
}
