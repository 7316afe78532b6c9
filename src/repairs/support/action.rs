//! A repair as a value, and the way from what an operator types to its target.

use std::{collections::BTreeSet, fmt, ops::Deref, sync::LazyLock};

use clap::builder::PossibleValue;
use itertools::Itertools;

use crate::{
    history::{History, NodeHistory, Replica},
    model::{NodeId, Remedy, TableName, text::list},
    repairs::{ALL, About, Fit, Job, Repair, Takes, Target},
    sources::Source,
    sql::parse_table_name,
};

#[derive(Clone, Copy)]
pub struct Action(pub(in crate::repairs) &'static dyn Repair);

/// An action and its TARGET. It outlives any one reading of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub action: Action,
    pub table: Option<TableName>,
    pub item: Option<String>,
}

impl Action {
    pub fn remedy(self, job: &Job<'_>) -> Result<Remedy, String> {
        Ok(Remedy { name: self.to_string(), ..self.plan(job)? })
    }

    pub fn on(self, table: &TableName) -> Order {
        Order { action: self, table: Some(table.clone()), item: None }
    }

    pub fn of(self, item: &str) -> Order {
        Order { action: self, table: None, item: Some(item.into()) }
    }

    /// The one place where a target is text.
    pub fn order(self, target: &str, history: &History) -> Result<Order, String> {
        let takes = self.about().takes;
        let whole = table_called(target, history).map(|table| self.on(&table));
        match takes {
            Takes::Name(_) | Takes::Finding => Ok(self.of(target)),
            Takes::MissingTable if target == "all" => Ok(self.of(target)),
            Takes::Table | Takes::MissingTable => whole,
            Takes::TableAndMaybe(_) if whole.is_ok() => whole,
            Takes::TableAnd(_) | Takes::TableAndMaybe(_) | Takes::Replica => {
                let syntax =
                    format!("the target of {self} is {}", takes.syntax().unwrap_or_default());
                let mut failure = if target.contains('/') {
                    syntax.clone()
                } else {
                    whole.err().unwrap_or(syntax)
                };
                // Either name may have a slash of its own.
                for (at, _) in target.rmatch_indices('/').filter(|&(at, _)| at + 1 < target.len()) {
                    match table_called(&target[..at], history) {
                        Ok(table) => return Ok(self.on(&table).about(&target[at + 1..])),
                        Err(why) => failure = why,
                    }
                }
                Err(failure)
            }
        }
    }
}

impl Order {
    /// The orders that need no more than this table, and that can be run on it.
    pub fn all_for(replica: Replica<'_>) -> Vec<Self> {
        let fits = |action: &&Action| {
            action.about().takes == Takes::Table && action.fit(replica) != Fit::No
        };
        ALL.iter().filter(fits).map(|action| action.on(replica.name())).collect()
    }

    pub fn about(self, item: &str) -> Self {
        Self { item: Some(item.into()), ..self }
    }

    /// The TARGET of `chtriage act` that gives this order.
    pub fn argument(&self) -> String {
        self.table.iter().map(TableName::to_string).chain(self.item.clone()).join("/")
    }

    /// With no nodes named, it is meant for every node that has the target.
    pub fn target<'a>(&self, history: &'a History, named: &[NodeId]) -> Result<Target<'a>, String> {
        if let Some(unknown) = named.iter().find(|id| history.node(id).is_none()) {
            return Err(format!(
                "there is no node {unknown}; the nodes are {}",
                list(history.nodes().map(|node| &node.id))
            ));
        }
        let nodes =
            history.nodes().filter(|node| named.is_empty() || named.contains(&node.id)).collect();
        let mut target = Target {
            nodes,
            table: self.table.clone(),
            replicas: Vec::new(),
            item: self.item.clone(),
        };
        let takes = self.action.about().takes;
        if matches!(takes, Takes::Name(_) | Takes::Finding) {
            return Ok(target);
        }
        if takes == Takes::Replica && named.is_empty() {
            target.nodes.retain(|node| node.is_up());
        }
        target.require(&Source::Tables)?;
        let Some(table) = &self.table else { return Ok(target) };
        if takes == Takes::MissingTable {
            return Ok(target);
        }
        for node in &target.nodes {
            match node.replica(table) {
                Some(replica) if self.action.fit(replica) != Fit::No => {
                    target.replicas.push(replica)
                }
                None if !named.is_empty() => {
                    return Err(format!("{} has no table {table}", node.id));
                }
                _ => {}
            }
        }
        if target.replicas.is_empty() {
            return Err(format!(
                "{} does not apply to {table}: its engine is of another kind, or it is gone",
                self.action
            ));
        }
        Ok(target)
    }
}

/// As chtriage prints it, or else quoted as in SQL.
pub fn table_called(text: &str, history: &History) -> Result<TableName, String> {
    let all = history.nodes().flat_map(NodeHistory::all_tables).map(Replica::name);
    let printed: BTreeSet<_> = all.filter(|name| name.to_string() == text).collect();
    if printed.len() > 1 {
        return Err(format!("{text} fits more than one table; quote it as `database`.`table`"));
    }
    let parsed = || parse_table_name(text).filter(|name| !history.tables_named(name).is_empty());
    printed.first().map(|&name| name.clone()).or_else(parsed).ok_or_else(|| {
        let unread =
            history.nodes().find_map(|node| Some((&node.id, node.tables().complete().err()?)));
        let but = unread
            .map(|(node, unknown)| format!(" ({node} cannot be read: {unknown})"))
            .unwrap_or_default();
        format!(
            "no node has a table {text} that this login can see{but}; give it as DATABASE.TABLE"
        )
    })
}

impl Deref for Action {
    type Target = dyn Repair;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Action {
    fn eq(&self, other: &Self) -> bool {
        self.about().name == other.about().name
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.about().name)
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl clap::ValueEnum for Action {
    fn value_variants<'a>() -> &'a [Self] {
        static BY_NAME: LazyLock<Vec<Action>> = LazyLock::new(|| {
            ALL.iter().copied().filter(|action| action.about().takes != Takes::Finding).collect()
        });
        &BY_NAME
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let About { name, takes, mut help } = self.about();
        if takes != Takes::Table {
            help += &format!(". TARGET is {}", takes.syntax()?);
        }
        Some(PossibleValue::new(name).help(help))
    }
}
