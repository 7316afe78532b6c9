//! Background work that keeps failing, on any engine.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Case, Cause, Docket},
        error_codes,
        facts::Detail,
        finding::Finding,
        inquiry::{Inquiry, RATE_WINDOW},
        locks::stop_on,
    },
    history::NodeHistory,
    model::{Failure, Lock, ServerError, Severity, text::brief},
    sources::{errors, errors::CountedError},
    sql::quote,
};

const A_DAY: Duration = Duration::from_secs(86_400);

/// Merges and moves, by `part_log`. A replicated table's queue tells of its merges first.
pub struct PartWorkFailing;

impl Rule for PartWorkFailing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for failure in node.part_failures().fresh_rows() {
                let Some(replica) = node.replica(&failure.table) else { continue };
                let kind = if failure.what.starts_with("move") {
                    Kind::MoveFailing
                } else {
                    Kind::MergeFailing
                };
                // Behind a STOP nothing is tried, so the error on record is not what holds it up now.
                let is_told = kind == Kind::MergeFailing
                    && (replica.table.engine.is_replicated()
                        || stop_on(replica, Lock::Merges).is_some());
                if is_told {
                    continue;
                }
                let root = docket.cause_of(&failure.error, node, Some(&failure.table));
                match root.filter(|case| case.kind != kind).map(|case| case.cause.clone()) {
                    Some(root) => {
                        let text = Detail::from(failure).text(&node.id);
                        docket.file_backlog(
                            &root,
                            "merges and moves fail",
                            node,
                            &failure.table,
                            text,
                        );
                    }
                    None => {
                        let age = node.age(failure.error.first);
                        docket.file(&Cause::of_table(kind, replica, failure).aged(age));
                    }
                }
            }
        }
    }
}

impl Wording for PartWorkFailing {
    fn summary(&self, finding: &Finding) -> String {
        finding.failure_summary()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![format!(
            "{} Until then every retry fails. If the error names a part's file, that copy is damaged: see check-part.",
            finding.next_step()
        )]
    }
}

/// For a source in which every row is a fault of the table that it names.
pub(super) fn file_each<'a>(
    kind: Kind,
    inquiry: &Inquiry<'a>,
    docket: &mut Docket<'a>,
    failures: fn(&NodeHistory) -> &[Failure],
) {
    for node in inquiry.history.nodes() {
        for failure in failures(node) {
            docket.file(&Cause::of_name(kind, node, &failure.table, failure));
        }
    }
}

pub struct RefreshFailing;

impl Rule for RefreshFailing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        file_each(Kind::ViewRefreshFailing, inquiry, docket, |node| {
            node.view_refreshes().fresh_rows()
        });
    }
}

impl Wording for RefreshFailing {
    fn summary(&self, finding: &Finding) -> String {
        finding.failure_summary()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let view = finding.table.as_ref().map(quote::table).unwrap_or_default();
        vec![format!(
            "{} The view keeps its old rows meanwhile. To try again at once: SYSTEM REFRESH VIEW {view}",
            finding.next_step()
        )]
    }
}

pub struct LoadFailed;

impl Rule for LoadFailed {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        file_each(Kind::TableLoadFailed, inquiry, docket, |node| node.failed_loads().fresh_rows());
    }
}

impl Wording for LoadFailed {
    fn summary(&self, finding: &Finding) -> String {
        format!(
            "the table could not be loaded: {}",
            finding.failure().map(|(_, error)| error_codes::meaning(error)).unwrap_or_default()
        )
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let ways_out = finding
            .failure()
            .and_then(|(_, error)| super::broken_parts::ways_past_the_limit(error));
        vec![
            ways_out.unwrap_or_else(|| format!("{} Then restart the server.", finding.next_step())),
            "Until then it hides the other tables of its database, and every statement on it fails with code 722.".into(),
        ]
    }
}

pub struct BackupFailed;

impl Rule for BackupFailed {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for backup in node.backups().fresh_rows() {
                if backup.status == "BACKUP_FAILED" && node.age(backup.error.last) < A_DAY {
                    docket.file(&Cause::on_node(
                        Kind::BackupFailed,
                        node,
                        Detail::error("a BACKUP", &backup.error),
                    ));
                }
            }
        }
    }
}

impl Wording for BackupFailed {
    fn severity(&self, finding: &Finding) -> Severity {
        // One failure may be a mistyped command.
        if finding.failure().is_some_and(|(_, error)| error.count > 1) {
            Severity::Warning
        } else {
            Severity::Info
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        format!(
            "the latest backup failed: {}",
            finding.failure().map(|(_, error)| error_codes::meaning(error)).unwrap_or_default()
        )
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![finding.next_step()]
    }
}

/// Any other error that keeps coming from no query. No system table ties it to a table.
pub struct Unexplained;

const OFTEN: u64 = 4;
const STILL_FAILING: Duration = Duration::from_secs(20);

impl Rule for Unexplained {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for row in node.errors().fresh_rows() {
                let is_suspect = row.is_background
                    && row.may_be_background()
                    && row.error.count >= OFTEN
                    && node.age(row.error.last) <= STILL_FAILING;
                if !is_suspect
                    || docket.cause_of(&row.error, node, None).is_some_and(Case::is_alarm)
                {
                    continue;
                }
                if is_recurring(node, row) {
                    let detail = Detail::error("work outside any query", &row.error);
                    docket.file(
                        &Cause::on_node(Kind::BackgroundFailing, node, detail)
                            .about(row.name.as_str()),
                    );
                } else if is_the_servers(node, &row.error)
                    && node
                        .trend(errors::occurrences(row))
                        .is_some_and(|trend| trend.watched() < STILL_FAILING)
                {
                    inquiry.watch_longer();
                }
            }
        }
    }
}

/// A request that fails before its query begins, as for a bad setting in its URL, has no query id
/// either. It cannot name a table, and meets no disk and no other server.
fn is_the_servers(node: &NodeHistory, error: &ServerError) -> bool {
    error_codes::is_of_the_surroundings(error)
        || error.message.to_lowercase().contains("while executing")
        || node.user_tables().any(|own| error_codes::names(error, own.name()))
}

impl Wording for Unexplained {
    fn severity(&self, finding: &Finding) -> Severity {
        let is_fault = |(node, detail): (&NodeHistory, &Detail)| matches!(detail, Detail::Error(_, error) if is_the_servers(node, error));
        if finding.sites().any(is_fault) { Severity::Warning } else { Severity::Info }
    }

    fn summary(&self, finding: &Finding) -> String {
        match finding.failure() {
            Some((_, error)) if finding.is_alarm() => {
                format!("background work keeps failing: {}", error_codes::meaning(error))
            }
            failure => format!(
                "a client's request, or else background work, keeps failing: {}",
                brief(failure.map_or("", |(_, error)| &error.message), 100)
            ),
        }
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let look = "The server's log names the client, table or task beside this error.";
        vec![if finding.is_alarm() {
            format!("{} {look}", finding.next_step())
        } else {
            look.into()
        }]
    }
}

/// Whether it has come often, and has gone on coming while it was watched.
pub fn is_recurring(node: &NodeHistory, row: &CountedError) -> bool {
    let Some(trend) = node.trend(errors::occurrences(row)) else { return false };
    let rise = trend
        .values(RATE_WINDOW, 2)
        .first()
        .map_or(0, |&earlier| trend.latest().saturating_sub(earlier));
    let needed = if trend.watched() < STILL_FAILING { 2 } else { OFTEN };
    !row.is_ours
        && row.error.count >= OFTEN
        && rise >= needed
        && node.age(row.error.last) <= STILL_FAILING
}
