//! A node that lacks a table, a view or a dictionary that others have.

use std::collections::HashMap;

use super::{Wording, rule::Rule};
use crate::{
    diagnosis::{
        Kind,
        docket::{Cause, Docket, MOST_SHOWN},
        finding::Finding,
        inquiry::Inquiry,
        inventory::shards_in,
        kind::Activity,
    },
    history::{NodeHistory, Replica},
    model::{
        Engine, NodeId, ServerError, TableName, code,
        text::{brief, list},
    },
    sources::{Source, presence::Presence},
    sql::quote,
};

/// Lists are read seconds apart, so a few differences may be DDL in between. More are no chance.
const MOST_CONFIRMED: usize = 20;
/// Engines that keep a node's own rows. Such a table on a single node is meant to be there alone.
const LOCAL_ENGINES: [&str; 5] = ["Log", "TinyLog", "StripeLog", "Memory", "File"];

/// What it costs that a node lacks something: in a few words, and in full.
struct Cost(&'static str, String);

pub struct Missing;

impl Rule for Missing {
    fn detect<'a>(&self, inquiry: &Inquiry<'a>, docket: &mut Docket<'a>) {
        let users = users(inquiry);
        let mut asked = 0;
        for &name in &inquiry.inventory.uneven {
            let holders = inquiry.inventory.holders(name);
            let users = users.get(name).map_or(&[][..], Vec::as_slice);
            for &node in inquiry.inventory.nodes.iter().filter(|node| node.replica(name).is_none())
            {
                let neighbour = holders.iter().find(|holder| holder.node.shard == node.shard);
                let Some(&holder) = neighbour.or(holders.first()) else { continue };
                let cost = cost(inquiry, node, holder, users);
                let is_local = holders.len() == 1
                    && (holder.table.engine == Engine::Plain
                        || LOCAL_ENGINES.contains(&&*holder.table.family));
                if (cost.is_none() && is_local) || inquiry.is_being_defined(name) {
                    continue;
                }
                let detail = format!(
                    "{} lacks {} {name}, which {} has",
                    node.id,
                    holder.table.noun(),
                    holder.id()
                );
                let cause = Cause::of_name(Kind::TableMissing, node, name, detail.as_str());
                let Some(Cost(effect, text)) = cost else {
                    docket.file(&cause);
                    continue;
                };
                asked += 1;
                if asked <= MOST_CONFIRMED && !is_confirmed(inquiry, node, holder) {
                    continue;
                }
                match held_back(docket, node, holder) {
                    Some(root) => docket.file_backlog(&root, effect, node, name, detail),
                    None => docket.file_backlog(&cause, effect, node, name, text),
                }
            }
        }
    }
}

/// For each uneven name, the views and tables that depend on it, on every node.
fn users<'a>(inquiry: &Inquiry<'a>) -> HashMap<&'a TableName, Vec<Replica<'a>>> {
    let (inventory, mut users) = (&inquiry.inventory, HashMap::<_, Vec<_>>::new());
    if inventory.uneven.is_empty() {
        return users;
    }
    for user in inventory.nodes.iter().flat_map(|node| node.user_tables()) {
        for name in user.table.dependencies().filter(|name| inventory.uneven.contains(name)) {
            users.entry(name).or_default().push(user);
        }
    }
    users
}

fn cost<'a>(
    inquiry: &Inquiry<'a>,
    node: &'a NodeHistory,
    holder: Replica<'a>,
    users: &[Replica<'a>],
) -> Option<Cost> {
    let (id, name) = (&node.id, holder.name());
    if holder.table.engine.is_replicated() && holder.node.shard == node.shard {
        return Some(Cost("its rows have one copy fewer", format!("{id} keeps no copy of {name}")));
    }
    let needs_it_here = |user: &&Replica<'_>| match user.table.engine {
        Engine::Distributed => !shards_in(node, user.table).is_empty(),
        _ => user.node.id == *id,
    };
    if let Some(user) = users.iter().find(needs_it_here) {
        let text = format!("{} {} needs it on {id}", user.table.noun(), user.name());
        return Some(Cost("what depends on it cannot work there", text));
    }
    let source = node.replica(holder.table.trigger()?)?;
    if !takes_inserts(inquiry, source) {
        return None;
    }
    let text =
        format!("rows that are inserted into {} on {id} do not pass the view", source.name());
    Some(Cost("rows never reach its target", text))
}

