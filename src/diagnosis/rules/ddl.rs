//! DDL that does not reach every host.

use std::time::Duration;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        error_codes,
        facts::{Detail, Victim},
        finding::Finding,
        hosts,
        inquiry::{Inquiry, RATE_WINDOW},
        kind::Activity,
        trace::{WaitReport, awaited_mutation},
    },
    history::{History, NodeHistory, Replica},
    model::{
        DdlHead, Query, QueryKind, ServerError,
        text::{brief, count, spelt},
    },
    sources::{database_replicas, ddl_failures},
    sql::HIDDEN,
};

/// An `ON CLUSTER` task that holds its host's only DDL thread, for no cause that a table shows.
pub struct QueueBlocked;

impl Wording for QueueBlocked {
    fn summary(&self, finding: &Finding) -> String {
        format!("ON CLUSTER statements wait behind {}: {}", finding.facts.subject, finding.detail())
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let in_a_line = |victim: &Victim| {
            victim.path.iter().map(|hop| &*hop.text).collect::<Vec<_>>().join(" → ")
        };
        finding.victims().iter().map(in_a_line).collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let history = finding.history();
        let heads = history.nodes().flat_map(|reader| reader.ddl_queue().fresh_rows());
        let mut advice = Vec::new();
        for head in heads.filter(|head| *head.task == *finding.facts.subject) {
            for worker in hosts::workers(history, head) {
                let line = way_out(worker, head);
                if finding.nodes.contains(&worker.id) && !advice.contains(&line) {
                    advice.push(line);
                }
            }
        }
        advice.push("A host runs its ON CLUSTER tasks one at a time. Until then, send urgent statements to each node without ON CLUSTER.".into());
        advice
    }
}

fn way_out(worker: &NodeHistory, head: &DdlHead) -> String {
    if !worker.is_up() {
        return "Bring the host back.".into();
    }
    if hosts::is_stranger(worker, head) {
        return "In remote_servers, list the host by a name that resolves to its own address there, and by its own tcp_port. \
            Then send the statements that it has skipped again.".into();
    }
    match awaited_mutation(worker, head) {
        Some((replica, mutation)) if mutation.command.contains("MATERIALIZE TTL") => format!(
            "Wait, or end it, and the new TTL stays for new parts: chtriage act kill-mutation {}/{}. Next time send MODIFY TTL with materialize_ttl_after_modify = 0.",
            replica.name(),
            mutation.id
        ),
        Some(_) => "Wait for the mutation. With alter_sync = 0 and mutations_sync = 0, an ALTER does not hold the queue.".into(),
        None if head.started => "End the first task's query on that host.".into(),
        None => "The host is up, so its log says why its DDLWorker takes no task. It needs distributed_ddl in its config, with the same path as its peers.".into(),
    }
}

/// A replica of a `Replicated` database that does not get past an entry of the database's log.
pub struct DatabaseQueueStuck;

/// Longer than any entry takes that only changes metadata.
const STANDING: Duration = Duration::from_secs(3);

impl Rule for DatabaseQueueStuck {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            for replica in node.database_replicas().fresh_rows() {
                let Some(trend) = node.trend(database_replicas::position(replica)) else {
                    continue;
                };
                // An entry that waits on a table is told of with that table's fault.
                let is_told = |wait: &WaitReport| {
                    wait.node == node.id
                        && !wait.findings.is_empty()
                        && wait.process.query.task.is_some()
                };
                let is_running = node
                    .processes()
                    .fresh_rows()
                    .iter()
                    .any(|process| process.query.task.is_some());
                let patience = if is_running { inquiry.stuck_after } else { STANDING };
                if !replica.read_only
                    && trend.quiet() >= patience
                    && !inquiry.waits.iter().any(is_told)
                    && docket
                        .blocker(Activity::Writes, node, None)
                        .is_none_or(|cause| !cause.kind.blocks(Activity::DatabaseDdl))
                {
                    let detail = format!(
                        "{} has not run the last {} of database {} {}",
                        node.id,
                        count(replica.behind, "entry"),
                        spelt(&replica.database),
                        replica.exception
                    );
                    docket.file(
                        &Cause::on_node(Kind::DatabaseQueueStuck, node, detail.trim_end())
                            .about(replica.database.as_str()),
                    );
                }
            }
        }
    }
}

