//! A table, view or dictionary that two nodes define in different ways.

use std::sync::LazyLock;

use regex::Regex;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket},
        finding::Finding,
        inquiry::Inquiry,
        kind::Activity,
    },
    history::Replica,
    model::{Engine, NodeId, text::brief},
    sources::{Source, tables::MAY_DIFFER},
};

/// Lists are read seconds apart, so a few differences may be DDL in between. More are no chance.
const MOST_CONFIRMED: usize = 20;

pub struct DefinitionsDiffer;

impl Rule for DefinitionsDiffer {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let mut asked = 0;
        for &name in &inquiry.inventory.uneven {
            let holders = inquiry.inventory.holders(name);
            let Some((usual, odd)) = split(&holders) else { continue };
            let is_told = docket.on_table(Kind::SchemasDiffer, name).is_some()
                || holders.iter().any(|holder| {
                    docket.blocker(Activity::Alters, holder.node, Some(name)).is_some()
                });
            if is_told || inquiry.is_being_defined(name) {
                continue;
            }
            for other in odd {
                let cost = cost(usual, other);
                asked += usize::from(cost.is_some());
                if cost.is_some() && asked <= MOST_CONFIRMED && !is_confirmed(inquiry, usual, other)
                {
                    continue;
                }
                let text = difference(usual, other);
                let cause = Cause::of_table(Kind::DefinitionsDiffer, other, text.as_str());
                match cost {
                    Some(effect) => docket.file_backlog(&cause, effect, other.node, name, text),
                    None => drop(docket.file(&cause)),
                }
                docket.file(&cause).also_sits_on(usual.id());
            }
        }
    }
}

/// One that has the most common definition, and those that have another. Replicas of one table
/// take their definition from Keeper, so between them a difference is only an ALTER on its way.
fn split<'a>(holders: &[Replica<'a>]) -> Option<(Replica<'a>, Vec<Replica<'a>>)> {
    let mut sorted = holders.to_vec();
    sorted.sort_by_key(|holder| holder.table.digest);
    let groups = sorted.chunk_by(|a, b| a.table.digest == b.table.digest);
    let usual = groups.min_by_key(|same| (usize::MAX - same.len(), same[0].node.position))?[0];
    let path = |replica: Replica<'a>| replica.table.registration.as_ref().map(|own| &own.path);
    sorted.retain(|&other| {
        other.table.digest != usual.table.digest
            && (path(other).is_none() || path(other) != path(usual))
    });
    if sorted.is_empty() { None } else { Some((usual, sorted)) }
}

fn cost(usual: Replica<'_>, other: Replica<'_>) -> Option<&'static str> {
    if usual.table.family != other.table.family {
        return Some("what becomes of a row depends on the node that takes it");
    }
    // Two versions can write one definition in different ways.
    let version =
        |replica: Replica<'_>| replica.node.pulse().last_known().map(|own| own.version.clone());
    if version(usual) != version(other) {
        return None;
    }
    let is_shard_of_distributed = || {
        let forwards =
            |front: Replica<'_>| front.table.forwards_to.as_deref() == Some(other.name());
        other.table.engine == Engine::Plain && other.node.user_tables().any(forwards)
    };
    if other.table.target().is_some() || &*other.table.family == "MaterializedView" {
        Some("what becomes of a row depends on the node that takes it")
    } else if is_shard_of_distributed() && usual.node.shard == other.node.shard {
        Some("an answer depends on the node that gives it")
    } else {
        None
    }
}

fn is_confirmed(inquiry: &Inquiry<'_>, usual: Replica<'_>, other: Replica<'_>) -> bool {
    let ask = |replica: Replica<'_>| {
        inquiry.need(replica.node, Source::Definition(replica.name().clone()))
    };
    [usual, other].map(ask) == [true; 2]
        && text(usual).zip(text(other)).is_none_or(|(first, second)| first != second)
}

/// Its definition, less what may differ.
fn text(replica: Replica<'_>) -> Option<String> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(MAY_DIFFER).ok());
    let definition = replica.node.definition(replica.name().clone()).fresh_rows().first()?;
    Some(PATTERN.as_ref()?.replace_all(&definition.text, "$1$2").into())
}

fn difference(usual: Replica<'_>, other: Replica<'_>) -> String {
    let [ours, theirs] = match (text(usual), text(other)) {
        _ if usual.table.family != other.table.family => {
            [usual, other].map(|replica| format!("ENGINE = {}", replica.table.family))
        }
        (Some(first), Some(second)) if first != second => excerpts(&first, &second),
        _ => return format!("{} and {} define it in different ways", usual.id(), other.id()),
    };
    format!("{} has {ours}, and {} has {theirs}", usual.id(), other.id())
}

/// The words in which two texts differ, with a few around them.
fn excerpts(first: &str, second: &str) -> [String; 2] {
    const AROUND: usize = 2;
    let [a, b] = [first, second].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let head = a.iter().zip(&b).take_while(|(x, y)| x == y).count();
    let tail =
        a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(x, y)| x == y).count();
    [a, b].map(|words| {
        let range = head.saturating_sub(AROUND)..words.len() - tail.saturating_sub(AROUND);
        format!("“{}”", brief(&words[range].join(" "), 200))
    })
}

impl Wording for DefinitionsDiffer {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let Some(name) = &finding.table else { return Vec::new() };
        let Some((usual, odd)) = split(&finding.history().tables_named(name)) else {
            return Vec::new();
        };
        let ask = |replica: Replica<'_>| (replica.id().clone(), Source::Definition(name.clone()));
        [usual].into_iter().chain(odd).take(3).map(ask).collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        finding.because("its definition differs between nodes")
    }

    fn advice(&self, _: &Finding) -> Vec<String> {
        vec!["A migration has most likely run on some nodes only. Unless the difference is meant, send it to the others.".into()]
    }
}
