//! One replica's copy of a part that a read, a merge or a mutation cannot get through.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, MOST_SHOWN},
        error_codes,
        facts::Detail,
        failures::{self, keeps_coming},
        finding::Finding,
        hosts,
        inquiry::Inquiry,
    },
    history::{History, NodeHistory, Replica},
    model::{
        PartName, ServerError, Severity, TableName,
        text::{brief, error_code, list},
    },
    sources::Source,
    sql::quote,
};

const MOST_CHECKED: usize = 20;

/// An error, what suffers from it, and the tables that it may be about.
struct Sighting<'a> {
    node: &'a NodeHistory,
    error: ServerError,
    tables: Vec<&'a TableName>,
    effect: &'static str,
    text: String,
}

pub struct Damaged;

impl Rule for Damaged {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let all = inquiry.history.nodes().flat_map(|node| sightings(inquiry, node));
        let located = all.filter_map(|seen| Some((locate(inquiry.history, &seen)?, seen)));
        for ((replica, part), seen) in located.take(MOST_CHECKED) {
            let (node, table) = (replica.node, replica.name());
            if !inquiry.need(node, Source::PartWritten(table.clone(), part.clone())) {
                continue;
            }
            // A replica mends a part by fetching it again, under the same name.
            let is_mended =
                |&written| replica.table.engine.is_replicated() && written >= seen.error.last;
            let copies = node.part_written(table.clone(), part.clone()).complete();
            if copies.is_ok_and(|copies| copies.iter().all(is_mended)) {
                continue;
            }
            let cause =
                Cause::of_table(Kind::PartDamaged, replica, Detail::Part(part, seen.error.into()));
            docket.file_backlog(&cause, seen.effect, seen.node, table, seen.text);
        }
    }
}

fn sightings<'a>(inquiry: &Inquiry<'a>, node: &'a NodeHistory) -> Vec<Sighting<'a>> {
    let mut all = Vec::new();
    for failed in failures::of_the_day(inquiry, node, error_codes::is_damage) {
        let text = format!(
            "a query of user {} fails on {}: {}",
            failed.user,
            node.id,
            brief(&failed.query.text, 200)
        );
        let (error, tables) = (failed.error.clone(), failed.tables.iter().collect());
        all.push(Sighting { node, error, tables, effect: "reads fail", text });
    }
    let merges =
        node.part_failures().fresh_rows().iter().map(|own| (&own.table, own.error.clone()));
    let as_error = |message: &String| ServerError {
        code: error_code(message).unwrap_or(0),
        message: message.clone(),
        last: node.clock(),
        ..ServerError::default()
    };
    // A replica's own failed merge has the part checked and fetched at once. A plain table's mutation has not.
    let mutations = node.mutations().fresh_rows().iter().filter(|own| {
        !own.failure.is_empty()
            && node.replica(&own.table).is_some_and(|own| own.replica_name().is_none())
    });
    for (table, error) in merges.chain(mutations.map(|own| (&own.table, as_error(&own.failure)))) {
        if error_codes::is_damage(&error) {
            let text = format!("merges or mutations of {table} fail on {}", node.id);
            all.push(Sighting {
                node,
                error,
                tables: vec![table],
                effect: "it cannot be rewritten",
                text,
            });
        }
    }
    all
}

/// The copy that an error is about. It may be on the server that a Distributed table asked.
fn locate<'a>(history: &'a History, seen: &Sighting<'a>) -> Option<(Replica<'a>, PartName)> {
    let message = &seen.error.message;
    let part = part_in(message)?;
    let sender = message.rsplit_once("Received from ").and_then(|(_, rest)| {
        let (host, port) =
            rest.split_whitespace().next()?.trim_end_matches('.').rsplit_once(':')?;
        Some(hosts::nodes_at(history, host.trim_matches(['[', ']']), port.parse().ok()?))
    });
    let node = match sender {
        Some(nodes) => *nodes.first()?,
        None => seen.node,
    };
    let stores = || node.all_tables().filter(|own| own.table.engine.is_merge_tree());
    let by_path = stores()
        .find(|own| !own.table.uuid.is_nil() && message.contains(&own.table.uuid.to_string()));
    let by_name = || stores().find(|own| error_codes::names(&seen.error, own.name()));
    let by_use =
        || match stores().filter(|own| seen.tables.contains(&own.name())).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            _ => None,
        };
    Some((by_path.or_else(by_name).or_else(by_use)?, part))
}

/// The last part that it names, alone or in a path. That of a merge's result comes with a prefix.
fn part_in(message: &str) -> Option<PartName> {
    let words = message.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    words.map(PartName::from).find(PartName::is_well_formed)
}

impl Wording for Damaged {
    fn severity(&self, finding: &Finding) -> Severity {
        let fails_now = |(node, detail): (&NodeHistory, &Detail)| matches!(detail, Detail::Part(_, error) if keeps_coming(node, error));
        let fails_reads = finding.worst_effect() == "reads fail";
        if fails_reads && finding.sites().any(fails_now) {
            Severity::Critical
        } else {
            Severity::Warning
        }
    }

    fn summary(&self, finding: &Finding) -> String {
        let copies = finding.damaged_parts().map(|(node, part)| format!("part {part} on {node}"));
        finding.because(format!("its data is damaged in {}", list(copies)))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let table = finding.table.as_ref().map(quote::table).unwrap_or_default();
        let has_peer = finding.replicas().into_iter().all(|own| own.replica_name().is_some());
        let advise = |(node, part): (_, PartName)| {
            let part = quote::literal(&part);
            if has_peer {
                format!(
                    "Have {node} set its copy aside and fetch a peer's, one replica at a time. Never detach it. Run there: CHECK TABLE {table} PART {part}"
                )
            } else {
                format!(
                    "It is not replicated, so restore its rows from a backup. To read the table without them, run on {node}: ALTER TABLE {table} DETACH PART {part}"
                )
            }
        };
        let mut advice: Vec<_> = finding.damaged_parts().take(MOST_SHOWN).map(advise).collect();
        advice.push("Look at the disk under it, and for whatever else writes to it.".into());
        advice
    }
}
