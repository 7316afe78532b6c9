//! A query that keeps failing, and that used to succeed, succeeds on a peer, or fails for no mistake of its own.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Case, Cause, Docket},
        error_codes,
        facts::Detail,
        failures::{self, keeps_coming},
        finding::Finding,
        inquiry::Inquiry,
    },
    history::NodeHistory,
    model::{QueryKind, ServerError, ServerTime, code, text::brief},
    sources::failed_queries::FailedQuery,
};

/// It was killed, or its client left or sent it twice.
const ABANDONED: [u32; 4] = [24, 216, 394, 735];
/// The past is searched for this many shapes of query on a node, and on this many peers.
const MOST_SHAPES: usize = 10;
const MOST_PEERS: usize = 2;

pub struct ReadsFailing;

impl Rule for ReadsFailing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes() {
            let mut searched = 0;
            for failed in node.failed_queries().fresh_rows() {
                let error = ServerError {
                    count: failed.in_a_row,
                    first: failed.failing_since,
                    ..failed.error.clone()
                };
                let is_abandoned = ABANDONED.contains(&error.code)
                    || error.message.contains("while writing to socket");
                if failed.query.kind != QueryKind::Select
                    || is_abandoned
                    || !keeps_coming(node, &error)
                {
                    continue;
                }
                let table = failed.query.table.as_ref().or(failed.tables.first());
                let what = format!("a query of user {}", failed.user);
                let text = format!(
                    "{}; the latest was: {}",
                    Detail::error(&what, &error).text(&node.id),
                    brief(&failed.query.text, 200)
                );
                let tables: Vec<_> = failed.tables.iter().chain(table).collect();
                let root =
                    docket.cause_of(&error, node, table).filter(|case| case.kind.explains(&error));
                let root = root.map(|case| case.cause.clone());
                if let Some(root) =
                    root.or_else(|| failures::difference_behind(docket, node, &tables, &error))
                {
                    let table = root.table.or(table).cloned().unwrap_or_default();
                    docket.file_backlog(&root, "reads fail", node, &table, text);
                    continue;
                }
                let is_damage = |case: &Case<'_>| case.kind == Kind::PartDamaged;
                if error_codes::is_damage(&error) && docket.cases().iter().any(is_damage) {
                    continue;
                }
                let Some(proof) = why_it_is_no_typo(inquiry, node, failed, &mut searched) else {
                    continue;
                };
                let own = Cause::on_node(Kind::ReadsFailing, node, Detail::error(&what, &error));
                let own = match table {
                    Some(table) => Cause::of_name(Kind::ReadsFailing, node, table, own.detail),
                    None => own.about(failed.shape.hash.as_str()),
                };
                let own = own.aged(node.age(error.first));
                docket.file(&own);
                let query = brief(&failed.query.text, 200);
                docket.file(&Cause { detail: format!("{proof}: {query}").into(), ..own });
            }
        }
    }
}

fn why_it_is_no_typo<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    failed: &FailedQuery,
    searched: &mut usize,
) -> Option<String> {
    let succeeded = |at: ServerTime, on: &NodeHistory| {
        format!("this last succeeded on {} at {}", on.id, at.date_and_time())
    };
    if let Some(at) = failed.succeeded {
        return Some(succeeded(at, node));
    }
    // A query that is too large for its own limit has only itself to blame, and so has a mistyped address.
    let is_on_a_table = failed.tables.iter().any(|name| node.replica(name).is_some());
    if is_on_a_table
        && error_codes::is_of_the_surroundings(&failed.error)
        && failed.error.code != code::OUT_OF_MEMORY
    {
        return Some("its error is none that a query can be blamed for".into());
    }
    *searched += 1;
    if *searched > MOST_SHAPES {
        return None;
    }
    let mut peers: Vec<_> =
        inquiry.history.nodes().filter(|peer| peer.is_up() && peer.id != node.id).collect();
    peers.sort_by_key(|peer| peer.shard != node.shard);
    peers.truncate(MOST_PEERS);
    let (at, on) = failures::last_success(inquiry, peers.into_iter().chain([node]), failed)??;
    Some(succeeded(at, on))
}

impl Wording for ReadsFailing {
    fn summary(&self, finding: &Finding) -> String {
        finding.failure_summary()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![finding.next_step()]
    }
}
