//! Which tables a run keeps as they are before it changes anything.

use std::collections::BTreeSet;

use super::Verdict;
use crate::{
    actions::tally::changed_by,
    history::{History, Replica},
    model::{CopyName, Danger, Engine, Finish, Remedy, Statement, Step},
    repairs::{CopyWhen, Terms, safety_copy},
};

/// The steps of the copies that the plan calls for and lacks. One that cannot be made is a danger.
pub fn arrange(
    history: &History,
    remedy: &Remedy,
    terms: &Terms<'_>,
    verdict: &mut Verdict,
) -> Vec<Step> {
    let mut stakes: BTreeSet<_> =
        verdict.dangers.iter().flat_map(|danger| danger.stakes.clone()).collect();
    // A run that is resumed has made those.
    if !matches!(remedy.finish, Finish::CarryOn(_)) {
        stakes.extend(verdict.stakes.iter().cloned());
    }
    match terms.copies {
        CopyWhen::Never => return Vec::new(),
        CopyWhen::Auto => {}
        CopyWhen::Always => {
            stakes.extend(
                changed_by(history, remedy)
                    .into_iter()
                    .map(|replica| (replica.id().clone(), replica.name().clone())),
            );
        }
    }

    let mut steps = Vec::new();
    for (id, table) in stakes {
        let copies_it = |step: &Step| {
            step.node == id
                && matches!(&step.statement, Statement::FillCopy(own, ..) if *own == table)
        };
        let Some(replica) = history.node(&id).and_then(|node| node.replica(&table)) else {
            continue;
        };
        if remedy.steps.iter().any(copies_it) || is_rowless(replica) {
            continue;
        }
        verdict.wanted.extend(safety_copy::reads(replica, &terms.run));
        match safety_copy::steps(replica, &CopyName::new(&terms.run, &table, "")) {
            Ok(copy) => steps.extend(copy),
            Err(why) => {
                let text = format!("No safety copy of {table} can be made on {id}");
                verdict.dangers.push(Danger::new(format!("{text}: {why}.")).keyed(text));
            }
        }
    }
    steps
}

fn is_rowless(replica: Replica<'_>) -> bool {
    replica.table.engine == Engine::Distributed
        || ["View", "MaterializedView", "Dictionary", "Null"].contains(&&*replica.table.family)
}
