//! Causes and their victims, filed so that each root is reported once.

use std::{borrow::Cow, collections::HashSet, fmt, sync::Arc, time::Duration};

use super::{
    facts::{Detail, Facts, Harm, Site, Victim},
    finding::Finding,
    rules::Kind,
};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{FindingId, Hop, NodeId, Referent, Severity, TableName, short_hash},
};

/// A finding keeps this many victims of each urgency, and counts the rest.
pub const MOST_SHOWN: usize = 8;

/// What tells a cause from others of its kind. A finding's id rests on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject<'a> {
    Table(&'a TableName),
    Node(&'a NodeId),
    Other(Cow<'a, str>),
}

/// A root cause as seen in one place.
#[derive(Clone, Debug)]
pub struct Cause<'a> {
    pub kind: Kind,
    pub subject: Subject<'a>,
    /// Where it was seen.
    pub node: &'a NodeHistory,
    pub replica: Option<Replica<'a>>,
    /// Where it sits, if not where it was seen.
    pub sits_on: Vec<&'a NodeId>,
    /// Its table, if that is on no node's list any more.
    pub table: Option<&'a TableName>,
    pub detail: Detail,
    pub age: Option<Duration>,
}

impl<'a> Cause<'a> {
    /// One cause for each node.
    pub fn on_node(kind: Kind, node: &'a NodeHistory, detail: impl Into<Detail>) -> Self {
        Self {
            kind,
            subject: Subject::Node(&node.id),
            node,
            replica: None,
            sits_on: Vec::new(),
            table: None,
            detail: detail.into(),
            age: None,
        }
    }

    /// One cause for each node, on however many tables.
    pub fn of_node(kind: Kind, replica: Replica<'a>, detail: impl Into<Detail>) -> Self {
        Self {
            replica: Some(replica),
            table: Some(replica.name()),
            ..Self::on_node(kind, replica.node, detail)
        }
    }

    /// One cause for each table, on however many nodes.
    pub fn of_table(kind: Kind, replica: Replica<'a>, detail: impl Into<Detail>) -> Self {
        Self { subject: Subject::Table(replica.name()), ..Self::of_node(kind, replica, detail) }
    }

    /// One cause for each table, which need not be on the node's list.
    pub fn of_name(
        kind: Kind,
        node: &'a NodeHistory,
        table: &'a TableName,
        detail: impl Into<Detail>,
    ) -> Self {
        Self {
            subject: Subject::Table(table),
            replica: node.replica(table),
            table: Some(table),
            ..Self::on_node(kind, node, detail)
        }
    }

    pub fn about(self, subject: impl Into<Cow<'a, str>>) -> Self {
        Self { subject: Subject::Other(subject.into()), ..self }
    }

    pub fn aged(self, age: Duration) -> Self {
        Self { age: Some(age), ..self }
    }

    pub fn text(&self) -> String {
        self.detail.text(&self.node.id)
    }

    /// The last link of a wait chain.
    pub fn hop(&self) -> Hop {
        let referent = match (&self.detail, &self.subject) {
            (Detail::Holder(holder), _) => {
                Referent::Statement(self.node.id.clone(), holder.query_id.clone())
            }
            (_, &Subject::Table(table)) => Referent::Table(table.clone()),
            (_, Subject::Node(_) | Subject::Other(_)) => {
                Referent::Node(self.sits_on.first().copied().unwrap_or(&self.node.id).clone())
            }
        };
        Hop::new(self.text(), referent)
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(name) => write!(f, "{}\0{}", name.database, name.table),
            Self::Node(id) => f.write_str(id),
            Self::Other(text) => f.write_str(text),
        }
    }
}

/// A finding that is still being gathered.
pub struct Case<'a> {
    pub id: FindingId,
    pub kind: Kind,
    /// The first cause that was filed.
    pub cause: Cause<'a>,
    facts: Facts,
    nodes: Vec<&'a NodeId>,
    seen_on: Tables<'a>,
    harmed: Tables<'a>,
    age: Option<Duration>,
}

#[derive(Clone, Copy, Default)]
enum Tables<'a> {
    #[default]
    None,
    One(&'a TableName),
    Several,
}

#[derive(Default)]
pub struct Docket<'a> {
    cases: Vec<Case<'a>>,
    positions: foldhash::HashMap<(Kind, Subject<'a>), usize>,
    ids: HashSet<FindingId>,
}

impl<'a> Docket<'a> {
    /// Files a cause that nothing was seen to wait for.
    pub fn file(&mut self, cause: &Cause<'a>) -> &mut Case<'a> {
        let key = (cause.kind, cause.subject.clone());
        let position = match self.positions.get(&key) {
            Some(&position) => position,
            None => {
                self.open(cause);
                *self.positions.entry(key).or_insert(self.cases.len() - 1)
            }
        };
        let case = &mut self.cases[position];
        case.add(cause);
        case
    }

    /// `path` leads from the victim to the cause. It is worded only for the victims that are kept.
    pub fn file_victim(
        &mut self,
        cause: &Cause<'a>,
        harm: Harm<'a>,
        node: &NodeHistory,
        age: Option<Duration>,
        path: impl FnOnce() -> Vec<Hop>,
    ) -> &mut Case<'a> {
        let case = self.file(cause);
        case.harmed.add(cause.table);
        case.age = case.age.max(age);
        if let Harm::Entries(_, count) = harm {
            case.facts.entry_count += count;
        }
        let seen = &mut case.facts.victim_counts[harm.urgency()];
        *seen += 1;
        if *seen <= MOST_SHOWN {
            let path = path().into_iter().chain([cause.hop()]).collect();
            case.facts.victims.push(Victim {
                harm: harm.into_owned(),
                node: node.id.clone(),
                age,
                path,
            });
        }
        case
    }

