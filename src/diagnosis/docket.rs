//! Causes and their victims, filed so that each root is reported once.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::model::{
    Entry, Finding, FindingId, Kind, Mutation, NodeHistory, NodeId, Process, Query, QueryKind,
    Replica, SyncMode, TableName, text::count,
};

/// A root cause as seen in one place.
#[derive(Clone, Debug)]
pub struct Cause<'a> {
    pub kind: Kind,
    /// Causes of one kind with the same subject are the same cause.
    pub subject: String,
    pub nodes: Vec<&'a NodeId>,
    /// The table on which it sits or was seen.
    pub replica: Option<Replica<'a>>,
    /// The last link of a wait chain.
    pub detail: String,
}

impl<'a> Cause<'a> {
    /// One cause for each table, on however many nodes.
    pub fn of_table(kind: Kind, replica: Replica<'a>, detail: impl Into<String>) -> Self {
        let subject = format!("{}\0{}", replica.name().database, replica.name().table);
        Self {
            kind,
            subject,
            nodes: vec![replica.id()],
            replica: Some(replica),
            detail: detail.into(),
        }
    }

    /// One cause for each node, on however many tables.
    pub fn of_node(kind: Kind, replica: Replica<'a>, detail: impl Into<String>) -> Self {
        Self::of_table(kind, replica, detail).about(replica.id())
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub fn finding_id(&self) -> FindingId {
        Finding::id_of(self.kind, &self.subject)
    }
}

/// Something that a cause holds up.
#[derive(Clone, Debug)]
pub struct Victim<'a> {
    pub what: Harm<'a>,
    pub node: &'a NodeHistory,
    pub age: Option<Duration>,
    /// From the victim down to the cause.
    pub path: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Harm<'a> {
    Statement(&'a Process),
    /// `ON CLUSTER` tasks.
    Tasks(u64),
    Inserts {
        refused: bool,
    },
    Mutation(&'a Mutation),
    /// An entry, and how many it stands for.
    Entries(&'a Entry, u64),
}

pub struct Case<'a> {
    pub kind: Kind,
    pub causes: Vec<Cause<'a>>,
    pub victims: Vec<Victim<'a>>,
    /// The tables on which it has victims.
    pub harmed: BTreeSet<&'a TableName>,
}

#[derive(Default)]
pub struct Docket<'a>(BTreeMap<(Kind, String), Case<'a>>);

impl<'a> Docket<'a> {
    pub fn file(&mut self, cause: Cause<'a>, victim: Option<Victim<'a>>) {
        let open = || Case {
            kind: cause.kind,
            causes: Vec::new(),
            victims: Vec::new(),
            harmed: BTreeSet::new(),
        };
        let case = self.0.entry((cause.kind, cause.subject.clone())).or_insert_with(open);
        case.harmed.extend(cause.replica.filter(|_| victim.is_some()).map(Replica::name));
        // Victims come table by table, so a repeat is close by. Readers drop any others.
        let repeats =
            |known: &Cause<'_>| known.replica == cause.replica && known.detail == cause.detail;
        if !case.causes.iter().rev().take(8).any(repeats) {
            case.causes.push(cause);
        }
        case.victims.extend(victim);
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case<'a>> {
        self.0.values()
    }

    pub fn has(&self, kind: Kind, subject: &str) -> bool {
        self.0.contains_key(&(kind, subject.into()))
    }

    /// A cause of this kind that is filed under the replica's table.
    pub fn on_table(&self, kind: Kind, replica: Replica<'a>) -> Option<&Case<'a>> {
        self.0.get(&(kind, Cause::of_table(kind, replica, "").subject))
    }
}

impl<'a> Case<'a> {
    pub fn subject(&self) -> &str {
        self.causes.first().map_or("", |cause| &cause.subject)
    }

    pub fn detail(&self) -> &str {
        self.causes.first().map_or("", |cause| &cause.detail)
    }

    pub fn refuses_inserts(&self) -> bool {
        self.victims.iter().any(|victim| matches!(victim.what, Harm::Inserts { refused: true }))
    }

    /// The distinct tables and nodes on which the cause was seen.
    pub fn replicas(&self) -> Vec<Replica<'a>> {
        let mut replicas: Vec<_> = self.causes.iter().filter_map(|cause| cause.replica).collect();
        replicas.sort_by_key(|replica| (replica.name(), replica.id()));
        replicas.dedup();
        replicas
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a NodeHistory, &'a Entry)> {
        self.victims.iter().filter_map(|victim| match victim.what {
            Harm::Entries(entry, _) => Some((victim.node, entry)),
            _ => None,
        })
    }

    pub fn entry_count(&self) -> u64 {
        let counts = self.victims.iter().map(|victim| match victim.what {
            Harm::Entries(_, count) => count,
            _ => 0,
        });
        counts.sum()
    }

    pub fn statements(&self) -> impl Iterator<Item = (&'a NodeHistory, &'a Process)> {
        self.victims.iter().filter_map(|victim| match victim.what {
            Harm::Statement(process) => Some((victim.node, process)),
            _ => None,
        })
    }

    /// The worst consequence, in a few words.
    pub fn worst_effect(&self) -> String {
        let any =
            |test: fn(&Harm<'_>) -> bool| self.victims.iter().any(|victim| test(&victim.what));
        if let Some((_, process)) = self.statements().next() {
            format!("{} hangs", statement_noun(&process.query))
        } else if self.refuses_inserts() {
            "inserts are refused".into()
        } else if any(|harm| matches!(harm, Harm::Inserts { .. })) {
            "parts pile up".into()
        } else if any(|harm| matches!(harm, Harm::Mutation(_))) {
            "a mutation waits".into()
        } else if self.entry_count() > 0 {
            format!("{} held up", count(self.entry_count(), "entry"))
        } else {
            "nothing waits yet".into()
        }
    }
}

pub fn statement_noun(query: &Query) -> String {
    match query.kind {
        QueryKind::Sync(SyncMode::Default) => "a sync".into(),
        QueryKind::Sync(mode) => format!("a {mode} sync"),
        QueryKind::Alter => "an ALTER".into(),
        QueryKind::Optimize => "an OPTIMIZE".into(),
        _ => "a statement".into(),
    }
}
