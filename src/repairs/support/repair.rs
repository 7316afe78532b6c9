//! What every repair has to say of itself. No answer has a default.

use itertools::Itertools;

use crate::{
    diagnosis::{ExportReport, Finding, Kind},
    history::{History, NodeHistory, Replica},
    model::{NodeId, Remedy, Run, RunId, RunState, Seen, TableName, Unknown},
    repairs::CopyWhen,
    sources::Source,
};

pub trait Repair: Sync {
    fn about(&self) -> About;

    /// Whether it can be run on this table, and whether anything seen there calls for it.
    fn fit(&self, replica: Replica<'_>) -> Fit;

    /// What to run it on, if the evidence says that it will cure this finding.
    fn aim<'a>(&self, finding: &'a Finding) -> Option<Target<'a>>;

    /// What its plan is made from. It is asked again until it wants nothing new.
    fn reads(&self, job: &Job<'_>) -> Vec<(NodeId, Source)>;

    /// `Err` says why there can be none, and what to do instead.
    fn plan(&self, job: &Job<'_>) -> Result<Remedy, String>;
}

pub struct About {
    pub name: String,
    pub takes: Takes,
    /// For `--help`, the menu and the manual.
    pub help: String,
}

/// What the TARGET of `chtriage act` is.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Table,
    /// A table that some nodes lack, or `all`.
    MissingTable,
    /// A table, and something of it.
    TableAnd(&'static str),
    TableAndMaybe(&'static str),
    /// A table, and one of its replicas. That one's node may well be down.
    Replica,
    Name(&'static str),
    /// `act` does not offer it.
    Finding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    No,
    Possible,
    CalledFor,
}

#[derive(Clone, Default)]
pub struct Target<'a> {
    pub nodes: Vec<&'a NodeHistory>,
    pub table: Option<TableName>,
    pub replicas: Vec<Replica<'a>>,
    /// The id or name of whatever else it is about.
    pub item: Option<String>,
}

/// What a plan depends on beside the cluster.
#[derive(Clone)]
pub struct Terms<'a> {
    /// The run that will carry it out.
    pub run: RunId,
    pub copies: CopyWhen,
    pub earlier_runs: &'a [Run],
}

pub struct Job<'a> {
    pub history: &'a History,
    pub exports: &'a [ExportReport],
    pub target: Target<'a>,
    pub terms: Terms<'a>,
}

impl About {
    pub fn new(name: impl Into<String>, takes: Takes, help: impl Into<String>) -> Self {
        Self { name: name.into(), takes, help: help.into() }
    }
}

impl Takes {
    pub fn syntax(self) -> Option<String> {
        Some(match self {
            Self::Table => "DATABASE.TABLE".into(),
            Self::MissingTable => "DATABASE.TABLE|all".into(),
            Self::TableAnd(item) => format!("DATABASE.TABLE/{item}"),
            Self::TableAndMaybe(item) => format!("DATABASE.TABLE[/{item}]"),
            Self::Replica => "DATABASE.TABLE/REPLICA".into(),
            Self::Name(name) => name.into(),
            Self::Finding => return None,
        })
    }
}

impl Fit {
    pub fn new(is_possible: bool, is_called_for: bool) -> Self {
        match (is_possible, is_called_for) {
            (false, _) => Self::No,
            (true, false) => Self::Possible,
            (true, true) => Self::CalledFor,
        }
    }
}

impl<'a> Target<'a> {
    /// Where the finding's cause sits.
    pub fn of(finding: &'a Finding) -> Self {
        let nodes = finding.nodes.iter().filter_map(|id| finding.history().node(id)).collect();
        Self { nodes, table: finding.table.clone(), replicas: finding.replicas(), item: None }
    }

    /// `None` unless the finding is of this kind.
    pub fn of_kind(kind: Kind, finding: &'a Finding) -> Option<Self> {
        if finding.kind == kind { Some(Self::of(finding)) } else { None }
    }

