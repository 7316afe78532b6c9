//! Everything that is read from a server: one file for each source, and one line here.
//!
//! A source's file holds its row type (`Output`), its terms (`SOURCE`) and its SQL (`read`).
//! 64-bit numbers are selected as `Float64`: JSON would quote them or not by a setting that a
//! `readonly = 1` login cannot choose.

mod logs;
mod support;

pub use logs::queries::Shape;
pub use support::{
    declaration::{Gauge, Lane, Scope, Terms},
    readings::{Answer, Readings},
    server::{Branch, Limit, Memo, Server, TAG, Transport, read_together},
    skim::Depth,
};

use crate::model::{ExportKey, PartitionId, Statement, TableName};

support::registry::sources! {
    Pulse => pulse,
    Access => access,
    Tables => tables,
    Defaults => defaults,
    Replicas => replicas,
    Keeper => keeper,
    Queue => queue,
    Work => work,
    Processes => processes,
    Mutations => mutations,
    Crowding => crowding,
    Disks => disks,
    QueryLog => query_log,
    DdlQueue => ddl_queue,
    Distribution => distribution,
    Errors => errors,
    Refusals => refusals,
    FailedQueries => failed_queries,
    PartFailures => part_failures,
    DroppedInserts => dropped_inserts,
    ViewRefreshes => view_refreshes,
    Dictionaries => dictionaries,
    FailedLoads => failed_loads,
    Backups => backups,
    BrokenParts => broken_parts,
    Schemas => schemas,
    DdlFailures => ddl_failures,
    DatabaseReplicas => database_replicas,
    DroppedTables => dropped_tables,
    Failpoints => failpoints,
    Exports => exports,
    FailpointsOnRequest => failpoints_on_request,
    FailpointNames => failpoint_names,
    Uploads => uploads,
    WaitSettings => wait_settings,
    DdlTasks => ddl_tasks,
    Storage => storage,
    Memory => memory,
    KeeperRole => keeper_role,
    InsertQuorums => insert_quorums,
    Refreshes => refreshes,
    Clusters => clusters,
    Peers(table: TableName) => peers,
    TableQueue(table: TableName) => table_queue,
    TableMutations(table: TableName) => table_mutations,
    Entries(table: TableName) => entries,
    UnpulledLog(table: TableName) => unpulled_log,
    UnpulledMutations(table: TableName) => unpulled_mutations,
    Deduplications(table: TableName) => deduplications,
    Columns(table: TableName) => columns,
    TableSize(table: TableName) => table_size,
    DetachedParts(table: TableName) => detached_parts,
    Parts(table: TableName, partition: Option<PartitionId>) => parts,
    ExpiredParts(table: TableName) => expired_parts,
    PartReads(table: TableName) => part_reads,
    LastSuccess(shape: Box<Shape>) => last_success,
    Intake(table: TableName) => intake,
    LastLoss(table: TableName) => last_loss,
    Ledger(table: TableName) => ledger,
    ExportDetail(task: Box<ExportKey>) => export_detail,
    ExportCommit(task: Box<ExportKey>) => export_commit,
    Grant(statement: Box<Statement>) => missing_grant,
    Definition(table: TableName) => definition,
    Presence(table: TableName) => presence,
}
