//! What a finding rests on: where its cause was seen, and who suffers from it.

use std::{borrow::Cow, sync::Arc, time::Duration};

use super::exports::ExportReport;
use crate::model::{
    Entry, Failure, Hop, Lock, Mutation, NodeId, PartName, Process, ReplicaName, ServerError,
    TableName,
    text::{brief, count, span},
};

#[derive(Debug, Default)]
pub struct Facts {
    pub subject: String,
    pub sites: Vec<Site>,
    /// The first few, worst first.
    pub victims: Vec<Victim>,
    /// How many there are of each urgency.
    pub victim_counts: [usize; 3],
    pub entry_count: u64,
    /// The tables that were seen to refuse inserts for it.
    pub refusing_inserts: Vec<TableName>,
}

/// One place where the cause was seen, by positions in the finding's history.
#[derive(Debug, PartialEq)]
pub struct Site {
    pub node: usize,
    pub table: Option<usize>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Stop(Lock),
    CatchingUp,
    AbsentReplica(ReplicaName),
    /// What fails, and how.
    Error(Arc<str>, Arc<ServerError>),
    /// A part that cannot be read, and the error.
    Part(PartName, Arc<ServerError>),
    /// The statement that holds what others wait for.
    Holder(Arc<Process>),
    Export(Arc<ExportReport>),
    Text(Arc<str>),
}

/// Something that a cause holds up.
#[derive(Clone, Debug)]
pub struct Victim {
    pub harm: Harm<'static>,
    pub node: NodeId,
    pub age: Option<Duration>,
    /// From the victim down to the cause.
    pub path: Vec<Hop>,
}

#[derive(Clone, Debug)]
pub enum Harm<'a> {
    Statement(Cow<'a, Process>),
    /// `ON CLUSTER` tasks.
    Tasks(u64),
    /// Writes or DDL that are refused now.
    Refused,
    /// Work that falls behind, where no client waits yet, in a few words.
    Backlog(&'static str),
    Mutation(Cow<'a, Mutation>),
    /// An entry, and how many it stands for.
    Entries(Cow<'a, Entry>, u64),
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    ClientWaits,
    FallsBehind,
    Queued,
}

impl Harm<'_> {
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Statement(_) | Self::Tasks(_) | Self::Refused => Urgency::ClientWaits,
            Self::Backlog(_) | Self::Mutation(_) => Urgency::FallsBehind,
            Self::Entries(..) => Urgency::Queued,
        }
    }

    pub fn is_tasks(&self) -> bool {
        matches!(self, Self::Tasks(_))
    }

    pub fn into_owned(self) -> Harm<'static> {
        match self {
            Self::Statement(process) => Harm::Statement(Cow::Owned(process.into_owned())),
            Self::Tasks(count) => Harm::Tasks(count),
            Self::Refused => Harm::Refused,
            Self::Backlog(what) => Harm::Backlog(what),
            Self::Mutation(mutation) => Harm::Mutation(Cow::Owned(mutation.into_owned())),
            Self::Entries(entry, count) => Harm::Entries(Cow::Owned(entry.into_owned()), count),
        }
    }
}

impl Detail {
    pub fn error(what: &str, error: &ServerError) -> Self {
        Self::Error(what.into(), error.clone().into())
    }

    pub fn text(&self, node: &NodeId) -> String {
        match self {
            Self::Stop(lock) => format!("STOP {lock} on {node}"),
            Self::CatchingUp => format!("{node} is catching up"),
            Self::AbsentReplica(name) => format!("replica {name} is not active"),
            Self::Error(what, error) => {
                let since = if error.first.is_set() {
                    format!(" since {}", error.first.date_and_time())
                } else {
                    String::new()
                };
                let times = if error.count > 0 {
                    format!(" {}", count(error.count, "time"))
                } else {
                    String::new()
                };
                format!("{what} has failed{times} on {node}{since}: {}", brief(&error.message, 600))
            }
            Self::Part(part, error) => {
                format!(
                    "{node} cannot read its copy of part {part}: {}",
                    brief(&error.message, 600)
                )
            }
            Self::Holder(process) => format!(
                "query {} of {} on {node}, running for {}: {}",
                process.query_id,
                process.sender(),
                span(process.age()),
                brief(&process.query.text, 200)
            ),
            Self::Export(export) => format!("export of {}", export.task.key.partition),
            Self::Text(text) => text.to_string(),
        }
    }
}

impl From<String> for Detail {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&str> for Detail {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Failure> for Detail {
    fn from(failure: &Failure) -> Self {
        Self::error(&failure.what, &failure.error)
    }
}

impl Victim {
    /// An error that `said` quotes already is not quoted again.
    pub fn evidence(&self, said: &[String]) -> String {
        let (node, age) = (&self.node, span(self.age.unwrap_or_default()));
        match &self.harm {
            Harm::Statement(process) => {
                format!(
                    "{} has waited {age} on {node} in: {}",
                    process.sender(),
                    brief(&process.query.text, 300)
                )
            }
            Harm::Tasks(tasks) => format!(
                "{} waiting on {node}, the first for {age}",
                count(*tasks, "ON CLUSTER task")
            ),
            Harm::Refused | Harm::Backlog(_) => {
                self.path.first().map(|hop| hop.text.clone()).unwrap_or_default()
            }
            Harm::Mutation(mutation) => format!(
                "mutation {} is unfinished on {node} after {age}: {}",
                mutation.id,
                mutation.command_in_brief(200)
            ),
            Harm::Entries(entry, _) => {
                let Entry { name, kind, part, tries, postponements, exception, .. } = &**entry;
                let gist: String = exception.chars().take(100).collect();
                let error = if exception.is_empty() {
                    String::new()
                } else if said.iter().any(|line| line.contains(&gist)) {
                    "; the same error".into()
                } else {
                    format!("; last error: {}", brief(exception, 300))
                };
                format!(
                    "{node} holds {name} ({kind} {part}): queued {age} ago, {}, {}{error}",
                    count(*tries, "try"),
                    count(*postponements, "postponement")
                )
            }
        }
    }
}
