//! A finding: typed facts, and the history that they were drawn from. Its rule words it only
//! when somebody asks.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use super::{
    docket::MOST_SHOWN,
    error_codes,
    exports::ExportReport,
    facts::{Detail, Facts, Harm, Site, Urgency, Victim},
    kind::{Kind, Scope},
    room::Shortage,
};
use crate::{
    history::{History, NodeHistory, Replica},
    model::{
        ChainLink, Entry, FindingId, Hop, NodeId, PartName, Process, ReplicaName, Run, ServerError,
        Severity, Step, TableName, text::count,
    },
    sources::Source,
};

#[derive(Clone)]
pub struct Finding {
    pub id: FindingId,
    pub kind: Kind,
    pub severity: Severity,
    /// The table in its title. The cause may reach further: see `scope`.
    pub table: Option<TableName>,
    pub scope: Scope,
    /// Where the cause sits.
    pub nodes: Arc<[NodeId]>,
    pub age: Option<Duration>,
    pub(super) wording: &'static dyn Wording,
    pub(super) facts: Arc<Facts>,
    pub(super) history: Arc<History>,
    pub(super) stuck_after: Duration,
}

/// How the findings of one kind are put into words.
pub trait Wording: Sync {
    /// What its victims feel, and no less than its kind's least.
    fn severity(&self, finding: &Finding) -> Severity {
        finding.felt_severity().max(finding.kind.traits().least)
    }

    /// The details that would add to its evidence.
    fn details_wanted(&self, _finding: &Finding) -> Vec<(NodeId, Source)> {
        Vec::new()
    }

    fn summary(&self, finding: &Finding) -> String;

    /// About the cause. A line for each victim follows it.
    fn evidence(&self, finding: &Finding) -> Vec<String> {
        finding.details()
    }

    fn chain(&self, finding: &Finding) -> Vec<ChainLink> {
        finding.victim_chain()
    }

    fn advice(&self, finding: &Finding) -> Vec<String>;

    fn advice_against(&self, _finding: &Finding, _step: &Step) -> Option<String> {
        None
    }
}

/// What anyone may ask of a finding.
impl Finding {
    /// Whether it is a fault, and not merely of note.
    pub fn is_alarm(&self) -> bool {
        self.severity > Severity::Info
    }

    /// Whether its cause sits on this replica, or on its whole node.
    pub fn covers(&self, node: &NodeId, table: &TableName) -> bool {
        let is_its_table = self.table.as_ref().is_none_or(|own| own == table);
        self.nodes.contains(node) && (self.scope == Scope::Node || is_its_table)
    }

    /// Whether inserts into this table were seen to be refused for it, whatever its kind.
    pub fn refuses_inserts_into(&self, table: &TableName) -> bool {
        self.facts.refusing_inserts.contains(table)
    }

    /// The table's name, or the kind where the cause is wider than a table.
    pub fn title(&self) -> String {
        self.table.as_ref().map_or_else(|| self.kind.to_string(), TableName::to_string)
    }

    /// The replica whose absence is its cause.
    pub fn absent_replica(&self) -> Option<&ReplicaName> {
        self.facts.sites.iter().find_map(|site| {
            if let Detail::AbsentReplica(name) = &site.detail { Some(name) } else { None }
        })
    }

    pub fn summary(&self) -> String {
        self.wording.summary(self)
    }

    pub fn evidence(&self) -> Vec<String> {
        let mut lines = self.wording.evidence(self);
        lines.extend(Shortage::of(self).iter().flat_map(Shortage::evidence));
        lines.extend(self.victim_lines(&lines));
        lines.extend(self.victim_totals());
        let mut said = HashSet::new();
        lines.retain(|line| said.insert(line.clone()));
        lines
    }

    /// From whoever waits down to the cause.
    pub fn chain(&self) -> Vec<ChainLink> {
        self.wording.chain(self)
    }

    /// What to do by hand. Nothing in here is ever run.
    pub fn advice(&self) -> Vec<String> {
        let mut advice = Shortage::of(self).map(|shortage| shortage.advice()).unwrap_or_default();
        advice.extend(self.wording.advice(self));
        advice
    }

    /// What tells it from others of its kind, such as a failpoint's or a column's name.
    pub fn subject(&self) -> &str {
        &self.facts.subject
    }

    pub fn unfinished_run(&self) -> Option<&Run> {
        if self.kind != Kind::RemedyUnfinished {
            return None;
        }
        self.history.runs.iter().find(|run| *run.id == *self.subject())
    }

    /// The details that would add to its evidence.
    pub fn details_wanted(&self) -> Vec<(NodeId, Source)> {
        let mut wanted = self.wording.details_wanted(self);
        wanted.extend(Shortage::of(self).map(|shortage| shortage.wanted()));
        wanted
    }

    /// Its advice, if this step goes against it.
    pub fn advice_against(&self, step: &Step) -> Option<String> {
        self.wording.advice_against(self, step)
    }

    pub fn orphaned_files(&self) -> &[String] {
        self.export().map_or(&[], ExportReport::orphaned_files)
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The distinct tables and nodes on which the cause was seen.
    pub fn replicas(&self) -> Vec<Replica<'_>> {
        let replica = |site: &Site| self.history.node_at(site.node)?.replica_at(site.table?);
        let mut replicas: Vec<_> = self.facts.sites.iter().filter_map(replica).collect();
        replicas.sort_by_key(|replica| (replica.name(), replica.id()));
        replicas.dedup();
        replicas
    }

    /// The first few, worst first.
    pub fn victims(&self) -> &[Victim] {
        &self.facts.victims
    }

    /// How many queue entries it holds up.
    pub fn entry_count(&self) -> u64 {
        self.facts.entry_count
    }

