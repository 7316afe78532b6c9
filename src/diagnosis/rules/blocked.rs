//! Statements that wait for another, or for nothing that can be seen.

use std::borrow::Cow;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, MOST_SHOWN},
        facts::{Detail, Harm},
        finding::Finding,
        inquiry::Inquiry,
        trace::{Verdict, WaitReport, has_nothing_under_way, statement_hop},
    },
    history::NodeHistory,
    model::{Process, QueryKind},
    sources::processes,
    sql::quote,
};

pub struct Blocked;

impl Wording for Blocked {
    fn summary(&self, finding: &Finding) -> String {
        match finding.holders().first() {
            Some((_, holder)) => finding.because(format!(
                "a query of user {} holds the table ({})",
                holder.user, holder.query_id
            )),
            None => finding.because(finding.detail()),
        }
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["It goes on once all that holds the table has ended. Let those finish, or end them: chtriage act kill-query QUERY_ID".into()]
    }
}

/// The symptom alone: it waits, nothing moves, and no trace has led anywhere.
pub struct Stuck;

impl Rule for Stuck {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for WaitReport { node, process, .. } in inquiry
            .waits
            .iter()
            .filter(|wait| wait.findings.is_empty() && wait.verdict != Verdict::Unknown)
        {
            let Some(node) = inquiry.history.node(node) else { continue };
            let Some(process) =
                node.processes().fresh_rows().iter().find(|own| own.query_id == process.query_id)
            else {
                continue;
            };
            if is_stuck(inquiry, docket, node, process) {
                let cause = Cause::on_node(
                    Kind::StatementStuck,
                    node,
                    "no queue, mutation or other statement shows why",
                );
                let cause = Cause { table: process.query.table.as_ref(), ..cause }
                    .about(&*process.query_id);
                let path = || vec![statement_hop(node, process)];
                docket.file_victim(
                    &cause,
                    Harm::Statement(Cow::Borrowed(process)),
                    node,
                    Some(process.age()),
                    path,
                );
            }
        }
    }
}

impl Wording for Stuck {
    fn summary(&self, finding: &Finding) -> String {
        format!("{}, and the cause is not known", finding.worst_effect())
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let (Some((node, _)), Some(stuck)) = (finding.sites().next(), finding.statement()) else {
            return Vec::new();
        };
        let older = node
            .processes()
            .fresh_rows()
            .iter()
            .filter(|other| other.elapsed > stuck.elapsed)
            .take(MOST_SHOWN);
        older
            .map(|other| {
                format!(
                    "older, and may reach its table through a view: {}",
                    Detail::Holder(other.clone().into()).text(&node.id)
                )
            })
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "See where its threads wait: SELECT * FROM system.stack_trace WHERE query_id = {}",
            quote::literal(&finding.facts.subject)
        )]
    }
}

fn is_stuck<'a>(
    inquiry: &Inquiry<'a>,
    docket: &Docket<'a>,
    node: &'a NodeHistory,
    process: &Process,
) -> bool {
    let (history, query) = (inquiry.history, &process.query);
    if process.ours
        || matches!(query.kind, QueryKind::Select | QueryKind::Insert)
        || process.age() < inquiry.grace()
    {
        return false;
    }
    // Its table's work is judged on its own, as are the hosts of an ON CLUSTER statement, and a backup.
    let replicas = query.table.iter().flat_map(|table| history.tables_named(table));
    let has_work = replicas
        .filter(|replica| replica.node.is_up())
        .any(|replica| !has_nothing_under_way(replica));
    let has_worker = || {
        inquiry.waits.iter().any(|other| other.process.query.task.is_some())
            || docket.cases().iter().any(|case| case.kind == Kind::DdlQueueBlocked)
    };
    let is_backing_up = node.backups().fresh_rows().iter().any(|backup| backup.is_running)
        && query.kind == QueryKind::Other;
    if has_work || is_backing_up || (query.on_cluster && has_worker()) {
        return false;
    }
    // A DROP most likely waits for an older reader, by way of a view, or for a refresh that it has cancelled.
    let has_older_reader = node.processes().fresh_rows().iter().any(|other| {
        other.elapsed > process.elapsed
            && (other.query.kind == QueryKind::Select || other.cancelled)
    });
    (query.kind == QueryKind::Drop && has_older_reader)
        || inquiry.is_stalled(node, process.age(), node.trend(processes::progress(process)))
}
