//! A refusal that cannot pass by itself. It counts from the first, for as long as its reason stands.

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        error_codes,
        facts::Detail,
        failures,
        finding::Finding,
        inquiry::Inquiry,
    },
    history::NodeHistory,
    model::{QueryKind, ServerError, TableName, code, text::brief},
    sources::{Source, failed_queries::FailedQuery, partitions::Partition},
};

/// Keeper keeps a table from being created.
const NOT_CREATED: [u32; 3] =
    [code::REPLICA_ALREADY_EXISTS, code::INCOMPATIBLE_COLUMNS, code::METADATA_MISMATCH];
const MOST_CHECKED: usize = 20;

pub struct ChangeRefused;

impl Rule for ChangeRefused {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let lasts = |error: &ServerError| {
            error.code == code::TOO_LARGE_TO_DROP || NOT_CREATED.contains(&error.code)
        };
        for node in inquiry.history.nodes() {
            for failed in failures::of_the_day(inquiry, node, lasts).into_iter().take(MOST_CHECKED)
            {
                let Some(table) = &failed.query.table else { continue };
                let stands = if failed.error.code == code::TOO_LARGE_TO_DROP {
                    is_still_there(inquiry, node, table, failed)
                } else {
                    is_still_missing(inquiry, node, table, failed)
                };
                if !stands {
                    continue;
                }
                let detail = Detail::error(&failed.query.noun(), &failed.error);
                let statement =
                    format!("user {} sent: {}", failed.user, brief(&failed.query.text, 300));
                let cause = Cause::of_name(Kind::ChangeRefused, node, table, detail)
                    .aged(node.age(failed.error.first));
                docket.file(&cause);
                docket.file(&Cause { detail: statement.into(), ..cause });
            }
        }
    }
}

fn is_still_missing<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    table: &TableName,
    failed: &FailedQuery,
) -> bool {
    let is_create = matches!(failed.query.kind, QueryKind::Reload | QueryKind::Other);
    // It may have been created since, and dropped again.
    is_create
        && node.replica(table).is_none()
        && failures::last_success(inquiry, [node], failed)
            .is_some_and(|latest| latest.is_none_or(|(at, _)| at < failed.error.last))
}

/// Whether at least half of what was too large to drop is still there.
fn is_still_there(
    inquiry: &Inquiry<'_>,
    node: &NodeHistory,
    table: &TableName,
    failed: &FailedQuery,
) -> bool {
    if node.replica(table).is_none() || !inquiry.need(node, Source::Partitions(table.clone())) {
        return false;
    }
    let Ok(partitions) = node.partitions(table.clone()).complete() else { return true };
    let text = &failed.query.text;
    let after =
        text.to_ascii_uppercase().find(" PARTITION ").map(|at| &text[at + " PARTITION ".len()..]);
    let size = match after.map(plain_value) {
        None => partitions.iter().map(|own| own.size).sum(),
        Some(value) => {
            let is_it = |own: &&Partition| {
                value.is_none_or(|value| *own.id == *value || own.value == value)
            };
            partitions.iter().filter(is_it).map(|own| own.size).max().unwrap_or(0)
        }
    };
    size > refused_size(&failed.error.message).unwrap_or(0) / 2
}

/// The number or string that follows PARTITION. An expression could be any partition.
fn plain_value(text: &str) -> Option<&str> {
    let mut words = text.split([' ', ',', ';', '\n']).filter(|word| !word.is_empty());
    let word = words.find(|word| !word.eq_ignore_ascii_case("ID"))?;
    match word.strip_prefix('\'') {
        Some(rest) => rest.strip_suffix('\''),
        None => Some(word).filter(|word| word.bytes().all(|byte| byte.is_ascii_digit())),
    }
}

/// From `Size (1.50 GB) is greater than …`.
fn refused_size(message: &str) -> Option<u64> {
    let (number, rest) = message.split_once("Size (")?.1.split_once(' ')?;
    let power =
        ["B", "KB", "MB", "GB", "TB", "PB"].iter().position(|unit| rest.starts_with(unit))?;
    Some((number.parse::<f64>().ok()? * 1000_f64.powi(power as i32)) as u64)
}

impl Wording for ChangeRefused {
    fn summary(&self, finding: &Finding) -> String {
        let summary = |(what, error)| {
            format!("{what} was refused, and would be again: {}", error_codes::meaning(error))
        };
        finding.failure().map(summary).unwrap_or_default()
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        vec![
            finding.next_step(),
            format!("It counts for a day. If the statement was a mistake: --ignore {}", finding.id),
        ]
    }
}
