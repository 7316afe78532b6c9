//! A migration that its runner began and never finished. The runner then refuses to go on.

use std::{collections::HashSet, time::Duration};

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        facts::Detail,
        failures,
        finding::Finding,
        inquiry::Inquiry,
    },
    history::{NodeHistory, Replica},
    model::{
        Ledger, Process, QueryKind, ServerTime,
        text::{brief, list},
    },
    sources::{Source, failed_queries::FailedQuery, failures_around::REACH},
};

const MOST_LEDGERS: usize = 20;
/// A runner is between two statements for less than this.
const PAUSE: Duration = Duration::from_secs(5);

pub struct Dirty;

impl Rule for Dirty {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for own in ledgers(inquiry) {
            let (node, source) = (own.node, Source::Ledger(own.name().clone()));
            if is_migrating(inquiry, own) || !inquiry.need(node, source.clone()) {
                continue;
            }
            let Some(ledger) = node.ledger(own.name().clone()).fresh() else { continue };
            let dirty = list(ledger.dirty().map(|record| record.name()));
            if dirty.is_empty() {
                continue;
            }
            let failed = failed_statement(inquiry, own, ledger);
            let is_young = ledger.written.is_set()
                && inquiry.age_when_read(node, &source, ledger.written) < PAUSE;
            if is_young && failed.is_none() {
                inquiry.watch_longer();
                continue;
            }
            let detail = format!("{} has left migration {dirty} dirty", ledger.runner);
            let cause =
                Cause::of_table(Kind::MigrationDirty, own, detail).aged(node.age(ledger.written));
            docket.file(&cause);
            if let Some(failed) = failed {
                let what = format!("its statement ({})", brief(&failed.query.text, 300));
                docket.file(&Cause { detail: Detail::error(&what, &failed.error), ..cause });
            }
        }
    }
}

/// The tables that have a ledger's usual name. One replica speaks for its peers.
fn ledgers<'a>(inquiry: &Inquiry<'a>) -> Vec<Replica<'a>> {
    let (mut all, mut paths) = (Vec::new(), HashSet::new());
    for node in inquiry.history.nodes().filter(|node| node.is_up()) {
        for own in node.tables_at(&node.outline().ledgers).take(MOST_LEDGERS) {
            let path = own.table.registration.as_ref().map(|registration| &registration.path);
            if path.is_none() || paths.insert(path) {
                all.push(own);
            }
        }
    }
    all
}

/// A backfill is a step of a migration too, but a service's own inserts never end.
fn is_migrating(inquiry: &Inquiry<'_>, ledger: Replica<'_>) -> bool {
    let is_step = |process: &Process| {
        let is_backfill = process.query.text.to_uppercase().contains("SELECT");
        let is_change = match process.query.kind {
            QueryKind::Select => false,
            QueryKind::Insert => is_backfill,
            _ => true,
        };
        is_change
            && process
                .query
                .table
                .as_ref()
                .is_some_and(|table| table.database == ledger.name().database)
    };
    inquiry.history.nodes().flat_map(|node| node.processes().fresh_rows()).any(is_step)
}

/// The first DDL that failed on the ledger's node once it was marked.
fn failed_statement<'a>(
    inquiry: &Inquiry<'a>,
    own: Replica<'a>,
    ledger: &Ledger,
) -> Option<&'a FailedQuery> {
    let node = own.node;
    let mut all: Vec<_> = node.failed_queries().fresh_rows().iter().collect();
    if node.age(ledger.written) > 3 * REACH {
        all.extend(failures::around(
            inquiry,
            node,
            ServerTime(ledger.written.0 + REACH.as_secs() as u32),
        ));
    }
    all.retain(|failed| {
        !matches!(failed.query.kind, QueryKind::Select | QueryKind::Insert)
            && failed.error.last >= ledger.written
            && failed.query.table.as_ref().is_none_or(|table| table.database == own.name().database)
    });
    all.into_iter().min_by_key(|failed| failed.error.last)
}

impl Wording for Dirty {
    fn summary(&self, finding: &Finding) -> String {
        format!("{}, and runs no further one", finding.detail())
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let ledger = |(node, _): (&NodeHistory, _)| {
            Some(node.ledger(finding.table.clone()?).fresh()?.runner)
        };
        let mut advice = Vec::from_iter(finding.failure().map(|_| finding.next_step()));
        advice.extend(finding.sites().find_map(ledger).map(|runner| runner.way_out().into()));
        advice
    }
}
