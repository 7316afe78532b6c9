//! What an operator can order by name, and its target as a type.

use std::{collections::BTreeSet, fmt};

use strum::{Display, IntoEnumIterator};

use crate::{
    diagnosis::Cure,
    history::{History, NodeHistory, Replica},
    model::{
        Engine, FailpointName, Lock, MutationId, QueryId, RunId, SyncMode, Table, TableName,
        TransactionId,
    },
    sql::parse_table_name,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, clap::ValueEnum)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// SYSTEM START MERGES
    StartMerges,
    /// Reset the table's own settings that disable merges
    ResetSettings,
    /// Wait until the queue is empty
    SyncStrict,
    /// Wait for fetches and drops only
    SyncLightweight,
    /// SYSTEM START FETCHES
    StartFetches,
    /// SYSTEM START REPLICATION QUEUES
    StartReplicationQueues,
    /// SYSTEM START TTL MERGES
    StartTtlMerges,
    /// SYSTEM START REPLICATED SENDS
    StartReplicatedSends,
    /// SYSTEM START PULLING REPLICATION LOG
    StartPullingReplicationLog,
    /// SYSTEM START MOVES
    StartMoves,
    /// SYSTEM START DISTRIBUTED SENDS
    StartDistributedSends,
    /// SYSTEM RESTART REPLICA: reload the table's state from Keeper
    RestartReplica,
    /// TARGET is DATABASE.TABLE/MUTATION_ID, or the table alone for its failing mutation
    KillMutation,
    /// TARGET is the query id
    KillQuery,
    /// List failpoints on servers where that disarms some; TARGET is `all`
    ListFailpoints,
    /// TARGET is the failpoint's name
    DisableFailpoint,
    /// TARGET is the export's transaction id
    KillExport,
    /// Take back what a run changed; TARGET is its id in the journal
    Restore,
    /// Accept what a run left changed; TARGET is its id in the journal
    Keep,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    Start(Lock, TableName),
    ResetSettings(TableName),
    Sync(SyncMode, TableName),
    RestartReplica(TableName),
    /// With no id, the table's failing mutation.
    KillMutation(TableName, Option<MutationId>),
    KillQuery(QueryId),
    ListFailpoints,
    DisableFailpoint(FailpointName),
    KillExport(TransactionId),
    Restore(RunId),
    Keep(RunId),
}

impl Action {
    /// The one place where a target is text.
    pub fn order(self, target: &str, history: &History) -> Result<Order, String> {
        let table = || table_called(target, history);
        Ok(match self {
            Self::StartMerges => Order::Start(Lock::Merges, table()?),
            Self::StartFetches => Order::Start(Lock::Fetches, table()?),
            Self::StartReplicationQueues => Order::Start(Lock::Queues, table()?),
            Self::StartTtlMerges => Order::Start(Lock::TtlMerges, table()?),
            Self::StartReplicatedSends => Order::Start(Lock::Sends, table()?),
            Self::StartPullingReplicationLog => Order::Start(Lock::LogPulling, table()?),
            Self::StartMoves => Order::Start(Lock::Moves, table()?),
            Self::StartDistributedSends => Order::Start(Lock::DistributedSends, table()?),
            Self::ResetSettings => Order::ResetSettings(table()?),
            Self::SyncStrict => Order::Sync(SyncMode::Strict, table()?),
            Self::SyncLightweight => Order::Sync(SyncMode::Lightweight, table()?),
            Self::RestartReplica => Order::RestartReplica(table()?),
            Self::KillMutation => match (table(), target.rsplit_once('/')) {
                (Err(_), Some((table, id))) => {
                    Order::KillMutation(table_called(table, history)?, Some(id.into()))
                }
                (table, _) => Order::KillMutation(table?, None),
            },
            Self::KillQuery => Order::KillQuery(target.into()),
            Self::ListFailpoints if target == "all" => Order::ListFailpoints,
            Self::ListFailpoints => {
                return Err(
                    "the target of list-failpoints is `all`; choose nodes with --node".into()
                );
            }
            Self::DisableFailpoint => Order::DisableFailpoint(target.into()),
            Self::KillExport => Order::KillExport(target.into()),
            Self::Restore => Order::Restore(target.into()),
            Self::Keep => Order::Keep(target.into()),
        })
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

impl Order {
    /// The orders that need no more than a table, and that fit its engine.
    pub fn all_for(table: &Table) -> Vec<Self> {
        let name = || table.name.clone();
        let mut orders: Vec<_> = Lock::iter().map(|lock| Self::Start(lock, name())).collect();
        orders.extend([
            Self::ResetSettings(name()),
            Self::Sync(SyncMode::Strict, name()),
            Self::Sync(SyncMode::Lightweight, name()),
            Self::RestartReplica(name()),
        ]);
        orders.retain(|order| order.applies_to(table.engine));
        orders
    }

    pub fn applies_to(&self, engine: Engine) -> bool {
        match self {
            Self::Start(lock, _) => lock.applies_to(engine),
            Self::ResetSettings(_) | Self::KillMutation(..) => engine.is_merge_tree(),
            Self::Sync(..) | Self::RestartReplica(_) => engine.is_replicated(),
            Self::KillQuery(_)
            | Self::ListFailpoints
            | Self::DisableFailpoint(_)
            | Self::KillExport(_)
            | Self::Restore(_)
            | Self::Keep(_) => false,
        }
    }

    /// The two arguments of `chtriage act` that give this order.
    pub fn arguments(&self) -> (String, String) {
        let named =
            |action: Action, target: &dyn fmt::Display| (action.to_string(), target.to_string());
        match self {
            Self::Start(lock, table) => (Cure::Start(*lock, Vec::new()).name(), table.to_string()),
            Self::Sync(mode, table) => (Cure::Sync(*mode, Vec::new()).name(), table.to_string()),
            Self::ResetSettings(table) => named(Action::ResetSettings, table),
            Self::RestartReplica(table) => named(Action::RestartReplica, table),
            Self::KillMutation(table, None) => named(Action::KillMutation, table),
            Self::KillMutation(table, Some(id)) => {
                named(Action::KillMutation, &format!("{table}/{id}"))
            }
            Self::KillQuery(id) => named(Action::KillQuery, id),
            Self::ListFailpoints => named(Action::ListFailpoints, &"all"),
            Self::DisableFailpoint(name) => named(Action::DisableFailpoint, name),
            Self::KillExport(id) => named(Action::KillExport, id),
            Self::Restore(run) => named(Action::Restore, run),
            Self::Keep(run) => named(Action::Keep, run),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (action, target) = self.arguments();
        write!(f, "{action} {target}")
    }
}