    /// What fails, and the server's error.
    pub fn failure(&self) -> Option<(&str, &ServerError)> {
        self.facts.sites.iter().find_map(|site| {
            if let Detail::Error(what, error) = &site.detail {
                Some((&**what, &**error))
            } else {
                None
            }
        })
    }

    /// Each copy of a part that cannot be read, with the node that holds it. Its table is `table`.
    pub fn damaged_parts(&self) -> impl Iterator<Item = (NodeId, PartName)> {
        let mut all = BTreeSet::new();
        for (node, detail) in self.sites() {
            if let Detail::Part(part, _) = detail {
                all.insert((node.id.clone(), part.clone()));
            }
        }
        all.into_iter()
    }

    /// The statements that hold what its victims wait for.
    pub fn holders(&self) -> Vec<(&NodeHistory, &Process)> {
        let mut all: Vec<_> = self
            .sites()
            .filter_map(|(node, detail)| {
                if let Detail::Holder(holder) = detail { Some((node, &**holder)) } else { None }
            })
            .collect();
        let mut seen = HashSet::new();
        all.retain(|(node, holder)| seen.insert((&node.id, &holder.query_id)));
        all
    }

    pub fn export(&self) -> Option<&ExportReport> {
        if let Detail::Export(export) = &self.facts.sites.first()?.detail {
            Some(export)
        } else {
            None
        }
    }
}

/// What rules word a finding from.
impl Finding {
    pub(super) fn sites(&self) -> impl Iterator<Item = (&NodeHistory, &Detail)> {
        self.facts
            .sites
            .iter()
            .filter_map(|site| Some((self.history.node_at(site.node)?, &site.detail)))
    }

    pub fn detail(&self) -> String {
        self.sites().next().map(|(node, detail)| detail.text(&node.id)).unwrap_or_default()
    }

    /// The first few details of the cause itself.
    pub(super) fn details(&self) -> Vec<String> {
        self.sites().take(MOST_SHOWN).map(|(node, detail)| detail.text(&node.id)).collect()
    }

    /// What keeps failing and why, in plain words.
    pub(super) fn failure_summary(&self) -> String {
        self.failure()
            .map(|(what, error)| format!("{what} keeps failing: {}", error_codes::meaning(error)))
            .unwrap_or_default()
    }

    pub(super) fn next_step(&self) -> String {
        error_codes::next_step(self.failure().map_or(0, |(_, error)| error_codes::innermost(error)))
    }

    /// How bad it is for its victims.
    pub(super) fn felt_severity(&self) -> Severity {
        match self.victims().first().map(|victim| victim.harm.urgency()) {
            Some(Urgency::ClientWaits) => Severity::Critical,
            Some(Urgency::FallsBehind | Urgency::Queued) => Severity::Warning,
            None => Severity::Info,
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.victims().iter().filter_map(|victim| {
            if let Harm::Entries(entry, _) = &victim.harm { Some(&**entry) } else { None }
        })
    }

    pub(super) fn statement(&self) -> Option<&Process> {
        self.victims().iter().find_map(|victim| {
            if let Harm::Statement(process) = &victim.harm { Some(&**process) } else { None }
        })
    }

    pub(super) fn refuses_writes(&self) -> bool {
        self.victims().iter().any(|victim| matches!(victim.harm, Harm::Refused))
    }

    /// A summary that puts the cause first, so that a short line still has it.
    pub(super) fn because(&self, cause: impl fmt::Display) -> String {
        if self.victims().is_empty() {
            cause.to_string()
        } else {
            format!("{cause}, so {}", self.worst_effect())
        }
    }

    /// The worst consequence, in a few words.
    pub(super) fn worst_effect(&self) -> String {
        if let Some(process) = self.statement() {
            return format!("{} hangs", process.query.noun());
        }
        match self.victims().first().map(|victim| &victim.harm) {
            Some(Harm::Statement(_) | Harm::Tasks(_)) => "ON CLUSTER statements wait".into(),
            Some(Harm::Refused) => "writes are refused".into(),
            Some(Harm::Backlog(what)) => what.to_string(),
            Some(Harm::Mutation(_)) => "a mutation waits".into(),
            Some(Harm::Entries(..)) => {
                format!("{} cannot run", count(self.entry_count(), "queue entry"))
            }
            None => "nothing waits yet".into(),
        }
    }

    pub(super) fn victim_chain(&self) -> Vec<ChainLink> {
        let (mut chain, mut drawn) = (Vec::new(), Vec::<&[Hop]>::new());
        for Victim { path, .. } in self.victims() {
            if drawn.len() < MOST_SHOWN && !drawn.iter().any(|longer| longer.ends_with(path)) {
                ChainLink::graft(&mut chain, path);
                drawn.push(path);
            }
        }
        chain
    }

    /// A line for each of the first few victims, to follow the lines that have been `said`.
    pub(super) fn victim_lines(&self, said: &[String]) -> Vec<String> {
        let mut all = said.to_vec();
        for victim in self.victims().iter().take(MOST_SHOWN) {
            all.push(victim.evidence(&all));
        }
        all.split_off(said.len())
    }

    fn victim_totals(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let [felt, behind, entries] = self.facts.victim_counts;
        if felt + behind > MOST_SHOWN {
            lines.push(format!("and {} more that wait for it", felt + behind - MOST_SHOWN));
        }
        if entries > 0
            && (felt + behind + entries > MOST_SHOWN || self.entry_count() > entries as u64)
        {
            lines.push(format!("{} waiting in all", count(self.entry_count(), "queue entry")));
        }
        lines
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({}): {}", self.severity, self.kind, self.title(), self.summary())
    }
}
