//! A server that is up, and has no query slot or no memory left.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Wording, background::is_recurring, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        facts::Detail,
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
        room::Shortage,
    },
    history::NodeHistory,
    model::{
        Process, QueryKind, ServerError, code,
        text::{bytes, count},
    },
};

const MOST_HOLDERS: usize = 5;

pub struct Overloaded;

impl Rule for Overloaded {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        for node in inquiry.history.nodes().filter(|node| node.is_up()) {
            let ours = node.failed_sources().filter(|(source, _)| !source.is_detail());
            let ours = ours.map(|(_, error)| ServerError {
                code: error.code().unwrap_or(0),
                message: error.message.clone(),
                ..ServerError::default()
            });
            let theirs = node
                .errors()
                .fresh_rows()
                .iter()
                .filter(|row| !row.is_remote && is_recurring(node, row))
                .map(|row| row.error.clone());
            let Some(error) = ours.chain(theirs).find(is_server_wide) else { continue };
            // A merge that runs out of memory on every try is the cause, and no victim.
            let is_told = docket.cause_of(&error, node, None).is_some_and(|case| {
                case.kind.blocks(Activity::Merges) || case.kind == Kind::MutationFailing
            });
            if error.code != code::OUT_OF_MEMORY || !is_told {
                docket.file(&Cause::on_node(
                    Kind::ServerOverloaded,
                    node,
                    Detail::error("starting a query", &error),
                ));
            }
        }
    }
}

impl Wording for Overloaded {
    fn summary(&self, finding: &Finding) -> String {
        let holder = Shortage::of(finding).and_then(|shortage| shortage.in_brief());
        let busiest = by_user(finding)
            .first()
            .map(|(user, queries, _)| format!("user {user} runs {}", count(*queries, "query")));
        let most = holder.or(busiest).map(|most| format!(": {most}")).unwrap_or_default();
        format!(
            "no {} is left, though the server is up{most}",
            if is_memory(finding) { "memory" } else { "query slot" }
        )
    }

    fn evidence(&self, finding: &Finding) -> Vec<String> {
        let users =
            by_user(finding).into_iter().take(MOST_HOLDERS).map(|(user, queries, memory)| {
                format!("user {user} runs {}, in {}", count(queries, "query"), bytes(memory))
            });
        let holder = |(node, process): (&NodeHistory, &Process)| {
            format!(
                "{} ({})",
                Detail::Holder(process.clone().into()).text(&node.id),
                bytes(process.memory)
            )
        };
        finding
            .details()
            .into_iter()
            .chain(users)
            .chain(holders(finding).into_iter().take(MOST_HOLDERS).map(holder))
            .collect()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        // No kill frees what a dictionary or a table holds.
        if Shortage::of(finding).is_some_and(|shortage| shortage.spares_the_queries()) {
            return Vec::new();
        }
        let mut advice = vec![format!(
            "{} To end one, which works on a full server too: chtriage act kill-query QUERY_ID",
            finding.next_step()
        )];
        if holders(finding)
            .iter()
            .any(|(_, process)| matches!(process.query.kind, QueryKind::Sync(_)))
        {
            advice.push("A SYSTEM SYNC REPLICA holds its slot and ignores KILL QUERY. Free another slot, and chtriage can read what it waits for.".into());
        }
        advice
    }
}

fn is_server_wide(error: &ServerError) -> bool {
    Kind::ServerOverloaded.explains(error)
}

fn is_memory(finding: &Finding) -> bool {
    finding.failure().is_some_and(|(_, error)| error.code == code::OUT_OF_MEMORY)
}

/// The largest first where memory is short, and otherwise the oldest.
fn holders(finding: &Finding) -> Vec<(&NodeHistory, &Process)> {
    let mut all: Vec<_> = finding
        .sites()
        .take(1)
        .flat_map(|(node, _)| {
            node.processes().fresh_rows().iter().map(move |process| (node, process))
        })
        .collect();
    if is_memory(finding) {
        all.sort_by_key(|(_, process)| Reverse(process.memory));
    }
    all
}

/// Each user's queries and their memory, the heaviest first.
fn by_user(finding: &Finding) -> Vec<(&str, u64, u64)> {
    let mut totals = BTreeMap::<&str, (u64, u64)>::new();
    for (_, process) in holders(finding) {
        let (queries, memory) = totals.entry(&process.user).or_default();
        (*queries, *memory) = (*queries + 1, memory.saturating_add(process.memory));
    }
    let mut users: Vec<_> =
        totals.into_iter().map(|(user, (queries, memory))| (user, queries, memory)).collect();
    users.sort_by_key(|&(_, queries, memory)| {
        Reverse(if is_memory(finding) { memory } else { queries })
    });
    users
}