    pub fn case(&self, kind: Kind, subject: Subject<'a>) -> Option<&Case<'a>> {
        self.positions.get(&(kind, subject)).map(|&position| &self.cases[position])
    }

    pub fn on_table(&self, kind: Kind, table: &'a TableName) -> Option<&Case<'a>> {
        self.case(kind, Subject::Table(table))
    }

    /// A cause of one of these kinds that sits on the node, and is the table's or the whole node's.
    pub fn root(
        &self,
        kinds: &[Kind],
        node: &NodeHistory,
        table: Option<&TableName>,
    ) -> Option<Cause<'a>> {
        let fits = |case: &&Case<'a>| {
            let is_its_table =
                !matches!(case.cause.subject, Subject::Table(own) if Some(own) != table);
            kinds.contains(&case.kind) && is_its_table && case.nodes.contains(&&node.id)
        };
        self.cases.iter().find(fits).map(|case| case.cause.clone())
    }

    /// Whether something is known to be wrong with the table on this node; with no table, with any.
    pub fn has_fault_on(&self, node: &NodeHistory, table: Option<&TableName>) -> bool {
        let is_fault = |case: &&Case<'a>| {
            !case.facts.victims.is_empty()
                || matches!(case.cause.detail, Detail::Error(..))
                || [Kind::KeeperLost, Kind::ReplicaReadOnly, Kind::DiskFull, Kind::ServerOverloaded]
                    .contains(&case.kind)
        };
        self.cases.iter().filter(is_fault).any(|case| {
            case.nodes.contains(&&node.id)
                && (table.is_none() || case.cause.table.is_none() || case.cause.table == table)
        })
    }

    pub fn cases(&self) -> &[Case<'a>] {
        &self.cases
    }

    pub fn into_findings(self, history: &History, stuck_after: Duration) -> Vec<Finding> {
        let history = Arc::new(history.clone());
        self.cases.into_iter().map(|case| case.close(&history, stuck_after)).collect()
    }

    fn open(&mut self, cause: &Cause<'a>) {
        let subject = cause.subject.to_string();
        let mut id = FindingId::from(short_hash(&format!("{}\0{subject}", cause.kind)));
        // Six digits can collide among a thousand findings.
        while !self.ids.insert(id.clone()) {
            id = format!("{id}{}", &short_hash(&subject)[..2]).into();
        }
        let (facts, nodes, seen_on, harmed, age) = Default::default();
        self.cases.push(Case {
            id,
            kind: cause.kind,
            cause: cause.clone(),
            facts: Facts { subject, ..facts },
            nodes,
            seen_on,
            harmed,
            age,
        });
    }
}

impl<'a> Case<'a> {
    pub fn also_sits_on(&mut self, node: &'a NodeId) {
        if !self.nodes.last().is_some_and(|&last| std::ptr::eq(last, node)) {
            self.nodes.push(node);
        }
    }

    pub fn was_seen_on(&self, replica: Replica<'_>) -> bool {
        self.facts
            .sites
            .iter()
            .any(|site| site.node == replica.node.position && site.table == Some(replica.index))
    }

    fn add(&mut self, cause: &Cause<'a>) {
        if cause.sits_on.is_empty() {
            self.also_sits_on(&cause.node.id);
        }
        cause.sits_on.iter().for_each(|node| self.also_sits_on(node));
        self.seen_on.add(cause.table);
        self.age = self.age.max(cause.age);
        let site = Site {
            node: cause.node.position,
            table: cause.replica.map(|replica| replica.index),
            detail: cause.detail.clone(),
        };
        // Victims come table by table, so a repeat is close by. Readers drop any others.
        if !self.facts.sites.iter().rev().take(4).any(|known| *known == site) {
            self.facts.sites.push(site);
        }
    }

    fn close(mut self, history: &Arc<History>, stuck_after: Duration) -> Finding {
        self.nodes.sort();
        self.nodes.dedup();
        self.facts.sites.shrink_to_fit();
        self.facts.victims.sort_by_key(|victim| victim.harm.urgency());
        let table = match (self.harmed, self.seen_on) {
            (Tables::One(table), _) | (Tables::None, Tables::One(table)) => Some(table.clone()),
            _ => None,
        };
        let mut finding = Finding {
            id: self.id,
            kind: self.kind,
            severity: Severity::Info,
            table,
            nodes: self.nodes.into_iter().cloned().collect(),
            age: self.age,
            facts: self.facts.into(),
            history: history.clone(),
            stuck_after,
        };
        finding.severity = self.kind.rule().severity(&finding);
        finding
    }
}

impl<'a> Tables<'a> {
    fn add(&mut self, table: Option<&'a TableName>) {
        *self = match (*self, table) {
            (known, None) => known,
            (Self::None, Some(table)) => Self::One(table),
            (Self::One(known), Some(table)) if known == table => Self::One(known),
            _ => Self::Several,
        };
    }
}
