//! Causes and their victims, filed so that each root is reported once.

use std::{borrow::Cow, collections::HashSet, fmt, sync::Arc, time::Duration};

use super::{
    facts::{Detail, Facts, Harm, Site, Victim},
    finding::{Finding, Wording},
    kind::{Activity, Kind, Scope},
};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{FindingId, Hop, NodeId, Referent, ServerError, Severity, TableName, short_hash},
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
        let seen = &mut case.facts.victim_counts[harm.urgency() as usize];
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

    /// Files work that falls behind for this cause. `text` says what, on which table.
    pub fn file_backlog(
        &mut self,
        cause: &Cause<'a>,
        what: &'static str,
        node: &NodeHistory,
        table: &TableName,
        text: String,
    ) {
        self.file_victim(cause, Harm::Backlog(what), node, None, || {
            vec![Hop::on_table(text, table)]
        });
    }

    pub fn case(&self, kind: Kind, subject: Subject<'a>) -> Option<&Case<'a>> {
        self.positions.get(&(kind, subject)).map(|&position| &self.cases[position])
    }

    pub fn on_table(&self, kind: Kind, table: &'a TableName) -> Option<&Case<'a>> {
        self.case(kind, Subject::Table(table))
    }

    /// A cause that explains this error: its kind does, or it has met the same error itself.
    pub fn cause_of(
        &self,
        error: &ServerError,
        node: &NodeHistory,
        table: Option<&TableName>,
    ) -> Option<&Case<'a>> {
        let explains = |case: &&Case<'a>| case.kind.explains(error) || case.has_met(error.code);
        self.on(node, table).find(explains)
    }

    /// A cause that keeps this from happening there.
    pub fn blocker(
        &self,
        activity: Activity,
        node: &NodeHistory,
        table: Option<&TableName>,
    ) -> Option<Cause<'a>> {
        self.on(node, table).find(|case| case.kind.blocks(activity)).map(|case| case.cause.clone())
    }

    /// The cases that sit on the node, and are the table's or the whole node's. With no table, all.
    fn on(&self, node: &NodeHistory, table: Option<&TableName>) -> impl Iterator<Item = &Case<'a>> {
        self.cases.iter().filter(move |case| {
            let is_its_table = match (case.seen_on, table) {
                (Tables::One(own), Some(table)) => own == table,
                (Tables::Several, Some(table)) => {
                    node.replica(table).is_some_and(|own| case.was_seen_on(own))
                }
                (Tables::None, _) | (_, None) => true,
            };
            (is_its_table || case.scope() == Scope::Node) && case.nodes.contains(&&node.id)
        })
    }

    pub fn cases(&self) -> &[Case<'a>] {
        &self.cases
    }

    pub fn into_findings(
        self,
        history: &History,
        stuck_after: Duration,
        wording: fn(Kind) -> &'static dyn Wording,
    ) -> Vec<Finding> {
        let history = Arc::new(history.clone());
        let close = |case: Case<'a>| {
            let wording = wording(case.kind);
            case.close(&history, stuck_after, wording)
        };
        self.cases.into_iter().map(close).collect()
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

    pub fn sits_on(&self, node: &NodeId) -> bool {
        self.nodes.contains(&node)
    }

    pub fn was_seen_on(&self, replica: Replica<'_>) -> bool {
        self.facts
            .sites
            .iter()
            .any(|site| site.node == replica.node.position && site.table == Some(replica.index))
    }

    /// Whether it is sure to be reported as a fault, so that a symptom may be left to it.
    pub fn is_alarm(&self) -> bool {
        !self.facts.victims.is_empty() || self.kind.traits().least > Severity::Info
    }

    pub fn refuses_inserts_into(&mut self, table: &TableName) {
        self.facts.refusing_inserts.push(table.clone());
    }

    fn scope(&self) -> Scope {
        if matches!(self.cause.subject, Subject::Node(_)) {
            Scope::Node
        } else {
            self.kind.traits().scope
        }
    }

    fn has_met(&self, code: u32) -> bool {
        let label = format!("Code: {code}.");
        let in_cause = self.facts.sites.iter().take(MOST_SHOWN).any(|site| match &site.detail {
            Detail::Error(_, error) | Detail::Part(_, error) => {
                error.code == code || error.message.contains(&label)
            }
            Detail::Text(text) => text.contains(&label),
            Detail::Export(export) => {
                export.task.exceptions.iter().any(|error| error.message.contains(&label))
            }
            Detail::Stop(_) | Detail::CatchingUp | Detail::AbsentReplica(_) | Detail::Holder(_) => {
                false
            }
        });
        let in_victim = |victim: &Victim| match &victim.harm {
            Harm::Entries(entry, _) => entry.exception.contains(&label),
            Harm::Mutation(mutation) => mutation.failure.contains(&label),
            Harm::Statement(_) | Harm::Tasks(_) | Harm::Refused | Harm::Backlog(_) => false,
        };
        in_cause || self.facts.victims.iter().any(in_victim)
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

    fn close(
        mut self,
        history: &Arc<History>,
        stuck_after: Duration,
        wording: &'static dyn Wording,
    ) -> Finding {
        self.nodes.sort();
        self.nodes.dedup();
        self.facts.sites.shrink_to_fit();
        self.facts.victims.sort_by_key(|victim| victim.harm.urgency());
        let table = match (self.harmed, self.seen_on) {
            (Tables::One(table), _) | (Tables::None, Tables::One(table)) => Some(table.clone()),
            _ => None,
        };
        let mut finding = Finding {
            scope: self.scope(),
            wording,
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
        finding.severity = wording.severity(&finding);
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
