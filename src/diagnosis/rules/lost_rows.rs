//! Parts that a replicated table has given up for lost, and replaced with empty ones.

use std::{collections::HashSet, time::Duration};

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
    },
    model::{Attempt, Outcome, Severity, Statement, text::count},
    sources::Source,
};

/// Keeper's count never falls, so an older loss is only noted.
const NEWS_FOR: Duration = Duration::from_secs(7 * 86_400);
/// An age is in whole seconds, and as of the node's last pulse.
const SLACK: Duration = Duration::from_secs(5);
const MOST_DATED: usize = 50;

pub struct RowsLost;

impl Rule for RowsLost {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let mut told = HashSet::new();
        for node in inquiry.history.nodes() {
            for state in node.keeper().fresh_rows().iter().filter(|state| state.lost_parts > 0) {
                let Some(replica) = node.replica(&state.table) else { continue };
                let Some(registration) = &replica.table.registration else { continue };
                let must_wait = !told.insert(&registration.path)
                    || (told.len() <= MOST_DATED
                        && !inquiry.need(node, Source::LastLoss(state.table.clone())));
                if must_wait {
                    continue;
                }
                let latest =
                    node.last_loss(state.table.clone()).last_known().filter(|at| at.is_set());
                let mut detail =
                    format!("lost_part_count is {} for {}", state.lost_parts, registration.path);
                if let Some(at) = latest {
                    detail += &format!(", and last rose at {}", at.date_and_time());
                }
                let set = inquiry.history.replica_set(replica);
                // A further loss is a new finding, which an `--ignore` of this one does not hide.
                let subject = format!("{}\0{}", state.lost_parts, registration.path);
                docket.file(&Cause {
                    sits_on: set.into_iter().map(|peer| peer.id()).collect(),
                    age: latest.map(|&at| node.age(at)),
                    ..Cause::of_table(Kind::RowsLost, replica, detail).about(subject)
                });
            }
        }
    }
}

impl Wording for RowsLost {
    fn severity(&self, finding: &Finding) -> Severity {
        if finding.age.is_some_and(|age| age > NEWS_FOR) || is_made_good(finding) {
            Severity::Info
        } else {
            Severity::Warning
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        let parts = lost_parts(finding);
        if is_made_good(finding) {
            return format!(
                "the server had lost {}, and a repair has brought rows back since",
                count(parts, "part")
            );
        }
        format!(
            "rows are lost: the server found {} on no replica, and went on without",
            count(parts, "part")
        )
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![
            "The server's log names each part, beside the words \"is lost forever\". Look for it in system.detached_parts on every replica, \
             and drop no detached part until then. Otherwise restore the rows from a backup or their source.".into(),
            format!("The count never falls, so this is a warning for a week. To accept the loss: --ignore {}", finding.id),
        ]
    }
}

fn lost_parts(finding: &Finding) -> usize {
    finding.subject().split('\0').next().and_then(|own| own.parse().ok()).unwrap_or(1)
}

/// Only the journal can tell.
fn is_made_good(finding: &Finding) -> bool {
    let (history, mut attached) = (finding.history(), 0);
    for run in history.runs.iter() {
        for Attempt { step, outcome, .. } in &run.attempts {
            let is_here =
                history.target_of(step).is_some_and(|own| finding.covers(own.id(), own.name()));
            let is_later =
                finding.age.is_none_or(|age| history.now.since(run.began) <= age + SLACK);
            match (&step.statement, outcome) {
                (Statement::AttachPart(..), Some(Outcome::Done(_))) if is_here => attached += 1,
                (Statement::ReturnRows(..), Some(Outcome::Done(_))) if is_here && is_later => {
                    return true;
                }
                _ => {}
            }
        }
    }
    attached >= lost_parts(finding)
}