    /// The finding's table on each of its nodes, whatever the engine.
    pub fn of_named_table(kind: Kind, finding: &'a Finding) -> Option<Self> {
        let (target, table) = (Self::of_kind(kind, finding)?, finding.table.as_ref()?);
        let replicas = target.nodes.iter().filter_map(|node| node.replica(table)).collect();
        target.on(replicas)
    }

    /// `None` if there are no replicas.
    pub fn on(self, replicas: Vec<Replica<'a>>) -> Option<Self> {
        if replicas.is_empty() { None } else { Some(Self { replicas, ..self }) }
    }

    pub fn about(self, item: &str) -> Self {
        Self { item: Some(item.into()), ..self }
    }
}

impl<'a> Terms<'a> {
    /// For a plan that is only shown.
    pub fn draft(earlier_runs: &'a [Run]) -> Self {
        Self { run: "ID".into(), copies: CopyWhen::Auto, earlier_runs }
    }
}

impl<'a> Job<'a> {
    pub fn draft(finding: &'a Finding, target: Target<'a>) -> Self {
        let (history, exports) =
            (finding.history(), finding.export().map_or(&[][..], std::slice::from_ref));
        Self { history, exports, target, terms: Terms::draft(&history.runs) }
    }

    pub fn replicas(&self) -> &[Replica<'a>] {
        &self.target.replicas
    }

    /// The whole replica set of each.
    pub fn sets(&self) -> Vec<Vec<Replica<'a>>> {
        self.history.replica_sets(self.replicas())
    }

    pub fn item(&self) -> &str {
        self.target.item.as_deref().unwrap_or_default()
    }

    /// An empty remedy. Its target is what is typed to confirm it.
    pub fn remedy(&self, summary: impl Into<String>) -> Remedy {
        match self.replicas().iter().map(|replica| replica.name()).all_equal_value() {
            Ok(table) => Remedy::new(table, summary),
            Err(_) => Remedy::new("all tables", summary),
        }
    }

    pub fn on_each_replica(&self, sources: &[fn(TableName) -> Source]) -> Vec<(NodeId, Source)> {
        self.replicas()
            .iter()
            .flat_map(|replica| sources.iter().map(|source| replica.reading(source)))
            .collect()
    }

    pub fn on_each_node(&self, source: &Source) -> Vec<(NodeId, Source)> {
        self.target.nodes.iter().map(|node| (node.id.clone(), source.clone())).collect()
    }

    /// The earlier run that it is about.
    pub fn ended_run(&self) -> Result<&'a Run, String> {
        let id = self.item();
        match self.terms.earlier_runs.iter().find(|run| *run.id == *id) {
            None => Err(format!("the journal has no run {id}; name its file with --journal")),
            Some(run) if run.state == RunState::Running => {
                Err(format!("run {id} is still running"))
            }
            Some(run) => Ok(run),
        }
    }

    /// The export that it is about.
    pub fn export(&self) -> Result<&'a ExportReport, String> {
        let id = self.item();
        let is_it = |export: &&ExportReport| {
            *export.task.key.transaction == *id
                && self.target.nodes.iter().any(|node| export.nodes.contains(&node.id))
        };
        match self.exports.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [export] => Ok(export),
            [] => Err(format!("no export has the transaction id {id}")),
            _ => {
                Err("more than one shard has an export with that id; choose one with --node".into())
            }
        }
    }
}

impl Target<'_> {
    /// Whether a node has the target is unknown while it cannot be read, so it is never skipped.
    pub fn require(&self, source: &Source) -> Result<(), String> {
        for node in &self.nodes {
            if let Err(Unknown { why, .. }) = node.state_of(source).complete() {
                return Err(format!(
                    "{} cannot be read ({why}); to act on the other nodes, name them with --node",
                    node.id
                ));
            }
        }
        Ok(())
    }
}

/// The rows of a reading that a plan cannot do without.
pub fn whole<T>(node: &NodeId, reading: Seen<'_, T>) -> Result<T, String> {
    reading
        .complete()
        .map_err(|unknown| format!("On {node}, this cannot be read in full: {unknown}."))
}