impl Wording for DatabaseQueueStuck {
    fn summary(&self, finding: &Finding) -> String {
        format!("DDL in database {} does not reach every replica", finding.facts.subject)
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let latest = |(node, _): (&NodeHistory, _)| {
            let row = node
                .errors()
                .fresh_rows()
                .iter()
                .find(|row| !row.is_ours && node.age(row.error.last) < RATE_WINDOW)?;
            Some(format!("the latest error on {}: {}", node.id, brief(&row.error.message, 400)))
        };
        finding.details().into_iter().chain(finding.sites().filter_map(latest)).collect()
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A replica retries an entry until it succeeds, and runs no later one. Remove what makes it fail there: the server's log names it.".into()]
    }
}

/// A task that changed some hosts, and failed on others. The server does not try it again.
pub struct PartlyFailed;

impl Rule for PartlyFailed {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for reader in inquiry.history.nodes() {
            for failure in reader.ddl_failures().fresh_rows() {
                let at =
                    |(host, port): &(String, u16)| hosts::nodes_at(inquiry.history, host, *port);
                let failed: Vec<_> = failure.failed_on.iter().flat_map(at).collect();
                if has_changed_nothing(inquiry.history, &failure.query, &failed) {
                    continue;
                }
                for node in failed {
                    let what = format!("{} ({})", failure.task, brief(&failure.query.text, 200));
                    let cause = Cause::on_node(
                        Kind::DdlPartlyFailed,
                        node,
                        Detail::error(&what, &ServerError { count: 0, ..failure.error.clone() }),
                    );
                    docket.file(
                        &Cause { table: failure.query.table.as_ref(), ..cause }
                            .about(&*failure.task)
                            .aged(reader.age(failure.error.first)),
                    );
                }
            }
        }
    }
}

/// One replica runs an ALTER for all that share its Keeper path. The others note a success, whatever came of it.
fn has_changed_nothing(history: &History, query: &Query, failed: &[&NodeHistory]) -> bool {
    let is_for_the_shard = query.kind == QueryKind::Alter && !query.text.contains(" SETTING ");
    let Some(table) = &query.table else { return false };
    let has_failed = |replica: &Replica<'_>| failed.iter().any(|node| node.id == *replica.id());
    let holders = history.tables_named(table);
    is_for_the_shard
        && !holders.is_empty()
        && failed.iter().all(|node| node.replica(table).is_some())
        && holders.into_iter().all(|holder| history.replica_set(holder).iter().any(has_failed))
}

impl Wording for PartlyFailed {
    fn summary(&self, finding: &Finding) -> String {
        let why =
            finding.failure().map(|(_, error)| error_codes::meaning(error)).unwrap_or_default();
        format!("an ON CLUSTER statement failed on some hosts only: {why}")
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let mut failures =
            finding.history().nodes().flat_map(|node| node.ddl_failures().fresh_rows());
        let task = failures.find(|failure| *failure.task == *finding.facts.subject);
        let how = match task.map(|failure| &failure.query.text) {
            // Each CREATE gets a new UUID, and the default Keeper path holds it.
            Some(text) if text.contains(" UUID '") && is_whole(text) => format!(
                "send this, the queue's own text. Without its UUID a replicated table splits in two: {text}"
            ),
            Some(text) if text.contains(" UUID '") => format!(
                "send the query of {} in system.distributed_ddl_queue, with its secrets put back. Without its UUID a replicated table splits in two",
                finding.facts.subject
            ),
            _ => "send the same statement again ON CLUSTER".into(),
        };
        vec![
            finding.next_step(),
            format!("The server does not try it again, so then {how}"),
            "This finding ends then, or after an hour.".into(),
        ]
    }
}

fn is_whole(text: &str) -> bool {
    text.len() < ddl_failures::LONGEST_TEXT && !text.contains(HIDDEN)
}
