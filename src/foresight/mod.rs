//! Three questions about what is to come, answered from a history and its diagnosis. No IO.

mod handover;
pub mod preflight;
pub mod settling;
pub mod stopping;

use serde::Serialize;

use crate::{
    diagnosis::{Finding, Snapshot},
    history::NodeHistory,
    model::{FindingId, NodeId, Seen, Unknown, text::list},
    repairs,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    Clear,
    /// It works, at a price.
    Risk,
    Unknown,
    /// It hangs, is refused, or loses something.
    Blocked,
}

impl Outlook {
    /// What cannot be told may hide something blocked, so it outranks a risk.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        let all: Vec<_> = all.into_iter().collect();
        [Self::Blocked, Self::Unknown, Self::Risk]
            .into_iter()
            .find(|outlook| all.contains(outlook))
            .unwrap_or(Self::Clear)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Clear => 0,
            Self::Risk => 1,
            Self::Blocked => 2,
            Self::Unknown => 3,
        }
    }
}

/// One reason for an outlook.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Concern {
    #[serde(rename = "level")]
    pub outlook: Outlook,
    pub reason: String,
    /// What to do instead.
    pub advice: Option<String>,
    pub finding: Option<FindingId>,
}

impl Concern {
    pub fn new(outlook: Outlook, reason: impl Into<String>) -> Self {
        Self { outlook, reason: reason.into(), advice: None, finding: None }
    }

    pub fn note(reason: impl Into<String>) -> Self {
        Self::new(Outlook::Clear, reason)
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Outlook::Unknown, reason)
    }

    pub fn blocked(reason: impl Into<String>) -> Self {
        Self::new(Outlook::Blocked, reason)
    }

    pub fn risk(reason: impl Into<String>) -> Self {
        Self::new(Outlook::Risk, reason)
    }

    fn unread(node: &NodeId, unknown: Unknown<'_>) -> Self {
        Self::new(Outlook::Unknown, format!("on {node}, this cannot be read in full: {unknown}"))
    }

    fn first_unread<'a>(
        node: &NodeId,
        readings: impl IntoIterator<Item = Seen<'a, ()>>,
    ) -> Option<Self> {
        readings
            .into_iter()
            .find_map(|reading| reading.complete().err())
            .map(|unknown| Self::unread(node, unknown))
    }

    /// What a reading of a log lacks. One that does not reach far enough back is only noted.
    fn of_log(node: &NodeId, reading: Seen<'_, ()>) -> Option<Self> {
        match reading {
            Seen::Cut((), unknown) => Some(Self::new(Outlook::Clear, format!("{node}, {unknown}"))),
            reading => Self::first_unread(node, [reading]),
        }
    }

    /// Blocked by a fault that the cluster has now.
    fn of(finding: &Finding) -> Self {
        let Finding { id, kind, .. } = finding;
        let advice = match repairs::recommended(finding).is_none() {
            true => finding.advice().into_iter().next(),
            false => Some(format!("Cure it first: chtriage fix {id}")),
        };
        Self {
            advice,
            finding: Some(id.clone()),
            ..Self::blocked(format!(
                "{} ({kind}, {})",
                finding.summary(),
                list(finding.nodes.iter())
            ))
        }
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    fn because(self, outlook: Outlook, effect: &str) -> Self {
        Self { outlook, reason: format!("{effect}: {}", self.reason), ..self }
    }
}

pub fn outlook(concerns: &[Concern]) -> Outlook {
    Outlook::worst(concerns.iter().map(|concern| concern.outlook))
}

/// What keeps the list of nodes, or of their tables, from being whole.
fn unseen_nodes(snapshot: &Snapshot) -> Option<Concern> {
    let is_blind = |node: &&NodeHistory| {
        node.access().last_known().is_some_and(|access| !access.sees_all_tables)
    };
    let blind = snapshot
        .history
        .nodes()
        .find(is_blind)
        .map(|node| format!("the login lacks SHOW TABLES on {}", node.id));
    let doubt = snapshot.history.topology.doubt.clone().or(blind);
    let why =
        if snapshot.diagnosis.sees_a_node { doubt } else { Some("no node can be read".into()) };
    why.map(|why| Concern::new(Outlook::Unknown, why))
}

/// What blocks comes first.
fn without_repeats(mut concerns: Vec<Concern>) -> Vec<Concern> {
    let mut seen = std::collections::HashSet::new();
    concerns.retain(|concern| seen.insert(concern.reason.clone()));
    concerns.sort_by_key(|concern| concern.outlook != Outlook::Blocked);
    concerns
}
