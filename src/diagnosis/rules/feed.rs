//! A feed that has work or errors, and delivers nothing.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        facts::Detail,
        finding::Finding,
        inquiry::Inquiry,
    },
    history::{NodeHistory, Replica},
    model::{
        Feed, FeedKind, QueryKind, Table, TableName,
        text::{count, span},
    },
    sources::{Source, failed_queries::FailedQuery},
    sql::parse_table_name,
};

/// Two logs are flushed up to this far apart.
const LOG_LAG: Duration = Duration::from_secs(10);

pub struct Stalled;

impl Rule for Stalled {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for &node in &inquiry.inventory.nodes {
            for feed in node.linked_tables() {
                if let Some(why) = broken_link(inquiry, feed) {
                    docket.file(&Cause::of_table(Kind::FeedStalled, feed, why));
                }
            }
        }
        for node in inquiry.history.nodes() {
            for feed in node.feeds().fresh_rows() {
                let is_told =
                    [Kind::ViewRefreshFailing, Kind::FeedStalled].into_iter().any(|kind| {
                        docket
                            .on_table(kind, &feed.table)
                            .is_some_and(|case| case.sits_on(&node.id))
                    });
                let Some(why) = why_stalled(inquiry, node, feed).filter(|_| !is_told) else {
                    continue;
                };
                let error = feed.error.as_ref().filter(|_| feed.is_failing);
                let root = error.and_then(|error| {
                    docket.cause_of(error, node, None).filter(|case| case.kind.explains(error))
                });
                match root.map(|case| case.cause.clone()) {
                    Some(root) => {
                        let text = format!("{}: {}", feed.table, why.text(&node.id));
                        docket.file_backlog(&root, "rows do not arrive", node, &feed.table, text);
                    }
                    None => drop(docket.file(&Cause::of_name(
                        Kind::FeedStalled,
                        node,
                        &feed.table,
                        why,
                    ))),
                }
            }
        }
    }
}

/// The server raises no error for any of these. What other nodes have is told of as missing here.
fn broken_link(inquiry: &Inquiry<'_>, feed: Replica<'_>) -> Option<String> {
    let (node, links) = (feed.node, feed.table.links.as_ref()?);
    let is_gone = |name: &&TableName| {
        inquiry.inventory.is_gone(node, name) && !inquiry.is_being_defined(name)
    };
    if let Some(target) = links.writes.as_ref().filter(is_gone) {
        return Some(format!("its target {target} is dropped, detached or renamed on {}", node.id));
    }
    let source = feed.table.trigger()?;
    if is_gone(&source) {
        Some(format!("its source {source} is dropped, detached or renamed on {}", node.id))
    } else if links.is_unhooked && node.replica(source).is_some() {
        Some(format!("{source} on {} does not list it in dependencies_table", node.id))
    } else {
        None
    }
}

fn why_stalled(inquiry: &Inquiry<'_>, node: &NodeHistory, feed: &Feed) -> Option<Detail> {
    let is_pulled = matches!(feed.kind, FeedKind::Kafka | FeedKind::S3Queue);
    let reads_it = |view: &Table| view.trigger() == Some(&feed.table);
    if is_pulled && node.tables().complete().is_ok_and(|all| !all.iter().any(reads_it)) {
        // One that never had a view is not in use yet.
        let was_in_use = feed.delivered.is_set() || feed.error.is_some();
        let why = format!("no materialized view reads it on {} any more", node.id);
        return if was_in_use { Some(why.into()) } else { None };
    }
    if let Some(error) = feed.error.as_ref().filter(|_| feed.is_failing) {
        let what = match feed.kind {
            FeedKind::Kafka => "consuming",
            FeedKind::S3Queue => "loading a file",
            FeedKind::Buffer => "its flush",
            FeedKind::RefreshableView => "its refresh",
            FeedKind::AsyncInserts | FeedKind::MaterializedView
                if is_heard_of(inquiry, node, feed) =>
            {
                return None;
            }
            FeedKind::MaterializedView => "its query",
            FeedKind::AsyncInserts => "an asynchronous insert",
        };
        return Some(Detail::error(what, error));
    }
    let waited = inquiry.age_when_read(node, &Source::Feeds, feed.waiting_since);
    let patience =
        if feed.remark == "MissingDependencies" { inquiry.grace() } else { inquiry.stuck_after };
    if waited < patience.max(Duration::from_secs(2)) {
        return None;
    }
    Some(format!("it has been waiting on {} for {}", node.id, span(waited)).into())
}