/// Where the log cannot tell, it may.
fn takes_inserts<'a>(inquiry: &Inquiry<'a>, source: Replica<'a>) -> bool {
    let node = source.node;
    let leads_to_it = |other: &Replica<'_>| {
        other.table.target() == Some(source.name()) && other.table.trigger().is_none()
    };
    let mut does = false;
    for door in [source].into_iter().chain(node.user_tables().filter(leads_to_it)).take(MOST_SHOWN)
    {
        let has_answered = inquiry.need(node, Source::Intake(door.name().clone()));
        let latest = node.intake(door.name().clone()).complete();
        does |= has_answered && latest.ok().is_none_or(|at| at.is_set());
    }
    does
}

fn is_confirmed(inquiry: &Inquiry<'_>, node: &NodeHistory, holder: Replica<'_>) -> bool {
    let name = || holder.name().clone();
    let answers = [node, holder.node].map(|node| inquiry.need(node, Source::Definition(name())));
    let is_there = |node: &NodeHistory| node.definition(name()).fresh().map(|all| !all.is_empty());
    answers == [true; 2] && is_there(node) != Some(true) && is_there(holder.node) != Some(false)
}

/// The fault that keeps DDL from reaching the node.
fn held_back<'a>(
    docket: &Docket<'a>,
    node: &NodeHistory,
    holder: Replica<'_>,
) -> Option<Cause<'a>> {
    let queue = if holder.table.in_replicated_database {
        Activity::DatabaseDdl
    } else {
        Activity::ClusterDdl
    };
    docket.blocker(queue, node, Some(holder.name()))
}

impl Wording for Missing {
    fn details_wanted(&self, finding: &Finding) -> Vec<(NodeId, Source)> {
        let Some(name) = finding.table.as_ref().filter(|_| finding.is_alarm()) else {
            return Vec::new();
        };
        let ask = |node: &NodeId| (node.clone(), Source::Presence(name.clone()));
        finding.nodes.iter().take(MOST_SHOWN).map(ask).collect()
    }

    fn summary(&self, finding: &Finding) -> String {
        let is_detached = lacking(finding).all(|(_, state)| state == Some(Presence::Defined));
        let state = if is_detached { "detached" } else { "missing" };
        finding.because(format!("it is {state} on {}", list(finding.nodes.iter())))
    }

    fn advice(&self, finding: &Finding) -> Vec<String> {
        let Some(name) = &finding.table else { return Vec::new() };
        let holder = finding.history().tables_named(name).pop();
        let is_dictionary = holder.is_some_and(|holder| &*holder.table.family == "Dictionary");
        let attach = if is_dictionary { "ATTACH DICTIONARY" } else { "ATTACH TABLE" };
        let advise = |(node, presence): (&NodeId, _)| match presence {
            Some(Presence::Defined) => {
                let warning = match refusal_to_load(finding, node) {
                    Some(error) => format!(
                        " It has refused to load a table, with code {}: \"{}\" If that was this one, \
                         it will again. Have it set the broken parts aside, by creating the Keeper node \
                         <replica_path>/flags/force_restore_data, and then attach it.",
                        error.code,
                        brief(&error.message, 120)
                    ),
                    None => String::new(),
                };
                format!(
                    "{node} still has its definition.{warning} Run there: {attach} {}",
                    quote::table(name)
                )
            }
            Some(Presence::Missing) => {
                format!("Create it on {node} as a peer of its shard has it, with the same UUID.")
            }
            Some(Presence::NoDatabase) => format!(
                "{node} lacks its database too. Attach that if it is detached, or else create both as a peer of its shard has them."
            ),
            None => format!(
                "If {node} should have it, attach it if it is detached, or else create it as a peer of its shard has it."
            ),
        };
        let mut advice: Vec<_> = lacking(finding).take(MOST_SHOWN).map(advise).collect();
        if holder.is_some_and(|holder| holder.table.trigger().is_some()) {
            advice.push(
                "A view does not catch up: insert the rows that it has missed into its target."
                    .into(),
            );
        }
        advice
    }
}

fn lacking(finding: &Finding) -> impl Iterator<Item = (&NodeId, Option<Presence>)> {
    let presence =
        |id| finding.history().node(id)?.presence(finding.table.clone()?).fresh().copied();
    finding.nodes.iter().map(move |id| (id, presence(id)))
}

/// The error names no table. Its kin about unexpected parts is left out: the flag would serve those.
fn refusal_to_load<'a>(finding: &'a Finding, node: &NodeId) -> Option<&'a ServerError> {
    let mut errors =
        finding.history().node(node)?.errors().fresh_rows().iter().map(|row| &row.error);
    errors.find(|error| {
        error.code == code::TOO_MANY_UNEXPECTED_DATA_PARTS && error.message.contains("broken parts")
    })
}