/// A client that gets the error has a refusal like any other, and a feed that gets it tries again.
fn is_heard_of(inquiry: &Inquiry<'_>, node: &NodeHistory, feed: &Feed) -> bool {
    let (Some(error), Some(own)) = (&feed.error, node.replica(&feed.table)) else { return true };
    let is_its_insert = |failed: &FailedQuery| {
        let is_on_it = match feed.kind {
            FeedKind::MaterializedView => {
                failed.views.iter().any(|view| parse_table_name(view).as_ref() == Some(&feed.table))
            }
            _ => failed.query.table.as_ref() == Some(&feed.table),
        };
        failed.query.kind == QueryKind::Insert && is_on_it
    };
    let is_its_feed = |other: &Feed| {
        let is_upstream =
            !matches!(other.kind, FeedKind::MaterializedView | FeedKind::RefreshableView);
        let has_same_error = other.error.as_ref().is_some_and(|its| its.code == error.code);
        own.table.trigger().is_some()
            && is_upstream
            && (has_same_error || own.table.trigger() == Some(&other.table))
    };
    node.failed_queries().fresh_rows().iter().any(is_its_insert)
        || node.feeds().fresh_rows().iter().any(is_its_feed)
        || inquiry.age_when_read(node, &Source::FailedQueries, error.first) < LOG_LAG
}

impl Wording for Stalled {
    fn summary(&self, finding: &Finding) -> String {
        let why =
            if finding.failure().is_some() { finding.failure_summary() } else { finding.detail() };
        format!("rows do not arrive: {why}")
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let mut lines = finding.details();
        for (node, feed) in feeds(finding) {
            let mut line = format!("{} on {}", feed.kind, node.id);
            if feed.delivered.is_set() {
                line += &format!("; last delivery at {}", feed.delivered.date_and_time());
            }
            if let Some(backlog) = feed.backlog {
                line += &format!("; {} not delivered", count(backlog, feed.kind.unit()));
            }
            if !feed.remark.is_empty() {
                line += &format!("; {}", feed.remark);
            }
            lines.push(line);
        }
        lines
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let Some((_, feed)) = feeds(finding).next().filter(|_| finding.failure().is_some()) else {
            return vec![without_an_error(finding).into()];
        };
        let consequence = match feed.kind {
            FeedKind::Kafka if feed.error.as_ref().is_some_and(|error| error.code == 0) => {
                return vec!["Check the brokers, the topic and the credentials. The messages wait in Kafka for as long as the topic keeps them.".into()];
            }
            FeedKind::Kafka => {
                "It reads the same messages again and again, and none behind them. A table that is created with kafka_skip_broken_messages drops those that it cannot parse."
            }
            FeedKind::S3Queue => {
                "After its last retry the server never loads a file again, so upload it under a new name. A failed file counts for a day."
            }
            FeedKind::Buffer => {
                "Its rows are only in memory, so do not restart the server or detach the table until they are flushed."
            }
            FeedKind::RefreshableView => "The view keeps its old rows meanwhile.",
            FeedKind::MaterializedView => {
                "No client was told, as with materialized_views_ignore_errors = 1. The rows are in the view's source, and not in its target."
            }
            FeedKind::AsyncInserts => {
                "No client was told, as with wait_for_async_insert = 0, and the rows are gone. system.asynchronous_insert_log has each insert's query_id."
            }
        };
        vec![finding.next_step(), consequence.into()]
    }
}

fn without_an_error(finding: &Finding) -> &'static str {
    let is_waiting = |feed: &Feed| {
        feed.waiting_since.is_set() && finding.detail().starts_with("it has been waiting")
    };
    match feeds(finding).find(|(_, feed)| is_waiting(feed)).map(|(_, feed)| feed.kind) {
        Some(FeedKind::RefreshableView) => {
            "Look at the views that it DEPENDS ON: each has to exist, and to refresh."
        }
        Some(_) => {
            "Look for an insert of its views that hangs, and for a background pool with no free thread."
        }
        None => {
            "Attach or create what is gone, or create the view again. Rows that it has missed meanwhile have to be inserted by hand. If it is no longer needed, drop it."
        }
    }
}

fn feeds(finding: &Finding) -> impl Iterator<Item = (&NodeHistory, &Feed)> {
    let nodes = finding.nodes.iter().filter_map(|id| finding.history().node(id));
    nodes
        .flat_map(|node| node.feeds().fresh_rows().iter().map(move |feed| (node, feed)))
        .filter(|(_, feed)| Some(&feed.table) == finding.table.as_ref())
}
